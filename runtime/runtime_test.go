package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const allowAll = "default: allow"

func TestConversation(t *testing.T) {
	r := newRig(t, allowAll, call("look", "{}"), say("first"), say("second"))
	rt := r.open()
	first := must(rt.Send(t.Context(), "s", "one", runtime.Goal("help", "be right"), runtime.Labels(map[string]string{"k": "v"})))
	equal(t, "first result", first, runtime.Result{
		Status: projector.StatusCompleted, StopReason: eventlog.StopFinalAnswer, Text: "first", Turns: 2, Spend: projector.Spend{Unmetered: 2, Unpriced: 2},
	})
	check(rt.Close())
	second := must(r.open().Send(t.Context(), "s", "two", runtime.WithMedia(eventlog.Media{Type: "image/png", Data: []byte{1}})))
	s := r.state()
	equal(t, "answer, goal, sub-goal, criterion, label",
		[]string{second.Text, s.Goal(), folded(s).SubGoal(), s.Started().Criteria[0], s.Labels()["k"]}, []string{"second", "help", "two", "be right", "v"})
	equal(t, "points of rest", len(folded(s).RunEnds()), 2)
	equal(t, "attachment", s.Request().Messages[5].Content[1].Media.Type, "image/png")
}

func TestASteadyTurnCostsTwoCommitsAndIsDurableBeforeItsEffects(t *testing.T) {
	r := newRig(t, allowAll)
	r.add(r.tool("audit", func(_ context.Context, c runtime.Call) error {
		equal(t, "stage in the log", folded(r.state()).Call(c.ID).Stage, fold.StageRunning)
		return nil
	}))
	r.agent.Model = runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		equal(t, "request in the log", r.state().Request(), request)
		equal(t, "phase in the log", folded(r.state()).Phase(), fold.PhaseAsked)
		if request.Turn > 10 {
			return say("done"), nil
		}
		return call("audit", "{}"), nil
	})
	appends := 0
	must(r.openOn(&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault { appends = n; return logtest.NoFault }}).Send(t.Context(), "s", "go"))
	equal(t, "appends for 11 turns", appends, 22)
}

func TestOnceGivesTheFirstAnswerAgain(t *testing.T) {
	r := newRig(t, allowAll, say("first"), say("second"))
	rt := r.open()
	must(rt.Send(t.Context(), "s", "one", runtime.Once("request\xff1")))
	must(rt.Send(t.Context(), "s", "two", runtime.Once("request2")))
	head := r.state().Head()
	equal(t, "answer", must(r.open().Send(t.Context(), "s", "one", runtime.Once("request\xff1"))).Text, "first")
	equal(t, "head", r.state().Head(), head)
}

func TestAMessageDuringATurnIsHeardAfterItsResults(t *testing.T) {
	r := newRig(t, allowAll, call("slow", "{}"), say("both heard"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("slow", do))
	rt := r.open()
	first := r.sendInBackground(rt, "one")
	<-started
	second := r.sendInBackground(rt, "two")
	r.awaitState(func(s *projector.State) bool { return folded(s).LastUserMessage() == "two" })
	letThrough()
	equal(t, "answers", []string{must(first()).Text, must(second()).Text}, []string{"both heard", "both heard"})
	var roles []eventlog.Role
	for _, m := range r.state().Request().Messages {
		roles = append(roles, m.Role)
	}
	equal(t, "history", fmt.Sprint(roles), "[user assistant tool user assistant]")
}

// pausing makes the model wait in the given turns, each until it is told to go on.
func (r *rig) pausing(turns ...int) (asked <-chan struct{}, goOn chan<- struct{}) {
	paused, resumed := make(chan struct{}), make(chan struct{})
	r.beforeReply(func(request runtime.Request) {
		if slices.Contains(turns, request.Turn) {
			paused <- struct{}{}
			<-resumed
		}
	})
	return paused, resumed
}

func TestAMessageDuringAReplyCanForbidItsCallsButNotConfirmThem(t *testing.T) {
	for _, messages := range [][2]string{{"hm", "yes"}, {"yes", "no"}} {
		r := newRig(t, allowAll+"\nrules: [{name: r, when: last_user_message != 'yes', then: deny}]\nbudget: {turns_per_message: 1}", call("pay", "{}"), say("heard"))
		asked, goOn := r.pausing(1)
		rt := r.open()
		first := r.sendInBackground(rt, messages[0])
		<-asked
		second := r.sendInBackground(rt, messages[1])
		r.awaitState(func(s *projector.State) bool { return folded(s).LastUserMessage() == messages[1] })
		goOn <- struct{}{}
		equal(t, "answers", must(first()).Text+must(second()).Text, "heardheard") // the second message has a turn of its own
		r.expectRan()
	}
}

func TestASenderDoesNotWaitForTheNextSendersTurn(t *testing.T) {
	r := newRig(t, allowAll, say("one"), say("two"))
	asked, goOn := r.pausing(1, 2)
	rt := r.open()
	first := r.sendInBackground(rt, "a")
	<-asked
	second := r.sendInBackground(rt, "b")
	r.awaitState(func(s *projector.State) bool { return folded(s).LastUserMessage() == "b" })
	goOn <- struct{}{}
	<-asked
	equal(t, "first answer", must(first()).Text, "one")
	goOn <- struct{}{}
	equal(t, "second answer", must(second()).Text, "two")
}

func TestAReplyThatWouldNeedRepairIsNotUsedButIsPaidFor(t *testing.T) {
	r := newRig(t, allowAll, runtimetest.Using(7, 3, call("pay", "{\"s\":\"\xff\"}")))
	result := must(r.open().Send(t.Context(), "s", "go"))
	equal(t, "reason and tokens", fmt.Sprint(result.StopReason, " ", result.Spend.Usage.Total()), "model_error 10")
	r.expectRan()
}

func TestManySendersShareOneSession(t *testing.T) {
	r := newRig(t, allowAll)
	r.agent.Model = runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) { return say("ok"), nil })
	rt := r.open()
	var senders sync.WaitGroup
	for i := range 40 {
		senders.Go(func() { equal(t, "answer", must(rt.Send(t.Context(), "s", fmt.Sprint(i))).Text, "ok") })
	}
	senders.Wait()
	s := r.state()
	equal(t, "user messages", len(s.Request().Messages)-s.Counts().Turns, 40)
}

func TestACancelledWaitLeavesTheSessionRunning(t *testing.T) {
	r := newRig(t, allowAll, call("slow", "{}"), say("done"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("slow", do))
	rt := r.open()
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-started; cancel() }()
	if _, err := rt.Send(ctx, "s", "go"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	letThrough()
	equal(t, "answer", must(rt.Wait(t.Context(), "s")).Text, "done")
}

func TestSessionsEndForAReason(t *testing.T) {
	finished := func(finish eventlog.Finish, reply runtime.Reply) runtime.Reply {
		reply.Finish = finish
		return reply
	}
	look := runtimetest.Using(600, 400, call("look", "{}"))
	for _, c := range []struct {
		rules  string
		reply  runtime.Reply
		reason eventlog.StopReason
		ran    int
		final  bool
	}{
		{"", finished(eventlog.FinishLength, say("cut")), eventlog.StopTruncated, 0, false},
		{"", finished(eventlog.FinishRefusal, look), eventlog.StopRefusal, 0, false},
		{"", finished("strange", look), eventlog.StopModelError, 0, false},
		{"", look, eventlog.StopModelError, 9, false},
		{"budget: {turns: 3}", look, eventlog.StopTurns, 3, true},
		{"budget: {turns_per_message: 2}", look, eventlog.StopTurnsPerMessage, 2, false},
		{"budget: {turns_per_message: 0}", look, eventlog.StopTurnsPerMessage, 0, false},
		{"budget: {model_calls: 4}", look, eventlog.StopModelCalls, 4, true},
		{"budget: {tool_calls: 2}", look, eventlog.StopToolCalls, 2, true},
		{"budget: {tokens: 2500}", look, eventlog.StopTokens, 2, true},
		{"budget: {tokens: 2500}", call("look", "{}"), eventlog.StopTokens, 1, true}, // unknown usage is not zero
		{"budget: {cost_usd: 0.003}\nprices: {'*': {input: 1, output: 1}}", look, eventlog.StopCost, 2, true},
		{"budget: {time: 0s}", look, eventlog.StopTime, 0, true},
		{"rules: [{name: r, when: turn == 2, then: stop}]", together(look, look), eventlog.StopPolicy, 2, true},
		{"drift: {repeat: {count: 3, then: [remind, block, stop]}}", look, eventlog.StopDrift, 3, true},
	} {
		t.Run(c.rules+string(c.reason), func(t *testing.T) {
			r := newRig(t, allowAll+"\n"+c.rules, c.reply, c.reply, c.reply, c.reply, c.reply, c.reply, c.reply, c.reply, c.reply)
			rt := r.open()
			result := must(rt.Send(t.Context(), "s", "go"))
			equal(t, "reason", result.StopReason, c.reason)
			equal(t, "calls that ran", len(r.ran), c.ran)
			equal(t, "outcomes", len(r.results()), r.state().Summary().ToolCalls())
			_, err := rt.Send(t.Context(), "s", "more")
			equal(t, "over for good", errors.Is(err, runtime.ErrEnded), c.final)
		})
	}
}

func TestAModelThatPanicsFailsItsSessionOnly(t *testing.T) {
	r := newRig(t, allowAll)
	r.agent.Model = runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if len(request.Messages) == 1 {
			panic("boom")
		}
		return say("back"), nil
	})
	rt := r.open()
	failed := must(rt.Send(t.Context(), "s", "go"))
	equal(t, "status and detail", string(failed.Status)+" "+failed.Detail, "failed panic: boom")
	equal(t, "next answer", must(rt.Send(t.Context(), "s", "again")).Text, "back")
}

func TestBadUseIsAClearError(t *testing.T) {
	r := newRig(t, allowAll, say("hi"))
	good := r.agent
	for want, change := range map[string]func(*runtime.Agent){
		"needs a Name":   func(a *runtime.Agent) { a.Name = "" },
		"needs a Model":  func(a *runtime.Agent) { a.Model = nil },
		"needs a Policy": func(a *runtime.Agent) { a.Policy = nil },
		"has that name":  func(a *runtime.Agent) { a.Tools = []runtime.Tool{r.tool("x", nil), r.tool("x", nil)} },
		"must be 1 to":   func(a *runtime.Agent) { a.Tools = []runtime.Tool{r.tool("a b", nil)} },
		"must be a struct": func(a *runtime.Agent) {
			a.Tools = []runtime.Tool{runtime.Func("x", "", func(context.Context, runtime.Call, int) (int, error) { return 0, nil })}
		},
	} {
		agent := good
		change(&agent)
		if _, err := runtime.Open(t.Context(), r.log, agent); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	rt := r.open()
	errOf := func(_ runtime.Result, err error) error { return err }
	for want, err := range map[string]error{
		"is empty":        errOf(rt.Send(t.Context(), "s", "")),
		"session id":      errOf(rt.Send(t.Context(), "", "hi")),
		"too large":       errOf(rt.Send(t.Context(), "s", strings.Repeat("x", 40<<20))),
		"the outcome is":  errOf(rt.Send(t.Context(), "s", "hi", runtime.Labels(map[string]string{"outcome": "fine"}))),
		"no such session": errOf(rt.Wait(t.Context(), "s")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(rt.Send(t.Context(), "s", "hi"))
	r.agent.Name = "other"
	if _, err := r.open().Send(t.Context(), "s", "hi"); !errors.Is(err, runtime.ErrNotOurs) {
		t.Errorf("another agent: got %v", err)
	}
	check(rt.Close())
	if _, err := rt.Send(t.Context(), "s", "hi"); !errors.Is(err, runtime.ErrClosed) {
		t.Errorf("after Close: got %v", err)
	}
}
