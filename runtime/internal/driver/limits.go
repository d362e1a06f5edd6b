package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/commit"
)

// The limits on all sessions together are no part of any one session's state, so the meter's answers reach a session as
// inputs. Such an input is recorded in place of the decision to start a call, and only if the call cannot start at
// once.

// throttle returns why a decision must wait, or nil if it may be made. It also adds to a model call what the state
// cannot tell: the model's own maximum output, and any lower limit that the meter sets.
func (a *pendingAppend) throttle(decision eventlog.Decision) *eventlog.Throttled {
	switch starts := decision.(type) {
	case *eventlog.ModelAsked:
		throttled := a.askMeter("")
		starts.MaxOutput = a.driver.agent.Models.MaxOutput(a.driver.state)
		starts.Limit = a.driver.pool.meter.Limit(a.driver.session, starts.Limit)
		return throttled
	case *eventlog.CallStarted:
		return a.askMeter(starts.Call)
	}
	return nil
}

// askMeter asks for room to start a tool call, or a model call if call is empty. It returns nil if there is room.
func (a *pendingAppend) askMeter(call string) *eventlog.Throttled {
	d := a.driver
	if d.pool.meter == nil {
		return nil
	}
	need := meter.NeedOf(d.state, call)
	need.Wake = d.nudged
	if call == "" {
		need.MaxOutput, need.Limit = d.agent.Models.MaxOutput(d.state), d.policy.AtRequest(d.state, d.state.Tally()).Limit.Tokens
	}
	return d.pool.meter.Admit(a.Now(), need)
}

// endOfWait returns the input that ends or changes the session's wait for a limit, or nil if the wait goes on as it is.
func (a *pendingAppend) endOfWait() eventlog.Input {
	was, _ := a.driver.state.Throttled()
	if _, driven := a.driver.state.Claim(); was == nil || was.Refused || !driven {
		return nil
	}
	switch now := a.askMeter(was.Call); {
	case now == nil:
		return &eventlog.Admitted{}
	case now.Control != was.Control || now.Until != was.Until || now.Refused:
		return now
	}
	return nil
}

// meterPeriod counts what the log's sessions have spent so far in the period whose cost is limited.
func (p *Pool) meterPeriod(ctx context.Context) error {
	period := p.meter.Period(eventlog.At(p.now()))
	if period == 0 {
		return nil
	}
	err := p.eachSession(ctx, "a session's cost cannot be counted", func(ctx context.Context, stream eventlog.Stream) error {
		if sum, err := projector.Summarize(ctx, p.log, stream); err != nil || sum.Updated < period {
			return err
		}
		return p.meterChange(ctx, eventlog.Change{Stream: stream})
	})
	if err != nil {
		return fmt.Errorf("count this period's cost: %w", err)
	}
	return nil
}

// unmetered has the changes to the log whose cost is yet to be counted, by session.
type unmetered map[string]eventlog.Change

func (u unmetered) add(change eventlog.Change) {
	if strings.HasPrefix(change.Session, eventlog.SystemPrefix) { // it spends nothing, and an erasure may rewrite it
		return
	}
	if earlier, behind := u[change.Session]; behind {
		change.After = earlier.After
	}
	u[change.Session] = change
}

// meterChanges counts the cost of a whole round of changes and removes them, except those that cannot be read just now.
func (p *Pool) meterChanges(round unmetered) {
	const readers = 4
	if p.meter.Period(eventlog.At(p.now())) == 0 {
		clear(round)
		return
	}
	changes, failures := slices.Collect(maps.Values(round)), make([]error, len(round))
	var reading errgroup.Group
	reading.SetLimit(readers)
	for i, change := range changes {
		reading.Go(func() error {
			failures[i] = p.meterChange(p.lifetime, change)
			return failures[i]
		})
	}
	if err := reading.Wait(); err != nil && p.lifetime.Err() == nil {
		p.logger.Error("agentlog: a session's cost cannot be counted", "error", err)
	}
	for i, change := range changes {
		if !commit.Transient(failures[i]) {
			delete(round, change.Session)
		}
	}
	if len(round) == 0 {
		p.meter.CaughtUp()
	}
}

// meterChange counts what a change has spent, whoever drove it. Observed events do not count, since a fork's history
// and a transcript were paid for elsewhere.
func (p *Pool) meterChange(ctx context.Context, change eventlog.Change) error {
	for e, err := range eventlog.Events(p.log.Read(ctx, change.Session, change.After)) {
		if err != nil {
			return fmt.Errorf("session %s: %w", change.Session, err)
		}
		if !e.Observed {
			p.meter.ObserveStored(change.Session, e)
		}
		if e.Seq >= change.Head.Seq { // what follows belongs to a later round
			break
		}
	}
	return nil
}
