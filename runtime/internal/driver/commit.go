package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// maxConflicts is how often in a row others may append first before the driver gives up.
const maxConflicts = 64

// refusal is the error of a request's InputFunc. It concerns the caller who asked, and does the session no harm.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// commit records inputs and all that follows from them in one append. Only then does it start effects. If someone else
// has appended first, it drops what it has decided, folds the session again, and decides again.
func (d *driver) commit(input operator.InputFunc) error {
	for range maxConflicts {
		if err := cmp.Or(d.catchUpIfBehind(), d.ancestors.read(d.storage, d.pool.log)); err != nil {
			return err
		}
		events, err := operator.WithMark(operator.AfterCopyAmendment(input))(d.state)
		if err != nil {
			return refusal{err}
		}
		if err := d.resolveFor(events); err != nil || d.agent == nil {
			return err
		}
		pending := d.beginAppend()
		if err := pending.write(events); err != nil || len(pending.Records()) == 0 {
			return err
		}
		if d.claim == 0 && d.lease.Err() != nil { // a claim now would displace whoever has taken the lease
			return context.Cause(d.lease)
		}
		err = d.ancestors.unchanged(d.storage, d.pool.log) // a hook may have taken a while
		if err == nil {
			err = pending.Store(d.storage, d.pool.log)
		}
		switch {
		case err == nil:
			d.stored(pending)
			return d.startEffects(pending)
		case errors.Is(err, commit.ErrStoredEarlier):
			d.stored(pending)
			return d.startLate(pending)
		case !errors.Is(err, eventlog.ErrConflict):
			return fmt.Errorf("session %s: %w", d.session, err)
		}
		d.state = nil // it holds decisions that were never stored
		if err := d.catchUp(); err != nil {
			return err
		}
	}
	return commit.TooManyConflicts(d.session, maxConflicts)
}

// stored brings the driver up to date with an append that is now durable.
func (d *driver) stored(pending *pendingAppend) {
	d.claim, d.recorded, d.runEnds = pending.claim, pending.recorded, d.state.RunEnds()
	d.commits++
	d.shareCalls()
	if d.pool.meter != nil {
		d.pool.meter.SetUse(d.session, meter.UseOf(d.state))
	}
}

// startLate is startEffects for an append that was stored some time ago. Someone may have cancelled or claimed the
// session since.
func (d *driver) startLate(stored *pendingAppend) error {
	if err := d.catchUp(); err != nil {
		return err
	}
	if d.state.Stopping() != nil {
		stored.Decisions = nil
	}
	if err := d.startEffects(stored); err != nil {
		return err
	}
	return d.commit(operator.Always())
}

// startEffects starts what a stored append asks for. It first reads the kill switch and a child's ancestors, so
// whatever starts was committed before either of them said stop.
func (d *driver) startEffects(stored *pendingAppend) error {
	if stored.Ended {
		d.effects.abandon()
	}
	d.dismissChildren()
	starts, children := d.effectsOf(stored.Decisions)
	if len(starts)+len(children) == 0 {
		return nil
	}
	switch thrown, err := d.pool.kill.Read(d.storage); {
	case err != nil:
		return err
	case thrown != nil:
		return d.commit(operator.Always(operator.KillRequest(thrown)))
	}
	if err := d.ancestors.read(d.storage, d.pool.log); err != nil {
		return err
	}
	if d.ancestors.stop() != nil {
		return d.commit(operator.Always())
	}
	if d.lease.Err() != nil { // as after the process was frozen: another driver may have the session by now
		return context.Cause(d.lease)
	}
	d.noteWrites(stored.Decisions)
	for _, start := range starts {
		d.effects.start(start, d.masker)
	}
	for _, call := range children {
		d.startChild(call)
	}
	return nil
}

// effectsOf returns the effects that decisions ask for, and the calls whose children are to be driven.
func (d *driver) effectsOf(decisions []eventlog.Decision) (starts []effect.Effect, children []*fold.Call) {
	for _, decision := range decisions {
		switch decision := decision.(type) {
		case *eventlog.ModelAsked:
			starts = append(starts, d.agent.Models.Call(d.state, d.policy, decision.Request, d.pool.deltas))
		case *eventlog.CallStarted:
			if call := d.state.Call(decision.Call); call.Child != "" {
				children = append(children, call)
			} else {
				starts = append(starts, d.toolEffect(call))
			}
		case *eventlog.CheckAsked:
			if !effect.IsHook(decision.Point) {
				starts = append(starts, d.agent.Code.Check(d.state, decision.Point, decision.Call))
			}
		}
	}
	return starts, children
}

func (d *driver) toolEffect(call *fold.Call) effect.Effect {
	e := effect.Tool(call, d.agent.Code.Tool(d.state, call))
	e.Late = func(answer eventlog.Input) { d.pool.noteLate(d.session, answer) }
	if call.Deadline != 0 { // the timeout follows the recorded deadline, since a later reconcile check goes by that
		e.Timeout = max(d.until(call.Deadline), time.Nanosecond)
	}
	return e
}

// noteWrites records the log's high-water mark before a tool that writes starts. If the log is later replaced by an
// older copy of itself, the mark reveals that.
func (d *driver) noteWrites(decisions []eventlog.Decision) {
	if slices.ContainsFunc(decisions, func(decision eventlog.Decision) bool {
		started, starts := decision.(*eventlog.CallStarted)
		return starts && started.Effect != eventlog.EffectRead
	}) {
		copymark.NoteHighWaterMark(d.pool.log)
	}
}

// catchUpIfBehind folds what the watch has reported, which costs far less than folding everything after a conflict.
func (d *driver) catchUpIfBehind() error {
	select {
	case head := <-d.heads:
		if head.Seq > d.state.Head().Seq {
			return d.catchUp()
		}
	default:
	}
	return nil
}

// catchUp folds what others have appended, from the start if there is no state. It also checks that the session is
// still this driver's.
func (d *driver) catchUp() (err error) {
	if d.state != nil && d.state.Head().Seq > 0 {
		err = d.state.CatchUp(d.storage, d.pool.log)
	} else {
		d.state, err = commit.LoadOrNew(d.storage, d.pool.log, d.session)
	}
	if err == nil {
		err = d.state.ReadCopyMark(d.storage, d.pool.log)
	}
	if err != nil || d.state.Head().Seq == 0 {
		return err
	}
	d.runEnds = d.state.RunEnds()
	if claim, _ := d.state.Claim(); d.claim > 0 && claim != d.claim {
		return fmt.Errorf("session %s is %w: another driver has claimed it", d.session, eventlog.ErrBusy)
	}
	if d.claim == 0 {
		if err := d.checkOwner(); err != nil {
			return err
		}
	}
	return d.state.CheckVersion()
}
