package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// A tool may suspend its call, which then awaits a result from outside: a completion, or for a question, the user's next
// message. That result may come at any time after the call's start, even before the suspension or after a crash. The call
// keeps it until the runtime decides to close the call with it.

// Completion is a result from outside that a call has been given.
type Completion struct {
	Outcome eventlog.Outcome
	Content eventlog.Content
	Source  uint64 // the event that holds it
}

// TakesCompletion reports whether a call has started and has no result yet, so that one from outside would count.
// The result of a child's call comes only from the child.
func (c *Call) TakesCompletion() bool {
	return c.Starts > 0 && c.Child == "" && c.Completion == nil && c.Stage != StageClosed && c.Stage != StageAnswered
}

// Completable reports whether a call can be closed with its completion. While its tool runs it cannot, since the calls
// after it would start beside that tool.
func (c *Call) Completable() bool {
	return c.Completion != nil && c.Stage != StageClosed && c.Stage != StageRunning
}

// Overdue reports whether a call awaits a result whose deadline has passed at a time.
func (c *Call) Overdue(now eventlog.Time) bool {
	return c.Stage == StageAwaiting && c.Until != 0 && c.Until <= now
}

// callSuspended takes the suspension of a running call, or of an interrupted one whose reconcile check has found that
// its result is still to come.
func (s *State) callSuspended(b *eventlog.CallSuspended) {
	c, err := s.batch.findAt(b.Call, StageRunning, StageInterrupted)
	if err != nil || c.Child != "" {
		return
	}
	if c.Stage == StageRunning {
		s.clock.countWork()
	}
	c.Stage, c.Suspension, c.Until, c.Checks = StageAwaiting, b, 0, nil
	if b.Within > 0 && c.Completion == nil {
		c.Until = s.clock.Last.Add(b.Within)
	}
}

func (s *State) callCompleted(b *eventlog.CallCompleted) {
	c := s.batch.find(b.Call)
	switch {
	case b.Outcome != eventlog.OutcomeOK && b.Outcome != eventlog.OutcomeError:
	case b.Late:
		s.mentionLate(b, c)
	case c != nil && c.TakesCompletion():
		if s.IsAnswer(b) {
			s.noteUserMessage(b.Content)
		}
		c.complete(b.Outcome, b.Content, s.session.Head.Seq)
	}
}

func (c *Call) complete(outcome eventlog.Outcome, content eventlog.Content, source uint64) {
	c.Completion, c.Until = &Completion{outcome, content, source}, 0
}

// IsAnswer reports whether a completion that is about to be applied answers a question, and so holds the user's words.
func (s *State) IsAnswer(b *eventlog.CallCompleted) bool {
	c := s.batch.find(b.Call)
	return c != nil && c.Question && c.TakesCompletion() && !b.Late && b.Outcome == eventlog.OutcomeOK
}

// mentionLate tells the model how a write turned out whose outcome it is told, or was told, is unknown. The result
// itself is left out, since no AfterTool hook has seen it. c is nil if the call's turn has ended.
func (s *State) mentionLate(b *eventlog.CallCompleted, c *Call) {
	var tool string
	if i := slices.IndexFunc(s.past.Unsure, func(u eventlog.UnsureCall) bool { return u.Call == b.Call }); i >= 0 {
		tool = s.past.Unsure[i].Tool
	} else if c != nil && c.TakesCompletion() && c.Effect != eventlog.EffectRead {
		tool = c.Tool
	} else {
		return
	}
	ending := "it succeeded"
	if b.Outcome != eventlog.OutcomeOK {
		ending = "it failed"
	}
	s.mention(eventlog.Text(fmt.Sprintf("Word has come of the call %s to %s, whose outcome was unknown: %s.", b.Call, tool, ending)))
}

// closeCompleted makes a call's completion its result. An answer to a question is the user's, and so is no tool's result
// to an AfterTool hook.
func (s *State) closeCompleted(c *Call) error {
	given := c.Completion
	if given == nil {
		return errors.New("the call has not been completed")
	}
	s.closeCall(c, given.Outcome, given.Content, !c.Question || given.Outcome != eventlog.OutcomeOK)
	c.Source = given.Source
	s.actOnResult(c)
	return nil
}

// answerQuestion makes a user's message the result of the question that it names, and reports whether it has. If that
// question is a descendant's, the message is passed on to the child, and stays a message of this session too.
func (s *State) answerQuestion(b *eventlog.UserSpoke) bool {
	if !s.AwaitsAnswer(b.Answers) {
		return false
	}
	if c := s.batch.find(b.Answers); c != nil {
		c.complete(eventlog.OutcomeOK, b.Content, s.session.Head.Seq)
		return true
	}
	for c := range s.batch.all {
		if c.Report != nil && slices.ContainsFunc(c.Report.Pending, func(p eventlog.PendingCall) bool { return p.Call == b.Answers }) {
			c.Relayed = append(c.Relayed, b)
			c.wakeChild()
		}
	}
	s.interim.skipTo(s.session.Head.Seq)
	return false
}

// openQuestions lists the questions that no answer has reached at a time, with those of descendants. The session's own
// come first, and count from the start of their calls.
func (s *State) openQuestions(now eventlog.Time) (calls []string) {
	if s.steering.Stop.Request != nil {
		return nil
	}
	for c := range s.batch.all {
		if c.Question && c.TakesCompletion() && !c.Overdue(now) {
			calls = append(calls, c.ID)
		}
	}
	for _, p := range s.PendingCalls() {
		if p.Question && p.Session != s.session.ID && (p.Until == 0 || p.Until > now) {
			calls = append(calls, p.Call)
		}
	}
	return calls
}

// OpenQuestion is the id of the call that the user's next message answers, or empty if there is none.
func (s *State) OpenQuestion() string {
	if calls := s.openQuestions(s.clock.Last); len(calls) > 0 {
		return calls[0]
	}
	return ""
}

// AwaitsAnswer reports whether a call of this session or of a descendant is a question that is still open.
func (s *State) AwaitsAnswer(call string) bool {
	return call != "" && slices.Contains(s.openQuestions(s.clock.Last), call)
}

// pendingBelow returns what waits in a call's child, without the questions whose answers are on their way there.
func (c *Call) pendingBelow() []eventlog.PendingCall {
	if c.Report == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Report.Pending), func(p eventlog.PendingCall) bool {
		return slices.ContainsFunc(c.Relayed, func(answer *eventlog.UserSpoke) bool { return answer.Answers == p.Call })
	})
}
