package runtime_test

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

func TestBadCallsNeverRun(t *testing.T) {
	cutOff := call("pay", `{"n":1}`)
	cutOff.Finish = eventlog.FinishLength
	r := newRig(t, allowAll, together(
		call("pay", `{"n":`), call("pay", `[1]`), call("pay", ``), call("pay", `{"n":1,"n":2}`),
		call("pay", `{"n":"one"}`), call("pay", `{"N":1}`), call("steal", `{}`),
	), cutOff, say("sorry"))
	equal(t, "answer", must(r.open().Send(t.Context(), "s", "go")).Text, "sorry")
	r.expectRan()
	r.expectResults(strings.Fields(strings.Repeat("not_run: ", 8))...)
}

func TestAToolsFaultsAreObservations(t *testing.T) {
	r := newRig(t, allowAll, together(call("fails", "{}"), call("panics", "{}"), call("reads", "{}"), call("vast", "{}"), call("odd", "{}")), say("done"))
	boom := func(context.Context, runtime.Call) error { panic("boom") }
	r.add(r.tool("fails", func(context.Context, runtime.Call) error { return errors.New("bad \xff byte") }),
		r.tool("panics", boom), r.tool("reads", boom, runtime.Read),
		runtime.Func("vast", "", func(context.Context, runtime.Call, anyArgs) (string, error) { return strings.Repeat("x", 40<<20), nil }),
		runtime.Func("odd", "", func(context.Context, runtime.Call, anyArgs) (func(), error) { return func() {}, nil }))
	equal(t, "answer", must(r.open().Send(t.Context(), "s", "go")).Text, "done")
	r.expectResults("error: bad \uFFFD byte", "unknown: panic: boom", "error: panic: boom", "ok: The tool ran, but", "ok: The tool ran, but")
}

func TestOnlyConcurrentToolsOverlap(t *testing.T) {
	wide := call("wide", "{}")
	r := newRig(t, allowAll, together(wide, wide, wide, wide, wide, wide, wide, wide, wide, call("pay", "{}"), wide), say("done"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("wide", do, runtime.Concurrent))
	answer := r.sendInBackground(r.open(), "go")
	for range 8 {
		<-started
	}
	equal(t, "the ninth call", folded(r.state()).Batch()[8].Stage, fold.StageAllowed)
	letThrough()
	must(answer())
	r.expectRan("wide", "wide", "wide", "wide", "wide", "wide", "wide", "wide", "wide", "pay", "wide")
}

func TestCallsOnOneResourceKeepTheirOrder(t *testing.T) {
	r := newRig(t, allowAll, together(call("set", `{"n":1}`), call("set", `{"n":2}`), call("get", `{"n":1.0}`), call("get", `{"n":3}`), call("get", `{"n":3}`)), say("done"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("set", do, runtime.ConcurrentBy("n")), r.tool("get", do, runtime.Read, runtime.ConcurrentBy("n")))
	answer := r.sendInBackground(r.open(), "go")
	<-started
	var stages []fold.Stage
	for _, c := range folded(r.state()).Batch() {
		stages = append(stages, c.Stage)
	}
	equal(t, "stages", fmt.Sprint(stages), "[running running allowed running running]")
	letThrough()
	must(answer())
}

func TestNobodyIsAskedAboutACallThatCouldNotRun(t *testing.T) {
	r := newRig(t, "default: ask", together(call("spend", `{"n":"x"}`), call("spend", `{"n":11}`), call("spend", `{"n":6}`), call("spend", `{"n":6}`)), say("done"))
	left := 10
	r.add(runtime.Func("spend", "", func(_ context.Context, _ runtime.Call, a anyArgs) (int, error) {
		left -= a.N
		return left, nil
	}, runtime.Validate(func(_ context.Context, _ runtime.Call, a anyArgs) error {
		if a.N > left {
			return fmt.Errorf("only %d is left", left)
		}
		return nil
	})))
	rt := r.open()
	held := r.send(rt).Pending
	equal(t, "held calls", len(held), 2)
	check(errors.Join(rt.Approve(t.Context(), "s", held[1].Call), rt.Approve(t.Context(), "s", held[0].Call)))
	r.wait(rt)
	r.expectResults("not_run: The call was not run: its arguments do not fit", "not_run: The call was not run: only 10", "ok: 4", "not_run: The call was not run: only 4")
}

type touchyError struct{ text *string }

func (e *touchyError) Error() string { return *e.text }

func TestOddResultsArePlainDataThroughAPause(t *testing.T) {
	r := newRig(t, allowAll, together(call("custom", "{}"), call("touchy", "{}"), call("exits", "{}"), call("pauses", "{}")), say("done"))
	var rt *runtime.Runtime
	r.add(r.tool("custom", func(context.Context, runtime.Call) error { return &touchyError{new("mine \xff")} }),
		r.tool("touchy", func(context.Context, runtime.Call) error { return &touchyError{} }),
		r.tool("exits", func(context.Context, runtime.Call) error { goruntime.Goexit(); return nil }),
		r.tool("pauses", func(ctx context.Context, _ runtime.Call) error { return rt.Pause(ctx, "s") }))
	rt = r.open()
	equal(t, "status", r.send(rt).Status, projector.StatusPaused)
	rt = r.restart(rt)
	check(rt.Resume(t.Context(), "s"))
	equal(t, "answer", r.wait(rt).Text, "done")
	r.expectResults("error: mine \uFFFD", "error: ", "unknown: panic", "ok")
}
