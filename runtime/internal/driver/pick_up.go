package driver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// pickUpAll takes up the agents' unfinished sessions.
func (p *Pool) pickUpAll(ctx context.Context) error {
	err := p.eachSession(ctx, "a session cannot be picked up", func(ctx context.Context, stream eventlog.Stream) error {
		if strings.HasPrefix(stream.Session, eventlog.SystemPrefix) {
			return nil
		}
		return p.pickUp(ctx, stream, 0)
	})
	if err != nil {
		return fmt.Errorf("look for unfinished sessions: %w", err)
	}
	return nil
}

// pickUp drives a session of this agent's if it has work to do, or sets its alarm.
func (p *Pool) pickUp(ctx context.Context, stream eventlog.Stream, tries int) error {
	sum, err := projector.Summarize(ctx, p.log, stream)
	if err != nil || !p.names[sum.Agent] || sum.Observed() || sum.Parent != "" {
		return err
	}
	if sum.NeedsDriver {
		req := newRequest(operator.NoInput)
		req.tries = tries
		p.driverFor(stream.Session, req)
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeAt(stream.Session, sum.Deadline, sum.Updated, tries)
	return nil
}

// followChanges acts on what others append: a request to a session at rest, or the kill switch.
func (p *Pool) followChanges(changes <-chan eventlog.Change) {
	const upkeepEvery = 5 * time.Second
	upkeep := time.NewTicker(upkeepEvery)
	defer upkeep.Stop()
	unmetered := unmetered{}
	for inRound := false; ; {
		select {
		case change, open := <-changes:
			if !open {
				return
			}
			if err := p.followChange(change); err != nil && p.lifetime.Err() == nil && !errors.Is(err, eventlog.ErrPruned) {
				p.logger.Error("agentlog: a change to the log cannot be followed", "session", change.Session, "error", err)
			}
			unmetered.add(change)
			inRound = change.More
		case <-upkeep.C:
			p.meter.Expire(eventlog.At(p.now()))
			p.forgetDeadCalls()
		}
		if !inRound {
			p.meterChanges(unmetered)
		}
	}
}

func (p *Pool) followChange(change eventlog.Change) (err error) {
	switch {
	case change.Session == operator.KillStream:
		_, err = p.kill.Read(p.lifetime)
		p.nudgeDrivers()
	case strings.HasPrefix(change.Session, eventlog.SystemPrefix): // no driver has work in the log's own streams
		p.forgetPruned(change.Session)
	case !p.onDemand && !p.isKnown(change.Stream):
		err = p.wake(change.Stream)
		p.retryLaterIf(err, change.Session, 0)
	}
	return err
}

// isKnown reports whether a change needs no action, because the pool has its head already or the session's driver will
// see it.
func (p *Pool) isKnown(stream eventlog.Stream) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.drivers[stream.Session]; d != nil {
		d.seenHead = stream.Head.Seq
		return true
	}
	state, resting := p.resting.Peek(stream.Session)
	return resting && state.Head().Seq >= stream.Head.Seq
}

// wake picks up a session that has changed, unless the change is another driver's commit, which leaves nothing to
// decide.
func (p *Pool) wake(stream eventlog.Stream) error {
	for e, err := range eventlog.Events(p.log.Read(p.lifetime, stream.Session, stream.Head.Seq-1)) {
		if err != nil || eventlog.FromDriver(e.Body) {
			return err
		}
		break
	}
	return p.pickUp(p.lifetime, stream, 0)
}

func (p *Pool) nudgeDrivers() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.drivers {
		d.nudge()
	}
}
