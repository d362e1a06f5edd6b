package replay_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// record runs a scripted session: look, look, look, pay, an answer; a second message; pay, an answer.
// The person approves the first payment and refuses the second. Each turn uses 100 tokens.
func record(t *testing.T, rules string) (recorded []eventlog.Event) {
	look, pay := script.Call("look", "{}"), script.Call("pay", "{}")
	replies := []runtime.Reply{look, look, look, pay, script.Say("paid"), pay, script.Say("bye")}
	for i := range replies {
		replies[i] = script.Using(90, 10, replies[i])
	}
	tool := func(context.Context, runtime.Call, struct{}) (string, error) { return "ok", nil }
	log := logtest.Open(t)
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{
		Name: "a", Model: script.Script(replies...), Policy: policy.MustParse(rules),
		Tools: []runtime.Tool{runtime.Func("look", "", tool, runtime.Read), runtime.Func("pay", "", tool)},
	}))
	defer rt.Close()
	for _, answer := range []func(context.Context, string, string, ...runtime.RequestOption) error{rt.Approve, rt.Deny} {
		if result, _ := rt.Send(t.Context(), "s", "go"); len(result.Pending) > 0 {
			must(0, answer(t.Context(), "s", result.Pending[0].Call))
			must(rt.Wait(t.Context(), "s"))
		}
	}
	for e, err := range eventlog.Events(log.Read(t.Context(), "s", 0)) {
		recorded = append(recorded, must(e, err))
	}
	return recorded
}

func each(events []eventlog.Event) iter.Seq2[eventlog.Event, error] {
	return func(yield func(eventlog.Event, error) bool) {
		for i, e := range events {
			e.Seq = uint64(i + 1)
			if !yield(e, nil) {
				return
			}
		}
	}
}

func spell(r replay.Result) string {
	words := []string{string(r.Verdict)}
	for _, f := range r.Findings {
		word := fmt.Sprintf("%d %s %s>%s %s", f.Turn, f.Control, f.Was, f.Now, f.Evidence)
		if f.AssumedGranted {
			word += " assumed"
		}
		if f.After != nil {
			word += fmt.Sprintf(" cuts %d/%d", f.After.Turns, *f.After.Tokens)
		}
		words = append(words, word)
	}
	return strings.Join(append(words, r.Gaps...), "; ")
}

func TestBacktest(t *testing.T) {
	const (
		allow, ask, deny = "default: allow\n", "default: ask\n", "default: deny\n"
		lastTurn         = "budget: {turns: 6}\n"
		remind, block    = "drift: {repeat: {count: 3, then: remind}}\n", "drift: {repeat: {count: 3, then: block}}\n"
	)
	rule := func(text string) string { return "rules: [{name: r, " + text + "}]\n" }
	for _, c := range []struct{ own, candidate, want string }{
		{allow, allow + rule("tool: none, then: deny"), "unchanged"},
		{allow, deny, "changed; 4 default allow>deny exact; 6 default allow>deny shadow"},
		{allow, ask + lastTurn, "changed; 4 default allow>ask exact assumed; 6 default allow>ask exact assumed; 7 budget.turns allow>stop exact cuts 1/100"},
		{allow, allow + "budget: {turns: 2, warn_at: 0.5}", "changed; 2 budget.turns allow>warn exact; 3 budget.turns allow>stop exact cuts 5/500"},
		{allow, allow + "budget: {turns_per_message: 1}", "changed; 2 budget.turns_per_message allow>stop exact cuts 4/400; 7 budget.turns_per_message allow>stop shadow cuts 1/100"},
		{allow, allow + rule("tool: pay, then: stop"), "changed; 4 rules.r allow>stop exact cuts 3/300; 6 rules.r allow>stop shadow"},
		{allow, allow + "drift: {repeat: {count: 2, then: [remind, block]}}", "changed; 2 drift.repeat allow>remind exact; 3 drift.repeat allow>block shadow"},
		// A spent budget neither hides the other controls nor makes them seem changed.
		{allow + remind + lastTurn, ask + remind + "budget: {tool_calls: 1}", "changed; 2 budget.tool_calls allow>stop exact cuts 4/400; 4 default allow>ask shadow assumed; 6 default allow>ask shadow assumed"},
		{allow + "prices: {'*': {input: 1, output: 1}}", allow + "prices: {'*': {input: 100, output: 100}}\n" + rule("when: usage.cost_usd > 0.05, then: deny"), "changed; 6 rules.r allow>deny exact"},
		{allow + remind, allow + block, "changed; 3 drift.repeat remind>block exact"},
		{allow + block, allow + remind, "changed; 3 drift.repeat block>remind exact"},
		{allow + remind, allow + lastTurn, "changed; 3 drift.repeat remind>allow exact; 7 budget.turns allow>stop shadow cuts 1/100"},
		{allow + lastTurn, allow, "changed; 7 budget.turns stop>allow exact"},
		{allow + rule("tool: pay, then: deny"), allow, "changed; 4 rules.r deny>allow exact; 6 rules.r deny>allow shadow"},
		// The first approval was granted, so dropping it changes nothing; the second was refused.
		{ask, ask + rule("tool: pay, then: allow") + lastTurn, "changed; 4 rules.r ask>allow exact; 6 rules.r ask>allow exact; 7 budget.turns allow>stop shadow cuts 1/100"},
		{ask, allow + rule("tool: pay, when: args.typo > 1, then: deny"), "inconclusive; rules.r: The condition cannot be evaluated: no such key: typo"},
		// Other words are no finding, but the model would have seen them.
		{deny, allow + rule("tool: pay, then: deny, message: Later.") + lastTurn, "changed; 7 budget.turns allow>stop shadow cuts 1/100"},
		{allow, allow + "budget: {cost_usd: 1}", `inconclusive; budget.cost_usd: the policy has no prices for model "scripted"`},
		{allow, allow + "budget: {cost_usd: 1, turns: 6}", `changed; 7 budget.turns allow>stop shadow cuts 1/100; budget.cost_usd: the policy has no prices for model "scripted"`},
		{allow, allow + rule("when: turn == 4 && args.x > 1, then: deny"), "changed; 4 rules.r allow>ask exact assumed"},
	} {
		if got := spell(replay.Backtest("s", each(record(t, c.own)), replay.Under(policy.MustParse(c.candidate)))); got != c.want {
			t.Errorf("from %q to %q:\n got %s\nwant %s", c.own, c.candidate, got, c.want)
		}
	}
}

// first finds a recording's first body of a type.
func first[B eventlog.Body](events []eventlog.Event) (body B, index int) {
	for i, e := range events {
		if body, ok := e.Body.(B); ok {
			return body, i
		}
	}
	panic("the recording has no such event")
}

func TestExactReplayFindsWhatTodaysCodeWouldNotDecide(t *testing.T) {
	for want, alter := range map[string]func([]eventlog.Event) []eventlog.Event{
		"unchanged": func(events []eventlog.Event) []eventlog.Event {
			ruled, _ := first[*eventlog.Ruled](events)
			ruled.Message = "Worded as an earlier release had it."
			return append(events, eventlog.Event{Body: &eventlog.Unknown{Name: "doodled"}})
		},
		"changed; 4 default allow>deny exact": func(events []eventlog.Event) []eventlog.Event {
			events[0].Body.(*eventlog.Started).Policy = "default: deny"
			return events
		},
		"changed; 2 runtime model_asked ": func(events []eventlog.Event) []eventlog.Event {
			returned, _ := first[*eventlog.ToolReturned](events)
			returned.Content = eventlog.Text("not what the model saw")
			return events
		},
		"changed; 7 runtime the recording ends>": func(events []eventlog.Event) []eventlog.Event { return events[:len(events)-2] },
		"changed; 1 runtime nothing>call_started": func(events []eventlog.Event) []eventlog.Event {
			_, i := first[*eventlog.CallStarted](events)
			return append(events[:i:i], eventlog.Event{Body: &eventlog.Noted{}})
		},
		"changed; the recording is damaged": func(events []eventlog.Event) []eventlog.Event {
			return append(events, events[0])
		},
		"inconclusive; it was driven by rules that need": func(events []eventlog.Event) []eventlog.Event {
			events[1].Body.(*eventlog.Claimed).Rules++
			return events
		},
		"inconclusive; it has an event that needs": func(events []eventlog.Event) []eventlog.Event {
			events[6] = eventlog.Event{Needs: eventlog.ReaderVersion + 1, Body: &eventlog.Unknown{Name: "teleported"}}
			return events
		},
	} {
		if got := spell(replay.Exact("s", each(alter(record(t, "default: allow"))))); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAReplayThatCheckedNothingDoesNotPass(t *testing.T) {
	events := record(t, "default: allow")
	for want, result := range map[string]replay.Result{
		"inconclusive; rules.typo: the policy has no": replay.Backtest("s", each(events), replay.Edited(policy.Without("rules.typo"))),
		"inconclusive; there was nothing to evaluate": replay.Backtest("s", each(events[:5]), replay.Under(policy.MustParse("default: deny"))),
		"inconclusive; there was nothing":             replay.Exact("s", each(nil)),
	} {
		if got := spell(result); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// A long session is folded on a second goroutine from some point on.
func TestALongSessionIsJudgedToItsEndOrItsDamage(t *testing.T) {
	const turns = 1500
	events := must(transcript.Parse(longTranscript(turns, 1))).Sessions[0].Events
	candidate := replay.Under(policy.MustParse("default: ask"))
	if r := replay.Backtest("s", each(events), candidate); len(r.Findings) != turns || r.Damage != "" {
		t.Errorf("got %d findings and the damage %q, want %d and none", len(r.Findings), r.Damage, turns)
	}
	for _, at := range []int{10, len(events) / 2, len(events) - 1} {
		damaged := slices.Clone(events)
		damaged[at] = events[0]
		if r, want := replay.Backtest("s", each(damaged), candidate), fmt.Sprint("event ", at+1, " "); !strings.Contains(r.Damage, want) {
			t.Errorf("got the damage %q, want %q in it", r.Damage, want)
		}
	}
}
