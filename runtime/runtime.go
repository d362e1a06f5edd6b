// Package runtime runs an agent so that its every action is an event in a log.
//
// The model reasons, and the runtime keeps the boundaries. Its loop is
//
//	input -> Apply -> (Decide, Apply) until nothing is left -> append it all -> start effects -> next input
//
// so a model call or a tool starts only once the event that asks for it is durable.
// [Decide] is pure, which is what lets package replay run the same loop on a recording.
package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Errors to test for with [errors.Is], besides those of package eventlog, such as [eventlog.ErrBusy].
var (
	// ErrClosed means that the runtime was closed. The next [Open] picks its sessions up.
	ErrClosed = errors.New("the runtime is closed")
	// ErrEnded means that the session is over for good, and takes no more messages.
	ErrEnded = errors.New("the session has ended")
	// ErrNotPending means that a call does not wait for the answer that was given.
	ErrNotPending = errors.New("the call does not wait for that answer")
	// ErrNotOurs means that the session was imported, or belongs to another agent.
	ErrNotOurs = errors.New("this agent cannot drive the session")
)

// maxResting is how many sessions at rest keep their state in memory, so that their next message folds nothing.
const maxResting = 256

// Runtime drives one agent's sessions in a log. It is safe for concurrent use.
type Runtime struct {
	log    eventlog.Log
	agent  Agent
	now    func() time.Time
	logger *slog.Logger

	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	mu      sync.Mutex
	drivers map[string]*driver
	resting *simplelru.LRU[string, *projector.State]
}

// Option configures a [Runtime].
type Option func(*Runtime)

// WithClock sets where the times of events come from. The default is [time.Now].
func WithClock(now func() time.Time) Option { return func(rt *Runtime) { rt.now = now } }

// WithLogger sets where to report a session that cannot be driven. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(rt *Runtime) { rt.logger = logger } }

// Open returns a runtime for an agent, and picks up the agent's unfinished sessions in the background.
// ctx bounds only the opening. The caller closes the runtime, and after it the log.
func Open(ctx context.Context, log eventlog.Log, agent Agent, options ...Option) (*Runtime, error) {
	agent.Tools = slices.Clone(agent.Tools)
	if err := agent.check(); err != nil {
		return nil, err
	}
	resting, err := simplelru.NewLRU[string, *projector.State](maxResting, nil)
	if err != nil {
		return nil, err
	}
	rt := &Runtime{log: log, agent: agent, now: time.Now, logger: slog.Default(), drivers: map[string]*driver{}, resting: resting}
	for _, option := range options {
		option(rt)
	}
	unfinished, err := rt.unfinished(ctx)
	if err != nil {
		return nil, err
	}
	rt.life, rt.end = context.WithCancelCause(context.WithoutCancel(ctx))
	for _, session := range unfinished {
		rt.driverFor(session, newRequest(noInput))
	}
	return rt, nil
}

func (rt *Runtime) unfinished(ctx context.Context) (sessions []string, err error) {
	for stream, err := range rt.log.Sessions(ctx) {
		var sum projector.Summary
		if err == nil {
			sum, err = projector.Summarize(ctx, rt.log, stream)
		}
		switch {
		case errors.Is(err, eventlog.ErrDamaged): // one bad session must not keep the service down
			rt.logger.Error("agentlog: a session cannot be picked up", "session", stream.Session, "error", err)
		case err != nil:
			return nil, fmt.Errorf("look for unfinished sessions: %w", err)
		case sum.Status == projector.StatusRunning && sum.Agent == rt.agent.Name && sum.Format == "":
			sessions = append(sessions, stream.Session)
		}
	}
	return sessions, nil
}

// Close cancels the model calls and tools in flight, and waits for them to return. A tool that
// succeeds meanwhile has its result recorded; any other is left as a crash would leave it.
func (rt *Runtime) Close() error {
	rt.mu.Lock()
	rt.end(ErrClosed)
	rt.mu.Unlock()
	rt.running.Wait()
	return nil
}

// submit has the session's driver record an input, and returns that driver once the input is durable.
func (rt *Runtime) submit(ctx context.Context, session string, req request) (*driver, error) {
	if err := eventlog.CheckSessionID(session); err != nil {
		return nil, err
	}
	for ctx.Err() == nil {
		d, isNew := rt.driverFor(session, req)
		if d == nil {
			return nil, ErrClosed
		}
		if isNew || d.accepts(ctx, req) {
			select {
			case err := <-req.stored:
				return d, err
			case <-ctx.Done():
			}
		}
	}
	return nil, ctx.Err()
}

// driverFor returns the session's driver, or starts one with its first request. It is nil after Close.
func (rt *Runtime) driverFor(session string, first request) (d *driver, isNew bool) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.life.Err() != nil {
		return nil, false
	}
	if d := rt.drivers[session]; d != nil {
		return d, false
	}
	d = newDriver(rt, session)
	d.state, _ = rt.resting.Peek(session)
	rt.resting.Remove(session)
	rt.drivers[session] = d
	rt.running.Go(func() { d.run(first) })
	return d, true
}

// retire forgets a driver, and keeps its state if that is known to match the log.
func (rt *Runtime) retire(d *driver) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	delete(rt.drivers, d.session)
	if d.err == nil && d.state.Head().Seq > 0 {
		rt.resting.Add(d.session, d.state)
	}
}
