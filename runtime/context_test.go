package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const room = 3500

func windowed(strategy string) string {
	return allowAll + "\ncontext: {window: 4000, reserve: 500, compact_at: 0.8, strategy: " + strategy + "}"
}

func TestEachStrategyKeepsWhatIsPinnedAndTellsOfEarlierWrites(t *testing.T) {
	for strategy, carried := range map[string]string{"drop": "were taken out", "summarize": "Some pages were read.", "reset": "Skip the index."} {
		r := newRig(t, windowed(strategy))
		w := r.working(30, each(300))
		w.except(map[int]runtime.Reply{2: call("pay", `{"n":77}`)})
		result := must(r.open().Send(t.Context(), "s", "Start at the front.", runtime.Goal("Read the book.", "Every page is read."), runtime.Constraints("Tear nothing out.")))
		equal(t, strategy, fmt.Sprint(result.Text, r.methods()), "done["+strategy+"]")
		r.expectWithin(room)
		r.holds(w.shown(1), "Read the book.", "Every page is read.", "Tear nothing out.")
		r.holds(w.shown(31), "Read the book.", "Every page is read.", "Tear nothing out.", "Start at the front.", carried, `turn 2: pay {"n":77} (ok)`, "!page 3 lorem")
		first := recorded[*eventlog.Compacted](r)[0]
		if first.Control != "context" || first.Why == "" || first.FirstTurn != 1 || first.Kept < 2 || first.After >= first.Before/2 {
			t.Errorf("%s is recorded as %+v", strategy, first)
		}
		equal(t, "turns and model calls", fmt.Sprint(result.Turns, r.state().Counts().ModelCalls), fmt.Sprint(31, 31+len(w.auxCalls())))
	}
}

func TestADropKeepsTheUsersWordsLongerThanResults(t *testing.T) {
	r := newRig(t, windowed("drop"))
	w := r.working(30, each(300))
	w.except(map[int]runtime.Reply{2: say("Which?"), 4: say("And then?")})
	rt := r.open()
	for _, text := range []string{"Read a book.", "The red one.", "Go on."} {
		must(rt.Send(t.Context(), "s", text))
	}
	r.holds(w.shown(31), "Read a book.", "The red one.", "Go on.", "!Which?", "page 30 lorem")
}

func TestASummaryCoversTheLastOneAndIsNotStreamed(t *testing.T) {
	r := newRig(t, windowed("summarize"))
	w := r.working(30, each(300))
	rt := r.open()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	check(rt.Pause(ctx, must(r.started(rt))))
	updates := rt.Subscribe(ctx, "s", 0)
	check(rt.Resume(ctx, "s"))
	for update, err := range updates {
		r.holds(must(update, err).Delta.Text, "!Some pages")
		if _, ended := update.Event.Body.(*eventlog.Ended); ended {
			break
		}
	}
	auxCalls := w.auxCalls()
	r.holds(textOf(auxCalls[0]), "The goal: go", `agent calls: page {"n":1}`, "result (ok): page 1 lorem")
	r.holds(textOf(auxCalls[1]), "earlier summary: ", "Some pages were read.", `!{"n":1}`)
	equal(t, "tools of an auxiliary call", len(auxCalls[0].Tools), 0)
}

func (r *rig) started(rt *runtime.Runtime) (string, error) {
	return "s", rt.Post(r.Context(), "s", "go")
}

func TestAnIncompleteHandoffIsRefused(t *testing.T) {
	answers := []string{`{"progress": "Some.", "open_tasks": [" "], "constraints": []}`, "I did a lot.", "```json\n" + goodHandoff + "\n```"}
	r := newRig(t, windowed("reset"))
	w := r.working(12, each(300))
	w.auxCall = func(runtime.Request) (runtime.Reply, error) { return say(answers[len(w.auxCalls())-1]), nil }
	r.send(r.open())
	r.holds(textOf(w.auxCalls()[1]), "refused", "it lacks lessons and open_tasks")
	equal(t, "refusals and methods", fmt.Sprint(len(recorded[*eventlog.AuxCallFailed](r)), r.methods()), "2 [reset]")
	equal(t, "handoff", *recorded[*eventlog.Compacted](r)[0].Handoff,
		eventlog.Handoff{Goal: "go", Account: "Read some pages.", Open: []string{"Read on."}, Lessons: []string{"Skip the index."}})

	r = newRig(t, windowed("reset"))
	w = r.working(12, each(300))
	w.auxCall = func(runtime.Request) (runtime.Reply, error) { return say(answers[0]), nil }
	equal(t, "with no good handoff", fmt.Sprint(r.send(r.open()).Text, len(w.auxCalls()), r.methods()), "done3 [drop]")
}

func TestCompactionWaitsForAPendingApproval(t *testing.T) {
	r := newRig(t, "default: ask")
	w := r.working(12, each(300))
	w.except(map[int]runtime.Reply{10: together(call("page", `{"n":10}`), call("pay", "{}"))})
	rt := r.open()
	held := r.send(rt).Pending[0].Call
	check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("context", "{window: 2000, strategy: summarize}"))}))
	equal(t, "while it is pending", fmt.Sprint(r.wait(rt).Status, r.methods()), "waiting[]")
	rt = r.restart(rt)
	check(rt.Approve(t.Context(), "s", held))
	equal(t, "afterwards", fmt.Sprint(r.wait(rt).Text, r.methods()), "done[summarize]")
	r.expectRan("pay")
	r.holds(w.shown(11), "pay {}\npage 10 lorem", "\ndone", "!page 1 lorem")
}

func TestTheContextStaysBoundedAfterACrashAndWhenSummariesFail(t *testing.T) {
	r := newRig(t, windowed("summarize"))
	w := r.working(201, each(200))
	w.except(map[int]runtime.Reply{1: call("slow", "{}")})
	w.auxCall = func(runtime.Request) (runtime.Reply, error) {
		return []runtime.Reply{say(""), {Content: eventlog.Text("Some pa"), Finish: eventlog.FinishLength}, {}}[len(w.auxCalls())%3],
			[]error{nil, nil, errors.New("no")}[len(w.auxCalls())%3]
	}
	do, started, _ := gatedTool()
	r.add(r.tool("slow", do))
	rt := r.open()
	must(r.started(rt))
	doubted := (<-started).ID
	rt = r.restart(rt)
	equal(t, "reason", r.wait(rt).Pending[0].Reason, projector.WaitInDoubt)
	check(rt.Resolve(t.Context(), "s", doubted, eventlog.OutcomeUnknown))
	equal(t, "answer and methods", fmt.Sprint(r.wait(rt).Text, r.methods()), "done[drop]")
	equal(t, "failures to compact", len(recorded[*eventlog.AuxCallFailed](r)), len(recorded[*eventlog.Compacted](r)))
	r.expectWithin(room)
	r.holds(w.shown(202), "it is not known whether they took effect:\n- slow {}")
}

func TestAnAuxCallThatLacksCreditEndsTheSessionAndLosesNothing(t *testing.T) {
	r := newRig(t, windowed("summarize"))
	w := r.working(12, each(300))
	usual := w.auxCall
	w.auxCall = func(runtime.Request) (runtime.Reply, error) {
		return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultQuota, Err: errors.New("no credit")}
	}
	rt := r.open()
	equal(t, "reason and methods", fmt.Sprint(r.send(rt).StopReason, r.methods()), "model_quota[]")
	w.auxCall = usual
	check(rt.Resume(t.Context(), "s"))
	equal(t, "answer and methods", fmt.Sprint(r.wait(rt).Text, r.methods()), "done[summarize]")
}

func TestWhatIsPinnedAndDoesNotFitStopsTheSession(t *testing.T) {
	r := newRig(t, windowed("summarize"))
	w := r.working(1, each(10))
	rt := r.open()
	result := must(rt.Send(t.Context(), "s", filler(0, 5000)))
	equal(t, "reason and requests", fmt.Sprint(result.StopReason, len(w.requests)), "context_too_long0")
	r.holds(result.Detail, "by themselves", "room for 3500")
	check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("context.window", "9000"))}))
	check(rt.Resume(t.Context(), "s"))
	equal(t, "with a larger window", r.wait(rt).Text, "done")

	equal(t, "a later message that does not fit", must(rt.Send(t.Context(), "s", filler(1, 5000))).StopReason, eventlog.StopContextTooLong)
	equal(t, "and a short one after it", r.send(rt).Text, "done")
}

// refusing has the provider take no request of more than so many tokens.
func (r *rig) refusing(tokens int) {
	model := r.agent.Model
	r.agent.Model = runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		if tokencount.Text(textOf(request)) > tokens {
			return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTooLong, Err: errors.New("prompt is too long")}
		}
		return model.Reply(ctx, request, func(runtime.Delta) {})
	})
}

func TestAProvidersTooLongCompactsAndTriesAgain(t *testing.T) {
	for _, strategy := range []string{"drop", "summarize", "reset"} {
		r := newRig(t, allowAll+"\ncontext: {strategy: "+strategy+"}")
		r.working(30, func(n int) int { return map[bool]int{false: 300, true: 9000}[n == 20] })
		r.refusing(3000)
		equal(t, strategy, r.send(r.open()).Text, "done")
		r.holds(fmt.Sprint(r.methods()), strategy)
	}

	r := newRig(t, allowAll+"\ncontext: {strategy: summarize}")
	w := r.working(9, each(300))
	w.except(map[int]runtime.Reply{10: say("More?")})
	r.refusing(4000)
	rt := r.open()
	r.send(rt)
	result := must(rt.Send(t.Context(), "s", filler(0, 5000)))
	equal(t, "reason", result.StopReason, eventlog.StopContextTooLong)
	r.holds(result.Detail, "prompt is too long")
	if failures := len(recorded[*eventlog.ModelFailed](r)); failures < 2 || failures > 10 {
		t.Errorf("it took %d attempts", failures)
	}

	r = newRig(t, allowAll+"\ncontext: {strategy: drop}")
	w = r.working(9, each(300))
	usual := w.turn
	w.turn = func(n int) runtime.Reply {
		return map[bool]runtime.Reply{true: {Content: eventlog.Text("The answer i"), Finish: eventlog.FinishFull}, false: usual(n)}[len(w.requests) == 10]
	}
	equal(t, "after a reply that filled the window", fmt.Sprint(r.send(r.open()).Text, r.methods()), "done[drop]")

	r = newRig(t, allowAll)
	r.working(30, each(300))
	r.refusing(3000)
	equal(t, "with the control off", fmt.Sprint(r.send(r.open()).StopReason, r.methods()), "context_too_long[]")
}

func TestCallsAreForgottenUnlessARuleReadsThem(t *testing.T) {
	const once = `{tool: pay, when: 'calls.exists(c, c.tool == "pay" && c.ok)', then: deny}`
	for _, rules := range []string{"", "\nrules: [" + strings.Replace(once, "{", "{name: once, ", 1) + "]"} {
		r := newRig(t, windowed("drop")+rules)
		r.working(30, each(300)).except(map[int]runtime.Reply{1: call("pay", "{}"), 30: call("pay", "{}")})
		rt := r.open()
		r.send(rt)
		err := rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("rules.again", once))})
		if rules != "" {
			equal(t, "payments, and a further rule's error", fmt.Sprint(r.count("pay"), err), "1 <nil>")
			continue
		}
		expectError(t, err, eventlog.ErrInvalid)
		backtest := r.backtest(windowed("drop") + "\nrules: [" + strings.Replace(once, "{", "{name: once, ", 1) + "]")
		equal(t, "a backtest still has them", described(backtest.Findings), []string{"30 rules.once allow>deny exact"})
	}
}

func TestTheContextsControlsAreBacktested(t *testing.T) {
	r := newRig(t, allowAll)
	r.working(20, func(n int) int { return map[bool]int{false: 300, true: 900}[n == 3] })
	r.send(r.open())
	equal(t, "added", described(r.backtest(windowed("drop")).Findings), []string{"8 context allow>drop exact", "14 context allow>drop shadow", "20 context allow>drop shadow"})
	equal(t, "a clip", described(r.backtest(allowAll+"\ncontext: {clip: 500}").Findings), []string{"4 context.clip allow>clip exact"})
	equal(t, "too small", described(r.backtest(allowAll+"\ncontext: {window: 50, strategy: drop}").Findings), []string{"1 context allow>stop exact"})
	equal(t, "a review", described(r.backtest(allowAll+"\ndrift: {review: {every: 15, then: stop}}").Findings), []string{"16 drift.review allow>review exact"})

	r = newRig(t, windowed("summarize"))
	r.working(12, each(300))
	r.send(r.open())
	equal(t, "removed", described(r.backtest(allowAll).Findings), []string{"9 context summarize>allow exact"})
	equal(t, "another strategy", described(r.backtest(windowed("drop")).Findings)[0], "9 context summarize>drop exact")
}

func TestAReportBeyondTheContextItselfDoesNotEndTheSession(t *testing.T) {
	for name, usage := range map[string]func(turn int, counted int64) (input, output int64){
		"reasoning that is carried along": func(turn int, counted int64) (int64, int64) { return counted + 900*int64(min(turn-1, 2)), 900 },
		"reasoning that is not":           func(_ int, counted int64) (int64, int64) { return counted, 2500 },
		"one odd report": func(turn int, counted int64) (int64, int64) {
			return map[bool]int64{true: 180_000, false: counted}[turn == 3], 20
		},
	} {
		r := newRig(t, windowed("drop"))
		r.agent.Prompt = filler(0, 1200)
		w := r.working(12, each(50))
		model := r.agent.Model
		r.agent.Model = runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
			reply, err := model.Reply(ctx, request, func(runtime.Delta) {})
			input, output := usage(request.Turn, int64(1600+tokencount.Text(textOf(request))))
			return runtimetest.Using(input, output, reply), err
		})
		equal(t, name, r.send(r.open()).Text, "done")
		for turn := 1; turn <= 12; turn++ {
			r.holds(w.shown(turn+1), fmt.Sprint("page ", turn, " lorem"))
		}
	}
}

func TestEveryResultIsSeenOnceHoweverOftenTheContextIsReset(t *testing.T) {
	r := newRig(t, windowed("reset"))
	w := r.working(4, each(2200))
	r.send(r.open())
	for turn := 1; turn <= 4; turn++ {
		r.holds(w.shown(turn+1), fmt.Sprint("page ", turn, " lorem"))
	}
}

func TestARareWriteIsNotCrowdedOutOfTheNote(t *testing.T) {
	r := newRig(t, windowed("drop"))
	r.live = true
	r.add(r.tool("edit", nil))
	w := r.working(0, each(0))
	w.turn = func(n int) runtime.Reply { return call("edit", fmt.Sprintf(`{"n":%d}`, n)) }
	w.except(map[int]runtime.Reply{1: call("pay", `{"n":77}`), 300: say("done")})
	r.send(r.open())
	r.holds(w.shown(300), `turn 1: pay {"n":77} (ok)`, "pay ×1", "edit ×2")
}
