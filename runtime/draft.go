package runtime

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// draft is one append in the making. Its events are already in the driver's state.
type draft struct {
	driver  *driver
	at      eventlog.Time
	claim   uint64
	records []eventlog.Record
	// decisions are those since the session last ended, which it did within this draft if ended is set.
	decisions []eventlog.Decision
	ended     bool
}

func newDraft(d *driver) *draft {
	const usualEvents = 4
	return &draft{driver: d, at: d.now(), claim: d.claim, records: make([]eventlog.Record, 0, usualEvents), decisions: make([]eventlog.Decision, 0, usualEvents)}
}

// write adds inputs, each with all that follows from it. A driver's first write begins with its claim.
func (t *draft) write(inputs []eventlog.Event) error {
	state := t.driver.state
	news, err := t.driver.news(len(inputs) > 0 && t.claim == 0)
	if err != nil {
		return err
	}
	if len(inputs) == 0 {
		inputs = wakeBy(t.at, state)
	}
	if state.Head().Seq == 0 && len(inputs) == 0 {
		return nil
	}
	if len(inputs)+len(news) == 0 && t.claim == 0 && !state.NeedsDriver() && !t.driver.adopts() {
		return nil
	}
	if state.Head().Seq == 0 { // nothing may precede the start, not even the claim
		if err := t.add(inputs[0]); err != nil {
			return err
		}
		inputs = inputs[1:]
	}
	if arrival := state.Arrival(); arrival != nil {
		if err := t.add(eventlog.Event{Body: arrival}); err != nil {
			return err
		}
	}
	if err := t.stakeClaim(); err != nil {
		return err
	}
	for _, body := range news { // as if others had appended them
		if err := t.add(eventlog.Event{Body: body}); err != nil {
			return err
		}
	}
	if len(inputs) == 0 { // others have appended theirs
		return t.decide()
	}
	for _, input := range inputs {
		if err := t.add(input); err != nil {
			return err
		}
		if err := t.decide(); err != nil {
			return err
		}
	}
	return nil
}

func (t *draft) stakeClaim() error {
	if t.claim > 0 {
		return nil
	}
	d := t.driver
	t.claim = d.state.Head().Seq + 1
	claimed := &eventlog.Claimed{Rules: RulesVersion, Host: hostOf(&d.setup), WorkedUntil: d.childrenWorkedUntil(d.state, maxAncestors)}
	if clock := eventlog.At(d.rt.now()); clock < t.at {
		claimed.Clock = clock
	}
	if err := t.add(eventlog.Event{Body: claimed}); err != nil || !d.agentChanged() {
		return err
	}
	return t.add(eventlog.Event{Body: &eventlog.AgentChanged{Setup: d.setup}})
}

// decide ends, because each decision or hook's answer moves the turn or one of its calls a step on, and none goes back.
func (t *draft) decide() error {
	d := t.driver
	// This comes after the input, since an amendment is made to the policy that the session had before.
	amended, err := d.followAgent()
	if err == nil && amended != nil {
		err = t.add(eventlog.Event{Body: amended})
	}
	if err != nil {
		return err
	}
	if err := d.followPolicy(); err != nil {
		return err
	}
	if err := t.heedKill(); err != nil {
		return err
	}
	for {
		next := t.nextEvents()
		if len(next) == 0 {
			return nil
		}
		if err := t.addAdmitted(next); err != nil {
			return err
		}
	}
}

// addAdmitted adds events up to the first that would start a call for which there is no room,
// or one that has yet to be judged against what other sessions of its tree have started.
func (t *draft) addAdmitted(events []eventlog.Event) error {
	for _, e := range events {
		if start, ok := e.Body.(*eventlog.CallStarted); ok {
			if counted, err := t.driver.claimStart(t.driver.state.Call(start.Call)); err != nil {
				return err
			} else if counted != nil {
				return t.add(eventlog.Event{Body: counted})
			}
		}
		if throttled := t.throttle(e.Body); throttled != nil {
			return t.add(eventlog.Event{Body: throttled})
		}
		if err := t.add(e); err != nil {
			return err
		}
	}
	return nil
}

// heedKill reads the switch only if it was on when last read. That it has been thrown since is seen after the commit.
func (t *draft) heedKill() error {
	d := t.driver
	if d.rt.kill.known() == nil || d.state.Stopping() != nil || d.state.Status() != projector.StatusRunning {
		return nil
	}
	thrown, err := d.rt.kill.read(d.storage)
	if err != nil || thrown == nil {
		return err
	}
	return t.add(killed(thrown))
}

// nextEvents is what Decide says, or when it waits for a hook or a limit, what has come of that.
func (t *draft) nextEvents() (next []eventlog.Event) {
	d := t.driver
	for _, decision := range decide.Next(d.state, d.policy) {
		next = append(next, eventlog.Event{Body: decision})
	}
	if len(next) > 0 || d.effects.held.Err() != nil {
		return next
	}
	open := d.state.Unanswered()
	if i := slices.IndexFunc(open, func(c fold.Check) bool { return isHook(c.Point) }); i >= 0 {
		if answer := d.checkEffect(open[i].Point, open[i].Call).answer(d.effects.held); answer != nil {
			return []eventlog.Event{{At: eventlog.At(d.rt.now()), Body: answer}}
		}
	}
	if news := t.endOfWait(); news != nil {
		return []eventlog.Event{{Body: news}}
	}
	return nil
}

// add applies the event as it will be read back, so the live state is the fold of the log by
// construction, and shares no memory with a model or a tool.
func (t *draft) add(e eventlog.Event) error {
	state := t.driver.state
	t.at = max(t.at, e.At)
	e.At = t.at
	record, e, err := t.driver.rt.masker.Seal(state.Session(), state.Head(), e)
	if err != nil {
		return err
	}
	t.records = append(t.records, record)
	t.driver.rt.meter.Observe(state.Session(), e)
	switch body := e.Body.(type) {
	case *eventlog.Ended:
		t.decisions, t.ended = nil, true
	case eventlog.Decision:
		t.decisions = append(t.decisions, body)
	}
	return state.Apply(e)
}
