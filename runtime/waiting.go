package runtime

import (
	"context"
	"iter"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/waiting"
)

// NoticeKind is what a [Notice] says. A later release may add kinds.
type NoticeKind string

// These say that something waits for a person.
const (
	NoticeApproval NoticeKind = "approval" // a call is held: approve or deny it
	NoticeInDoubt  NoticeKind = "in_doubt" // a call may have taken effect: resolve it
	NoticePaused   NoticeKind = "paused"   // a control has paused the session, or it is a copy: resume or cancel it
	NoticeStopped  NoticeKind = "stopped"  // it ended for a reason that is [eventlog.StopReason.Resumable]
)

// These do not.
const (
	// NoticeCleared says that the item with this ID no longer waits. The reader may never have been given that item.
	NoticeCleared NoticeKind = "cleared"
	// NoticeCaughtUp comes once, when the reader has had all that waited as it began to read. It has only a Cursor.
	NoticeCaughtUp NoticeKind = "caught_up"
)

// ErrBadCursor is the [eventlog.ErrInvalid] of a cursor that is malformed, is another log's, or is later than the backup
// that the log was restored from. Forget the items that you hold, and read again with no cursor.
var ErrBadCursor = waiting.ErrBadCursor

// Notice is one entry of the feed of what waits for a person: see [Operator.Waiting].
type Notice struct {
	Kind NoticeKind `json:"kind"`
	// Cursor is where to go on from, once this notice has been dealt with. It has at most 64 bytes, which are safe in a URL.
	Cursor string `json:"cursor"`
	// ID names the item, and is the same for every reader. If a session waits again, even for the same call, that is
	// another item.
	ID string `json:"id,omitzero"`
	// At is when the feed found this out, which is later than it happened if nobody was reading then.
	At time.Time `json:"at,omitzero"`

	// Session is the one to answer, and Agent is its agent. Root is the top of its tree, which may be Session itself, and
	// Goal is the beginning of the root's goal. Labels are those of Session and its ancestors, of which the root's prevail.
	// If the session has been pruned or is damaged, only Session is set.
	Session string            `json:"session,omitzero"`
	Agent   string            `json:"agent,omitzero"`
	Root    string            `json:"root,omitzero"`
	Goal    string            `json:"goal,omitzero"`
	Labels  map[string]string `json:"labels,omitempty"`

	// Control is what held the call, or paused or stopped the session. Message says why.
	Control string `json:"control,omitzero"`
	Message string `json:"message,omitzero"`
	// Call is set for an approval and for a call in doubt, unless the session can no longer be read.
	Call *projector.Pending `json:"call,omitzero"`
	// StopReason is set for a stop.
	StopReason eventlog.StopReason `json:"stop_reason,omitzero"`
}

// Waiting yields a notice for each thing in the log that waits for a person, and another when it no longer does. With an
// empty cursor it begins with all that waits now, and with a notice's Cursor it goes on after that notice. It follows the
// log until ctx ends or the caller stops. An error is the last thing yielded: read again from the last cursor.
//
// Nothing that still waits is missed, whichever process drives the session and however long nobody has read. Store the
// cursor after acting on a notice, and tell a repeat by its Kind and ID. A wait that is over before the reader comes to it
// is left out. A cursor is good in any process that has the log, and for any number of readers.
//
// Reading keeps a journal of ids in the log, so the log must be writable. A slow reader slows nobody.
func (o *Operator) Waiting(ctx context.Context, cursor string) iter.Seq2[Notice, error] {
	return func(yield func(Notice, error) bool) {
		err := o.waiting.Read(ctx, cursor, func(n waiting.Notice) bool {
			return yield(Notice{
				Kind: NoticeKind(n.Kind), Cursor: n.Cursor, ID: n.ID, At: n.At,
				Session: n.Session, Agent: n.Agent, Root: n.Root, Goal: n.Goal, Labels: n.Labels,
				Control: n.Control, Message: n.Message, Call: n.Call, StopReason: n.StopReason,
			}, nil)
		})
		if err != nil {
			yield(Notice{}, err)
		}
	}
}
