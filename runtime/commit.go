package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// maxConflicts is how often in a row others may append first before the driver gives up.
const maxConflicts = 64

func tooManyConflicts(session string, times int) error {
	return fmt.Errorf("session %s: %w, %d times in a row", session, eventlog.ErrConflict, times)
}

// refusal is an inputFunc's error. It concerns the caller who asked, and does the session no harm.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// commit records inputs and all that follows from them in one append. Only then does it start effects.
func (d *driver) commit(input inputFunc) error {
	for range maxConflicts {
		if err := cmp.Or(d.avoidConflict(), d.line.read(d.storage, d.rt.log)); err != nil {
			return err
		}
		events, err := marking(onceArrived(input))(d.state)
		if err != nil {
			return refusal{err}
		}
		after := d.state.Head()
		draft := newDraft(d)
		if err := draft.write(events); err != nil || len(draft.records) == 0 {
			return err
		}
		if d.claim == 0 && d.lease.Err() != nil { // its claim would put out whoever has the lease now
			return context.Cause(d.lease)
		}
		err = d.line.unchanged(d.storage, d.rt.log) // a hook may have taken a while
		if err == nil {
			err = store(d.storage, d.rt.log, d.session, after, draft.records)
		}
		switch {
		case err == nil:
			d.stored(draft)
			return d.startEffects(draft)
		case errors.Is(err, errStoredEarlier):
			d.stored(draft)
			return d.startLate(draft)
		case !errors.Is(err, eventlog.ErrConflict):
			return fmt.Errorf("session %s: %w", d.session, err)
		}
		d.state = nil // it holds decisions that were never stored
		if err := d.catchUp(); err != nil {
			return err
		}
	}
	return tooManyConflicts(d.session, maxConflicts)
}

func (d *driver) stored(draft *draft) {
	d.claim, d.rests = draft.claim, d.state.Rests()
	d.commits++
	d.shareCalls()
	if d.rt.meter != nil {
		d.rt.meter.SetUse(d.session, controls.UseOf(d.state))
	}
}

// startLate is for a draft that was stored some time ago, since when someone may have cancelled or claimed the session.
func (d *driver) startLate(stored *draft) error {
	if err := d.catchUp(); err != nil {
		return err
	}
	if d.state.Stopping() != nil {
		stored.decisions = nil
	}
	if err := d.startEffects(stored); err != nil {
		return err
	}
	return d.commit(always())
}

// startEffects reads the kill switch and a child's ancestors after the commit. So whatever starts was committed before either said stop.
func (d *driver) startEffects(stored *draft) error {
	if stored.ended {
		d.effects.abandon()
	}
	d.dismissChildren()
	starts, children := d.effectsOf(stored.decisions)
	if len(starts)+len(children) == 0 {
		return nil
	}
	switch thrown, err := d.rt.kill.read(d.storage); {
	case err != nil:
		return err
	case thrown != nil:
		return d.commit(always(killed(thrown)))
	}
	if err := d.line.read(d.storage, d.rt.log); err != nil {
		return err
	}
	if d.line.stop() != nil {
		return d.commit(always())
	}
	if d.lease.Err() != nil { // as after a freeze: another may have taken the session up since the commit
		return context.Cause(d.lease)
	}
	d.witness(stored.decisions)
	for _, start := range starts {
		d.effects.start(start)
	}
	for _, call := range children {
		d.startChild(call)
	}
	return nil
}

func (d *driver) effectsOf(made []eventlog.Decision) (starts []effect, children []*fold.Call) {
	for _, decision := range made {
		switch decision := decision.(type) {
		case *eventlog.ModelAsked:
			starts = append(starts, d.modelEffect(decision.Request))
		case *eventlog.CallStarted:
			if call := d.state.Call(decision.Call); call.Child != "" {
				children = append(children, call)
			} else {
				starts = append(starts, d.toolEffect(call))
			}
		case *eventlog.CheckAsked:
			if !isHook(decision.Point) {
				starts = append(starts, d.checkEffect(decision.Point, decision.Call))
			}
		}
	}
	return starts, children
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

// catchUp folds what others have appended, from the start if there is no state, and checks that the session is ours.
func (d *driver) catchUp() (err error) {
	if d.state != nil && d.state.Head().Seq > 0 {
		err = d.state.CatchUp(d.storage, d.rt.log)
	} else {
		d.state, err = loadOrNew(d.storage, d.rt.log, d.session)
	}
	if err == nil {
		err = d.state.ReadMark(d.storage, d.rt.log)
	}
	if err != nil || d.state.Head().Seq == 0 {
		return err
	}
	d.rests = d.state.Rests()
	if claim, _ := d.state.Claim(); d.claim > 0 && claim != d.claim {
		return fmt.Errorf("session %s is %w: another driver has claimed it", d.session, eventlog.ErrBusy)
	}
	if d.claim == 0 {
		if err := d.rt.disowns(d.state, d.agent.Name, d.line.parent()); err != nil {
			return err
		}
	}
	return d.state.Understood()
}

// disowns says why a session is not one to drive as an agent's, under a parent or with none. One that has not begun is anybody's.
func (rt *Runtime) disowns(s *fold.State, agent, parent string) error {
	switch start := s.Started(); {
	case s.Head().Seq == 0:
	case start.Origin != nil:
		return imported(s.Session())
	case start.Parent != parent:
		return fmt.Errorf("%w: %s is a child of %q, which drives it", ErrNotOurs, s.Session(), start.Parent)
	case start.Agent != agent:
		return fmt.Errorf("%w: %s belongs to agent %q", ErrNotOurs, s.Session(), start.Agent)
	case parent == "" && !rt.ours(s):
		return fmt.Errorf("%w: %s was started elsewhere", ErrNotOurs, s.Session())
	}
	return nil
}
