package fold

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
)

// Phase is how far the current turn has come.
type Phase string

// The phases, in order.
const (
	PhaseIdle    Phase = "idle"    // between turns
	PhaseBegun   Phase = "begun"   // the model is to be asked
	PhaseAsked   Phase = "asked"   // its reply is awaited
	PhaseFailed  Phase = "failed"  // it gave none
	PhaseReplied Phase = "replied" // its reply is a candidate
	PhaseActing  Phase = "acting"  // the reply is committed, and its calls are judged and run
)

// Revisions counts what has kept the current run from ending.
type Revisions struct {
	Rejected  int // replies in a row that were rejected
	Continued int // replies in a row that the model paused
	SentBack  int // final answers that were sent back for more work
}

// turn is the part that follows a turn, or an aux call, through its phases. Its methods for the model call are in
// model_call.go, and those for an aux call in aux_call.go.
type turn struct {
	Phase    Phase
	Subagent bool                   // the turn is a subagent's, and stays out of the history
	AuxCall  *eventlog.AuxCallBegan // is under way in place of a turn

	Request  request
	Reply    *eventlog.ModelReplied // of this turn, or else of the last
	ReplySeq uint64
	Failure  *eventlog.ModelFailed
	Attempts Attempts

	Revisions  Revisions
	Checks     checkList          // those that are about no call
	EndingCall *eventlog.ToolCall // the call of this turn that ends the task
	FollowUp   bool               // the model has more to answer than the user's messages
}

// move goes to the next phase, and returns an error if the turn was not in the expected one.
func (t *turn) move(from, to Phase) error {
	was := t.Phase
	t.Phase = to
	if was != from {
		return fmt.Errorf("the turn is %s, not %s", was, from)
	}
	return nil
}

func (t *turn) begin(subagent bool) error {
	t.Subagent, t.FollowUp, t.EndingCall, t.Checks = subagent, false, nil, nil
	return t.move(PhaseIdle, PhaseBegun)
}

// undoBegin takes back a turn or an aux call whose model has not been asked, so that it begins again.
func (t *turn) undoBegin() {
	if t.Phase == PhaseBegun {
		t.Phase, t.AuxCall, t.FollowUp = PhaseIdle, nil, true
	}
}

func (t *turn) rejectReply() error {
	t.Reply = nil
	t.Revisions.Rejected++
	return t.move(PhaseReplied, PhaseIdle)
}

func (t *turn) commitReply() error {
	if err := t.move(PhaseReplied, PhaseActing); err != nil {
		return err
	}
	if t.AuxCall != nil {
		return errors.New("the answer to an auxiliary call is no turn")
	}
	t.Revisions.Rejected = 0
	if t.Reply.Finish == eventlog.FinishPaused {
		t.Revisions.Continued++
	} else {
		t.Revisions.Continued = 0
	}
	return nil
}

func (t *turn) setEndingCall(call eventlog.ToolCall) { t.EndingCall = &call }

func (t *turn) setFollowUp(followUp bool) { t.FollowUp = followUp }

func (t *turn) end(hasResults bool) error {
	t.FollowUp = hasResults || t.Revisions.Continued > 0
	return t.move(PhaseActing, PhaseIdle)
}

func (t *turn) sendBack() error {
	t.Revisions.SentBack++
	return t.move(PhaseIdle, PhaseIdle)
}

func (t *turn) endRun() error {
	inInterim := t.AuxCall != nil && t.AuxCall.Purpose == eventlog.PurposeInterim
	t.AuxCall, t.Failure, t.Checks, t.FollowUp = nil, nil, nil, false
	t.Attempts, t.Revisions = Attempts{}, Revisions{}
	if t.Phase == PhaseActing || inInterim {
		return errors.New("the turn has not ended")
	}
	t.Phase = PhaseIdle
	return nil
}

func (s *State) turnBegan(b *eventlog.TurnBegan) error {
	if want := s.Turn(); b.Turn != want {
		return fmt.Errorf("turn %d is next, not turn %d", want, b.Turn)
	}
	s.deliverAll()
	s.session.moveTo(b.Folder)
	s.runs.reopen()
	return s.turn.begin(b.Aside)
}

func (s *State) replyRejected(b *eventlog.ReplyRejected) error {
	if s.InInterim() {
		return s.interimRejected(b)
	}
	s.tell(b.Message)
	return s.turn.rejectReply()
}

func (s *State) replyCommitted(b *eventlog.ReplyCommitted) error {
	if err := s.turn.commitReply(); err != nil {
		return err
	}
	request, reported := &s.turn.Request, s.turn.Reply.LastPass()
	s.usage.countTurn(s.inbox.Heard == s.inbox.Latest)
	s.sizing.requestAccepted(request, reported, s.history.Tokens, s.Listing(request.Model) != nil)
	content, err := s.openBatch(s.turn.Reply.Content, b.Calls)
	if !s.turn.Subagent {
		reply := s.newItem(KindReply, eventlog.RoleAssistant, content)
		reply.Seq = s.turn.ReplySeq
		carried := s.sizing.Calibration.measure(request.Model, reported, s.history.Tokens, reply.Tokens)
		s.history.addToLastReply(carried)
		s.history.add(reply)
	}
	return err
}

func (s *State) turnEnded() error {
	results, err := s.closeBatch()
	hasResults := len(results.Parts) > 0
	if hasResults && !s.turn.Subagent {
		s.history.add(results)
	}
	s.steering.endTurn()
	s.endInterims()
	return cmp.Or(s.turn.end(hasResults), err)
}

// Phase is how far the current turn has come.
func (s *State) Phase() Phase { return s.turn.Phase }

// Turn is the number of the turn under way, or between turns, of the next one.
func (s *State) Turn() int {
	if s.turn.Phase == PhaseActing || s.InInterim() {
		return s.usage.Counts.Turns
	}
	return s.usage.Counts.Turns + 1
}

// InSubagentTurn reports whether the turn under way is a subagent's, which stays out of the history.
func (s *State) InSubagentTurn() bool { return s.turn.Subagent }

// Revisions counts what has kept the current run from ending.
func (s *State) Revisions() Revisions { return s.turn.Revisions }

// EndingCall is the call of this turn that succeeded and ends the task, or nil.
func (s *State) EndingCall() *eventlog.ToolCall { return s.turn.EndingCall }
