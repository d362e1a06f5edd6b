package fold

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
)

// A log marks its copies outside their sessions: see [eventlog.MarkCopy]. Until something is to be appended to a copy, its
// events stay those of the original, and its state only reports that it is paused. The first append begins with its arrival.

// ControlCopy pauses a copy, and holds the writes that were open in it.
const ControlCopy = "runtime.copy"

// What a person is told about a copy, and about a call that was open in it.
const (
	CopiedSession = "This session is a copy. The original may have gone on, and done what this one would do next."
	CopiedCall    = "The session is a copy, and the original may have made this call already."
)

// copies is what a session has recorded about being one.
type copies struct {
	Mark     string // the latest that it has heeded
	Arrivals int
	Reply    uint64 // a reply that was still a candidate at the latest arrival
}

// ReadMark has the state learn whether its log marks the session as a copy. [Load] does that. Whoever means to act on
// events that [State.CatchUp] has added must do it again afterwards, since those may have been imported.
func (s *State) ReadMark(ctx context.Context, log eventlog.Log) (err error) {
	if s.f.Start.Origin == nil { // nothing drives a transcript
		s.mark, err = copymark.Current(ctx, log, s.f.Session)
	}
	return err
}

// Mark is what a session that starts now must record, in order not to be taken for a copy.
func (s *State) Mark() string { return s.mark }

// HeededMark is the latest mark that the session's own events have recorded.
func (s *State) HeededMark() string { return s.f.Copies.Mark }

// Unmarked returns the state as the session's events alone make it, without what [State.ReadMark] and [State.ReadRoot]
// have added. It shares memory with s.
func (s *State) Unmarked() *State { return &State{f: s.f} }

// Copied reports whether the session, or an earlier part of it, came to this log as a copy.
func (s *State) Copied() bool { return s.unarrived() || s.f.Copies.Arrivals > 0 }

func (s *State) unarrived() bool { return s.f.Head.Seq > 0 && Unheeded(s.mark, s.f.Copies.Mark) }

// Unheeded reports whether a log marks a session as a copy with another mark than the one that the session has recorded.
func Unheeded(mark, heeded string) bool { return mark != "" && mark != heeded }

// Arrival is the input that must come before any other that is appended to a copy, or nil if none is due.
func (s *State) Arrival() *eventlog.Amended {
	if !s.unarrived() {
		return nil
	}
	return &eventlog.Amended{Policy: s.f.Policy, Revokes: true, Copy: s.mark}
}

// Arrived returns the state as it will be after its [State.Arrival], for judging a request. With none due, that is s itself.
func (s *State) Arrived() (*State, error) {
	arrival := s.Arrival()
	if arrival == nil {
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
	return after, after.Apply(eventlog.Event{Head: eventlog.Head{Seq: s.f.Head.Seq + 1}, Body: arrival})
}

// arrived withdraws all that lets a copy act, apart from the approvals, which the event revokes as any amendment may.
func (s *State) arrived(b *eventlog.Amended) {
	f := &s.f
	s.mark, f.Copies.Mark, f.Copies.Arrivals, f.Lineage.Unproven = "", b.Copy, f.Copies.Arrivals+1, true
	// Children follow the count of revocations, which this event is about to raise. But each child arrives by itself,
	// and must keep an approval that it has been given since.
	f.Revocations--
	if s.StopReason() == "" {
		f.Paused = s.pauseOfCopy()
	}
	for i := range f.Lineage.Amendments {
		f.Lineage.Amendments[i].Copied = true
	}
	f.Bounds = slices.Clone(f.Bounds)
	for i := range f.Bounds {
		f.Bounds[i].Grants = nil
	}
	if f.Phase == PhaseReplied {
		f.Copies.Reply = f.ReplySeq
	}
	s.loseFlight()
	for i := range f.Batch {
		call := &f.Batch[i]
		call.Copied = true
		if call.Stage == StageHeld || call.Stage == StageAllowed { // giving the same approval again is then no repeat
			maps.DeleteFunc(f.Keys, func(key string, _ uint64) bool { return strings.HasPrefix(key, call.ID+":") })
		}
		if call.Stage == StageInterrupted && call.Effect == eventlog.EffectRead && call.Child == "" {
			call.Stage = StageAllowed // or it would run again without passing the policy here
		}
	}
}

// pauseOfCopy keeps the reason of a pause that the session had already.
func (s *State) pauseOfCopy() *eventlog.Paused {
	paused := &eventlog.Paused{Control: ControlCopy, Message: CopiedSession}
	switch earlier := s.f.Paused; {
	case earlier == nil || earlier.Message == "":
	case earlier.Control == ControlCopy && strings.HasPrefix(earlier.Message, CopiedSession):
		return earlier
	default:
		paused.Message += " It was paused already: " + earlier.Message
	}
	return paused
}

// WarnOfCopy adds to the reason why a call is held.
func WarnOfCopy(why string) string {
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimSuffix(why, CopiedCall), " ") + " " + CopiedCall)
}
