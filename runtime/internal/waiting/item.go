package waiting

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// The kinds of [Notice]. The first four are also those of an item.
const (
	KindApproval = "approval"
	KindInDoubt  = "in_doubt"
	KindPaused   = "paused"
	KindStopped  = "stopped"
	KindCleared  = "cleared"
	KindCaughtUp = "caught_up"
)

// item is one thing for which a session needs a person.
type item struct {
	id, kind         string
	control, message string
	call             *projector.Pending
	reason           eventlog.StopReason
}

// idOf names a wait. What it is given must stay the same while the wait lasts, and differ for the next wait of that
// kind. Consumers store these ids, so a change here has every open item announced again.
func idOf(s *fold.State, kind string, occasion ...any) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendln(nil, s.Session(), kind, occasion)))
}

// itemsOf returns what a session itself waits for. A call belongs to the session that made it. A pause or a stop belongs
// to the root of a tree, since that is what a person resumes.
func itemsOf(s *fold.State) (items []item) {
	if !s.Mode().Driven() {
		return nil
	}
	for _, p := range (*projector.State)(s).Pending() {
		if kind := kindOfCall(p); kind != "" && p.Session == s.Session() {
			c := s.Call(p.Call)
			id := idOf(s, kind, c.Key, c.Approvals, c.Starts, p.Control)
			items = append(items, item{id: id, kind: kind, control: p.Control, message: p.Message, call: &p})
		}
	}
	if s.Started().Parent != "" {
		return items
	}
	var lastEnd uint64
	if ends := s.RunEnds(); len(ends) > 0 {
		lastEnd = ends[len(ends)-1].Head.Seq
	}
	switch ended, paused := s.Ended(), s.Paused(); {
	case ended != nil && ended.Reason.Resumable():
		id := idOf(s, KindStopped, lastEnd)
		items = append(items, item{id: id, kind: KindStopped, control: ended.Control, message: ended.Message, reason: ended.Reason})
	case ended == nil && paused != nil && !pausedByPerson(s):
		id := idOf(s, KindPaused, lastEnd, s.Resumes(), cmp.Or(s.CopyMark(), s.RecordedCopyMark()))
		items = append(items, item{id: id, kind: KindPaused, control: paused.Control, message: paused.Message})
	}
	return items
}

// kindOfCall is empty for a call that waits for the world or for the end user, and not for the staff.
func kindOfCall(p projector.Pending) string {
	switch p.Reason {
	case projector.WaitApproval:
		return KindApproval
	case projector.WaitInDoubt:
		return KindInDoubt
	default:
		return ""
	}
}

// pausedByPerson reports whether a paused session is so because someone asked that of it, or of its child.
func pausedByPerson(s *fold.State) bool {
	control := s.Paused().Control
	if child := s.PausedChild(); child != nil && control == controls.ControlChildren {
		control = child.Control
	}
	return control == controls.ControlOperator
}

// mayHaveItems is false only if [itemsOf] would find nothing in the session that has this summary.
func mayHaveItems(sum *projector.Summary) bool {
	for _, p := range sum.Pending {
		if kindOfCall(p) != "" {
			return true
		}
	}
	return sum.Status == projector.StatusPaused || sum.StopReason.Resumable()
}

// mayBeginWait is false only if an event cannot give an item to a session that has none. It spares the sessions that
// wait for nobody from being folded at each turn.
func mayBeginWait(body eventlog.Body) bool {
	switch b := body.(type) {
	case *eventlog.Ruled:
		return b.Verdict == eventlog.VerdictAsk
	case *eventlog.Ended:
		return b.Reason.Resumable()
	case *eventlog.CallHeld, *eventlog.CallDoubted, *eventlog.Paused:
		return true
	case *eventlog.Amended, *eventlog.Bounded: // These may withdraw an approval, or record that the session is a copy.
		return true
	case *eventlog.ChildMoved: // The session may have paused with a child that a person paused, and that has since moved.
		return true
	}
	return false
}
