package runtime

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// maxConflicts is how often in a row others may append first before the driver gives up.
const maxConflicts = 64

func tooManyConflicts(session string) error {
	return fmt.Errorf("session %s: %w, %d times in a row", session, eventlog.ErrConflict, maxConflicts)
}

// refusal is an inputFunc's error. It concerns the caller who asked, and does the session no harm.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// commit records inputs and all that follows from them in one append. Only then does it start effects.
func (d *driver) commit(input inputFunc) error {
	for range maxConflicts {
		if err := d.avoidConflict(); err != nil {
			return err
		}
		events, err := input(d.state)
		if err != nil {
			return refusal{err}
		}
		after := d.state.Head()
		draft := draft{driver: d, at: max(eventlog.At(d.rt.now()), d.state.Latest()), claim: d.claim}
		if err := draft.write(events); err != nil || len(draft.records) == 0 {
			return err
		}
		switch err := d.rt.log.Append(d.storage, d.session, after, draft.records); {
		case err == nil:
			d.claim, d.checkpoints = draft.claim, d.state.Checkpoints()
			d.startEffects(draft.decisions)
			return nil
		case !errors.Is(err, eventlog.ErrConflict):
			return fmt.Errorf("session %s: %w", d.session, err)
		}
		d.state = nil // it holds decisions that were never stored
		if err := d.catchUp(); err != nil {
			return err
		}
	}
	return tooManyConflicts(d.session)
}

// avoidConflict folds what the watch has told of, which costs far less than folding everything after a conflict.
func (d *driver) avoidConflict() error {
	select {
	case head := <-d.heads:
		if head.Seq > d.state.Head().Seq {
			return d.catchUp()
		}
	default:
	}
	return nil
}

// draft is one append in the making. Its events are already in the driver's state.
type draft struct {
	driver    *driver
	at        eventlog.Time
	claim     uint64
	records   []eventlog.Record
	decisions []eventlog.Decision
}

func (t *draft) write(inputs []eventlog.Event) error {
	state := t.driver.state
	if state.Head().Seq == 0 && len(inputs) > 0 { // nothing may precede the start, not even the claim
		if err := t.add(inputs[0]); err != nil {
			return err
		}
		inputs = inputs[1:]
	}
	if t.claim == 0 {
		if len(inputs) == 0 && state.Status() != projector.StatusRunning {
			return nil
		}
		t.claim = state.Head().Seq + 1
		inputs = append([]eventlog.Event{{Body: &eventlog.Claimed{Rules: RulesVersion}}}, inputs...)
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

// decide ends, because each decision moves the turn or one of its calls a step on, and none goes back.
func (t *draft) decide() error {
	for {
		decisions := Decide(t.driver.state, t.driver.policy)
		if len(decisions) == 0 {
			return nil
		}
		for _, decision := range decisions {
			if err := t.add(eventlog.Event{Body: decision}); err != nil {
				return err
			}
		}
		t.decisions = append(t.decisions, decisions...)
	}
}

// add applies the event as it will be read back, so the live state is the fold of the log by
// construction, and shares no memory with a model or a tool.
func (t *draft) add(e eventlog.Event) error {
	state := t.driver.state
	e.At = t.at
	sealed, err := eventlog.Seal(state.Session(), state.Head(), e)
	if err != nil {
		return err
	}
	if e, err = sealed[0].Decode(); err != nil {
		return err
	}
	t.records = append(t.records, sealed[0])
	return state.Apply(e)
}

// catchUp folds what others have appended, from the start if there is no state, and checks that the session is ours.
func (d *driver) catchUp() (err error) {
	if d.state != nil && d.state.Head().Seq > 0 {
		err = d.state.CatchUp(d.storage, d.rt.log)
	} else if d.state, err = projector.Load(d.storage, d.rt.log, d.session); errors.Is(err, eventlog.ErrNotFound) {
		d.state, d.policy = projector.New(d.session), d.rt.agent.Policy
		return nil
	}
	if err != nil {
		return err
	}
	if err := d.state.Understood(); err != nil {
		return err
	}
	d.checkpoints = d.state.Checkpoints()
	start := d.state.Start()
	switch claim, _ := d.state.Claim(); {
	case start.Origin != nil:
		return fmt.Errorf("%w: %s was imported from a transcript", ErrNotOurs, d.session)
	case start.Agent != d.rt.agent.Name:
		return fmt.Errorf("%w: %s belongs to agent %q", ErrNotOurs, d.session, start.Agent)
	case d.claim > 0 && claim != d.claim:
		return fmt.Errorf("session %s is %w: another driver has claimed it", d.session, eventlog.ErrBusy)
	case start.Policy == d.rt.agent.Policy.String():
		d.policy = d.rt.agent.Policy
	case d.policy == nil || start.Policy != d.policy.String():
		if d.policy, err = policy.Parse([]byte(start.Policy)); err != nil {
			return fmt.Errorf("the policy of session %s: %w", d.session, err)
		}
	}
	return nil
}
