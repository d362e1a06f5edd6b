package timeline_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
)

// line is an event, and the description that its step should have.
type line struct {
	body eventlog.Body
	want string
}

// describe says what a step was paired with.
func describe(step timeline.Step) string {
	words := []string{fmt.Sprint("turn ", step.Turn)}
	add := func(holds bool, format string, args ...any) {
		if holds {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	if a := step.Attempt; a != nil {
		add(true, "request %d %s", a.Asked.Request, a.Result)
		add(a.Purpose() != "", "%s", a.Purpose())
		add(len(a.Calls) > 0, "%d calls", len(a.Calls))
	}
	add(step.Late, "late")
	if c := step.Call; c != nil {
		add(true, "%s %s", c.ID, c.Stage)
		add(!step.Moved(), "unmoved")
		add(step.Closes(), "%s: %s", c.Outcome, c.Result.Text())
	}
	for _, c := range step.Interrupted {
		add(true, "%s %s", c.ID, c.Stage)
	}
	return strings.Join(words, ", ")
}

func event(seq int, body eventlog.Body) eventlog.Event {
	return eventlog.Event{Head: eventlog.Head{Seq: uint64(seq)}, At: eventlog.Time(seq), Body: body}
}

// play starts a session, and checks that a Timeline and a Reader both pair its lines as described. It returns the steps
// of the lines, from each of the two.
func play(t *testing.T, lines ...line) (both [2][]timeline.Step) {
	t.Helper()
	var alone timeline.Timeline
	reader := timeline.NewReader("s")
	for i, l := range append([]line{{&eventlog.Started{}, "turn 1"}}, lines...) {
		folded, err := reader.Add(event(i+1, l.body))
		if err != nil {
			t.Fatal(err)
		}
		for way, step := range []timeline.Step{alone.Add(event(i+1, l.body)), folded} {
			if got := describe(step); got != l.want {
				t.Errorf("%s: event %d (%s) is %q, want %q", []string{"Timeline", "Reader"}[way], i+1, l.body.Kind(), got, l.want)
			}
			if i > 0 {
				both[way] = append(both[way], step)
			}
		}
	}
	return both
}

var pay = eventlog.ToolCall{Tool: "pay", Args: `{"usd":9}`}

// withCalls begins a first turn whose reply makes the calls a and b, and goes on with the given lines.
func withCalls(lines ...line) []line {
	return append([]line{
		{&eventlog.TurnBegan{Turn: 1}, "turn 1"},
		{&eventlog.ModelAsked{Request: 1}, "turn 1, request 1 unanswered"},
		{&eventlog.ModelReplied{Request: 1, Content: eventlog.Content{{Call: &pay}, {Call: &pay}}}, "turn 1, request 1 answered"},
		{&eventlog.ReplyCommitted{Calls: []string{"a", "b"}}, "turn 1, request 1 committed, 2 calls"},
	}, lines...)
}

func returned(call, text string) *eventlog.ToolReturned {
	return &eventlog.ToolReturned{Call: call, Outcome: eventlog.OutcomeOK, Content: eventlog.Text(text)}
}

func TestEachAttemptOfATurnHasItsOwnResult(t *testing.T) {
	play(t,
		line{&eventlog.TurnBegan{Turn: 1}, "turn 1"},
		line{&eventlog.ModelAsked{Request: 1}, "turn 1, request 1 unanswered"},
		line{&eventlog.ModelFailed{Request: 1}, "turn 1, request 1 failed"},
		line{&eventlog.Retried{}, "turn 1"},
		line{&eventlog.TurnBegan{Turn: 1}, "turn 1"},
		line{&eventlog.ModelAsked{Request: 2}, "turn 1, request 2 unanswered"},
		line{&eventlog.ModelReplied{Request: 2}, "turn 1, request 2 answered"},
		line{&eventlog.ReplyRejected{}, "turn 1, request 2 rejected"},
		line{&eventlog.TurnBegan{Turn: 1}, "turn 1"},
		line{&eventlog.ModelAsked{Request: 3}, "turn 1, request 3 unanswered"},
		line{&eventlog.ModelReplied{Request: 3}, "turn 1, request 3 answered"},
		line{&eventlog.ReplyCommitted{}, "turn 1, request 3 committed"},
		line{&eventlog.TurnEnded{}, "turn 1, request 3 committed"},
		line{&eventlog.Ended{Reason: eventlog.StopFinalAnswer}, "turn 1"},
		line{&eventlog.UserSpoke{}, "turn 2"},
	)
}

func TestALateAnswerFindsTheAttemptThatWasAbandoned(t *testing.T) {
	for _, steps := range play(t,
		line{&eventlog.TurnBegan{Turn: 1}, "turn 1"},
		line{&eventlog.ModelAsked{Request: 1}, "turn 1, request 1 unanswered"},
		line{&eventlog.Claimed{}, "turn 1, request 1 unanswered"},
		line{&eventlog.ModelAsked{Request: 2}, "turn 1, request 2 unanswered"},
		line{&eventlog.ModelReplied{Request: 1, Model: "slow"}, "turn 1, request 1 unanswered, late"},
		line{&eventlog.Ended{Reason: eventlog.StopCancelled}, "turn 1, request 2 unanswered"},
		line{&eventlog.ModelFailed{Request: 2}, "turn 1, request 2 failed, late"},
		line{&eventlog.ModelReplied{Request: 7}, "turn 1, late"},
	) {
		if first := steps[1].Attempt; first.Reply == nil || first.Reply.Model != "slow" {
			t.Errorf("the first attempt has the reply %+v, want the late one", first.Reply)
		}
	}
}

func TestAnAuxiliaryCallIsAnAttemptWithAPurpose(t *testing.T) {
	for _, steps := range play(t,
		line{&eventlog.AuxCallBegan{Purpose: eventlog.PurposeReview}, "turn 1"},
		line{&eventlog.ModelAsked{Request: 1}, "turn 1, request 1 unanswered, review"},
		line{&eventlog.ModelReplied{Request: 1}, "turn 1, request 1 answered, review"},
		line{&eventlog.AuxCallFailed{Purpose: eventlog.PurposeReview, Message: "No verdict."}, "turn 1, request 1 rejected, review"},
		line{&eventlog.TurnBegan{Turn: 1}, "turn 1"},
		line{&eventlog.ModelAsked{Request: 2}, "turn 1, request 2 unanswered"},
	) {
		if got := steps[1].Attempt.Error; got != "No verdict." {
			t.Errorf("the review's error is %q", got)
		}
	}
}

func TestACallIsPairedWithItsRulingsApprovalAndResult(t *testing.T) {
	const edited = `{"usd":5}`
	for _, steps := range play(t, withCalls(
		line{&eventlog.Ruled{Call: "a", Verdict: eventlog.VerdictWarn}, "turn 1, a proposed, unmoved"},
		line{&eventlog.Ruled{Call: "a", Verdict: eventlog.VerdictAsk, Control: "big"}, "turn 1, a held"},
		line{&eventlog.Ruled{Call: "b", Verdict: eventlog.VerdictDeny, Message: "Twice."}, "turn 1, b closed, not_run: Twice."},
		line{&eventlog.ApprovalGiven{Call: "a", Granted: true, Digest: "another call's"}, "turn 1, a held, unmoved"},
		line{&eventlog.ApprovalGiven{Call: "a", Granted: true, Digest: pay.Digest(), Args: edited}, "turn 1, a allowed"},
		line{&eventlog.Ruled{Call: "a", Verdict: eventlog.VerdictAllow, Control: "default"}, "turn 1, a allowed, unmoved"},
		line{&eventlog.CallStarted{Call: "a"}, "turn 1, a running"},
		line{returned("a", "Paid."), "turn 1, a closed, ok: Paid."},
		line{returned("a", "Paid again."), "turn 1, a closed, unmoved"},
		line{&eventlog.TurnEnded{}, "turn 1, request 1 committed, 2 calls"},
		line{returned("a", "And again."), "turn 2"},
	)...) {
		a := steps[3].Attempt.Calls[0]
		got := []any{a.Proposed, a.Args, a.Ruling.Control, a.StartedAt, a.Result.Text()}
		if diff := cmp.Diff([]any{pay, edited, "default", eventlog.Time(12), "Paid."}, got); diff != "" {
			t.Errorf("the call after its turn (-want +got):\n%s", diff)
		}
	}
}

func TestANewDriverInterruptsOnlyTheRunningCalls(t *testing.T) {
	play(t, withCalls(
		line{&eventlog.Ruled{Call: "a", Verdict: eventlog.VerdictAllow}, "turn 1, a allowed"},
		line{&eventlog.CallStarted{Call: "a"}, "turn 1, a running"},
		line{&eventlog.Claimed{}, "turn 1, a interrupted"},
		line{returned("a", "Paid."), "turn 1, a interrupted, unmoved"},
		line{&eventlog.CallDoubted{Call: "a"}, "turn 1, a in_doubt"},
		line{&eventlog.DoubtResolved{Call: "a", Outcome: eventlog.OutcomeOK}, "turn 1, a answered"},
		line{&eventlog.CallClosed{Call: "a", Outcome: eventlog.OutcomeOK, Message: "It ran."}, "turn 1, a closed, ok: It ran."},
	)...)
}

func TestATimelineStartsAtAnyEvent(t *testing.T) {
	var late timeline.Timeline
	for i, l := range []line{
		{returned("a", "Paid."), "turn 1"},
		{&eventlog.ReplyCommitted{Calls: []string{"b"}}, "turn 1"},
		{&eventlog.TurnBegan{Turn: 40}, "turn 40"},
		{&eventlog.ModelAsked{Request: 52}, "turn 40, request 52 unanswered"},
	} {
		if got := describe(late.Add(event(300+i, l.body))); got != l.want {
			t.Errorf("%s is %q, want %q", l.body.Kind(), got, l.want)
		}
	}
}

func TestAReaderMarksRepeatsAndRefusesWhatCannotBeFolded(t *testing.T) {
	start := func() *timeline.Reader {
		r := timeline.NewReader("s")
		if _, err := r.Add(event(1, &eventlog.Started{})); err != nil {
			t.Fatal(err)
		}
		return r
	}
	r := start()
	for seq, want := range []bool{false, true} {
		said := event(seq+2, &eventlog.UserSpoke{})
		said.Key = "once"
		if step, err := r.Add(said); err != nil || step.Repeat != want {
			t.Errorf("message %d: Repeat is %v with the error %v, want %v", seq+1, step.Repeat, err, want)
		}
	}
	tooNew := event(2, &eventlog.UserSpoke{})
	tooNew.Needs = eventlog.ReaderVersion + 1
	for want, e := range map[error]eventlog.Event{eventlog.ErrDamaged: event(2, &eventlog.ReplyCommitted{}), eventlog.ErrTooNew: tooNew} {
		if _, err := start().Add(e); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestATimelineThatMissedTheRequestPairsTheReplyWithItsCalls(t *testing.T) {
	lines := withCalls(line{&eventlog.CallStarted{Call: "b"}, "turn 1, b running"})
	for missed, wantTool := range map[int]string{2: pay.Tool, 3: ""} {
		var (
			late timeline.Timeline
			step timeline.Step
		)
		for i, l := range lines[missed:] {
			step = late.Add(event(300+i, l.body))
		}
		if c := step.Call; c == nil || c.Position != 2 || c.BatchSize != 2 || c.Tool != wantTool {
			t.Errorf("after missing %d events, the call is %+v, want the second of two with the tool %q", missed, c, wantTool)
		}
	}
}

func TestAResultAfterTheEndOfItsTurnNamesAPastCall(t *testing.T) {
	for _, steps := range play(t, withCalls(
		line{&eventlog.Ruled{Call: "a", Verdict: eventlog.VerdictDeny}, "turn 1, a closed, not_run: "},
		line{&eventlog.Ruled{Call: "b", Verdict: eventlog.VerdictDeny}, "turn 1, b closed, not_run: "},
		line{&eventlog.TurnEnded{}, "turn 1, request 1 committed, 2 calls"},
		line{returned("b", "Paid."), "turn 2"},
	)...) {
		if got, want := steps[7].NamedCall(), steps[5].Call; got != want {
			t.Errorf("the late result names %+v, want %+v", got, want)
		}
	}
}

func TestATimelineGoesOnFromAnyState(t *testing.T) {
	lines := withCalls(
		line{&eventlog.Ruled{Call: "a", Verdict: eventlog.VerdictAllow}, "turn 1, a allowed"},
		line{&eventlog.CallStarted{Call: "a"}, "turn 1, a running"},
		line{returned("a", "Paid."), "turn 1, a closed, ok: Paid."},
	)
	lines = append([]line{{&eventlog.Started{}, "turn 1"}}, lines...)
	reader := timeline.NewReader("s")
	for i, next := range lines {
		resumed := timeline.From(reader.State)
		for j, l := range lines[i:] {
			if got := describe(resumed.Add(event(i+j+1, l.body))); got != l.want {
				t.Errorf("from event %d on, %s is %q, want %q", i+1, l.body.Kind(), got, l.want)
			}
		}
		// The fold would refuse this event if the timeline had moved the state's own calls.
		if _, err := reader.Add(event(i+1, next.body)); err != nil {
			t.Fatal(err)
		}
	}
}
