package fold

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Check is a question to the agent's own code, in the turn under way.
type Check struct {
	Point  eventlog.Point
	Call   string
	Limit  int
	Asked  eventlog.Time
	Answer *eventlog.Checked // nil while it is awaited
}

func checkAt(cs []Check, point eventlog.Point) *Check {
	if i := slices.IndexFunc(cs, func(c Check) bool { return c.Point == point }); i >= 0 {
		return &cs[i]
	}
	return nil
}

func checksWithout(cs []Check, drop func(Check) bool) []Check {
	if cs = slices.DeleteFunc(cs, drop); len(cs) > 0 {
		return cs
	}
	return nil
}

func (s *State) checksOf(call string) *[]Check {
	if call == "" {
		return &s.f.Checks
	}
	if c := s.Call(call); c != nil {
		return &c.Checks
	}
	return nil
}

// Check returns the question asked at a point, about a call or about none, or nil.
func (s *State) Check(point eventlog.Point, call *Call) *Check {
	if call == nil {
		return checkAt(s.f.Checks, point)
	}
	return checkAt(call.Checks, point)
}

// Unanswered is the questions whose answers are awaited.
func (s *State) Unanswered() (open []Check) {
	add := func(cs []Check) {
		for _, c := range cs {
			if c.Answer == nil {
				open = append(open, c)
			}
		}
	}
	add(s.f.Checks)
	for i := range s.f.Batch {
		add(s.f.Batch[i].Checks)
	}
	return open
}

// WorldUnchecked reports whether the session has been taken up after a gap, and not yet passed [eventlog.PointResume].
func (s *State) WorldUnchecked() bool { return s.f.Gap }

func (s *State) checkAsked(b *eventlog.CheckAsked) error {
	cs := s.checksOf(b.Call)
	if cs == nil || checkAt(*cs, b.Point) != nil {
		return fmt.Errorf("there is nothing to check at %s", b.Point)
	}
	*cs = append(*cs, Check{Point: b.Point, Call: b.Call, Limit: b.Limit, Asked: s.Latest()})
	if c := s.Call(b.Call); c != nil && c.Stage == StageInDoubt {
		c.Stage, c.Until = StageInterrupted, 0
	}
	return nil
}

func (s *State) checked(b *eventlog.Checked) {
	var check *Check
	if cs := s.checksOf(b.Call); cs != nil {
		check = checkAt(*cs, b.Point)
	}
	if check == nil || check.Answer != nil {
		return
	}
	check.Answer = b
	if c := s.Call(b.Call); c != nil && b.Replaces {
		s.moveStrikes(c.Source, s.f.Head.Seq)
		c.Result, c.Source = b.Content, s.f.Head.Seq
	}
	if b.Point == eventlog.PointRecall {
		s.f.Recalled, s.f.Checks = s.f.Message.Seq, checksWithout(s.f.Checks, func(c Check) bool { return c.Point == b.Point })
		s.mention(b.Content)
	}
	if b.Point == eventlog.PointResume && b.Verdict == eventlog.VerdictAllow {
		s.f.Gap = false
	}
}

// forgetChecks has them asked again after a gap, in which the world may have changed. A result is reviewed only once.
func (s *State) forgetChecks() {
	s.f.Checks = nil
	for i := range s.f.Batch {
		call := &s.f.Batch[i]
		call.Checks = checksWithout(call.Checks, func(c Check) bool { return c.Point != eventlog.PointAfterTool || c.Answer == nil })
	}
}

// forgetGoAheads has the hooks that let something start asked again, after it has had to wait.
func (s *State) forgetGoAheads() {
	goAhead := func(c Check) bool {
		return c.Point == eventlog.PointBeforeModel || c.Point == eventlog.PointValidate || c.Point == eventlog.PointBeforeTool
	}
	s.f.Checks = checksWithout(s.f.Checks, goAhead)
	for i := range s.f.Batch {
		s.f.Batch[i].Checks = checksWithout(s.f.Batch[i].Checks, goAhead)
	}
}
