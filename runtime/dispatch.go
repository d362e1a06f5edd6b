package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// Drive does what a session has to do, and returns where it then stands. If that has a Deadline, it must be driven again at that time.
// It is for a [Dispatched] runtime. The error is an [eventlog.ErrBusy] if another has the session, and ctx ends only the wait.
func (rt *Runtime) Drive(ctx context.Context, session string) (projector.Summary, error) {
	d, err := rt.submit(ctx, session, newRequest(noInput))
	if err == nil {
		_, err = d.await(ctx, new(listener))
	}
	if err != nil {
		return projector.Summary{}, err
	}
	return d.summary, nil
}

// Drain lets the model calls and tools in flight finish, records their results, starts nothing more, and then closes the runtime.
// So no call is left in doubt, and whoever takes the sessions up goes on from a safe point.
// If ctx ends first, it closes the runtime there and then, and returns that error.
func (rt *Runtime) Drain(ctx context.Context) (err error) {
	rt.mu.Lock()
	rt.beginDraining()
	var drivers []*driver
	for _, d := range rt.drivers {
		drivers = append(drivers, d)
	}
	rt.mu.Unlock()
	for _, d := range drivers {
		select {
		case <-d.done:
		case <-ctx.Done():
			err = fmt.Errorf("calls were still in flight: %w", context.Cause(ctx))
		}
	}
	return errors.Join(err, rt.Close())
}

// mayStandDown reports whether a dispatched session waits for a distant time that any runtime can keep: a retry's, or the next period's.
// A place in line for a rate or a slot is this runtime's own, and would be lost.
func (d *driver) mayStandDown() bool {
	const distant = 10 * time.Second
	deadline := d.state.Deadline()
	if !d.rt.dispatched || d.line.parent() != "" || d.effects.inFlight > 0 || deadline == 0 || d.until(deadline) < distant {
		return false
	}
	throttled, _ := d.state.Throttled()
	return throttled == nil || throttled.Until != 0 && throttled.Until == d.rt.meter.Period(throttled.Until)
}

// standDown lets go only if nobody has appended meanwhile, since that would be left undecided.
func (d *driver) standDown() error {
	decided := d.state.Head()
	return d.commit(func(s *fold.State) ([]eventlog.Event, error) {
		if d.stoodDown = s.Head() == decided; d.stoodDown {
			return []eventlog.Event{{Body: &eventlog.Released{}}}, nil
		}
		return nil, nil
	})
}

// closing is nil until the runtime drains.
func (rt *Runtime) closing() error {
	if rt.draining.Err() != nil {
		return ErrClosed
	}
	return nil
}

// drain waits for the effects in flight, for as long as the session still wants them.
func (d *driver) drain(held context.Context) error {
	for d.effects.inFlight > 0 && held.Err() == nil && d.state.Stopping() == nil && d.rt.kill.known() == nil && d.line.stop() == nil {
		var err error
		select {
		case answer := <-d.effects.answers:
			d.effects.collect(answer)
		case _, open := <-d.heads:
			if !open {
				return d.letGo(held)
			}
			err = d.catchUp()
			d.effects.nudgeChildren()
		case <-d.nudged:
			err = d.line.read(d.storage, d.rt.log)
		}
		if err != nil {
			return err
		}
	}
	return d.letGo(held)
}

// postAny records a message without driving its session, which may be new. from is where the answer to it begins.
func (rt *Runtime) postAny(ctx context.Context, session string, m *message) (from uint64, err error) {
	if err := errors.Join(checkSessionID(session), context.Cause(rt.life)); err != nil {
		return 0, err
	}
	err = rt.appendInputs(ctx, session, func(s *fold.State) ([]eventlog.Event, error) {
		if err := rt.disowns(s, rt.agent.Name, ""); err != nil {
			return nil, err
		}
		from = m.placeIn(s)
		return rt.startOr(m)(s)
	})
	return from, err
}

// maxObserveGap lets one read take in many appends of a session that moves fast.
const maxObserveGap = 100 * time.Millisecond

// observe waits for whoever drives a session: for the answer to the message at from, or with zero, until it is at rest.
func (rt *Runtime) observe(ctx context.Context, session string, from uint64) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(rt.life, func() { cancel(ErrClosed) })()
	heads, err := rt.log.Watch(ctx, session)
	if err != nil {
		return Result{}, err
	}
	s, err := fold.Load(ctx, rt.log, session)
	if err == nil {
		err = rt.disowns(s, rt.agent.Name, "")
	}
	for began := time.Now(); err == nil; err = s.CatchUp(ctx, rt.log) {
		if from > 0 {
			if rest, err := rt.restAfter(ctx, session, s.Rests(), from); err != nil {
				return Result{}, err
			} else if rest != nil {
				return resultAt(rest), nil
			}
		}
		if !s.NeedsDriver() {
			return resultOf(s), nil
		}
		time.Sleep(min(time.Since(began)/4, maxObserveGap))
		if _, open := <-heads; !open {
			err = eventlog.ErrClosed
			break
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return Result{}, err
}
