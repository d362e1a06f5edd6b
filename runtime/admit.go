package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/projector"
)

// The limits on all sessions together are no part of any one's state, so what they say reaches it as an input.
// That is recorded in place of the decision to start a call, and only if the call cannot start at once.

// throttle returns why a decision must wait, or nil if it may be made.
// To a model call it adds what no state can tell: the model's own maximum, and any limit that the meter sets.
func (t *draft) throttle(decision eventlog.Body) *eventlog.Throttled {
	switch starts := decision.(type) {
	case *eventlog.ModelAsked:
		throttled := t.askMeter("")
		starts.MaxOutput, starts.Limit = t.driver.maxOutput(), t.driver.rt.meter.Limit(t.driver.session, starts.Limit)
		return throttled
	case *eventlog.CallStarted:
		return t.askMeter(starts.Call)
	}
	return nil
}

func (t *draft) askMeter(call string) *eventlog.Throttled {
	d := t.driver
	if d.rt.meter == nil {
		return nil
	}
	need := meter.NeedOf(d.state, call)
	need.Wake = d.nudged
	if call == "" {
		need.MaxOutput, need.Limit = d.maxOutput(), d.policy.AtRequest(d.state, d.state.Tally()).Limit.Tokens
	}
	return d.rt.meter.Admit(t.at, need)
}

func (d *driver) maxOutput() int {
	model, _ := d.nextModel()
	return allowance.MaximumOf(model)
}

// endOfWait returns what has become of the limit that the session waits for, or nil if nothing has.
func (t *draft) endOfWait() eventlog.Input {
	was, _ := t.driver.state.Throttled()
	if _, driven := t.driver.state.Claim(); was == nil || was.Refused || !driven {
		return nil
	}
	switch now := t.askMeter(was.Call); {
	case now == nil:
		return &eventlog.Admitted{}
	case now.Control != was.Control || now.Until != was.Until || now.Refused:
		return now
	}
	return nil
}

// meterPeriod counts what the log's sessions have spent so far in the period whose cost is limited.
func (rt *Runtime) meterPeriod(ctx context.Context) error {
	period := rt.meter.Period(eventlog.At(rt.now()))
	if period == 0 {
		return nil
	}
	for stream, err := range rt.log.Sessions(ctx) {
		var sum projector.Summary
		if err == nil {
			sum, err = projector.Summarize(ctx, rt.log, stream)
		}
		if err == nil && sum.Updated >= period {
			err = rt.meterChange(ctx, eventlog.Change{Stream: stream})
		}
		if errors.Is(err, eventlog.ErrDamaged) { // one bad session must not keep the service down
			rt.logger.Error("agentlog: a session's cost cannot be counted", "session", stream.Session, "error", err)
		} else if err != nil && !errors.Is(err, eventlog.ErrPruned) {
			return fmt.Errorf("count this period's cost: %w", err)
		}
	}
	return nil
}

// unmetered is the changes whose cost is yet to be counted, by session.
type unmetered map[string]eventlog.Change

func (u unmetered) add(change eventlog.Change) {
	if earlier, behind := u[change.Session]; behind {
		change.After = earlier.After
	}
	u[change.Session] = change
}

// meterRound counts a whole round of changes, and leaves those that may be readable later.
func (rt *Runtime) meterRound(round unmetered) {
	const readers = 4
	if rt.meter.Period(eventlog.At(rt.now())) == 0 {
		clear(round)
		return
	}
	changes, failures := slices.Collect(maps.Values(round)), make([]error, len(round))
	var reading errgroup.Group
	reading.SetLimit(readers)
	for i, change := range changes {
		reading.Go(func() error {
			failures[i] = rt.meterChange(rt.life, change)
			return failures[i]
		})
	}
	if err := reading.Wait(); err != nil && rt.life.Err() == nil {
		rt.logger.Error("agentlog: a session's cost cannot be counted", "error", err)
	}
	for i, change := range changes {
		if !mayPass(failures[i]) {
			delete(round, change.Session)
		}
	}
	if len(round) == 0 {
		rt.meter.CaughtUp()
	}
}

// meterChange counts what any driver has spent. A fork's copy and a transcript were paid for elsewhere.
func (rt *Runtime) meterChange(ctx context.Context, change eventlog.Change) error {
	for e, err := range eventlog.Events(rt.log.Read(ctx, change.Session, change.After)) {
		if err != nil {
			return fmt.Errorf("session %s: %w", change.Session, err)
		}
		if !e.Observed {
			rt.meter.Sight(change.Session, e)
		}
		if e.Seq >= change.Head.Seq { // what follows belongs to a later round
			break
		}
	}
	return nil
}
