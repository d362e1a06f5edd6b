package fold

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Check is a question to the agent's own code, such as a hook or a validator, in the turn under way.
type Check struct {
	Point  eventlog.Point
	Call   string
	Limit  int
	Asked  eventlog.Time
	Answer *eventlog.Checked // nil while it is awaited
}

// checkList holds the checks of a turn, or of one call. It has at most one for each point.
type checkList []Check

func (l checkList) at(point eventlog.Point) *Check {
	for i := range l {
		if l[i].Point == point {
			return &l[i]
		}
	}
	return nil
}

func (l *checkList) add(c Check) { *l = append(*l, c) }

// answer records the answer to a check. It reports false if no such answer is awaited.
func (l checkList) answer(b *eventlog.Checked) bool {
	check := l.at(b.Point)
	if check == nil || check.Answer != nil {
		return false
	}
	check.Answer = b
	return true
}

// forget has the checks at some points asked again.
func (l *checkList) forget(points ...eventlog.Point) {
	*l = without(*l, func(c Check) bool { return slices.Contains(points, c.Point) })
}

func (l *checkList) forgetAll() { *l = nil }

// keepOnlyAfterTool forgets every check but an answered one on a call's result, since a result is checked only once.
func (l *checkList) keepOnlyAfterTool() {
	*l = without(*l, func(c Check) bool { return c.Point != eventlog.PointAfterTool || c.Answer == nil })
}

func (l checkList) appendUnanswered(open []Check) []Check {
	for _, c := range l {
		if c.Answer == nil {
			open = append(open, c)
		}
	}
	return open
}

// checksOf returns a call and its checks, or with no id, the turn's checks. Both are nil if there is no such call.
func (s *State) checksOf(id string) (*checkList, *Call) {
	if id == "" {
		return &s.turn.Checks, nil
	}
	if c := s.batch.find(id); c != nil {
		return &c.Checks, c
	}
	return nil, nil
}

func (s *State) checkAsked(b *eventlog.CheckAsked) error {
	checks, c := s.checksOf(b.Call)
	if checks == nil || checks.at(b.Point) != nil {
		return fmt.Errorf("there is nothing to check at %s", b.Point)
	}
	checks.add(Check{Point: b.Point, Call: b.Call, Limit: b.Limit, Asked: s.clock.Last})
	if c != nil {
		c.recheckDoubt()
	}
	return nil
}

// recheckDoubt stops a call in doubt from waiting for a person while its tool is asked again.
func (c *Call) recheckDoubt() {
	if c.Stage == StageInDoubt {
		c.Stage, c.Until = StageInterrupted, 0
	}
}

func (s *State) checked(b *eventlog.Checked) {
	checks, c := s.checksOf(b.Call)
	if checks == nil || !checks.answer(b) {
		return
	}
	if c != nil && b.Replaces {
		s.history.moveStrikes(c.Source, s.session.Head.Seq)
		c.replaceResult(b.Content, s.session.Head.Seq)
	}
	if b.Point == eventlog.PointRecall {
		s.inbox.markRecalled()
		s.turn.Checks.forget(b.Point)
		s.mention(b.Content)
	}
	if b.Point == eventlog.PointResume && b.Verdict == eventlog.VerdictAllow {
		s.driver.setGap(false)
	}
}

// forgetChecks has every check asked again, apart from those on results.
func (s *State) forgetChecks() {
	s.turn.Checks.forgetAll()
	for c := range s.batch.all {
		c.Checks.keepOnlyAfterTool()
	}
}

// forgetChecksBeforeStart has the checks that let a model call or a tool call start asked again.
func (s *State) forgetChecksBeforeStart() {
	points := []eventlog.Point{eventlog.PointBeforeModel, eventlog.PointValidate, eventlog.PointBeforeTool}
	s.turn.Checks.forget(points...)
	for c := range s.batch.all {
		c.Checks.forget(points...)
	}
}

// Check returns the question that was asked at a point, or nil. call is nil for a question that is about no call.
func (s *State) Check(point eventlog.Point, call *Call) *Check {
	if call == nil {
		return s.turn.Checks.at(point)
	}
	return call.Checks.at(point)
}

// UnansweredChecks returns the checks whose answers are awaited.
func (s *State) UnansweredChecks() []Check {
	open := s.turn.Checks.appendUnanswered(nil)
	for c := range s.batch.all {
		open = c.Checks.appendUnanswered(open)
	}
	return open
}
