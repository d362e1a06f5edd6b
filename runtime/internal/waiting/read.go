package waiting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// Notice is what a reader is given. runtime.Notice describes the fields.
type Notice struct {
	Kind, Cursor, ID     string
	At                   time.Time
	Session, Root, Agent string
	Labels               map[string]string
	Goal                 string
	Control, Message     string
	Call                 *projector.Pending
	StopReason           eventlog.StopReason
}

// errStopped means that the caller wants no more.
var errStopped = errors.New("the reader has stopped")

// reader is one call of [Feed.Read].
type reader struct {
	*Feed
	at    cursor
	yield func(Notice) bool
}

// Read gives yield the notices after a cursor, and then each new one. It returns nil only if yield returns false.
func (f *Feed) Read(ctx context.Context, after string, yield func(Notice) bool) (err error) {
	r := reader{Feed: f, yield: yield}
	if after != "" {
		if r.at, err = parseCursor(ctx, f.log, after); err != nil {
			return err
		}
	}
	// If the log is a copy, that must be noticed before the first write, and it decides which sessions are paused.
	if err := f.recorder.NoticeCopy(ctx); err != nil {
		return err
	}
	fl, err := f.join(ctx) // This comes before the sweep, so that no change falls between the two.
	if err != nil {
		return err
	}
	defer f.leave(fl)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(fl.alive, func() { cancel(context.Cause(fl.alive)) })()

	if err = r.run(ctx, after == ""); errors.Is(err, errStopped) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (r *reader) run(ctx context.Context, isNew bool) error {
	if err := r.sweep(ctx); err != nil {
		return err
	}
	if err := r.readOpen(ctx, isNew); err != nil {
		return err
	}
	if err := r.readOn(ctx); err != nil {
		return err
	}
	if err := r.give(Notice{Kind: KindCaughtUp}); err != nil {
		return err
	}
	heads, err := r.log.Watch(ctx, Stream)
	if err != nil {
		return err
	}
	for range heads {
		if err := r.readOn(ctx); err != nil {
			return err
		}
	}
	return eventlog.ErrClosed
}

// readOpen gives what was open when the reader first came, and it has not had yet.
func (r *reader) readOpen(ctx context.Context, isNew bool) error {
	var open []placedEntry
	err := r.withJournal(ctx, func(j *journal) error {
		if isNew {
			r.at.from = j.Head
		}
		open = j.openBetween(r.at.seq, r.at.from.Seq)
		return nil
	})
	for i := 0; err == nil && i < len(open); i++ {
		r.at.seq = open[i].Head.Seq
		err = r.deliver(ctx, open[i])
	}
	r.at.seq = r.at.from.Seq
	return err
}

// readOn gives every entry up to the journal's head.
func (r *reader) readOn(ctx context.Context) error {
	for placed, err := range entriesAfter(ctx, r.log, r.at.from.Seq) {
		if err != nil {
			return err
		}
		r.at = cursor{placed.Head.Seq, placed.Head}
		if err := r.deliver(ctx, placed); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) give(n Notice) error {
	if n.Cursor = r.at.String(); !r.yield(n) {
		return errStopped
	}
	return nil
}

// deliver gives the notice of an entry, unless it is of an item that no longer waits. A later entry then says so.
func (r *reader) deliver(ctx context.Context, placed placedEntry) error {
	e := placed.Entry
	if e.ID == "" {
		return nil
	}
	n := Notice{Kind: e.Kind, ID: e.ID, At: placed.At.Time(), Session: e.Session}
	if e.Kind != KindCleared {
		switch it, err := r.find(ctx, placed); {
		case isUnreadable(err):
			n.Message = err.Error()
		case err != nil || it == nil:
			return err
		default:
			n.Control, n.Message, n.Call, n.StopReason = it.control, it.message, it.call, it.reason
		}
	}
	if err := r.addTree(ctx, &n); err != nil {
		return err
	}
	return r.give(n)
}

// find returns the item that an entry opened. It returns nil only once the journal has cleared that entry, so that if the
// same item should ever wait again, it gets a new one.
func (r *reader) find(ctx context.Context, placed placedEntry) (*item, error) {
	e := placed.Entry
	for range maxTries {
		open := false
		err := r.withJournal(ctx, func(j *journal) error {
			open = slices.Contains(j.Open[e.Session], placed)
			return nil
		})
		if err != nil || !open {
			return nil, err
		}
		items, err := r.look(ctx, e.Session)
		if i := slices.IndexFunc(items, func(it item) bool { return it.id == e.ID }); i >= 0 {
			return &items[i], nil
		}
		if err == nil {
			_, err = r.reconcile(ctx, []string{e.Session})
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("session %s keeps changing: %w", e.Session, eventlog.ErrConflict)
}

// addTree adds the session's agent, its root, and the labels of the sessions from it up to the root. It stops at a session
// that is gone or cannot be read.
func (r *reader) addTree(ctx context.Context, n *Notice) error {
	session := n.Session
	for depth := 0; session != "" && depth <= operator.MaxAncestors; depth++ {
		var sum projector.Summary
		head, err := r.log.Head(ctx, session)
		if err == nil && head.Seq > 0 {
			sum, err = projector.Summarize(ctx, r.log, eventlog.Stream{Session: session, Head: head})
		}
		if isGone(err) || isUnreadable(err) {
			break
		}
		if err != nil || head.Seq == 0 {
			return err
		}
		if depth == 0 {
			n.Agent, n.Labels = sum.Agent, map[string]string{}
		}
		maps.Copy(n.Labels, sum.Labels)
		n.Root, n.Goal, session = session, sum.Goal, sum.Parent
	}
	return nil
}
