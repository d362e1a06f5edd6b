package runtime_test

import (
	"context"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// eventOf is the event that holds the first message of a kind in a turn, or its first result.
func (r *rig) eventOf(kind fold.EntryKind, turn int) uint64 {
	_, entries := folded(r.state()).Context()
	for _, entry := range entries {
		if entry.Kind == kind && entry.Turn == turn && kind == fold.KindResults {
			return entry.Parts[0].Source
		} else if entry.Kind == kind && entry.Turn == turn {
			return entry.Seq
		}
	}
	r.Fatalf("turn %d has no %s", turn, kind)
	return 0
}

func TestAnOperatorStrikesAResultAReplyOrAMessage(t *testing.T) {
	r := newRig(t, allowAll)
	w := r.working(3, each(20))
	w.except(map[int]runtime.Reply{2: together(say("A wrong idea."), call("pay", `{"n":5}`))})
	rt := r.open()
	r.send(rt)
	must(rt.Send(t.Context(), "s", "Something private."))
	outsider := must(runtime.Operate(r.log))
	for _, event := range []uint64{r.eventOf(fold.KindResults, 1), r.eventOf(fold.KindReply, 2), r.eventOf(fold.KindUser, 5), r.eventOf(fold.KindUser, 5)} {
		check(outsider.Strike(t.Context(), "s", event, runtime.By("ana")))
	}
	expectError(t, rt.Strike(t.Context(), "s", r.eventOf(fold.KindGoal, 1)), eventlog.ErrInvalid)
	expectError(t, rt.Strike(t.Context(), "s", 1), eventlog.ErrInvalid)
	equal(t, "requests recorded, and the status", len(recorded[*eventlog.Struck](r)), 3)
	equal(t, "status", r.wait(rt).Status, projector.StatusCompleted)
	r.send(rt)
	r.holds(w.shown(6), `page {"n":1}`, "!page 1 lorem", "removed this result", "!A wrong idea.", `turn 2: pay {"n":5} (ok)`, "page 3 lorem", "!Something private.")
}

func TestAStrikeDuringASummaryKeepsItsSubjectOutOfIt(t *testing.T) {
	r := newRig(t, windowed("summarize"))
	w := r.working(12, each(300))
	outsider := must(runtime.Operate(r.log))
	w.auxCall = func(request runtime.Request) (runtime.Reply, error) {
		if len(w.auxCalls()) == 1 {
			check(outsider.Strike(t.Context(), "s", r.eventOf(fold.KindResults, 1)))
		}
		return say(tokencount.Prefix(textOf(request), 60)), nil
	}
	equal(t, "answer", r.send(r.open()).Text, "done")
	r.holds(w.shown(13), "A summary", "!page 1 lorem")
}

func TestStrikingASummaryKeepsTheNoteOfWrites(t *testing.T) {
	r := newRig(t, windowed("summarize"))
	w := r.working(12, each(300))
	w.except(map[int]runtime.Reply{2: call("pay", `{"n":77}`)})
	rt := r.open()
	r.send(rt)
	check(rt.Strike(t.Context(), "s", r.eventOf(fold.KindSummary, w.auxCalls()[0].Turn)))
	r.send(rt)
	r.holds(w.shown(14), "!Some pages were read.", `turn 2: pay {"n":77} (ok)`)
}

func TestAStrikeFollowsAResultThatAHookThenReplaces(t *testing.T) {
	r := newRig(t, allowAll+"\ndrift: {review: {every: 1, then: stop}}")
	w := r.working(1, each(20))
	reviewing := make(chan struct{})
	r.agent.Hooks.AfterTool = func(ctx context.Context, _ runtime.Call, _ eventlog.ToolResult) (eventlog.Content, error) {
		close(reviewing)
		<-ctx.Done()
		return nil, ctx.Err()
	}
	rt := r.open()
	must(r.started(rt))
	<-reviewing
	check(rt.Close())
	check(must(runtime.Operate(r.log)).Strike(t.Context(), "s", folded(r.state()).Batch()[0].Source))
	r.agent.Hooks.AfterTool = func(context.Context, runtime.Call, eventlog.ToolResult) (eventlog.Content, error) {
		return eventlog.Text("edited"), nil
	}
	equal(t, "answer", r.wait(r.open()).Text, "done")
	r.holds(w.shown(2), "!edited", "removed this result")
}
