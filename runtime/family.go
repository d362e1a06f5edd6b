package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// A request to a child is recorded there, and then each ancestor is told, since only the eldest can be woken.
// If the process stops between the two, the request has not been acknowledged, and making it again mends that.

// maxAncestors is more than any policy allows. It ends a walk through a log whose links are forged.
const maxAncestors = 16

// parentOf is the empty string for a session that the runtime did not start as a child, or that does not exist.
func (o *Operator) parentOf(ctx context.Context, session string) (string, error) {
	if o.startHere != nil {
		if start := o.startHere(session); start != nil {
			return start.Parent, nil
		}
	}
	for e, err := range eventlog.Events(o.log.Read(ctx, session, 0)) {
		if err != nil && !errors.Is(err, eventlog.ErrNotFound) {
			return "", err
		}
		if start, ok := e.Body.(*eventlog.Started); ok && start.Origin == nil {
			return start.Parent, nil
		}
		break
	}
	return "", nil
}

// Root returns the eldest ancestor of a child, which is the session to [Runtime.Wait] for. Any other session is its own.
func (o *Operator) Root(ctx context.Context, session string) string {
	for range maxAncestors {
		parent, _ := o.parentOf(ctx, session) // whoever goes on to load it reports any error
		if parent == "" {
			break
		}
		session = parent
	}
	return session
}

func openCallOf(parent *fold.State, child string) *fold.Call {
	batch := parent.Batch()
	if i := slices.IndexFunc(batch, func(c fold.Call) bool { return c.Child == child && c.Stage != fold.StageClosed }); i >= 0 {
		return &batch[i]
	}
	return nil
}

// standingGrant is an approval for the rest of a session, given to a descendant's call.
type standingGrant struct{ call, session string }

// recordInChild refuses a request that nothing would ever act on.
func (o *Operator) recordInChild(ctx context.Context, child string, input inputFunc, standing standingGrant) error {
	var state *fold.State // appendInputs leaves it current
	err := o.appendInputs(ctx, child, func(s *fold.State) ([]eventlog.Event, error) {
		state = s
		events, err := input(s)
		if err != nil || len(events) == 0 {
			return nil, err
		}
		parent, err := fold.Load(ctx, o.log, s.Started().Parent)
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
	for range maxAncestors {
		if child == standing.session {
			grant = nil
		}
		parent, err := o.parentOf(ctx, child)
		if parent == "" {
			return err
		}
		if err := o.tellOf(ctx, parent, child, grant); err != nil {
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

func (o *Operator) tellOf(ctx context.Context, parent, child string, grant *eventlog.Grant) error {
	grandparent, err := o.parentOf(ctx, parent)
	if err != nil {
		return err
	}
	return o.deliver(ctx, parent, grandparent != "", func(s *fold.State) ([]eventlog.Event, error) {
		call := openCallOf(s, child)
		if call == nil {
			return nil, nil
		}
		moved, err := fold.Load(ctx, o.log, child)
		if err != nil {
			return nil, err
		}
		now := moved.ReportTo(call.ID)
		if known := call.Stirred || call.Report != nil && call.Report.Seq == now.Seq; known && (grant == nil || slices.Contains(slices.Clone(s.Grants()), *grant)) {
			return nil, nil
		}
		return []eventlog.Event{{Body: &eventlog.ChildMoved{Call: call.ID, Seq: now.Seq, Pending: now.Pending, Grant: grant}}}, nil
	})
}

// makerOf finds the session that made a call: the one named, or a descendant.
func (o *Operator) makerOf(ctx context.Context, session, call string) (string, error) {
	madeBy := func(session string) bool {
		return strings.HasPrefix(call, strings.TrimSuffix(eventlog.CallID(session, 0, 0), "0_0"))
	}
	if madeBy(session) {
		return session, nil
	}
	below, err := o.descendants(ctx, session)
	for _, sum := range slices.Backward(below) { // ids are short, and the latest is the one that may still wait
		if madeBy(sum.Session) {
			return sum.Session, nil
		}
	}
	return session, err
}

// descendants is empty for a session that does not exist.
func (o *Operator) descendants(ctx context.Context, session string) ([]projector.Summary, error) {
	head, err := o.log.Head(ctx, session)
	if err != nil || head.Seq == 0 {
		return nil, err
	}
	sum, err := projector.Summarize(ctx, o.log, eventlog.Stream{Session: session, Head: head})
	if err != nil {
		return nil, err
	}
	return projector.Descendants(ctx, o.log, session, sum.Children)
}
