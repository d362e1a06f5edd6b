package fold

import (
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// A copy of a session, such as one restored from a backup, is not permission to act. A log says that its sessions are
// copies with a mark, which it keeps outside their events. A session whose events have not recorded that mark is a new
// copy: its events are still those of the original, and its state only reports that it is paused. The first append to it
// begins with an amendment that records the mark, pauses the session and withdraws its approvals.

// ControlCopy pauses a copy, and holds the writes that were open in it.
const ControlCopy = "runtime.copy"

// What a person is told about a copy, and about a call that was open in it.
const (
	CopiedSession = "This session is a copy. The original may have gone on, and done what this one would do next."
	CopiedCall    = "The session is a copy, and the original may have made this call already."
)

// copies is the part that holds what a session has recorded about being a copy.
type copies struct {
	Mark  string // the latest copy mark that its events have recorded
	Count int    // how often it has been copied
	Reply uint64 // a reply that was still a candidate in the latest copy
}

func (cp *copies) start(mark string) { *cp = copies{Mark: mark} }

func (cp *copies) record(mark string, t *turn) {
	cp.Mark = mark
	cp.Count++
	if t.Phase == PhaseReplied {
		cp.Reply = t.ReplySeq
	}
}

// broughtReply reports whether a reply came with a copy, so that the original may have acted on it.
func (cp *copies) broughtReply(seq uint64) bool { return cp.Reply != 0 && cp.Reply == seq }

// recordCopy withdraws all that lets a copy act, apart from the approvals, which the event revokes as any amendment may.
func (s *State) recordCopy(mark string) {
	s.copyMark = ""
	s.copies.record(mark, &s.turn)
	s.policy.markCopied()
	s.family.dropInheritedGrants()
	if s.StopReason() == "" && !s.Guarded() { // Nothing could resume a guarded session, and its client goes on by itself.
		s.steering.pause(pauseOfCopy(s.steering.Paused))
	}
	s.abandonInFlight()
	for c := range s.batch.all {
		if c.awaitsStart() {
			s.session.forgetKeysOf(c.ID) // A person can then give the same approval again.
		}
		c.markCopied()
	}
}

func (c *Call) markCopied() {
	c.Copied = true
	if c.Stage == StageInterrupted && c.Effect == eventlog.EffectRead && c.Child == "" {
		c.Stage = StageAllowed // Otherwise the read would run again without passing the policy here.
	}
}

// pauseOfCopy returns the pause of a copy. It keeps the reason of an earlier pause, if there is one.
func pauseOfCopy(earlier *eventlog.Paused) *eventlog.Paused {
	paused := &eventlog.Paused{Control: ControlCopy, Message: CopiedSession}
	switch {
	case earlier == nil || earlier.Message == "":
	case earlier.Control == ControlCopy && strings.HasPrefix(earlier.Message, CopiedSession):
		return earlier
	default:
		paused.Message += " It was paused already: " + earlier.Message
	}
	return paused
}

// WarnOfCopy adds [CopiedCall], once, to the reason why a call is held.
func WarnOfCopy(why string) string {
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimSuffix(why, CopiedCall), " ") + " " + CopiedCall)
}

// IsNewCopyMark reports whether a log has a copy mark that differs from the one that a session has recorded.
func IsNewCopyMark(mark, recorded string) bool { return mark != "" && mark != recorded }

func (s *State) isNewCopy() bool {
	return s.session.Head.Seq > 0 && IsNewCopyMark(s.copyMark, s.copies.Mark)
}

// CopyMark is the log's copy mark. A session that starts now must record it, in order not to be taken for a copy.
func (s *State) CopyMark() string { return s.copyMark }

// RecordedCopyMark is the latest copy mark that the session's own events have recorded.
func (s *State) RecordedCopyMark() string { return s.copies.Mark }

// Copied reports whether the session, or an earlier part of it, came to this log as a copy.
func (s *State) Copied() bool { return s.isNewCopy() || s.copies.Count > 0 }

// CopyAmendment returns the amendment that must come before anything else that is appended to a new copy, or nil if the
// session is not one.
func (s *State) CopyAmendment() *eventlog.Amended {
	if !s.isNewCopy() {
		return nil
	}
	return &eventlog.Amended{Policy: s.policy.Text, Revokes: true, Copy: s.copyMark}
}

// AfterCopyAmendment returns the state that a new copy will have after that amendment, for judging an operator's request.
// For any other session it returns s itself.
func (s *State) AfterCopyAmendment() (*State, error) {
	amendment := s.CopyAmendment()
	if amendment == nil {
		return s, nil
	}
	snapshot, err := s.Snapshot()
	if err != nil {
		return nil, err
	}
	after, err := Restore(snapshot)
	if err != nil {
		return nil, err
	}
	return after, after.Apply(eventlog.Event{Head: eventlog.Head{Seq: s.session.Head.Seq + 1}, Body: amendment})
}
