package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/projector"
)

// A request to a child is recorded in the child, and then each ancestor is notified, since only the root of a tree can
// be woken. If the process stops between the two steps, the request has not been acknowledged, and making it again
// completes it.

// MaxAncestors is more than any policy allows. It ends a walk through a log whose links are forged.
const MaxAncestors = 16

// parentOf returns the empty string for a session that no runtime started as a child, or that does not exist.
func (r *Recorder) parentOf(ctx context.Context, session string) (string, error) {
	if r.Local != nil {
		if start := r.Local.Started(session); start != nil {
			return start.Parent, nil
		}
	}
	for e, err := range eventlog.Events(r.Log.Read(ctx, session, 0)) {
		if err != nil && !errors.Is(err, eventlog.ErrNotFound) {
			return "", err
		}
		if start, ok := e.Body.(*eventlog.Started); ok && fold.ModeOf(start).Driven() {
			return start.Parent, nil
		}
		break
	}
	return "", nil
}

// Root returns the session at the top of a session's tree, which may be that session itself.
func (r *Recorder) Root(ctx context.Context, session string) string {
	for range MaxAncestors {
		parent, _ := r.parentOf(ctx, session) // whoever goes on to load it reports any error
		if parent == "" {
			break
		}
		session = parent
	}
	return session
}

// openCallOf returns the parent's call that a child works for, or nil if that is over.
func openCallOf(parent *fold.State, child string) *fold.Call {
	batch := parent.Batch()
	if i := slices.IndexFunc(batch, func(c fold.Call) bool { return c.Child == child && c.Stage != fold.StageClosed }); i >= 0 {
		return &batch[i]
	}
	return nil
}

// standingGrant names a call whose approval may hold for the rest of a session, and that session. If the call is a
// descendant's, each ancestor up to the session is given the grant too.
type standingGrant struct{ call, session string }

// recordInChild records a request in a child, and notifies its ancestors. It refuses a request that nothing would ever
// act on.
func (r *Recorder) recordInChild(ctx context.Context, child string, input InputFunc, standing standingGrant) error {
	var state *fold.State // Append brings it up to date
	err := r.Append(ctx, child, func(s *fold.State) ([]eventlog.Event, error) {
		state = s
		events, err := input(s)
		if err != nil || len(events) == 0 {
			return nil, err
		}
		parent, err := fold.Load(ctx, r.Log, s.Started().Parent)
		if err == nil && openCallOf(parent, child) == nil && !isStop(events) {
			err = fmt.Errorf("session %s: %w: it worked for a call of %s, which is over", child, ErrEnded, parent.Session())
		}
		return events, err
	})
	if err != nil {
		return err
	}
	var grant *eventlog.Grant
	grants := slices.Clone(state.Grants())
	if i := slices.IndexFunc(grants, func(g eventlog.Grant) bool { return g.Call == standing.call }); i >= 0 {
		grant = &grants[i]
	}
	for range MaxAncestors {
		if child == standing.session {
			grant = nil
		}
		parent, err := r.parentOf(ctx, child)
		if parent == "" {
			return err
		}
		if err := r.notifyParent(ctx, parent, child, grant); err != nil {
			return err
		}
		child = parent
	}
	return nil
}

func isStop(events []eventlog.Event) bool {
	_, stops := events[0].Body.(*eventlog.StopRequested)
	return stops
}

// notifyParent records in a parent that its child has changed, unless the parent knows that already.
func (r *Recorder) notifyParent(ctx context.Context, parent, child string, grant *eventlog.Grant) error {
	grandparent, err := r.parentOf(ctx, parent)
	if err != nil {
		return err
	}
	return r.deliver(ctx, parent, grandparent != "", func(s *fold.State) ([]eventlog.Event, error) {
		call := openCallOf(s, child)
		if call == nil {
			return nil, nil
		}
		moved, err := fold.Load(ctx, r.Log, child)
		if err != nil {
			return nil, err
		}
		now := moved.ReportTo(call.ID)
		known := call.ChildStale || call.Report != nil && call.Report.Seq == now.Seq
		if known && (grant == nil || slices.Contains(slices.Clone(s.Grants()), *grant)) {
			return nil, nil
		}
		return []eventlog.Event{{Body: &eventlog.ChildMoved{Call: call.ID, Seq: now.Seq, Pending: now.Pending, Grant: grant}}}, nil
	})
}

// ownerOf finds the session that made a call: the one named, or a descendant.
func (r *Recorder) ownerOf(ctx context.Context, session, call string) (string, error) {
	madeBy := func(session string) bool {
		return strings.HasPrefix(call, strings.TrimSuffix(idgen.Call(session, 0, 0), "0_0"))
	}
	if madeBy(session) {
		return session, nil
	}
	below, err := r.descendants(ctx, session)
	for _, sum := range slices.Backward(below) { // short ids may repeat, and only the latest call can still be waiting
		if madeBy(sum.Session) {
			return sum.Session, nil
		}
	}
	return session, err
}

// descendants is empty for a session that does not exist.
func (r *Recorder) descendants(ctx context.Context, session string) ([]projector.Summary, error) {
	head, err := r.Log.Head(ctx, session)
	if err != nil || head.Seq == 0 {
		return nil, err
	}
	sum, err := projector.Summarize(ctx, r.Log, eventlog.Stream{Session: session, Head: head})
	if err != nil {
		return nil, err
	}
	return projector.Descendants(ctx, r.Log, session, sum.Children)
}
