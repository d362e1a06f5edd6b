package guard

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/codemode"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/internal/observed"
)

// openTurn returns the turn whose calls are under way, or nil.
func (s *session) openTurn() *knownTurn {
	if turns := s.progress.Turns; s.state.Phase() == fold.PhaseActing && len(turns) > 0 {
		return turns[len(turns)-1]
	}
	return nil
}

// findCall returns the latest call of the open turn that matches, or nil twice.
func (s *session) findCall(matches func(*knownCall) bool) (*knownCall, *fold.Call) {
	if k := s.openTurn(); k != nil {
		for i := len(k.Calls) - 1; i >= 0; i-- {
			if c := &k.Calls[i]; matches(c) && c.Position >= 1 && c.Position <= len(s.state.Batch()) {
				return c, &s.state.Batch()[c.Position-1]
			}
		}
	}
	return nil, nil
}

// hasReturned reports whether a call of the open turn has run to its end.
func (s *session) hasReturned(call *fold.Call) bool {
	known, _ := s.findCall(func(c *knownCall) bool { return c.Position == call.Position })
	return known != nil && known.Returned
}

// hasOpenCalls reports whether a call of the open turn may still run, or be running.
func (s *session) hasOpenCalls() bool {
	return slices.ContainsFunc(s.state.Batch(), func(c fold.Call) bool { return !c.Finished() && !s.hasReturned(&c) })
}

// locate finds the turn of the transcript that a hook's call belongs to, and the call there that stands for it. Both are
// nil if the transcript has not come so far.
func (s *session) locate(c *hookCall) (*eventlog.ToolCall, *observed.Step) {
	if written, result, step := s.tail.find(cmp.Or(c.Parent, c.ID)); step != nil && result == nil {
		return written, step
	}
	step := s.tail.lastTurn()
	if step == nil || !c.isNested() {
		return nil, nil
	}
	i := slices.IndexFunc(step.Turn.Calls, (*observed.Call).IsOpen)
	if i < 0 {
		return nil, nil
	}
	return &step.Turn.Reply.Content.Calls()[i], step
}

// continuesTurn reports whether a call belongs to the open turn. step is its turn in the transcript, or nil. Without that
// it may be a guess, and sure is false.
func (s *session) continuesTurn(c *hookCall, step *observed.Step) (continues, sure bool) {
	switch k := s.openTurn(); {
	case k == nil || len(s.state.Batch()) >= fold.MaxCalls:
		return false, true
	case step != nil:
		return s.progress.known(step) == k, true
	case k.Over:
		return false, true
	case s.progress.Batches, c.Parent != "" && s.hasOpenCalls():
		return true, true
	}
	return s.hasOpenCalls(), false
}

// beginTurn opens a turn whose reply has one call so far. step is the turn in the transcript, or nil.
func (s *session) beginTurn(call *eventlog.ToolCall, step *observed.Step, dir string) {
	t := &observed.Turn{At: s.now, Folder: s.movedTo(dir), Calls: make([]*observed.Call, 1)}
	if step != nil && (step.Offset < s.progress.Read || s.progress.known(step) != nil) { // Its usage has been counted.
		step = nil
	}
	if step != nil {
		t.Reply, t.Identity = step.Turn.Reply, step.Turn.Identity
	}
	t.Reply.Content = append(withoutCalls(t.Reply.Content), eventlog.Block{Call: call})
	s.write(func(w *observed.Writer) { _, _ = w.OpenTurn(t) }) // Its only error is for too many calls.
	s.remember(t.Reply.Request, step)
}

// addCall adds a call to the open turn's reply, and returns its id.
func (s *session) addCall(at eventlog.Time, call *eventlog.ToolCall, folder *eventlog.Folder) string {
	id := idgen.Call(s.state.Session(), s.state.Turn(), len(s.state.Batch())+1)
	more := eventlog.ModelReplied{Request: s.state.Counts().ModelCalls, Content: eventlog.Content{{Call: call}}}
	s.add(at, &eventlog.ReplyExtended{More: more, Calls: []string{id}, Folder: folder})
	return id
}

// takeResult takes a hook's word that a call has run.
func (s *session) takeResult(c *hookCall, failed bool) {
	known, call := s.findCall(func(known *knownCall) bool { return known.ID == c.ID && !known.Returned })
	if call == nil || call.Finished() {
		return
	}
	known.Returned = true
	s.noteStart(call)
	// The hook's form of a result differs from the one that the model gets, and that rules read in a backtest.
	switch _, _, step := s.tail.find(c.ID); {
	case failed:
		s.closeCall(s.now, call, c.failure())
	case step == nil && !s.progress.Batches:
		s.closeCall(s.now, call, c.result(s.client))
	}
}

// noteStart records that the client has run a call about which it was to ask.
func (s *session) noteStart(call *fold.Call) {
	if call.Stage == fold.StageHeld && s.state.AsksInClient() {
		s.add(s.now, &eventlog.ApprovalGiven{Call: call.ID, Digest: call.Digest(), Granted: true, Author: s.clientPrompt()})
		if call.NeedsRuling() { // The policy changed while the prompt was shown, but the call has run all the same.
			s.add(0, &eventlog.Ruled{Call: call.ID, Verdict: eventlog.VerdictAllow})
		}
		s.add(0, &eventlog.CallStarted{Call: call.ID})
	}
}

func (s *session) clientPrompt() eventlog.Author {
	return eventlog.Author{By: "the prompt of " + s.client}
}

// closeCall gives a call of the open turn its outcome. result is nil if nothing is known of it.
func (s *session) closeCall(at eventlog.Time, call *fold.Call, result *eventlog.ToolResult) {
	if result != nil && result.Outcome == eventlog.OutcomeOK {
		s.noteStart(call)
	}
	switch {
	case call.Stage == fold.StageHeld && s.state.AsksInClient() && result != nil:
		s.add(at, &eventlog.ApprovalGiven{Call: call.ID, Digest: call.Digest(), Author: s.clientPrompt()})
		result = &eventlog.ToolResult{Outcome: eventlog.OutcomeRefused, Content: result.Content}
	case call.Starts == 0 && !s.state.AsksInClient():
		result = &eventlog.ToolResult{Outcome: eventlog.OutcomeNotRun, Content: eventlog.Text("The client stopped waiting for the guard.")}
	case result == nil && s.hasReturned(call):
		result = &eventlog.ToolResult{Outcome: eventlog.OutcomeOK}
	case result == nil:
		result = observed.NoResult()
	}
	if call.Stage == fold.StageRunning && result.Outcome.Ran() {
		s.add(at, &eventlog.ToolReturned{Call: call.ID, Outcome: result.Outcome, Content: result.Content})
	} else {
		s.add(at, &eventlog.CallClosed{Call: call.ID, Outcome: result.Outcome, Message: result.Content.Text()})
	}
}

// closeAnswered closes the calls of the open turn whose results are in the transcript.
func (s *session) closeAnswered() {
	for i := range s.state.Batch() {
		call := &s.state.Batch()[i]
		written, result, step := s.tail.find(call.ProviderID)
		if call.Finished() || result == nil || s.progress.known(step) != nil && s.progress.known(step) != s.openTurn() {
			continue
		}
		n := slices.IndexFunc(step.Turn.Reply.Content.Calls(), func(c eventlog.ToolCall) bool { return c == *written })
		s.closeCall(step.Turn.Calls[n].At, call, result)
	}
}

// finishTurn ends the open turn, if there is one. batch is what Claude Code has reported of its calls, and may be nil.
func (s *session) finishTurn(batch []hookCall) {
	k := s.openTurn()
	if k == nil {
		return
	}
	s.closeAnswered()
	for i := range s.state.Batch() {
		call := &s.state.Batch()[i]
		if n := slices.IndexFunc(batch, func(c hookCall) bool { return c.ID == call.ProviderID }); !call.Finished() && n >= 0 {
			s.closeCall(s.now, call, batchResult(&batch[n], s.hasReturned(call), call.Stage == fold.StageHeld))
		} else if !call.Finished() {
			s.closeCall(0, call, nil)
		}
	}
	for _, step := range s.tail.steps {
		if step.Turn != nil && k.Line != nil && *k.Line == step.Offset {
			for n, call := range step.Turn.Reply.Content.Calls() {
				s.addUnjudged(k, &call, step.Turn.Calls[n].Result)
			}
		}
	}
	for i := range batch {
		s.addUnjudged(k, new(batch[i].toolCall(s.client, nil)), batchResult(&batch[i], false, false))
	}
	s.add(0, &eventlog.TurnEnded{})
}

// batchResult reads a result that comes with no outcome. returned says that a hook has seen the call succeed, and held
// that the user was to be asked about it.
func batchResult(c *hookCall, returned, held bool) *eventlog.ToolResult {
	result := c.result(clients.ClaudeCode)
	if outcome := clients.ClaudeErrorOutcome(result.Content.Text()); !returned && (held || outcome != eventlog.OutcomeError) {
		result.Outcome = outcome
	}
	return result
}

// addUnjudged adds a call of the open turn for which no hook came, such as one that the provider ran itself.
func (s *session) addUnjudged(k *knownTurn, call *eventlog.ToolCall, result *eventlog.ToolResult) {
	has := func(other *knownTurn) bool { return (other == k || other.Line == nil) && other.has(call.ProviderID) }
	if len(s.state.Batch()) >= fold.MaxCalls || slices.ContainsFunc(s.progress.Turns, has) {
		return
	}
	k.Calls = append(k.Calls, knownCall{ID: call.ProviderID})
	if _, isScript := codemode.Read(call.Tool, call.Args); isScript && slices.ContainsFunc(k.Calls, func(c knownCall) bool { return c.Nested }) {
		// Its calls are in the turn already, and must not count twice.
		s.add(0, &eventlog.Noted{About: "the script that made these calls", Content: eventlog.Text(call.Args)})
		return
	}
	id := s.addCall(0, call, nil)
	s.write(func(w *observed.Writer) {
		w.Allow(id)
		w.CloseCall(w.Now(), id, result)
	})
}

// endRun records that the client has stopped work. The session's own stop is no part of that, since it outlasts the run.
func (s *session) endRun(reason eventlog.StopReason) {
	if s.state.Ended() != nil {
		return
	}
	if s.progress.Halted != nil {
		s.add(s.now, new(*s.progress.Halted))
		return
	}
	if s.state.ReplyDue() { // The transcript lacks the answer, so nothing else would count the run as over.
		reason = eventlog.StopTranscriptEnd
	}
	s.add(s.now, &eventlog.Ended{Reason: reason})
}
