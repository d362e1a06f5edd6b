package fold

import (
	"cmp"
	"errors"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/tokencount"
)

// guard is the part that only a guarded session has: an observed one whose calls package guard judges as they come.
type guard struct {
	// Stop keeps every call from running. The other program may go on after it, so it outlasts the end of a run.
	Stop     *eventlog.Ruled
	Progress string // from the latest [eventlog.TranscriptRead]
}

// amended lifts a stop. A new policy file lifts only a budget's, which comes back if the budget is still spent.
func (g *guard) amended(b *eventlog.Amended) {
	if g.Stop != nil && b.Copy == "" && (!b.FollowsAgent() || g.Stop.Reason.Budget()) {
		g.Stop = nil
	}
}

// userSpoke lifts a pause, and the stop of a budget that starts again with each message.
func (g *guard) userSpoke() {
	if g.Stop != nil && !g.Stop.Reason.Final() {
		g.Stop = nil
	}
}

// keepGuardStop keeps a ruling that halts a guarded session. A subagent reports its parent's stop instead of keeping it.
func (s *State) keepGuardStop(b *eventlog.Ruled) {
	if s.Guarded() && b.Ancestor == "" && (b.Verdict == eventlog.VerdictStop || b.Verdict == eventlog.VerdictPause) {
		s.guard.Stop = b
	}
}

// keepReportedStop stops a guarded session whose policy has stopped one of its subagents.
func (s *State) keepReportedStop(b *eventlog.ChildReported) {
	if b.Ancestor == s.session.ID {
		s.keepGuardStop(&eventlog.Ruled{Control: b.Control, Verdict: eventlog.VerdictStop, Reason: b.Reason, Message: b.Message})
	}
}

// learnModel names a guarded session's model after its first reply that has one. The session starts before any does.
func (s *State) learnModel(reply *eventlog.ModelReplied) {
	if s.Guarded() {
		s.session.Setup.Model = cmp.Or(s.session.Setup.Model, reply.Model)
	}
}

// Extended returns a copy of a reply with what an event adds to it.
func Extended(reply *eventlog.ModelReplied, b *eventlog.ReplyExtended) *eventlog.ModelReplied {
	whole, more := *reply, &b.More
	whole.Content, whole.Model = slices.Concat(reply.Content, more.Content), cmp.Or(more.Model, reply.Model)
	if more.Usage != nil {
		whole.Usage, whole.Passes, whole.Cost = more.Usage, more.Passes, more.Cost
	}
	if len(more.Identity) > 0 {
		whole.Identity = more.Identity
	}
	return &whole
}

func (s *State) replyExtended(b *eventlog.ReplyExtended) error {
	s.learnModel(&b.More)
	s.session.moveTo(b.Folder)
	if b.More.Usage != nil && b.Replaces != nil {
		s.usage.removeReply(b.Replaces, s.session.Setup.Model)
		s.payFor(&b.More)
	}
	isLatest := s.turn.Reply != nil && s.turn.Reply.Request == b.More.Request
	if len(b.Calls) > 0 && (!isLatest || s.turn.Phase != PhaseActing) {
		return errors.New("it adds calls to a turn that is not under way")
	}
	if !isLatest {
		return nil
	}
	content, err := s.addToBatch(b.More.Content, b.Calls)
	unmeasured := s.turn.Reply.Usage == nil
	s.turn.Reply = Extended(s.turn.Reply, b)
	if at := s.history.lastReply(); at >= 0 && !s.history.summaryOnly && !s.turn.Subagent {
		s.history.extend(at, content)
		if unmeasured && b.More.Usage != nil {
			s.sizing.Calibration.measure(s.Model(), b.More.LastPass(), s.history.tokensBefore(at), s.history.Entries[at].Tokens)
		}
	}
	return err
}

// removeReply undoes [usage.addReply].
func (u *usage) removeReply(reply *eventlog.ModelReplied, mainModel string) {
	back := spendOf(reply)
	back.Unmetered, back.Unpriced = -back.Unmetered, -back.Unpriced
	if back.Usage != nil {
		back.Usage = new(back.Usage.Times(-1))
	}
	if back.Cost != nil {
		back.Cost = new(-*back.Cost)
	}
	u.Spend = u.Spend.Plus(back)
	for used := range reply.Uses {
		addUsage(&u.ByModel, oneRequest(cmp.Or(used.Model, mainModel), used.Usage), -1)
	}
}

// lastReply returns the position of the latest reply, or -1.
func (h *history) lastReply() int {
	for i := range slices.Backward(h.Entries) {
		if h.Entries[i].Kind == KindReply {
			return i
		}
	}
	return -1
}

// extend adds blocks to a message. No request is ever made of a guarded session, so none shares the message.
func (h *history) extend(at int, content eventlog.Content) {
	h.updateDigest() // The digest must not depend on when it is worked out.
	tokens := tokencount.Content(content)
	h.Messages[at].Content = slices.Concat(h.Messages[at].Content, content)
	h.Entries[at].Tokens += tokens
	h.Tokens += tokens
}

func (h *history) tokensBefore(at int) int {
	tokens := h.Tokens
	for _, entry := range h.Entries[at:] {
		tokens -= entry.Tokens
	}
	return tokens
}

// Trim drops what no control reads, so that the state of a guarded session stays small however long that runs. It keeps
// [State.Ran] only if keepCalls is set. The state can still be folded and judged, but it can no longer be shown.
func (s *State) Trim(keepCalls bool) {
	h := &s.history
	h.updateDigest()
	from := h.lastReply()
	if from < 0 {
		from = len(h.Entries)
	}
	h.Entries, h.Messages = h.Entries[from:], make([]eventlog.Message, len(h.Entries)-from)
	s.runs.Recent, s.past.Writes, s.layout = nil, nil, nil
	if !keepCalls {
		s.past.forgetRan()
		s.past.Unsure = last(s.past.Unsure, maxUnseen)
	}
}

// Guarded reports whether a hook judges the calls of this observed session as they come. A person can then approve or
// deny its calls, and amend its policy.
func (s *State) Guarded() bool {
	return s.session.Start.Origin != nil && s.session.Start.Origin.Guarded
}

// AsksInClient reports whether the session's held calls are answered in its client's own prompt, and not through the log.
func (s *State) AsksInClient() bool {
	return s.Guarded() && clients.Of(s.session.Start.Origin.Format).HookCanAsk
}

// GuardStop is the ruling that keeps every call of a guarded session from running, or nil.
func (s *State) GuardStop() *eventlog.Ruled { return s.guard.Stop }

// GuardProgress is that of the latest [eventlog.TranscriptRead].
func (s *State) GuardProgress() string { return s.guard.Progress }

// SpentBy is what a child had used when it last reported.
func (s *State) SpentBy(child string) eventlog.Charge {
	return cmp.Or(s.family.Reports[child], new(eventlog.ChildReported)).Spent
}
