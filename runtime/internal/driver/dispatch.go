package driver

import (
	"context"
	"errors"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// A dispatched pool is one of several that share a log, and a queue tells it which sessions to drive. So Send and Wait
// only append and watch, since another pool may do the work.

// Drive does what a session has to do, and returns where it then stands. If the summary has a Deadline, the session
// must be driven again at that time. The error is an [eventlog.ErrBusy] if another pool has the session. ctx ends only
// the wait.
func (p *Pool) Drive(ctx context.Context, session string) (projector.Summary, error) {
	d, err := p.submit(ctx, session, newRequest(operator.NoInput))
	if err == nil {
		_, err = d.await(ctx, new(listener))
	}
	if err != nil {
		return projector.Summary{}, err
	}
	return d.summary, nil
}

// mayHandBack reports whether a dispatched session waits for a distant time that any pool can keep: that of a retry, or
// the start of the next period. A place in the queue for a rate or a slot is this pool's own, and would be lost.
func (d *driver) mayHandBack() bool {
	const distant = 10 * time.Second
	deadline := d.state.Deadline()
	if !d.pool.dispatched || d.ancestors.parent() != "" || d.effects.inFlight > 0 || deadline == 0 || d.until(deadline) < distant {
		return false
	}
	throttled, _ := d.state.Throttled()
	return throttled == nil || throttled.Until != 0 && throttled.Until == d.pool.meter.Period(throttled.Until)
}

// handBack releases the session to the queue, unless someone has appended meanwhile, since that input would be left
// undecided.
func (d *driver) handBack() error {
	decided := d.state.Head()
	return d.commit(func(s *fold.State) ([]eventlog.Event, error) {
		if d.handedBack = s.Head() == decided; d.handedBack {
			return []eventlog.Event{{Body: &eventlog.Released{}}}, nil
		}
		return nil, nil
	})
}

// maxObserveGap lets one read take in many appends of a session that moves fast.
const maxObserveGap = 100 * time.Millisecond

// observe watches a session that any pool may drive. It returns the answer to the message at from, or if from is zero,
// where the session comes to rest.
func (p *Pool) observe(ctx context.Context, session string, from uint64) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.lifetime, func() { cancel(ErrClosed) })()
	heads, err := p.log.Watch(ctx, session)
	if err != nil {
		return Result{}, err
	}
	s, err := fold.Load(ctx, p.log, session)
	if err == nil {
		err = p.checkOwner(s)
	}
	for began := time.Now(); err == nil; err = s.CatchUp(ctx, p.log) {
		if result, done, err := p.Answer(ctx, s, from); err != nil || done {
			return result, err
		}
		time.Sleep(min(time.Since(began)/4, maxObserveGap))
		if _, open := <-heads; !open {
			if err = s.CatchUp(ctx, p.log); !errors.Is(err, eventlog.ErrPruned) {
				err = eventlog.ErrClosed
			}
			break
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return Result{}, err
}
