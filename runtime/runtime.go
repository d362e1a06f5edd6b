package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
)

// maxResting is how many sessions at rest keep their state in memory, so that their next message folds nothing.
const maxResting = 256

// Runtime drives one agent's sessions in a log. It is safe for concurrent use.
type Runtime struct {
	*Operator
	*role
	cast  cast
	meter *controls.Meter
	// reached has the names of the models whose servers have answered, even with an error.
	reached sync.Map

	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	// draining ends when no more is to start, which is at the latest when life does.
	draining      context.Context
	beginDraining context.CancelFunc
	// storage is for the log. It outlives life, so that a result in hand can still be stored.
	storage    context.Context
	endStorage context.CancelCauseFunc

	mu      sync.Mutex
	drivers map[string]*driver
	resting *simplelru.LRU[string, *fold.State]
	alarms  map[string]*time.Timer // of the sessions at rest that wait for a time
}

// Open returns a runtime for an agent. In the background it picks up the agent's unfinished sessions, and from
// then on those that an [Operator] gives work to. ctx bounds only the opening. The caller closes the runtime, and after it the log.
func Open(ctx context.Context, log eventlog.Log, agent Agent, options ...Option) (*Runtime, error) {
	rt, err := newRuntime(log, agent, options)
	if err != nil {
		return nil, err
	}
	rt.life, rt.end = context.WithCancelCause(markingCommands(context.WithoutCancel(ctx), log))
	rt.draining, rt.beginDraining = context.WithCancel(rt.life)
	rt.storage, rt.endStorage = context.WithCancelCause(context.WithoutCancel(ctx))
	changes, err := log.Changes(rt.life) // first, so that nothing falls between what is read and what is followed
	if err == nil {
		err = rt.noticeCopy(ctx)
	}
	if err == nil {
		_, err = rt.kill.read(ctx)
	}
	if err == nil {
		err = rt.meterPeriod(ctx)
	}
	if err == nil && !rt.onDemand {
		err = rt.pickUpAll(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, rt.Close())
	}
	rt.running.Go(func() { rt.followChanges(changes) })
	return rt, nil
}

func newRuntime(log eventlog.Log, agent Agent, options []Option) (rt *Runtime, err error) {
	rt = &Runtime{role: &role{agent: agent, breakers: new(breakers)}, cast: cast{}, drivers: map[string]*driver{}, alarms: map[string]*time.Timer{}}
	rt.cast.add(&rt.agent)
	if rt.Operator, err = Operate(log, append(slices.Clip(options), WithSecrets(agent.secrets()...), WithSecrets(rt.cast.secrets()...))...); err != nil {
		return nil, err
	}
	if err := rt.prepare(rt.role); err != nil {
		return nil, err
	}
	for child := range rt.cast {
		if _, err := rt.roleUnder(&rt.agent, agent.Policy, child); err != nil {
			return nil, err
		}
	}
	if rt.meter = rt.limitsOf(rt.role).NewMeter(); rt.dispatched {
		rt.meter.Share()
	} else {
		rt.submitHere, rt.startHere = rt.submitIfAtHand, rt.startIfResting
	}
	rt.resting, err = simplelru.NewLRU[string, *fold.State](maxResting, nil)
	return rt, err
}

// limitsOf is the policy that says what a role's sessions share: the system's limits, and the tool read_output.
func (rt *Runtime) limitsOf(r *role) *controls.Policy {
	if r == rt.role && rt.limits != nil {
		return rt.limits
	}
	return (*controls.Policy)(r.agent.Policy)
}

// prepare completes a role's agent, checks it, and gives it its setup.
func (rt *Runtime) prepare(r *role) error {
	agent := &r.agent
	agent.addBuiltins(rt.log, rt.limitsOf(r))
	if err := agent.check(); err != nil {
		return eventlog.Invalid(err)
	}
	_, recorded, err := rt.masker.Seal("", eventlog.Head{}, eventlog.Event{Body: &eventlog.AgentChanged{Setup: agent.setup()}})
	if err != nil {
		return fmt.Errorf("agent %s: %w", agent.Name, err)
	}
	r.setup = recorded.Body.(*eventlog.AgentChanged).Setup
	if _, recorded, err = rt.masker.Seal("", eventlog.Head{}, eventlog.Event{Body: &eventlog.Amended{Policy: agent.Policy.String()}}); err != nil {
		return fmt.Errorf("agent %s: %w", agent.Name, err)
	}
	r.recordedPolicy = recorded.Body.(*eventlog.Amended).Policy
	if rt.masker.Text(agent.Name) != agent.Name || slices.ContainsFunc(r.setup.Tools, func(t eventlog.ToolDef) bool { return agent.tool(t.Name) == nil }) {
		return eventlog.Invalid(errors.New("the name of the agent or of one of its tools holds a secret"))
	}
	return nil
}

// Close cancels the model calls and tools in flight, and waits a few seconds for them to return. A tool that
// succeeds meanwhile has its result recorded; any other is left as a crash would leave it.
func (rt *Runtime) Close() error {
	const storageTime = 10 * time.Second // for a log that cannot be reached
	defer time.AfterFunc(storageTime, func() { rt.endStorage(ErrClosed) }).Stop()
	rt.mu.Lock()
	rt.end(ErrClosed)
	for session := range rt.alarms {
		rt.clearAlarm(session)
	}
	rt.mu.Unlock()
	rt.running.Wait()
	return nil
}

// submit has the session's driver record an input, and returns that driver once the input is durable.
func (rt *Runtime) submit(ctx context.Context, session string, req request) (*driver, error) {
	if err := checkSessionID(session); err != nil {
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

// submitIfAtHand takes no lease on a session that may be another runtime's, whose own callers would find it busy.
func (rt *Runtime) submitIfAtHand(ctx context.Context, session string, input inputFunc) (taken bool, err error) {
	rt.mu.Lock()
	atHand := rt.onDemand || rt.drivers[session] != nil || rt.resting.Contains(session) || rt.life.Err() != nil
	rt.mu.Unlock()
	if atHand {
		_, err = rt.submit(ctx, session, newRequest(input))
	}
	return atHand && !elsewhere(err) && (rt.life.Err() != nil || !errors.Is(err, ErrClosed)), err // one that drains can still append
}

// startIfResting spares reading the first event from the log, which takes a step for each commit since.
func (rt *Runtime) startIfResting(session string) *eventlog.Started {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if state, resting := rt.resting.Peek(session); resting {
		return state.Started()
	}
	return nil
}

// driverFor returns the session's driver, or starts one with its first request. It is nil after Close.
func (rt *Runtime) driverFor(session string, first request) (d *driver, isNew bool) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if d := rt.drivers[session]; d != nil && rt.draining.Err() == nil {
		return d, false
	}
	d = rt.startDriver(session, first)
	return d, d != nil
}

// startDriver needs rt.mu to be held.
func (rt *Runtime) startDriver(session string, first request) *driver {
	if rt.draining.Err() != nil {
		return nil
	}
	d := newDriver(rt, session)
	d.state, _ = rt.resting.Peek(session)
	rt.resting.Remove(session)
	rt.clearAlarm(session)
	rt.drivers[session] = d
	rt.running.Go(func() { d.run(first) })
	return d
}

// retire forgets a driver, and keeps its state if that is known to match the log.
func (rt *Runtime) retire(d *driver, tries int) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	delete(rt.drivers, d.session)
	if d.err != nil {
		rt.tryAgain(d.session, d.err, tries)
	}
	if d.err != nil || d.state.Head().Seq == 0 {
		return
	}
	rt.resting.Add(d.session, d.state)
	if rt.dispatched {
		return
	}
	rt.wakeAt(d.session, d.state.Deadline(), d.state.Latest(), 0)
	if d.told > d.state.Head().Seq { // someone appended as it was leaving
		rt.startDriver(d.session, newRequest(noInput))
	}
}

// RulesVersion is the version of the rules by which this runtime decides.
const RulesVersion = decide.RulesVersion
