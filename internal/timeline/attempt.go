package timeline

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Result is what has come of an [Attempt] so far.
type Result string

// The results.
const (
	Unanswered Result = "unanswered" // the reply is awaited, or was given up on
	Failed     Result = "failed"
	Answered   Result = "answered"  // the reply is a candidate, or is the answer to an auxiliary call
	Rejected   Result = "rejected"  // a hook rejected the reply, or the answer to an auxiliary call could not be used
	Committed  Result = "committed" // the reply entered the history
)

// Attempt is one call of a model: for a turn's reply, or an auxiliary call for a summary, a handoff or a review.
type Attempt struct {
	Turn int
	// Asked is the request, and AskedAt its time. Of a request from before a [Timeline] began, only the number is known.
	Asked   *eventlog.ModelAsked
	AskedAt eventlog.Time
	// Aux says what an auxiliary call is for. It is nil for an attempt at a reply.
	Aux *eventlog.AuxCallBegan
	// Aside is set in a subagent's turn of a transcript.
	Aside bool

	Result Result
	// Reply is the model's reply, and RepliedAt its time. If it came too late, the Result stays Unanswered.
	Reply     *eventlog.ModelReplied
	RepliedAt eventlog.Time
	Failure   *eventlog.ModelFailed
	// Error is the model's error, or why the answer to an auxiliary call could not be used.
	Error string
	// Calls are the reply's tool calls, once it is committed.
	Calls []*Call

	abandoned bool
}

// Purpose is what an auxiliary call is for. It is empty for an attempt at a reply.
func (a *Attempt) Purpose() eventlog.Purpose {
	if a.Aux == nil {
		return ""
	}
	return a.Aux.Purpose
}

func (t *Timeline) asked(step *Step, b *eventlog.ModelAsked) {
	t.abandon()
	t.abandoned = slices.DeleteFunc(t.abandoned, func(a *Attempt) bool { return a.Turn != step.Turn })
	step.Attempt = t.begin(b)
	step.Attempt.AskedAt, t.knowsRequests = step.At, true
}

// begin makes a request the latest attempt.
func (t *Timeline) begin(b *eventlog.ModelAsked) *Attempt {
	t.attempt = &Attempt{Turn: max(t.turn, 1), Asked: b, Aux: t.aux, Aside: t.aside, Result: Unanswered}
	return t.attempt
}

// awaited returns the attempt whose answer the session is waiting for, or nil.
func (t *Timeline) awaited() *Attempt {
	if a := t.attempt; a != nil && a.Result == Unanswered && !a.abandoned {
		return a
	}
	return nil
}

// abandon gives up on the awaited attempt and returns it. It returns nil if there is none.
func (t *Timeline) abandon() *Attempt {
	a := t.awaited()
	if a != nil {
		a.abandoned, t.abandoned = true, append(t.abandoned, a)
	}
	return a
}

// answered returns the attempt that a reply or a failure answers, if it is known, and whether the answer is too late.
func (t *Timeline) answered(request int) (a *Attempt, late bool) {
	if a := t.awaited(); a != nil && a.Asked.Request == request {
		return a, false
	}
	for _, a := range t.abandoned {
		if a.Asked.Request == request && a.Result == Unanswered {
			return a, true
		}
	}
	return nil, true
}

func (t *Timeline) replied(step *Step, b *eventlog.ModelReplied) {
	if !t.knowsRequests { // The request came before the timeline began, so the reply is taken to be the awaited one.
		t.begin(&eventlog.ModelAsked{Request: b.Request})
	}
	if step.Attempt, step.Late = t.answered(b.Request); step.Attempt == nil {
		return
	}
	step.Attempt.Reply, step.Attempt.RepliedAt = b, step.At
	if !step.Late {
		step.Attempt.Result = Answered
	}
}

func (t *Timeline) failed(step *Step, b *eventlog.ModelFailed) {
	if step.Attempt, step.Late = t.answered(b.Request); step.Attempt != nil {
		step.Attempt.Result, step.Attempt.Failure, step.Attempt.Error = Failed, b, b.Error
	}
}

// settle gives the attempt whose reply awaits a decision its final result. It reports whether there is such an attempt.
func (t *Timeline) settle(step *Step, result Result) bool {
	if t.attempt == nil || t.attempt.Result != Answered {
		return false
	}
	t.attempt.Result, step.Attempt = result, t.attempt
	return true
}

func (t *Timeline) auxFailed(step *Step, b *eventlog.AuxCallFailed) {
	if b.Purpose == eventlog.PurposeInterim { // It may be given up in any phase. A reply that is no good has been rejected already.
		step.Attempt = t.abandon()
		return
	}
	if t.attempt != nil && t.attempt.Purpose() == b.Purpose && t.settle(step, Rejected) {
		t.attempt.Error = b.Message
	}
}

func (t *Timeline) committed(step *Step, b *eventlog.ReplyCommitted, batch batchFunc) {
	if !t.settle(step, Committed) { // The reply came before the timeline began, so only the ids of its calls are known.
		t.openCalls(nil, batch(make([]eventlog.ToolCall, len(b.Calls)), b.Calls))
		return
	}
	proposed := t.attempt.Reply.Content.Calls()
	t.openCalls(proposed, batch(proposed, b.Calls))
	t.attempt.Calls, t.committedAttempt = t.calls, t.attempt
}
