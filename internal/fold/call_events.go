package fold

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// applyToCall lets an input come too late for its call, as when two people answer at once. A decision may not.
func (s *State) applyToCall(body eventlog.Body) error {
	err := s.updateCall(body)
	if _, isDecision := body.(eventlog.Decision); isDecision {
		return err
	}
	return nil
}

func (s *State) updateCall(body eventlog.Body) error {
	switch b := body.(type) {
	case *eventlog.Ruled:
		return s.ruled(b)
	case *eventlog.CallHeld:
		return s.update(b.Call, []Stage{StageAllowed}, func(c *Call) { c.hold(Hold{b.Control, b.Message}, b.Until) })
	case *eventlog.CallCleared:
		return s.update(b.Call, []Stage{StageHeld}, (*Call).clear)
	case *eventlog.CallDeferred:
		return s.update(b.Call, []Stage{StageAllowed}, func(c *Call) { c.Deferred = true })
	case *eventlog.ApprovalGiven:
		return s.update(b.Call, []Stage{StageHeld}, func(c *Call) { s.approvalGiven(c, b) })
	case *eventlog.CallStarted:
		return s.update(b.Call, []Stage{StageAllowed, StageInterrupted, StageSuspended}, func(c *Call) { s.start(c, b) })
	case *eventlog.ToolReturned:
		return s.update(b.Call, []Stage{StageRunning}, func(c *Call) { s.toolReturned(c, b) })
	case *eventlog.CallDoubted:
		return s.update(b.Call, []Stage{StageInterrupted, StageInDoubt}, func(c *Call) { c.Stage, c.Why, c.Until, c.Checks = StageInDoubt, b.Message, b.Until, nil })
	case *eventlog.DoubtResolved:
		return s.update(b.Call, []Stage{StageInDoubt}, func(c *Call) { c.Stage, c.Outcome, c.Why, c.Until = StageAnswered, b.Outcome, b.Why, 0 })
	case *eventlog.CallClosed:
		return s.update(b.Call, openStages, func(c *Call) {
			c.Returned = c.Stage == StageInterrupted && b.Outcome == eventlog.OutcomeOK // as its reconcile check found it
			s.close(c, b.Outcome, eventlog.Text(b.Message))
		})
	}
	return nil // a note, or a kind from a later release
}

// update changes a call that is at one of the stages.
func (s *State) update(id string, from []Stage, change func(*Call)) error {
	switch call := s.Call(id); {
	case call == nil:
		return fmt.Errorf("call %s is not open", id)
	case !slices.Contains(from, call.Stage):
		return fmt.Errorf("call %s is %s", id, call.Stage)
	default:
		change(call)
		return nil
	}
}

// correct keeps a ruling that takes more than its gate to carry out. Of several, the heaviest stands.
func (s *State) correct(b *eventlog.Ruled) {
	switch b.Verdict {
	case eventlog.VerdictStop:
		s.f.Halt = b
	case eventlog.VerdictRollback, eventlog.VerdictCompact, eventlog.VerdictReset, eventlog.VerdictPause:
		if s.f.Correction == nil || b.Verdict.Strictness() > s.f.Correction.Verdict.Strictness() {
			s.f.Correction = b
		}
	default:
	}
}

func (s *State) ruledOnTurn(b *eventlog.Ruled) error {
	switch b.Verdict {
	case eventlog.VerdictBlock:
		s.f.Barred = b
		s.tell(b.Message)
	case eventlog.VerdictRemind, eventlog.VerdictReplan, eventlog.VerdictPause:
		s.tell(b.Message)
	default:
	}
	if b.Control == ControlRecheck {
		s.f.Progress.Interrupted = false
	}
	return s.move(PhaseIdle, PhaseIdle)
}

func (s *State) ruled(b *eventlog.Ruled) error {
	s.correct(b)
	if b.Call == "" {
		return s.ruledOnTurn(b)
	}
	if b.Again && b.Advises() {
		return s.update(b.Call, []Stage{StageAllowed}, func(c *Call) { c.remind(b) })
	}
	c := s.Call(b.Call)
	if c != nil && b.Again {
		s.reopen(c, b.Verdict)
	}
	if c != nil && c.Unjudged() {
		c.Stage, c.Until = StageProposed, 0
	}
	return s.update(b.Call, []Stage{StageProposed}, func(c *Call) {
		switch b.Verdict {
		case eventlog.VerdictRemind:
			c.remind(b)
		case eventlog.VerdictAllow:
			c.Stage = StageAllowed
		case eventlog.VerdictAsk:
			c.hold(Hold{b.Control, b.Message}, b.Until)
			if c.Approved { // and now judged again
				c.clear()
			}
		}
		if b.Closes() {
			s.close(c, eventlog.OutcomeNotRun, eventlog.Text(b.Message))
		}
		if !b.Advises() {
			c.Ruling, c.RuledAt = *b, s.f.Head.Seq
		}
		if b.Verdict.Admits() {
			s.f.Counts.ToolCalls++
		}
	})
}

func (c *Call) remind(b *eventlog.Ruled) {
	c.Reminders, c.RemindedBy = append(c.Reminders, eventlog.Text(b.Message)...), append(c.RemindedBy, b.Control)
}

func (s *State) start(c *Call, b *eventlog.CallStarted) {
	if !s.anyCall(StageRunning) {
		s.f.Clock.startWork()
	}
	c.Stage, c.Effect, c.Checks = StageRunning, b.Effect, nil
	c.Starts++
	s.startChild(c, b.Child)
	if c.Approved { // a person has chosen to risk the repeat
		s.forgetTwins(c)
	}
	def, _ := s.Tool(c.Tool)
	if def.Timeout > 0 {
		c.Deadline = s.Latest().Add(def.Timeout)
	}
	if def.Sandbox != "" {
		c.Host = s.f.Host
	}
}

func (s *State) toolReturned(c *Call, b *eventlog.ToolReturned) {
	if b.InDoubt {
		s.f.Clock.countWork()
		c.Stage, c.Why, c.Hung = StageInterrupted, b.Content.Text(), c.Hung || b.Hung
		return
	}
	s.close(c, b.Outcome, b.Content)
	c.Returned = b.Outcome.Ran()
	switch def, _ := s.Tool(c.Tool); {
	case b.Outcome != eventlog.OutcomeOK:
	case def.Ends != "":
		s.f.Ending = new(c.ToolCall)
	case def.Builtin == eventlog.BuiltinProposal || def.Builtin == eventlog.BuiltinProgress:
		s.reported(c, def.Builtin == eventlog.BuiltinProgress)
	}
}

func (s *State) close(c *Call, outcome eventlog.Outcome, result eventlog.Content) {
	if c.Stage == StageRunning {
		s.f.Clock.countWork()
	}
	if c.Ruling.Verdict.Admits() && !outcome.Ran() {
		s.f.Counts.ToolCalls--
	}
	c.Stage, c.Outcome, c.Result, c.Source, c.Until, c.Checks = StageClosed, outcome, result, s.f.Head.Seq, 0, nil
	if outcome == eventlog.OutcomeUnknown && !s.threaded(c) {
		s.f.Unsure = append(s.f.Unsure, eventlog.UnsureCall{Call: c.ID, Tool: c.Tool, Args: c.Args, Resource: c.Resource})
	}
	s.closeChild(c)
}
