package timeline

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Step is an event, with the attempt or the call that it is about. Later events go on changing those two in place.
type Step struct {
	eventlog.Event
	// Turn is the turn that the event is part of or leads up to. The end of a run belongs to the turn before it.
	Turn int

	// Attempt is the model call that the event begins, answers, commits, rejects or abandons, or whose turn it ends.
	Attempt *Attempt
	// Late is set for a model's reply or failure that was no longer awaited. Its Attempt is nil if the request is unknown.
	Late bool

	// Call is the call of the current turn that the event names, or nil. From is the stage that the call had before.
	Call *Call
	From fold.Stage
	// PastCall is set in place of Call if the call's turn has ended, and no reply has been committed since.
	PastCall *Call
	// Added are the calls that the event adds to the reply of a guarded session.
	Added []*Call
	// Interrupted are the calls that were still running when a new driver claimed the session.
	Interrupted []*Call

	// Repeat is set by a [Reader] for an input that repeats an earlier one's key, and so has no effect.
	Repeat bool
}

// NamedCall returns the call that the event names, whether or not its turn has ended. It is nil if there is none.
func (s *Step) NamedCall() *Call { return cmp.Or(s.Call, s.PastCall) }

// Purpose is what the step's attempt is for, if that is an auxiliary call. Otherwise it is empty.
func (s *Step) Purpose() eventlog.Purpose {
	if s.Attempt == nil {
		return ""
	}
	return s.Attempt.Purpose()
}

// Moved reports whether the event took its call to another stage. An approval or a result that comes too late does not.
func (s *Step) Moved() bool { return s.Call != nil && s.Call.Stage != s.From }

// Closes reports whether the event gave its call its outcome. That is true of at most one step for each call.
func (s *Step) Closes() bool { return s.Moved() && s.Call.Finished() }

// Timeline pairs one session's events without folding them. The zero value is ready to use.
type Timeline struct {
	turn     int // under way or next, or zero before any has begun
	lastTurn int // of the latest event
	aside    bool
	aux      *eventlog.AuxCallBegan

	attempt          *Attempt   // the latest of this run
	committedAttempt *Attempt   // that of the turn under way, which the attempts at an interim reply may follow
	abandoned        []*Attempt // those of the latest turn whose answers may still come
	calls            []*Call    // of the turn under way
	pastCalls        []*Call    // of the turn that has ended, until the next reply is committed

	// knowsRequests is set once the timeline can tell which request is awaited. One that begins mid-session cannot at first.
	knowsRequests bool
}

// From returns a timeline that goes on from a state, which it does not change.
func From(s *fold.State) *Timeline {
	t := &Timeline{turn: s.Turn(), aside: s.InSubagentTurn(), aux: s.AuxCall(), knowsRequests: true}
	phase := s.Phase()
	if s.InInterim() {
		t.openCalls(nil, slices.Clone(s.Batch()))
	}
	if phase != fold.PhaseAsked && phase != fold.PhaseReplied && phase != fold.PhaseActing {
		return t
	}
	a := t.begin(&eventlog.ModelAsked{Request: s.Counts().ModelCalls})
	if phase != fold.PhaseAsked {
		a.Result, a.Reply = Answered, cmp.Or(s.Reply(), new(eventlog.ModelReplied))
	}
	if phase == fold.PhaseActing {
		t.openCalls(a.Reply.Content.Calls(), slices.Clone(s.Batch()))
		a.Result, a.Calls, t.committedAttempt = Committed, t.calls, a
	}
	return t
}

// Add takes the session's next event.
func (t *Timeline) Add(e eventlog.Event) Step {
	step := t.locate(e)
	t.advance(&step)
	t.pair(&step, t.newBatch)
	if b, ok := e.Body.(*eventlog.ReplyExtended); ok {
		t.extended(&step, b, t.extendedBatch(b))
	}
	return step
}

// Aux returns what the latest auxiliary call is for. It is nil again once a turn has begun or the run has ended.
func (t *Timeline) Aux() *eventlog.AuxCallBegan { return t.aux }

// locate finds an event's turn and call, before the event has changed either.
func (t *Timeline) locate(e eventlog.Event) Step {
	step := Step{Event: e, Turn: max(t.turn, 1)}
	switch b := e.Body.(type) {
	case *eventlog.TurnBegan:
		step.Turn = b.Turn
	case *eventlog.Ended:
		step.Turn = cmp.Or(t.lastTurn, step.Turn)
	case *eventlog.Claimed:
		step.Interrupted = slices.DeleteFunc(slices.Clone(t.calls), func(c *Call) bool { return c.Stage != fold.StageRunning })
	}
	t.lastTurn = step.Turn
	id := callID(e.Body)
	if step.Call = findCall(t.calls, id); step.Call != nil {
		step.From = step.Call.Stage
	} else {
		step.PastCall = findCall(t.pastCalls, id)
	}
	return step
}

// batchFunc returns the records of a committed reply's calls, given the calls as the model wrote them and their ids.
type batchFunc func(proposed []eventlog.ToolCall, ids []string) []fold.Call

// pair completes a step, once its call has been moved to its new stage.
func (t *Timeline) pair(step *Step, batch batchFunc) {
	switch b := step.Body.(type) {
	case *eventlog.Started:
		t.knowsRequests = true
	case *eventlog.TurnBegan:
		t.turn, t.aside, t.aux = b.Turn, b.Aside, nil
	case *eventlog.AuxCallBegan:
		t.aux = b
	case *eventlog.ModelAsked:
		t.asked(step, b)
	case *eventlog.ModelReplied:
		t.replied(step, b)
	case *eventlog.ModelFailed:
		t.failed(step, b)
	case *eventlog.ReplyRejected:
		t.settle(step, Rejected)
	case *eventlog.InterimReplied:
		t.settle(step, Answered)
	case *eventlog.AuxCallFailed:
		t.auxFailed(step, b)
	case *eventlog.ReplyCommitted:
		t.committed(step, b, batch)
	case *eventlog.CallStarted:
		if step.Call != nil {
			step.Call.StartedAt = step.At
		}
	case *eventlog.TurnEnded:
		step.Attempt, t.committedAttempt = t.committedAttempt, nil
		t.turn, t.calls, t.pastCalls = step.Turn+1, nil, t.calls
	case *eventlog.Claimed:
		step.Attempt = t.abandon()
	case *eventlog.Ended:
		step.Attempt = t.abandon()
		t.aux, t.attempt, t.calls = nil, nil, nil
	}
}
