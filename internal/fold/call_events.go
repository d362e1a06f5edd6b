package fold

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
)

// This file follows a call from its ruling to its outcome, in the order in which the events usually come.

func (s *State) ruledOnCall(b *eventlog.Ruled) error {
	if b.Again && b.Advises() {
		c, err := s.batch.findAt(b.Call, StageAllowed)
		if err == nil {
			c.remind(b)
		}
		return err
	}
	if c := s.batch.find(b.Call); c != nil {
		if b.Again { // A stricter ruling just before the start takes the place of the one that let the call through.
			s.dropRuling(c)
		}
		c.reopen(b)
	}
	c, err := s.batch.findAt(b.Call, StageProposed)
	if err != nil {
		return err
	}
	if b.Closes() {
		s.closeCall(c, eventlog.OutcomeNotRun, eventlog.Text(b.Message), false)
	}
	c.takeRuling(b, s.session.Head.Seq)
	if b.Verdict.Admits() {
		s.usage.countToolCalls(1)
	}
	return nil
}

// reopen readies a call that needs a ruling for the one that has come.
func (c *Call) reopen(b *eventlog.Ruled) {
	if b.Again && c.Approved && b.Verdict == eventlog.VerdictAsk {
		c.Approved = false
		c.AskedAgain++
	}
	if c.NeedsRuling() {
		c.Stage, c.Until = StageProposed, 0
	}
}

func (c *Call) takeRuling(b *eventlog.Ruled, seq uint64) {
	switch b.Verdict {
	case eventlog.VerdictRemind:
		c.remind(b)
	case eventlog.VerdictAllow:
		c.Stage = StageAllowed
	case eventlog.VerdictAsk:
		c.hold(Hold{b.Control, b.Message}, b.Until)
		if c.Approved { // The call was approved before it was judged again.
			c.liftHold()
		}
	}
	if !b.Advises() {
		c.Ruling, c.RuledAt = *b, seq
	}
}

func (c *Call) remind(b *eventlog.Ruled) {
	c.Reminders, c.RemindedBy = append(c.Reminders, eventlog.Text(b.Message)...), append(c.RemindedBy, b.Control)
}

// dropRuling has a call that waits to start judged again, unless its time to wait has passed.
func (s *State) dropRuling(c *Call) {
	if c.awaitsStart() && !c.NeedsRuling() && !s.Expired(c) {
		c.forgetRuling()
		s.usage.countToolCalls(-1) // It is counted again if it is admitted again.
	}
}

func (c *Call) forgetRuling() { c.Ruling, c.Checks = eventlog.Ruled{}, nil }

// outdate notes that the policy has changed.
func (c *Call) outdate() { c.Outdated = c.Starts > 0 }

func (c *Call) setResource(resource string) { c.Resource = resource }

func (bt *batch) hold(b *eventlog.CallHeld) error {
	c, err := bt.findAt(b.Call, StageAllowed)
	if err == nil {
		c.hold(Hold{b.Control, b.Message}, b.Until)
	}
	return err
}

func (c *Call) hold(why Hold, until eventlog.Time) { c.Stage, c.Hold, c.Until = StageHeld, why, until }

func (bt *batch) liftHold(b *eventlog.CallCleared) error {
	c, err := bt.findAt(b.Call, StageHeld)
	if err == nil {
		c.liftHold()
	}
	return err
}

func (c *Call) liftHold() { c.Stage, c.Until, c.Cleared = StageAllowed, 0, append(c.Cleared, c.Hold) }

func (s *State) approvalGiven(b *eventlog.ApprovalGiven) {
	c, err := s.batch.findAt(b.Call, StageHeld)
	if err != nil || b.Digest != c.Digest() {
		return
	}
	if !b.Granted {
		c.answer(eventlog.OutcomeRefused, b.Why)
		return
	}
	if b.Standing {
		grant := eventlog.Grant{Tool: c.Tool, Control: c.Hold.Control, Message: c.Hold.Message, Call: c.ID}
		if b.SameArgs {
			grant.Args = cmp.Or(b.Args, c.Args)
		}
		s.policy.grant(grant)
	}
	c.approve()
	if b.Args != "" {
		c.editArgs(b.Args, b.Message)
		c.setResource(s.resourceOf(&c.ToolCall))
		s.dropRuling(c)
	}
}

// approve lifts the hold. Time has passed, so the checks are asked again.
func (c *Call) approve() {
	c.liftHold()
	c.Approved, c.SpokenSince, c.Checks = true, false, nil
	c.Approvals++
}

// editArgs replaces the arguments with a person's. message tells the model of that.
func (c *Call) editArgs(args, message string) {
	c.Args, c.Edited, c.Reminders, c.RemindedBy = args, eventlog.Text(message), nil, nil
}

// answer takes a person's word on the outcome: a refusal, or what happened to a call in doubt.
func (c *Call) answer(outcome eventlog.Outcome, why string) {
	c.Stage, c.Outcome, c.Why, c.Until = StageAnswered, outcome, why, 0
}

// userSpoke notes that the user has written after every approval so far.
func (bt *batch) userSpoke() {
	for c := range bt.all {
		c.SpokenSince = c.Approved
	}
}

func (c *Call) revokeApprovals() {
	if c.Stage == StageAllowed && len(c.Cleared) > 0 {
		c.Stage = StageHeld
	}
	c.Approved, c.Cleared = false, nil
}

func (bt *batch) deferCall(b *eventlog.CallDeferred) error {
	c, err := bt.findAt(b.Call, StageAllowed)
	if err == nil {
		c.Deferred = true
	}
	return err
}

func (s *State) callStarted(b *eventlog.CallStarted) error {
	c, err := s.batch.findAt(b.Call, StageAllowed, StageInterrupted, StageSuspended)
	if err != nil {
		return err
	}
	if !s.batch.anyAt(StageRunning) {
		s.clock.startWork()
	}
	def, _ := s.Tool(c.Tool)
	c.start(b, &def, s.clock.Last, s.driver.Host)
	s.family.addChildOf(c)
	if c.Approved { // A person has chosen to risk repeating any call like this one whose outcome is unknown.
		s.past.acceptRepeatsBy(c, s.family.Bounds)
	}
	return nil
}

func (c *Call) start(b *eventlog.CallStarted, def *eventlog.ToolDef, now eventlog.Time, host string) {
	c.Stage, c.Effect, c.Until, c.Checks = StageRunning, b.Effect, 0, nil
	c.Child, c.Report, c.ChildStale = b.Child, nil, false
	c.Starts++
	c.Question = def.Builtin == eventlog.BuiltinQuestion
	if def.Timeout > 0 {
		c.Deadline = now.Add(def.Timeout)
	}
	if def.Sandbox != "" {
		c.Host = host
	}
}

func (s *State) toolReturned(b *eventlog.ToolReturned) {
	c, err := s.batch.findAt(b.Call, StageRunning)
	if err != nil {
		return
	}
	if c.Completion != nil { // Its sender has been told that it counts.
		s.clock.countWork()
		c.Stage = StageAwaiting
		return
	}
	if b.InDoubt {
		s.clock.countWork()
		c.returnInDoubt(b)
		return
	}
	s.closeCall(c, b.Outcome, b.Content, b.Outcome.Ran())
	s.actOnResult(c)
}

// actOnResult does what a call's tool declares to follow from its success.
func (s *State) actOnResult(c *Call) {
	switch def, _ := s.Tool(c.Tool); {
	case c.Outcome != eventlog.OutcomeOK:
	case def.Ends != "":
		s.turn.setEndingCall(c.ToolCall)
	case def.Builtin == eventlog.BuiltinProposal:
		s.progress.report(c, 0)
	case def.Builtin == eventlog.BuiltinProgress: // This tool has a check, so its result is the proof.
		s.progress.report(c, s.session.Head.Seq)
	}
}

func (c *Call) returnInDoubt(b *eventlog.ToolReturned) {
	c.Stage, c.Why, c.Hung = StageInterrupted, b.Content.Text(), c.Hung || b.Hung
}

// interruptRunning notes that the driver that started the running calls is gone.
func (bt *batch) interruptRunning() {
	for c := range bt.all {
		if c.Stage == StageRunning {
			c.Stage = StageInterrupted
		}
	}
}

func (bt *batch) doubt(b *eventlog.CallDoubted) error {
	c, err := bt.findAt(b.Call, StageInterrupted, StageInDoubt)
	if err == nil {
		c.Stage, c.Why, c.Until, c.Checks = StageInDoubt, b.Message, b.Until, nil
	}
	return err
}

func (bt *batch) resolveDoubt(b *eventlog.DoubtResolved) {
	if c, err := bt.findAt(b.Call, StageInDoubt); err == nil && c.Completion == nil {
		c.answer(b.Outcome, b.Why)
	}
}

func (s *State) callClosed(b *eventlog.CallClosed) error {
	c, err := s.batch.findAt(b.Call, openStages...)
	if err != nil {
		return err
	}
	if b.Completed {
		return s.closeCompleted(c)
	}
	// If an interrupted call is closed as a success, the tool's reconcile check has found its result.
	reconciled := c.Stage == StageInterrupted && b.Outcome == eventlog.OutcomeOK
	s.closeCall(c, b.Outcome, eventlog.Text(b.Message), reconciled)
	return nil
}

// closeCall gives a call its outcome. returned says that the result is the tool's own.
func (s *State) closeCall(c *Call, outcome eventlog.Outcome, result eventlog.Content, returned bool) {
	if c.Stage == StageRunning {
		s.clock.countWork()
	}
	if c.Ruling.Verdict.Admits() && !outcome.Ran() {
		s.usage.countToolCalls(-1)
	}
	c.close(outcome, result, s.session.Head.Seq, returned)
	if outcome == eventlog.OutcomeUnknown && !s.threaded(c) {
		s.past.addUnsure(eventlog.UnsureCall{Call: c.ID, Tool: c.Tool, Args: c.Args, Resource: c.Resource})
	}
	s.family.dismissChildOf(c)
}

func (c *Call) close(outcome eventlog.Outcome, result eventlog.Content, source uint64, returned bool) {
	c.Stage, c.Until, c.Checks = StageClosed, 0, nil
	c.Outcome, c.Result, c.Source, c.Returned = outcome, result, source, returned
}

// replaceResult takes what a hook has made of the result.
func (c *Call) replaceResult(result eventlog.Content, source uint64) {
	c.Result, c.Source = result, source
}
