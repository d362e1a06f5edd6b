package runtime_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

var readOn = regexp.MustCompile(`call read_output with \{"id": "([\d-]+)", "offset": (\d+)\}|use the offset (\d+)`)

func TestAClippedResultIsKeptWholeAndCanBeReadOn(t *testing.T) {
	var whole strings.Builder
	for i := range 900 {
		fmt.Fprintf(&whole, "línea %d, SECRET\n", i)
	}
	shown := strings.ReplaceAll(whole.String(), "SECRET", "******")
	r := newRig(t, allowAll+"\ncontext: {clip: 1000}")
	r.add(runtime.Func("dump", "", func(context.Context, runtime.Call, anyArgs) (string, error) { return whole.String(), nil }, runtime.Read))
	r.agent.Hooks.AfterTool = func(_ context.Context, c runtime.Call, result eventlog.ToolResult) (eventlog.Content, error) {
		return map[bool]eventlog.Content{true: eventlog.Text(shown), false: result.Content}[c.Tool == "dump"], nil
	}
	var id, read string
	r.agent.Model = runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if request.Turn == 1 {
			return call("dump", "{}"), nil
		}
		latest := request.Messages[len(request.Messages)-1].Content[0].Result.Content.Text()
		if tokencount.Text(latest) > 1050 {
			t.Errorf("turn %d is shown %d tokens", request.Turn, tokencount.Text(latest))
		}
		text, _, _ := strings.Cut(latest, "\n[")
		read += text
		hint := readOn.FindStringSubmatch(latest)
		if hint == nil {
			return say("done"), nil
		}
		id = cmp.Or(id, hint[1])
		return call("read_output", fmt.Sprintf(`{"id": %q, "offset": %s}`, id, hint[2]+hint[3])), nil
	})
	rt := r.open()
	r.send(rt)
	equal(t, "what was read, which is what the hook showed", read, shown)
	equal(t, "what the log has", recorded[*eventlog.ToolReturned](r)[0].Content.Text(), whole.String())

	clipped, source, _ := strings.Cut(id, "-")
	original := fmt.Sprint(clipped, "-", must(strconv.Atoi(source))-2)
	r.agent.Model = inOrder(together(
		call("read_output", `{"id": "`+original+`", "offset": 0}`), call("read_output", `{"id": "x", "offset": 0}`), call("read_output", `{"id": "`+id+`", "offset": -1}`),
	), say("done"))
	r.send(r.restart(rt))
	results := r.results()
	equal(t, "bad requests", results[len(results)-3:], []string{
		"error: no clipped output has that id", "error: no clipped output has that id", fmt.Sprint("error: the offset must be from 0 to ", len(shown)-1),
	})
}

func TestWhatCannotFitIsClippedUnasked(t *testing.T) {
	r := newRig(t, windowed("summarize"))
	w := r.working(2, func(n int) int { return []int{20, 9000, 50_000}[n] })
	w.except(map[int]runtime.Reply{1: together(call("page", `{"n":0}`), call("page", `{"n":1}`), call("page", `{"n":2}`)), 2: say("Finished.")})
	failed := false
	r.agent.CheckGoal = func(context.Context, runtime.Task) error {
		if failed = !failed; failed {
			return errors.New(filler(9, 20_000))
		}
		return nil
	}
	equal(t, "reason", r.send(r.open()).StopReason, eventlog.StopGoalMet)
	r.expectWithin(room)
	r.holds(w.shown(2), filler(0, 20), "page 1 lorem", "page 2 lorem", "read_output")
	r.holds(w.shown(3), "The task is not finished. page 9 lorem")
}

func TestAMessageThatDidNotFitIsClippedAndTakesNothingElseWithIt(t *testing.T) {
	r := newRig(t, windowed("summarize"))
	w := r.working(12, each(300))
	rt := r.open()
	r.send(rt)
	equal(t, "reason", must(rt.Send(t.Context(), "s", "Never pay. "+filler(0, 9000))).StopReason, eventlog.StopContextTooLong)
	r.send(rt)
	r.holds(w.shown(14), "Never pay.", "read_output", "Some pages were read.")
}
