package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// The limits on all sessions together are no part of any one's state, so what they say reaches it as an input.
// That is recorded in place of the decision to start a call, and only if the call cannot start at once.

// throttle returns why a decision must wait, or nil if it may be made.
func (t *draft) throttle(decision eventlog.Body) *eventlog.Throttled {
	switch starts := decision.(type) {
	case *eventlog.ModelAsked:
		return t.askMeter("")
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
	need := policy.NeedOf(d.state, call)
	need.Wake = d.nudged
	return d.rt.meter.Admit(t.at, need)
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
		} else if err != nil {
			return fmt.Errorf("count this period's cost: %w", err)
		}
	}
	return nil
}

// meterChange counts what any driver has spent. A fork's copy and a transcript were paid for elsewhere.
func (rt *Runtime) meterChange(ctx context.Context, change eventlog.Change) error {
	if rt.meter.Period(eventlog.At(rt.now())) == 0 {
		return nil
	}
	for e, err := range eventlog.Events(rt.log.Read(ctx, change.Session, change.After)) {
		if err != nil {
			return err
		}
		if !e.Observed {
			rt.meter.Sight(change.Session, e)
		}
	}
	return nil
}
