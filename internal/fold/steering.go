package fold

import (
	"github.com/agentlog/agentlog/eventlog"
)

// steering is the part that holds what people and controls have asked the session to do: pause, stop or change course.
type steering struct {
	Pausing *eventlog.PauseRequested
	Paused  *eventlog.Paused
	Resumes int
	Stop    stopRequest

	// These rulings take more than an answer at their gate to carry out.
	StopRuling *eventlog.Ruled
	Correction *eventlog.Ruled // to roll back, compact, reset or pause
	Block      *eventlog.Ruled // of this turn's writes and repeated calls

	Review Review
}

// stopRequest is a request to end the run. It answers the messages that came before it, and no later one.
type stopRequest struct {
	Request *eventlog.StopRequested
	Message userMessage // the latest user message at the time
	Queued  int         // the length of the inbox at the time
}

// Review is the latest review, which came after Turn. It has no Verdict if it failed.
type Review struct {
	Turn    int
	Verdict *eventlog.Reviewed
}

func (st *steering) requestPause(b *eventlog.PauseRequested) { st.Pausing = b }

func (st *steering) pause(b *eventlog.Paused) { st.Paused = b }

func (st *steering) resume() {
	st.Pausing, st.Paused = nil, nil
	st.Resumes++
}

func (st *steering) requestStop(stop stopRequest) { st.Stop, st.Pausing, st.Paused = stop, nil, nil }

// keepRuling keeps a ruling that is yet to be carried out. Of several corrections, the strictest stands.
func (st *steering) keepRuling(b *eventlog.Ruled) {
	switch b.Verdict {
	case eventlog.VerdictStop:
		st.StopRuling = b
	case eventlog.VerdictRollback, eventlog.VerdictCompact, eventlog.VerdictReset, eventlog.VerdictPause:
		if st.Correction == nil || b.Verdict.Strictness() > st.Correction.Verdict.Strictness() {
			st.Correction = b
		}
	case eventlog.VerdictBlock:
		if b.Call == "" {
			st.Block = b
		}
	default:
	}
}

func (st *steering) dropCorrection() { st.Correction = nil }

// dropPauseRuling forgets a drift control's ruling to pause, once the session has come to a halt for whatever reason.
func (st *steering) dropPauseRuling() {
	if st.Correction != nil && st.Correction.Verdict == eventlog.VerdictPause {
		st.Correction = nil
	}
}

// keepReview records a review that came after so many turns. verdict is nil if the review failed.
func (st *steering) keepReview(verdict *eventlog.Reviewed, turns int) {
	st.Review = Review{Turn: turns, Verdict: verdict}
}

func (st *steering) endTurn() { st.Block = nil }

func (st *steering) endRun() {
	st.StopRuling, st.Stop, st.Block = nil, stopRequest{}, nil
	st.dropPauseRuling()
}

func (st *steering) fork() {
	st.StopRuling, st.Stop, st.Pausing, st.Paused = nil, stopRequest{}, nil, nil
	st.dropPauseRuling()
}

func (s *State) paused(b *eventlog.Paused) {
	s.steering.pause(b)
	s.steering.dropPauseRuling()
	s.driver.unthrottle()
}

func (s *State) resumed(b *eventlog.Resumed) {
	ended, wasPaused := s.Ended(), s.steering.Paused != nil
	s.steering.resume()
	s.batch.wakeChildren()
	revived := ended != nil && ended.Reason.Resumable()
	if revived {
		s.runs.reopen()
		s.tell(b.Message)
	}
	if revived || wasPaused {
		s.turn.Attempts.restartTimers()
		s.progress.interrupt()
		s.afterGap()
	}
}

func (s *State) stopRequested(b *eventlog.StopRequested) {
	if s.Ended() == nil {
		s.steering.requestStop(stopRequest{Request: b, Message: s.inbox.Latest, Queued: len(s.inbox.Queue)})
	}
}

func (s *State) ruled(b *eventlog.Ruled) error {
	s.tally.Apply(b, s.usage.Counts.Turns)
	s.steering.keepRuling(b)
	s.keepGuardStop(b)
	if b.Call == "" {
		return s.ruledOnTurn(b)
	}
	return s.ruledOnCall(b)
}

// ruledOnTurn takes a ruling that comes between turns, and is about no call.
func (s *State) ruledOnTurn(b *eventlog.Ruled) error {
	switch b.Verdict {
	case eventlog.VerdictBlock, eventlog.VerdictRemind, eventlog.VerdictReplan, eventlog.VerdictPause:
		s.tell(b.Message)
	default:
	}
	if b.Control == ControlRecheck {
		s.progress.reminded()
	}
	return s.turn.move(PhaseIdle, PhaseIdle)
}

// OnlyStops reports whether the session is to stop, and has no later message that would take it up again.
func (s *State) OnlyStops() bool {
	return s.steering.Stop.Request != nil && s.steering.Stop.Message == s.inbox.Latest
}

// Stopping is the request to stop that the session is yet to carry out, or nil.
func (s *State) Stopping() *eventlog.StopRequested { return s.steering.Stop.Request }

// Pausing is the request to pause that keeps the session from going on, or nil. Once the driver has acted on it, there
// is also a [State.Paused].
func (s *State) Pausing() *eventlog.PauseRequested { return s.steering.Pausing }

// Paused is the decision by which the session is paused, or nil. A new copy is paused before any event records that.
func (s *State) Paused() *eventlog.Paused {
	if s.isNewCopy() && s.StopReason() == "" {
		return pauseOfCopy(s.steering.Paused)
	}
	return s.steering.Paused
}

// Resumes counts how often the session has been resumed.
func (s *State) Resumes() int { return s.steering.Resumes }

// StopRuling is the ruling to stop that the session is yet to carry out, or nil.
func (s *State) StopRuling() *eventlog.Ruled { return s.steering.StopRuling }

// Correction is the ruling to roll back, compact, reset or pause that the session is yet to carry out, or nil.
func (s *State) Correction() *eventlog.Ruled { return s.steering.Correction }

// BlockRuling is the ruling that blocks the writes and the repeated calls of this turn, or nil.
func (s *State) BlockRuling() *eventlog.Ruled { return s.steering.Block }

// Review is the latest review.
func (s *State) Review() Review { return s.steering.Review }

// Tally is how often each control has acted.
func (s *State) Tally() *Tally { return &s.tally }

// Tally counts each control's rulings, other than plain allows. It works without a [State], so that a backtest can keep
// one for rulings that were never recorded.
type Tally struct {
	Ever         map[string]int
	SinceMessage map[string]int
	// Last is the number of turns that had been taken when each control last ruled.
	Last map[string]int
	// LastCall is the call that each control last ruled on, or empty if that was a turn.
	LastCall map[string]string
	// TokensSaved is the number of tokens by which a backtest's context would be shorter than the recorded one.
	TokensSaved int
}

func (t *Tally) userSpoke() { t.SinceMessage = nil }

// Apply counts a ruling that comes after so many turns, or notes a user message or a fork. It ignores other events.
func (t *Tally) Apply(body eventlog.Body, turns int) {
	switch b := body.(type) {
	case *eventlog.UserSpoke:
		t.userSpoke()
	case *eventlog.Forked: // A fork's budgets start again, and so do their warnings.
		t.Ever = nil
	case *eventlog.Ruled:
		if b.Verdict != eventlog.VerdictAllow {
			put(&t.Ever, b.Control, t.Ever[b.Control]+1)
			put(&t.SinceMessage, b.Control, t.SinceMessage[b.Control]+1)
			put(&t.Last, b.Control, turns)
			put(&t.LastCall, b.Control, b.Call)
		}
	}
}
