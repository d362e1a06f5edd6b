package runtime

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// pickUpAll takes up the agent's unfinished sessions.
func (rt *Runtime) pickUpAll(ctx context.Context) error {
	for stream, err := range rt.log.Sessions(ctx) {
		if err == nil && !strings.HasPrefix(stream.Session, eventlog.SystemPrefix) {
			err = rt.pickUp(ctx, stream, 0)
		}
		if errors.Is(err, eventlog.ErrDamaged) { // one bad session must not keep the service down
			rt.logger.Error("agentlog: a session cannot be picked up", "session", stream.Session, "error", err)
		} else if err != nil && !errors.Is(err, eventlog.ErrPruned) {
			return fmt.Errorf("look for unfinished sessions: %w", err)
		}
	}
	return nil
}

// pickUp drives a session of this agent's if it has work to do, or sets its alarm.
func (rt *Runtime) pickUp(ctx context.Context, stream eventlog.Stream, tries int) error {
	sum, err := projector.Summarize(ctx, rt.log, stream)
	if err != nil || sum.Agent != rt.agent.Name || sum.Format != "" || sum.Parent != "" {
		return err
	}
	if sum.NeedsDriver {
		req := newRequest(noInput)
		req.tries = tries
		rt.driverFor(stream.Session, req)
		return nil
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.wakeAt(stream.Session, sum.Deadline, sum.Updated, tries)
	return nil
}

// followChanges acts on what others append: a request to a session at rest, or the kill switch.
func (rt *Runtime) followChanges(changes <-chan eventlog.Change) {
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
			if err := rt.followChange(change); err != nil && rt.life.Err() == nil {
				rt.logger.Error("agentlog: a change to the log cannot be followed", "session", change.Session, "error", err)
			}
			unmetered.add(change)
			inRound = change.More
		case <-upkeep.C:
			rt.meter.Expire(eventlog.At(rt.now()))
		}
		if !inRound {
			rt.meterRound(unmetered)
		}
	}
}

func (rt *Runtime) followChange(change eventlog.Change) (err error) {
	if change.Session == killStream {
		_, err = rt.kill.read(rt.life)
		rt.nudgeDrivers()
	} else if !rt.onDemand && !rt.knowsOf(change.Stream) {
		err = rt.wake(change.Stream)
		rt.tryAgainIf(err, change.Session, 0)
	}
	return err
}

// knowsOf reports whether a head has been seen, or is left to the session's driver.
func (rt *Runtime) knowsOf(stream eventlog.Stream) bool {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if d := rt.drivers[stream.Session]; d != nil {
		d.told = stream.Head.Seq
		return true
	}
	state, resting := rt.resting.Peek(stream.Session)
	return resting && state.Head().Seq >= stream.Head.Seq
}

// wake passes over the commits of other drivers, which leave nothing to decide.
func (rt *Runtime) wake(stream eventlog.Stream) error {
	for e, err := range eventlog.Events(rt.log.Read(rt.life, stream.Session, stream.Head.Seq-1)) {
		if err != nil || eventlog.FromDriver(e.Body) {
			return err
		}
		break
	}
	return rt.pickUp(rt.life, stream, 0)
}

func (rt *Runtime) nudgeDrivers() {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	for _, d := range rt.drivers {
		d.nudge()
	}
}
