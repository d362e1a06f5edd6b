package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/meter"
	"github.com/agentlog/agentlog/projector"
)

// costLimit holds requests to the limit on the cost of all sessions. It counts what the log's recordings and the
// runtime's own sessions have spent, whichever process wrote them. A nil *costLimit allows everything.
type costLimit struct {
	log   eventlog.Log
	meter *meter.Meter

	mu      sync.Mutex
	changes <-chan eventlog.Change // nil until the period so far has been counted
	stop    context.CancelFunc
}

func newCostLimit(log eventlog.Log, policy *controls.Policy) (*costLimit, error) {
	if system := policy.System(); system == nil || system.Cost == nil {
		return nil, nil
	}
	var others []controls.Edit
	for _, name := range []string{controls.ControlSessions, controls.ControlModelCalls, controls.ControlToolCalls, controls.ControlRates} {
		if slices.Contains(policy.Controls(), name) {
			others = append(others, controls.Without(name))
		}
	}
	policy, err := policy.With(others...)
	return &costLimit{log: log, meter: meter.New(policy), stop: func() {}}, err
}

// account is the name under which the meter sets money aside for a request, which may have no session yet.
func (p *Pending) account() string { return "request " + strconv.FormatUint(p.began, 10) }

// admit sets money aside for a request, or refuses it. It waits while the requests in flight may leave too little.
func (c *costLimit) admit(ctx context.Context, p *Pending, need meter.Need) (*Refusal, error) {
	if c == nil {
		return nil, nil
	}
	wake := make(chan struct{}, 1)
	need.Session, need.MaxOutput, need.Wake = p.account(), p.request.setup.Settings.MaxTokens, wake
	for {
		if err := c.catchUp(ctx, p.request.at); err != nil {
			return nil, fmt.Errorf("count this period's cost: %w", err)
		}
		held := c.meter.Admit(p.request.at, need)
		if held == nil {
			return nil, nil
		} else if held.Refused || held.Until == c.meter.Period(held.Until) && held.Until != 0 { // No client waits for the next period.
			return &Refusal{Control: held.Control, Reason: eventlog.StopSystemLimit, Message: held.Message}, nil
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// release frees what was set aside for a request.
func (c *costLimit) release(p *Pending) {
	if c != nil {
		c.meter.SetUse(p.account(), meter.Use{})
	}
}

// observe counts an event, unless it is a transcript's or a fork's copy, which was paid for elsewhere.
func (c *costLimit) observe(session string, e eventlog.Event) {
	asked, _ := e.Body.(*eventlog.ModelAsked)
	if c != nil && (!e.Observed || strings.HasPrefix(session, idPrefix) && (asked != nil && asked.Sent != nil || receivedIn(e.Body) != nil)) {
		c.meter.Observe(session, e)
	}
}

// catchUp counts what the log has gained since it was last called.
func (c *costLimit) catchUp(ctx context.Context, now eventlog.Time) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if err != nil { // A change may have been missed, so the next request counts from the start.
			c.changes = nil
		}
	}()
	for c.changes != nil {
		select {
		case change, open := <-c.changes:
			if !open {
				c.changes = nil
			} else if err := c.count(ctx, change.Session, change.After); err != nil {
				return err
			}
		default:
			return nil
		}
	}
	return c.countPeriod(ctx, now)
}

func (c *costLimit) countPeriod(ctx context.Context, now eventlog.Time) (err error) {
	c.stop()
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stop = stop
	if c.changes, err = c.log.Changes(following); err != nil {
		return err
	}
	for stream, err := range c.log.Sessions(ctx) {
		var sum projector.Summary
		if err == nil && !strings.HasPrefix(stream.Session, eventlog.SystemPrefix) {
			sum, err = projector.Summarize(ctx, c.log, stream)
		}
		if err == nil && sum.Updated >= c.meter.Period(now) {
			err = c.count(ctx, stream.Session, 0)
		}
		if err != nil && !isTaken(err) {
			return err
		}
	}
	return nil
}

func (c *costLimit) count(ctx context.Context, session string, after uint64) error {
	if strings.HasPrefix(session, eventlog.SystemPrefix) {
		return nil
	}
	for e, err := range eventlog.Events(c.log.Read(ctx, session, after)) {
		if isTaken(err) || errors.Is(err, eventlog.ErrNotFound) {
			break
		} else if err != nil {
			return err
		}
		c.observe(session, e)
	}
	return nil
}

func (c *costLimit) close() {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stop()
	}
}
