package upkeep

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

const (
	// stopWait is how long the drivers have to end the sessions that were cancelled. It runs out only for a session with a
	// call in flight and no driver, as after a crash.
	stopWait = 10 * time.Second
	// maxCancelling is how many sessions are cancelled at once, so that their appends share commits.
	maxCancelling = 16
)

// canceller ends the unfinished sessions that an erasure selects.
type canceller struct {
	log eventlog.Upkeep
	// stuck are the sessions that did not end in time. They are not waited for again.
	stuck map[string]bool
}

func (c *canceller) toCancel(p *planner) (sessions []string) {
	for _, session := range p.candidates {
		if session.unfinished && p.root(session).selected && !c.stuck[session.Session] {
			sessions = append(sessions, session.Session)
		}
	}
	return sessions
}

// cancelSelected cancels the unfinished sessions of the selected families, and waits for them to end.
func (c *canceller) cancelSelected(ctx context.Context, selection Selection) error {
	p, _, err := planSessions(ctx, c.log, selection)
	if err != nil {
		return err
	}
	p.families() // it finds the parents of imported sessions
	// The reason is a fixed text, so it holds no secret.
	operator, err := runtime.Operate(c.log, runtime.AllowUnmasked())
	if err != nil {
		return err
	}
	sessions := c.toCancel(p)
	var cancelling errgroup.Group
	cancelling.SetLimit(maxCancelling)
	for _, session := range sessions {
		cancelling.Go(func() error {
			return unlessErased(operator.Cancel(ctx, session, runtime.Because("The session is being erased.")))
		})
	}
	if err := cancelling.Wait(); err != nil {
		return err
	}
	deadline := time.Now().Add(stopWait)
	for _, session := range sessions {
		ended, err := c.awaitEnd(ctx, session, deadline)
		if err := unlessErased(err); err != nil {
			return err
		}
		c.stuck[session] = !ended && err == nil
	}
	return nil
}

// awaitEnd reports whether a session has finished by the deadline. One that a new message has taken up again counts too,
// since the next round cancels it again.
func (c *canceller) awaitEnd(ctx context.Context, session string, deadline time.Time) (bool, error) {
	const poll = 10 * time.Millisecond
	state, err := fold.Load(ctx, c.log, session)
	for ; err == nil; err = state.CatchUp(ctx, c.log) {
		if finished((*projector.State)(state).Summary()) || state.Stopping() == nil {
			return true, nil
		}
		if time.Now().After(deadline) {
			break
		}
		time.Sleep(poll)
	}
	return false, err
}

// unlessErased drops the errors of a session that another erasure has taken, or is taking.
func unlessErased(err error) error {
	if errors.Is(err, eventlog.ErrPruned) || errors.Is(err, eventlog.ErrBusy) {
		return nil
	}
	return err
}
