package fold

import (
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
)

// Fold applies a session's events to a new state. With an error, it returns the state as far as it came.
func Fold(session string, events iter.Seq2[eventlog.Event, error]) (*State, error) {
	s := New(session)
	return s, s.ApplyAll(events)
}

// ApplyAll applies events until they end, or until the first error.
func (s *State) ApplyAll(events iter.Seq2[eventlog.Event, error]) error {
	for e, err := range events {
		if err == nil {
			err = s.Apply(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Apply folds the next event into the state, which keeps pointers into it. An event that cannot follow the ones before
// it is an [eventlog.ErrDamaged], after which the state is fit only for showing.
func (s *State) Apply(e eventlog.Event) error {
	err := s.session.advance(&e)
	if err == nil {
		s.clock.tick(e.At)
		if s.session.takeKey(e.Key) { // An input that repeats a key changes nothing else.
			err = s.apply(e.Body)
		}
	}
	// After an event from a later release, the others may only seem out of place.
	if err != nil && s.session.TooNew == "" {
		return fmt.Errorf("session %s is %w: event %d (%s): %w", s.session.ID, eventlog.ErrDamaged, e.Seq, e.Body.Kind(), err)
	}
	return nil
}

// apply is the table of what each event does. A kind that is not listed changes nothing but the head and the clock.
//
// A decision that does not fit the state is an error. An input is never one, since anyone may append an input at any
// time: one that comes too late, as when two people answer at once, is ignored.
//
//nolint:funlen // One flat table is easier to read than several.
func (s *State) apply(body eventlog.Body) error {
	switch b := body.(type) {
	// The session and its driver.
	case *eventlog.Started:
		s.started(b)
	case *eventlog.AgentChanged:
		s.agentChanged(b)
	case *eventlog.Labelled:
		s.session.label(b.Labels)
	case *eventlog.Forked:
		s.forked(b)
	case *eventlog.Claimed:
		s.claimed(b)
	case *eventlog.Released:
		s.driver.release()
	case *eventlog.Throttled:
		s.driver.throttle(b, s.clock.Last)
	case *eventlog.Admitted:
		s.admitted()
	case *eventlog.Ended:
		return s.ended(b)

	// Messages and steering.
	case *eventlog.UserSpoke:
		s.userSpoke(b)
	case *eventlog.ContextAdded:
		s.contextAdded(b)
	case *eventlog.Amended:
		s.amended(b)
	case *eventlog.PauseRequested:
		s.steering.requestPause(b)
	case *eventlog.Paused:
		s.paused(b)
	case *eventlog.Resumed:
		s.resumed(b)
	case *eventlog.StopRequested:
		s.stopRequested(b)
	case *eventlog.FactJudged:
		s.factJudged(b)

	// A turn and its model call.
	case *eventlog.TurnBegan:
		return s.turnBegan(b)
	case *eventlog.ModelAsked:
		return s.modelAsked(b)
	case *eventlog.ModelReplied:
		s.modelReplied(b)
	case *eventlog.ModelFailed:
		s.modelFailed(b)
	case *eventlog.Retried:
		return s.retried(b)
	case *eventlog.UsageReported:
		s.usage.replaceTotals(b)
	case *eventlog.ReplyRejected:
		return s.replyRejected(b)
	case *eventlog.InterimReplied:
		return s.interimReplied(b)
	case *eventlog.ReplyCommitted:
		return s.replyCommitted(b)
	case *eventlog.ReplyExtended:
		return s.replyExtended(b)
	case *eventlog.TranscriptRead:
		s.guard.Progress = b.Progress
	case *eventlog.TurnEnded:
		return s.turnEnded()
	case *eventlog.SentBack:
		s.tell(b.Message)
		return s.turn.sendBack()

	// Rulings, checks and tool calls.
	case *eventlog.Ruled:
		return s.ruled(b)
	case *eventlog.CheckAsked:
		return s.checkAsked(b)
	case *eventlog.Checked:
		s.checked(b)
	case *eventlog.CallHeld:
		return s.batch.hold(b)
	case *eventlog.CallCleared:
		return s.batch.liftHold(b)
	case *eventlog.ApprovalGiven:
		s.approvalGiven(b)
	case *eventlog.CallDeferred:
		return s.batch.deferCall(b)
	case *eventlog.CallStarted:
		return s.callStarted(b)
	case *eventlog.ToolReturned:
		s.toolReturned(b)
	case *eventlog.CallSuspended:
		s.callSuspended(b)
	case *eventlog.CallCompleted:
		s.callCompleted(b)
	case *eventlog.CallDoubted:
		return s.batch.doubt(b)
	case *eventlog.DoubtResolved:
		s.batch.resolveDoubt(b)
	case *eventlog.CallClosed:
		return s.callClosed(b)

	// Edits of the context, and aux calls.
	case *eventlog.Struck:
		s.struck(b)
	case *eventlog.Clipped:
		return s.clipped(b)
	case *eventlog.Compacted:
		return s.compacted(b)
	case *eventlog.HistoryEdited:
		return s.historyEdited(b)
	case *eventlog.AuxCallBegan:
		return s.auxCallBegan(b)
	case *eventlog.AuxCallFailed:
		return s.auxCallFailed(b)
	case *eventlog.Reviewed:
		s.steering.keepReview(b, s.usage.Counts.Turns)
		return s.turn.endAuxCall()

	// Parents and children.
	case *eventlog.HandedOver:
		s.family.handOver(b)
	case *eventlog.Bounded:
		s.bounded(b)
	case *eventlog.ChildReported:
		s.childReported(b)
	case *eventlog.ChildMoved:
		s.childMoved(b)
	case *eventlog.CallsCounted:
		s.family.countElsewhere(b)
	case *eventlog.Noted:
		s.family.noteSubagent(b.Subagent)
	}
	return nil
}
