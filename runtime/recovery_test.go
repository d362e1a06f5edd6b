package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

func TestAnInterruptedCallRunsAgainOnlyIfThatIsSafe(t *testing.T) {
	for name, options := range map[string][]runtime.ToolOption{"read": {runtime.Read}, "idempotent": {runtime.Idempotent}, "write": nil} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, allowAll, together(call("slow", "{}"), call("pay", "{}")), say("done"))
			do, started, letThrough := gatedTool()
			r.add(r.tool("slow", do, options...))
			rt := r.open()
			answer := r.sendInBackground(rt, "go")
			first := <-started
			check(rt.Close())
			if _, err := answer(); !errors.Is(err, runtime.ErrClosed) {
				t.Fatalf("got %v", err)
			}
			letThrough()
			rt = r.open()
			r.awaitState(func(s *projector.State) bool { return s.Status() != projector.StatusRunning }) // Open alone picks it up
			if options != nil {
				equal(t, "the second run's call", <-started, first)
				r.expectRan("slow", "slow", "pay")
				return
			}
			equal(t, "pending", must(rt.Wait(t.Context(), "s")).Pending, []projector.Pending{
				{Session: "s", Call: first.ID, Tool: "slow", Args: "{}", Reason: projector.WaitInDoubt, Message: "It had started when its process stopped, and may be running still."},
			})
			r.expectRan("slow")
			check(rt.Resolve(t.Context(), "s", first.ID, eventlog.OutcomeUnknown))
			must(rt.Wait(t.Context(), "s"))
			r.expectRan("slow", "pay")
			r.expectResults("unknown: The call was interrupted. It is not known", "ok")
		})
	}
}

func TestCloseKeepsAResultInHandAndStartsNothing(t *testing.T) {
	r := newRig(t, allowAll, together(call("stubborn", "{}"), call("pay", "{}")), say("done"))
	started, cancelled, finish := make(chan struct{}), make(chan struct{}), make(chan struct{})
	r.add(r.tool("stubborn", func(ctx context.Context, _ runtime.Call) error {
		close(started)
		<-ctx.Done()
		close(cancelled)
		<-finish
		return nil
	}))
	rt, other := r.open(), r.open()
	answer := r.sendInBackground(rt, "go")
	<-started
	go rt.Close()
	<-cancelled
	if _, err := other.Wait(t.Context(), "s"); !errors.Is(err, eventlog.ErrBusy) {
		t.Errorf("while Close waits for the tool: got %v", err)
	}
	close(finish)
	_, _ = answer()
	r.expectRan("stubborn")
	equal(t, "answer", must(r.open().Wait(t.Context(), "s")).Text, "done")
	r.expectResults("ok", "ok")
}

func TestAFailedAppendIsTriedAgainAndStoredOnce(t *testing.T) {
	var want []string
	for _, fault := range []logtest.Fault{logtest.NoFault, logtest.FailBefore, logtest.FailAfter} {
		for at := 1; at <= 5; at++ {
			r := newRig(t, allowAll, together(call("pay", "{}"), call("look", "{}")), say("done"))
			r.beforeReply(func(request runtime.Request) { equal(t, "request in the log", r.state().Request(), request) })
			rt := r.openOn(&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault { return map[int]logtest.Fault{at: fault}[n] }})
			equal(t, "answer", must(rt.Send(t.Context(), "s", "go")).Text, "done")
			r.expectRan("pay", "look")
			if want == nil {
				want = r.kinds()
			}
			equal(t, fmt.Sprint("events after fault ", fault, " at append ", at), r.kinds(), want)
		}
	}
}

func TestAResultThatCannotBeStoredInTimeIsKeptAsANote(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowAll, call("pay", "{}"))
	rt := r.openOn(&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault {
		return map[bool]logtest.Fault{true: logtest.FailBefore}[n >= 3 && n < 10]
	}})
	if _, err := rt.Send(t.Context(), "s", "go"); !errors.Is(err, logtest.ErrInjected) {
		t.Fatalf("got %v", err)
	}
	equal(t, "the note", recorded[*eventlog.Noted](r)[0].Content.Text(), "done")
}

func TestACrashAtEveryAppendOfABatchAndOfItsRecovery(t *testing.T) {
	const appends = 6
	for _, fault := range []logtest.Fault{logtest.CrashBefore, logtest.CrashAfter} {
		for i := range appends * 3 {
			r := newRig(t, allowAll, together(call("pay", "{}"), call("look", "{}"), call("mail", "{}")), say("done"))
			r.add(r.tool("mail", nil))
			for _, at := range []int{1 + i%appends, 1 + i/appends} {
				rt := r.openOn(&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault { return map[int]logtest.Fault{at: fault}[n] }})
				_, _ = rt.Send(t.Context(), "s", "go", runtime.Once("k"))
				check(rt.Close())
			}
			rt := r.open()
			result := must(rt.Send(t.Context(), "s", "go", runtime.Once("k")))
			for ; len(result.Pending) > 0; result = must(rt.Wait(t.Context(), "s")) {
				p := result.Pending[0]
				equal(t, "why "+p.Tool+" waits", p.Reason, projector.WaitInDoubt)
				must(eventlog.Append(t.Context(), r.log, "s", r.state().Head(), eventlog.Event{Body: &eventlog.ToolReturned{Call: p.Call, Outcome: eventlog.OutcomeError}}))
				check(rt.Resolve(t.Context(), "s", p.Call, eventlog.OutcomeUnknown))
			}
			results := fmt.Sprint(r.results())
			if r.count("pay") > 1 || r.count("mail") > 1 || len(r.results()) != 3 || strings.Contains(results, "error") || result.Text != "done" {
				t.Errorf("fault %d, run %d: ran %v, with results %s and answer %q", fault, i, r.ran, results, result.Text)
			}
		}
	}
}

func TestACallIsNotEnteredOnceCloseHasBegun(t *testing.T) {
	r := newRig(t, allowAll, call("pay", "{}"), say("done"))
	var rt *runtime.Runtime
	rt = r.openOn(&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault {
		if n == 2 { // the append of call_started
			go rt.Close()
			for err := error(nil); !errors.Is(err, runtime.ErrClosed); {
				_, err = rt.Wait(t.Context(), "other")
			}
		}
		return logtest.NoFault
	}})
	_, _ = rt.Send(t.Context(), "s", "go")
	equal(t, "answer", must(r.open().Wait(t.Context(), "s")).Text, "done")
	r.expectRan()
	r.expectResults("not_run")
}

func TestASecondDriverIsBusy(t *testing.T) {
	r := newRig(t, allowAll, call("slow", "{}"), say("done"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("slow", do))
	answer := r.sendInBackground(r.open(), "go")
	<-started
	second := r.open()
	check(second.Resume(t.Context(), "s"))
	if _, err := second.Wait(t.Context(), "s"); !errors.Is(err, eventlog.ErrBusy) {
		t.Errorf("got %v", err)
	}
	letThrough()
	must(answer())
	r.expectRan("slow")
}

// deaf is a log that tells of no appends, so a driver learns of others' only by a conflict.
type deaf struct{ eventlog.Log }

func (d deaf) Watch(ctx context.Context, _ string) (<-chan eventlog.Head, error) {
	return d.Log.Watch(ctx, "some-other-session")
}

func TestOthersMayAppendWhileASessionRuns(t *testing.T) {
	for name, wrap := range map[string]func(eventlog.Log) eventlog.Log{
		"watched": func(l eventlog.Log) eventlog.Log { return l }, "by conflict": func(l eventlog.Log) eventlog.Log { return deaf{l} },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, allowAll+"\nrules: [{name: r, when: has(labels.frozen), then: deny}]", call("freeze", "{}"), call("pay", "{}"), say("done"))
			r.add(r.tool("freeze", func(ctx context.Context, _ runtime.Call) error {
				_, err := must(runtime.Operate(r.log)).Label(ctx, "s", map[string]string{"frozen": "yes"})
				return err
			}))
			must(r.openOn(wrap(r.log)).Send(t.Context(), "s", "go"))
			r.expectResults("ok", "not_run")
		})
	}
}

// leaseless is a log whose leases keep nobody out, as when one has run out unnoticed.
type leaseless struct{ eventlog.Log }

func (leaseless) Lease(ctx context.Context, _ string) (context.Context, func(), error) {
	held, release := context.WithCancel(ctx)
	return held, release, nil
}

func TestAnotherClaimStopsTheDriver(t *testing.T) {
	r := newRig(t, allowAll, together(call("slow", "{}"), call("pay", "{}")), say("done"))
	do, started, _ := gatedTool()
	r.add(r.tool("slow", do))
	answer := r.sendInBackground(r.openOn(leaseless{r.log}), "go")
	<-started
	equal(t, "status", must(r.openOn(leaseless{r.log}).Wait(t.Context(), "s")).Status, projector.StatusWaiting)
	if _, err := answer(); !errors.Is(err, eventlog.ErrBusy) { // so its tool was cancelled, too
		t.Errorf("got %v", err)
	}
	r.expectRan("slow")
}

func TestOnlyAnEventThatNeedsALaterReleaseKeepsASessionFromResuming(t *testing.T) {
	r := newRig(t, allowAll, say("one"), say("two"))
	rt := r.open()
	must(rt.Send(t.Context(), "s", "go"))
	must(eventlog.Append(t.Context(), r.log, "s", r.state().Head(), eventlog.Event{Body: &eventlog.Unknown{Name: "doodled"}}))
	equal(t, "answer", must(rt.Send(t.Context(), "s", "go")).Text, "two")
	must(eventlog.Append(t.Context(), r.log, "s", r.state().Head(), eventlog.Event{Needs: eventlog.ReaderVersion + 1, Body: &eventlog.Unknown{Name: "teleported"}}))
	if _, err := rt.Send(t.Context(), "s", "go"); !errors.Is(err, eventlog.ErrTooNew) || !strings.Contains(err.Error(), "teleported") {
		t.Errorf("got %v", err)
	}
}
