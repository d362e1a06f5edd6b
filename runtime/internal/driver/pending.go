package driver

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// pendingAppend is a driver's append that is being built. It adds to [commit.Pending] all that comes from outside the
// session: the driver's claim, changes of the agent and of ancestors, hooks' answers, the kill switch and shared limits.
type pendingAppend struct {
	*commit.Pending
	driver *driver
	// These become the driver's once the append is stored.
	claim    uint64
	recorded *Agent
}

func (d *driver) beginAppend() *pendingAppend {
	a := &pendingAppend{driver: d, claim: d.claim, recorded: d.recorded}
	a.Pending = commit.Begin(d.state, d.now(), d.masker, a)
	return a
}

// write adds inputs, each with all that follows from it. A driver's first write begins with its claim.
func (a *pendingAppend) write(inputs []eventlog.Event) error {
	state := a.driver.state
	inherited, err := a.driver.inheritedInputs(len(inputs) > 0 && a.claim == 0)
	if err != nil {
		return err
	}
	if len(inputs) == 0 {
		inputs = wakeEvents(a.Now(), state)
	}
	if state.Head().Seq == 0 && len(inputs) == 0 {
		return nil
	}
	if len(inputs)+len(inherited) == 0 && a.claim == 0 && !state.NeedsDriver() && !a.driver.mustRecordAgent() {
		return nil
	}
	if state.Head().Seq == 0 { // nothing may precede the start, not even the claim
		if err := a.Add(inputs[0]); err != nil {
			return err
		}
		inputs = inputs[1:]
	}
	if pauseCopy := state.CopyAmendment(); pauseCopy != nil {
		if err := a.Add(eventlog.Event{Body: pauseCopy}); err != nil {
			return err
		}
	}
	if err := a.addClaim(); err != nil {
		return err
	}
	if !slices.ContainsFunc(inputs, isLabelled) { // otherwise the agent follows the labels that it was resolved for
		if err := a.addAgent(); err != nil {
			return err
		}
	}
	for _, body := range inherited { // as if others had appended them
		if err := a.Add(eventlog.Event{Body: body}); err != nil {
			return err
		}
	}
	if len(inputs) == 0 { // the inputs to decide on were appended by others
		return a.addDecisions()
	}
	for _, input := range inputs {
		if err := a.Add(input); err != nil {
			return err
		}
		if err := a.addDecisions(); err != nil {
			return err
		}
	}
	return nil
}

// addClaim records the driver's claim if it has made none.
func (a *pendingAppend) addClaim() error {
	if a.claim > 0 {
		return nil
	}
	d := a.driver
	a.claim = d.state.Head().Seq + 1
	claimed := &eventlog.Claimed{
		Rules: decide.RulesVersion, Host: hostOf(&d.agent.Setup), WorkedUntil: d.childrenWorkedUntil(d.state, operator.MaxAncestors),
	}
	if clock := eventlog.At(d.pool.now()); clock < a.Now() {
		claimed.Clock = clock
	}
	return a.Add(eventlog.Event{Body: claimed})
}

// addAgent records the driver's agent if the session had another. It waits while the model is being asked, since that
// reply belongs to the agent that asked for it, and nothing starts before it has come. A stop gives the reply up, so
// then it does not wait.
func (a *pendingAppend) addAgent() error {
	d := a.driver
	awaitsReply := d.state.Phase() == fold.PhaseAsked && d.state.Stopping() == nil && d.state.StopRuling() == nil
	if a.recorded == d.agent || awaitsReply {
		return nil
	}
	if a.recorded = d.agent; !d.agentChanged() {
		return nil
	}
	return a.Add(eventlog.Event{Body: &eventlog.AgentChanged{Setup: d.agent.Setup}})
}

func isLabelled(e eventlog.Event) bool {
	_, is := e.Body.(*eventlog.Labelled)
	return is
}

// addDecisions brings the session's agent, its policy and the kill switch up to date, and adds all that follows from
// the inputs so far.
func (a *pendingAppend) addDecisions() error {
	d := a.driver
	if err := a.addAgent(); err != nil {
		return err
	}
	// This comes after the input, since an amendment is made to the policy that the session had before.
	amended, err := d.followAgent()
	if err == nil && amended != nil {
		err = a.Add(eventlog.Event{Body: amended})
	}
	if err != nil {
		return err
	}
	if err := d.followPolicy(); err != nil {
		return err
	}
	if err := a.followKillSwitch(); err != nil {
		return err
	}
	return a.Decide(d.policy)
}

// followKillSwitch stops the session if the kill switch is on. It reads the switch only if it was on when last read,
// since startEffects notices a newly thrown one after the commit.
func (a *pendingAppend) followKillSwitch() error {
	d := a.driver
	if d.pool.kill.Cached() == nil || d.state.Stopping() != nil || d.state.Status() != projector.StatusRunning {
		return nil
	}
	thrown, err := d.pool.kill.Read(d.storage)
	if err != nil || thrown == nil {
		return err
	}
	return a.Add(operator.KillRequest(thrown))
}

// Observe implements [commit.Host].
func (a *pendingAppend) Observe(e eventlog.Event) { a.driver.pool.meter.Observe(a.driver.session, e) }

// Intercept implements [commit.Host]. It holds back a call for which the limits on all sessions leave no room, and one
// that has yet to be judged against what other sessions of its tree have started.
func (a *pendingAppend) Intercept(decision eventlog.Decision) (eventlog.Input, error) {
	if start, ok := decision.(*eventlog.CallStarted); ok {
		if counted, err := a.driver.countStart(a.driver.state.Call(start.Call)); counted != nil || err != nil {
			return counted, err
		}
	}
	if throttled := a.throttle(decision); throttled != nil {
		return throttled, nil
	}
	return nil, nil
}

// Answer implements [commit.Host]. It runs a hook that the session waits for, or else reports the end of a wait for a
// limit.
func (a *pendingAppend) Answer() (eventlog.Event, bool) {
	d := a.driver
	if d.effects.active.Err() != nil {
		return eventlog.Event{}, false
	}
	open := d.state.UnansweredChecks()
	if i := slices.IndexFunc(open, func(c fold.Check) bool { return effect.IsHook(c.Point) }); i >= 0 {
		hook := d.agent.Code.Check(d.state, open[i].Point, open[i].Call)
		if answer := hook.Run(secret.WithMasker(d.effects.active, d.masker)); answer != nil {
			return eventlog.Event{At: eventlog.At(d.pool.now()), Body: answer}, true
		}
	}
	input := a.endOfWait()
	return eventlog.Event{Body: input}, input != nil
}
