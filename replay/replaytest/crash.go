package replaytest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// World is what one run of [CrashEverywhere] acts on. It outlasts the crash, as a bank or a disk would.
type World struct {
	// Agent makes the agent, with its real tools. It is called again after the crash,
	// so whatever it makes is lost then, as a process's memory is.
	Agent func() runtime.Agent
	// Resolver may be set in its place. Send then gives the session its labels.
	Resolver func() runtime.Resolver
	// Effects lists what has been done to the world, once for each time, in any order. It must word
	// an effect the same in every run, and so leave out keys, ids and times.
	Effects func() ([]string, error)
	// Send is given with each message: labels, say, or a goal.
	Send []runtime.SendOption
	// Refuse, if set, chooses the held calls that a person would deny. The others are approved.
	Refuse func(projector.Pending) bool
	// Complete, if set, gives the result of a suspended call or the answer to a question, as [runtime.Operator.Complete]
	// takes it. Otherwise such a call waits until its deadline.
	Complete func(projector.Pending) any
}

// CrashEverywhere sends messages to an agent in one session, once without a crash, and then once for a crash before and
// after each append to the log, and at each [runtime.CrashPoint] that a tool passed. Each run has a fresh world. After the
// crash the agent is started again and goes on.
//
// The test fails where an effect happens more often than without the crash, or a reconcile check says what is not so.
// The model is really called, so it should be a scripted one that goes by the request alone.
func CrashEverywhere(tb testing.TB, fresh func() World, messages ...string) {
	tb.Helper()
	if err := crashEverywhere(tb, fresh, messages); err != nil {
		tb.Errorf("replaytest: %v", err)
	}
}

func crashEverywhere(tb testing.TB, fresh func() World, messages []string) error {
	tb.Helper()
	play := func(at int, fault logtest.Fault) (*run, error) {
		r := &run{World: fresh(), messages: messages, at: at, fault: fault}
		return r, r.play(tb.Context())
	}
	uncrashed, err := baseline(play)
	if err != nil {
		return fmt.Errorf("without a crash: %w", err)
	}
	crashes := 0
	// Concurrent calls may share an append in one run and not in another, so it goes on until a run ends before its crash.
	for at, reached := 1, true; reached && at <= 2*uncrashed.appends; at++ {
		reached = at < uncrashed.appends
		for _, fault := range []logtest.Fault{logtest.CrashBefore, logtest.CrashAfter} {
			r, err := play(at, fault)
			if r.crash == nil && err != nil {
				return fmt.Errorf("before any crash: %w", err)
			} else if r.crash == nil {
				continue
			}
			reached, crashes = true, crashes+1
			r.report(tb, uncrashed, err)
		}
	}
	inside := 0
	for _, fatal := range uncrashed.points.list() {
		r := &run{World: fresh(), messages: messages, points: points{fatal: fatal}}
		err := r.play(tb.Context())
		if r.crash == nil && err != nil {
			return fmt.Errorf("before any crash: %w", err)
		} else if r.crash == nil { // concurrent calls may take other paths in another order
			tb.Logf("replaytest: %s did not come to the point %q again, so it was not crashed there", fatal.tool, fatal.name)
			continue
		}
		inside++
		r.report(tb, uncrashed, err)
	}
	tb.Logf("replaytest: %d crashes tried, %d of them inside a tool", crashes+inside, inside)
	return nil
}

// report fails the test if a run that crashed went wrong. err is how the run ended.
func (r *run) report(tb testing.TB, uncrashed *run, err error) {
	tb.Helper()
	if err != nil {
		tb.Errorf("%s, and the session could not go on: %v", r.where(), err)
	} else if faults := r.faults(uncrashed); len(faults) > 0 {
		tb.Errorf("%s:\n%s", r.where(), strings.Join(faults, "\n"))
	}
}

// baseline runs twice, since effects that differ anyway would be blamed on the crashes.
func baseline(play func(int, logtest.Fault) (*run, error)) (*run, error) {
	uncrashed, err := play(0, logtest.NoFault)
	if err != nil {
		return nil, err
	}
	switch {
	case uncrashed.result.Status == projector.StatusFailed:
		return nil, fmt.Errorf("the session failed (%s): %s", uncrashed.result.StopReason, uncrashed.result.Detail)
	case !slices.ContainsFunc(uncrashed.events, func(e eventlog.Event) bool { _, ran := e.Body.(*eventlog.CallStarted); return ran }):
		return nil, errors.New("no tool ran, so there is nothing to check")
	case len(uncrashed.effects) == 0:
		return nil, errors.New("World.Effects lists nothing, so there is nothing to check")
	}
	again, err := play(0, logtest.NoFault)
	if err == nil && !slices.Equal(uncrashed.effects, again.effects) {
		err = fmt.Errorf("two runs have different effects; each needs a fresh world, and effects without keys, ids or times:\n%s", cmp.Diff(uncrashed.effects, again.effects))
	}
	return uncrashed, err
}

// faults compares a run with the one that had no crash. A missing effect is no fault, as long as the model is not told
// that it happened.
func (r *run) faults(uncrashed *run) (faults []string) {
	want, got := count(uncrashed.effects), count(r.effects)
	lost := slices.ContainsFunc(uncrashed.effects, func(effect string) bool { return got[effect] < want[effect] })
	toldOtherwise := false
	for _, e := range r.events {
		closed, ok := e.Body.(*eventlog.CallClosed)
		if !ok || e.At < r.crash[0].At {
			continue
		}
		toldOtherwise = toldOtherwise || closed.Outcome == eventlog.OutcomeUnknown || closed.Outcome == eventlog.OutcomeNotRun
		if closed.Control != "hooks."+string(eventlog.PointReconcile) {
			continue
		}
		switch tool := r.toolOf(closed.Call); {
		case closed.Outcome == eventlog.OutcomeNotRun && r.succeededUnrecorded(closed.Call):
			faults = append(faults, fmt.Sprintf("the reconcile check of %s said that the call did not take effect, but it had succeeded", tool))
		case closed.Outcome == eventlog.OutcomeOK && lost && r.neverEntered(closed.Call):
			faults = append(faults, fmt.Sprintf("the reconcile check of %s said that the call took effect, but it had never begun", tool))
		case closed.Outcome == eventlog.OutcomeOK && lost && closed.Call == r.points.fatal.call:
			faults = append(faults, fmt.Sprintf("the reconcile check of %s said that the call took effect, but it had not finished", tool))
		}
	}
	for _, effect := range slices.Sorted(maps.Keys(got)) {
		if got[effect] > max(want[effect], 1) {
			faults = append(faults, fmt.Sprintf("repeated: %q happened %d times, and %d without a crash", effect, got[effect], want[effect]))
		} else if want[effect] == 0 && !toldOtherwise { // else the model may well have done something else
			faults = append(faults, fmt.Sprintf("extra: %q happens only after the crash", effect))
		}
	}
	if len(faults) == 0 || slices.Equal(uncrashed.effects, r.effects) {
		return faults
	}
	return append(append(faults, r.reruns()...), "effects (-without a crash +with it):\n"+cmp.Diff(uncrashed.effects, r.effects))
}

func count(effects []string) map[string]int {
	counts := map[string]int{}
	for _, effect := range effects {
		counts[effect]++
	}
	return counts
}

func (r *run) succeededUnrecorded(call string) bool {
	return r.fault == logtest.CrashBefore && slices.ContainsFunc(r.crash, func(e eventlog.Event) bool {
		returned, ok := e.Body.(*eventlog.ToolReturned)
		return ok && returned.Call == call && returned.Outcome == eventlog.OutcomeOK
	})
}

func (r *run) neverEntered(call string) bool {
	return r.fault == logtest.CrashAfter && slices.ContainsFunc(r.crash, func(e eventlog.Event) bool {
		started, ok := e.Body.(*eventlog.CallStarted)
		return ok && started.Call == call
	})
}

// reruns names the likely cause of a repeat.
func (r *run) reruns() (hints []string) {
	starts := map[string]int{}
	for _, e := range r.events {
		if started, ok := e.Body.(*eventlog.CallStarted); ok && started.Child == "" {
			if starts[started.Call]++; starts[started.Call] == 2 {
				hints = append(hints, fmt.Sprintf("%s was started again under the same Call.Key, since it is declared %s", r.toolOf(started.Call), started.Effect))
			}
		}
	}
	return hints
}

// where names the crash by its point, or by what its append held.
func (r *run) where() string {
	if p := r.points.fatal; p.pass > 1 {
		return fmt.Sprintf("a crash inside %s, on pass %d of the point %q", p.tool, p.pass, p.name)
	} else if p.pass == 1 {
		return fmt.Sprintf("a crash inside %s, at the point %q", p.tool, p.name)
	}
	var held []string
	for _, e := range r.crash {
		switch b := e.Body.(type) {
		case *eventlog.UserSpoke:
			held = append(held, "a message")
		case *eventlog.ModelReplied:
			held = append(held, "a reply")
		case *eventlog.ApprovalGiven:
			held = append(held, "the answer about "+r.toolOf(b.Call))
		case *eventlog.CallStarted:
			held = append(held, "the start of "+r.toolOf(b.Call))
		case *eventlog.ToolReturned:
			held = append(held, "the result of "+r.toolOf(b.Call))
		case *eventlog.ModelAsked:
			held = append(held, fmt.Sprint("request ", b.Request))
		}
	}
	if held == nil {
		held = append(held, r.crash[0].Body.Kind())
	}
	when := "before"
	if r.fault == logtest.CrashAfter {
		when = "after"
	}
	return fmt.Sprintf("a crash just %s append %d (%s) was stored", when, r.at, strings.Join(held, ", "))
}

func (r *run) toolOf(call string) string {
	var calls []eventlog.ToolCall
	for _, e := range slices.Concat(r.events, r.crash) {
		switch b := e.Body.(type) {
		case *eventlog.ModelReplied:
			calls = b.Content.Calls()
		case *eventlog.ReplyCommitted:
			if i := slices.Index(b.Calls, call); i >= 0 && i < len(calls) {
				return calls[i].Tool
			}
		}
	}
	return call
}

func (w *World) agents() runtime.Agents {
	if w.Resolver != nil {
		return w.Resolver()
	}
	return w.Agent()
}
