package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/subscribe"
)

// ErrClosed means that the pool has been closed, or is draining.
var ErrClosed = errors.New("the runtime is closed")

// maxResting is how many sessions at rest keep their state in memory, so that their next message folds nothing.
const maxResting = 256

// Config is what a [Pool] is made of.
type Config struct {
	Agents Agents
	// NoCode is the code of an agent that has no tools or hooks. A session whose agent is gone is stopped with it.
	NoCode   Code
	Recorder *operator.Recorder
	Deltas   *subscribe.Hub
	// Limits is the policy whose system section holds for all the pool's sessions together. It may be nil.
	Limits *controls.Policy
	Logger *slog.Logger
	// Owns reports whether a session of one of the agents is one to drive here.
	Owns func(*fold.State) bool
	// OnDemand keeps the pool from picking up sessions by itself.
	OnDemand bool
	// Dispatched makes the pool one of several that share the log: see [Pool.Drive]. It needs OnDemand too.
	Dispatched bool
}

// Pool drives the sessions of some agents in a log. It is safe for concurrent use.
type Pool struct {
	agents   Agents
	names    map[string]bool // of the agents
	noCode   Code
	recorder *operator.Recorder
	log      eventlog.Log
	kill     *operator.KillSwitch
	now      func() time.Time
	deltas   *subscribe.Hub
	meter    *meter.Meter // nil if there are no limits on all sessions
	logger   *slog.Logger
	owns     func(*fold.State) bool

	onDemand, dispatched bool

	// lifetime ends when the pool is closed.
	lifetime context.Context
	end      context.CancelCauseFunc
	running  sync.WaitGroup
	// draining ends when nothing more is to start, which is at the latest when lifetime does.
	draining      context.Context
	beginDraining context.CancelFunc
	// storage is for the log. It outlasts lifetime, so that a result in hand can still be stored.
	storage    context.Context
	endStorage context.CancelCauseFunc

	mu      sync.Mutex
	drivers map[string]*driver
	resting *lru.Cache[string, *fold.State]
	alarms  map[string]*time.Timer // of the sessions at rest that wait for a time
}

// Open starts a pool, which picks up the agent's unfinished sessions in the background. ctx bounds only the opening.
// Unless the pool is dispatched, the recorder hands its requests to the pool's drivers from then on.
func Open(ctx context.Context, c Config) (*Pool, error) {
	p := &Pool{
		agents: c.Agents, names: map[string]bool{}, noCode: c.NoCode, recorder: c.Recorder, log: c.Recorder.Log, kill: c.Recorder.Kill, now: c.Recorder.Now,
		deltas: c.Deltas, meter: meter.New(c.Limits), logger: c.Logger, owns: c.Owns, onDemand: c.OnDemand, dispatched: c.Dispatched,
		drivers: map[string]*driver{}, resting: lru.New[string, *fold.State](maxResting), alarms: map[string]*time.Timer{},
	}
	for _, name := range c.Agents.Names {
		p.names[name] = true
	}
	if c.Agents.Vary {
		p.recorder.MaskerOf = p.maskerOf
	} else {
		p.recorder.MasksAgent = p.names
	}
	p.shareMeter()
	if !p.dispatched {
		p.recorder.Local = p
	}
	p.lifetime, p.end = context.WithCancelCause(withCommandMarks(context.WithoutCancel(ctx), p.log))
	p.draining, p.beginDraining = context.WithCancel(p.lifetime)
	p.storage, p.endStorage = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := p.start(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Pool) start(ctx context.Context) error {
	changes, err := p.log.Changes(p.lifetime) // first, so that nothing falls between what is read and what is followed
	if err != nil {
		return err
	}
	if err := p.recorder.NoticeCopy(ctx); err != nil {
		return err
	}
	if _, err := p.kill.Read(ctx); err != nil {
		return err
	}
	if err := p.meterPeriod(ctx); err != nil {
		return err
	}
	p.forgetDeadCalls()
	if !p.onDemand {
		if err := errors.Join(p.announce(), p.pickUpAll(ctx)); err != nil {
			return err
		}
	}
	p.running.Go(func() { p.followChanges(changes) })
	return nil
}

// Close cancels the effects in flight, and waits for the drivers to store what those achieved.
func (p *Pool) Close() {
	const storageTime = 10 * time.Second // for a log that cannot be reached
	defer time.AfterFunc(storageTime, func() { p.endStorage(ErrClosed) }).Stop()
	p.mu.Lock()
	p.end(ErrClosed)
	for session := range p.alarms {
		p.clearAlarm(session)
	}
	p.mu.Unlock()
	p.running.Wait()
}

// Drain lets the effects in flight finish, starts nothing more, and then closes the pool. If ctx ends first, it closes
// the pool at once.
func (p *Pool) Drain(ctx context.Context) (err error) {
	p.mu.Lock()
	p.beginDraining()
	drivers := slices.Collect(maps.Values(p.drivers))
	p.mu.Unlock()
	for _, d := range drivers {
		select {
		case <-d.done:
		case <-ctx.Done():
			err = fmt.Errorf("calls were still in flight: %w", context.Cause(ctx))
		}
	}
	p.Close()
	return err
}

func (p *Pool) errIfDraining() error {
	if p.draining.Err() != nil {
		return ErrClosed
	}
	return nil
}

// submit has the session's driver record an input, and returns that driver once the input is durable.
func (p *Pool) submit(ctx context.Context, session string, req request) (*driver, error) {
	if err := operator.CheckSessionID(session); err != nil {
		return nil, err
	}
	for ctx.Err() == nil {
		d, isNew := p.driverFor(session, req)
		if d == nil {
			return nil, ErrClosed
		}
		if isNew || d.offer(ctx, req) {
			select {
			case err := <-req.stored:
				return d, err
			case <-ctx.Done():
			}
		}
	}
	return nil, ctx.Err()
}

// Submit implements [operator.Local]. It takes no lease on a session that may be another runtime's, since that
// runtime's callers would then find it busy.
func (p *Pool) Submit(ctx context.Context, session string, input operator.InputFunc) (taken bool, err error) {
	p.mu.Lock()
	local := p.onDemand || p.drivers[session] != nil || p.resting.Contains(session) || p.lifetime.Err() != nil
	p.mu.Unlock()
	if local {
		_, err = p.submit(ctx, session, newRequest(input))
	}
	// A pool that drains, or that cannot get the session's agent, has refused the request. The recorder can still append it.
	return local && !drivenElsewhere(err) && !isUnresolved(err) && (p.lifetime.Err() != nil || !errors.Is(err, ErrClosed)), err
}

// Started implements [operator.Local]. It saves reading the first event from the log, which takes a step for each
// commit since.
func (p *Pool) Started(session string) *eventlog.Started {
	p.mu.Lock()
	defer p.mu.Unlock()
	if state, resting := p.resting.Peek(session); resting {
		return state.Started()
	}
	return nil
}

// driverFor returns the session's driver, or starts one with its first request. It returns nil once the pool drains.
func (p *Pool) driverFor(session string, first request) (d *driver, isNew bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.drivers[session]; d != nil && p.draining.Err() == nil {
		return d, false
	}
	d = p.startDriver(session, first)
	return d, d != nil
}

// startDriver needs p.mu to be held.
func (p *Pool) startDriver(session string, first request) *driver {
	if p.draining.Err() != nil {
		return nil
	}
	d := newDriver(p, session)
	d.state, _ = p.resting.Peek(session)
	p.resting.Remove(session)
	p.clearAlarm(session)
	p.drivers[session] = d
	p.running.Go(func() { d.run(first) })
	return d
}

// retire forgets a driver that has finished, and keeps its state if that is known to match the log.
func (p *Pool) retire(d *driver, tries int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.drivers, d.session)
	if d.err != nil {
		p.retryLater(d.session, d.err, tries)
	}
	if d.err != nil || d.state.Head().Seq == 0 {
		return
	}
	p.resting.Add(d.session, d.state)
	if p.dispatched {
		return
	}
	p.wakeAt(d.session, d.state.Deadline(), d.state.LatestTime(), 0)
	if d.seenHead > d.state.Head().Seq { // someone appended while the driver was finishing
		p.startDriver(d.session, newRequest(operator.NoInput))
	}
}

// drivenElsewhere reports whether an error means that some other runtime drives the session.
func drivenElsewhere(err error) bool { return isAny(err, eventlog.ErrBusy, operator.ErrNotOurs) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
