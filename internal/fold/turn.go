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

// Revisions counts what has kept the task from ending, since the session was last at rest.
type Revisions struct {
	Rejected  int // replies in a row
	Continued int // replies in a row that the model paused
	SentBack  int
}

// Phase is how far the current turn has come.
func (s *State) Phase() Phase { return s.f.Phase }

// Turn is the number of the turn under way, or between turns, of the next one.
func (s *State) Turn() int {
	if s.f.Phase == PhaseActing {
		return s.f.Counts.Turns
	}
	return s.f.Counts.Turns + 1
}

// Aside reports whether the turn under way is a subagent's, which stays out of the history.
func (s *State) Aside() bool { return s.f.Aside }

// Reply is the model's latest reply, or nil. In PhaseReplied it is only a candidate.
func (s *State) Reply() *eventlog.ModelReplied { return s.f.Reply }

// Failure is the model's error, in PhaseFailed.
func (s *State) Failure() *eventlog.ModelFailed { return s.f.Failure }

// Revisions counts what has kept the task from ending.
func (s *State) Revisions() Revisions { return s.f.Revisions }

func (s *State) applyToTurn(body eventlog.Body) error {
	switch b := body.(type) {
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
	case *eventlog.ReplyRejected:
		s.f.Reply = nil
		s.f.Revisions.Rejected++
		s.tell(b.Message)
		return s.move(PhaseReplied, PhaseIdle)
	case *eventlog.ReplyCommitted:
		return s.replyCommitted(b)
	case *eventlog.TurnEnded:
		return s.turnEnded()
	case *eventlog.SentBack:
		s.f.Revisions.SentBack++
		s.tell(b.Message)
		return s.move(PhaseIdle, PhaseIdle)
	default:
		return s.applyToCall(b)
	}
	return nil
}

func (s *State) move(from, to Phase) error {
	was := s.f.Phase
	s.f.Phase = to
	if was != from {
		return fmt.Errorf("the turn is %s, not %s", was, from)
	}
	return nil
}

// tell has the model answer a message of the runtime's, which does not count as the user's.
func (s *State) tell(message string) {
	s.mention(eventlog.Text(message))
	s.f.FollowUp = true
}

func (s *State) turnBegan(b *eventlog.TurnBegan) error {
	if want := s.Turn(); b.Turn != want {
		return fmt.Errorf("turn %d is next, not turn %d", want, b.Turn)
	}
	s.emptyInbox()
	s.f.Setup.Folder = cmp.Or(b.Folder, s.f.Setup.Folder)
	s.f.Aside, s.f.FollowUp, s.f.Ended, s.f.Ending, s.f.Checks = b.Aside, false, nil, nil, nil
	return s.move(PhaseIdle, PhaseBegun)
}

func (s *State) modelAsked(b *eventlog.ModelAsked) error {
	s.f.Counts.ModelCalls++
	if want := s.f.Counts.ModelCalls; b.Request != want {
		return fmt.Errorf("request %d is next, not request %d", want, b.Request)
	}
	s.f.Asked = asked{Request: b.Request, Model: s.Model(), Estimate: b.Estimate, Limit: b.Limit, MaxOutput: b.MaxOutput}
	s.f.Clock.startWork()
	s.attemptBegan()
	return s.move(PhaseBegun, PhaseAsked)
}

// answers reports whether a request is the one awaited. An answer that comes too late is paid for all the same.
func (s *State) answers(request int) bool {
	if s.f.Phase == PhaseAsked && request == s.f.Counts.ModelCalls {
		s.f.Clock.countWork()
		return true
	}
	if request == s.f.Dropped.Request && request > 0 {
		s.presume(s.f.Dropped, -1)
		s.f.Dropped = presumption{}
		s.f.Spend.Interrupted--
	}
	return false
}

// dropRequest gives up on the reply that is awaited, if one is.
func (s *State) dropRequest() {
	if s.f.Phase != PhaseAsked {
		return
	}
	if s.f.Phase = PhaseBegun; !s.f.Setup.Program {
		s.f.Dropped = s.unreported(nil, 0)
		s.presume(s.f.Dropped, 1)
		s.f.Spend.Interrupted++
	}
}

func (s *State) modelReplied(b *eventlog.ModelReplied) {
	s.spend(b)
	if s.answers(b.Request) {
		s.f.Phase, s.f.Reply, s.f.ReplySeq, s.f.Attempts = PhaseReplied, b, s.f.Head.Seq, Attempts{}
		s.windowTold(b.Window)
	}
}

func (s *State) modelFailed(b *eventlog.ModelFailed) {
	if b.Usage != nil {
		s.spend(&eventlog.ModelReplied{Model: b.Model, Usage: b.Usage, Cost: b.Cost})
	}
	if b.Begun {
		s.f.Spend.Interrupted++
	}
	if !s.answers(b.Request) {
		return
	}
	s.f.Phase, s.f.Failure = PhaseFailed, b
	s.attemptFailed(b)
	if b.Begun {
		s.presume(s.unreported(b.Usage, b.Streamed), 1)
	}
	if b.Fault == eventlog.FaultTooLong || b.Fault == eventlog.FaultRequest && b.Refused > 0 {
		s.overflowed(b)
	}
}

func (s *State) spend(reply *eventlog.ModelReplied) {
	if s.f.Setup.Program {
		return
	}
	s.f.Spend = s.f.Spend.Plus(spendOf(reply.Usage, reply.Cost))
	for used := range reply.Uses() {
		if used.Listing != nil {
			s.keepListings(*used.Listing)
		}
		addUsage(&s.f.ByModel, oneRequest(cmp.Or(used.Model, s.f.Setup.Model), used.Usage), 1)
		s.f.Longest = max(s.f.Longest, used.Output)
	}
}

func (s *State) replyCommitted(b *eventlog.ReplyCommitted) error {
	if err := s.move(PhaseReplied, PhaseActing); err != nil {
		return err
	}
	if s.f.Errand != nil {
		return errors.New("the answer to an errand is no turn")
	}
	s.f.Counts.Turns++
	if s.f.Heard == s.f.Message { // else the turn was begun for an earlier message
		s.f.Counts.TurnsSinceMessage++
	}
	s.requestAccepted(s.f.Reply.LastPass())
	s.f.Revisions.Rejected, s.f.Pressure = 0, Pressure{}
	s.f.Revisions.Continued++
	if s.f.Reply.Finish != eventlog.FinishPaused {
		s.f.Revisions.Continued = 0
	}
	content, err := s.openBatch(s.f.Reply.Content, b.Calls)
	if !s.f.Aside {
		reply := s.newItem(KindReply, eventlog.RoleAssistant, content)
		reply.Seq = s.f.ReplySeq
		s.f.Gauge.measure(&s.f.History, s.f.Reply.LastPass(), reply.Tokens)
		s.f.Gauge.Model = s.f.Asked.Model
		s.f.History.add(reply)
	}
	return err
}

func (s *State) turnEnded() error {
	results, err := s.closeBatch()
	s.f.FollowUp, s.f.Barred = len(results.Parts) > 0 || s.f.Revisions.Continued > 0, nil
	if len(results.Parts) > 0 && !s.f.Aside {
		s.f.History.add(results)
	}
	return cmp.Or(s.move(PhaseActing, PhaseIdle), err)
}
