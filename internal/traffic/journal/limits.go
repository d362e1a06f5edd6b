package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/pricing"
)

// Refusal is the error for a request that a budget or the kill switch does not allow.
type Refusal struct {
	Session string
	// Control is the path of the limit in the policy, such as budget.turns. It is empty for the kill switch.
	Control string
	Message string
	Reason  eventlog.StopReason
}

func (r *Refusal) Error() string {
	if r.Control == "" {
		return r.Message
	}
	return r.Control + ": " + r.Message
}

// Unenforced names the controls of a policy that a recorder cannot enforce. It can only refuse a request, which holds
// the budgets and the limit on the cost of all sessions.
func Unenforced(p *controls.Policy) []string {
	if p == nil {
		return nil
	}
	return slices.DeleteFunc(p.Controls(), func(name string) bool {
		return strings.HasPrefix(name, "budget.") || name == controls.ControlCost || name == controls.ControlDefault && p.AllowsByDefault()
	})
}

// limits judges requests by a policy. With a nil *limits, everything is allowed.
type limits struct {
	log    eventlog.Log
	policy *controls.Policy
	cost   *costLimit // nil unless the policy limits the cost of all sessions
}

func newLimits(log eventlog.Log, policy *controls.Policy) (*limits, error) {
	if policy == nil {
		return nil, nil
	}
	cost, err := newCostLimit(log, policy)
	return &limits{log: log, policy: policy, cost: cost}, err
}

func (l *limits) price(model string, usage eventlog.Usage) (eventlog.Money, bool) {
	if l == nil {
		return pricing.Cost(model, usage)
	}
	cost, err := l.policy.Cost(model, usage)
	return cost, err == nil
}

// judge returns why a budget does not let a request be sent, or nil. The state is that of its session, charged with all
// else that spends from the budget.
func (l *limits) judge(s *fold.State) *Refusal {
	// The program has run its calls already, so their budget refuses the first request after it was exceeded.
	if stop := cmp.Or(l.policy.AtRequest(s, s.Tally()).Ruling, l.policy.ExceededCalls(s)); stop != nil {
		return &Refusal{Control: stop.Control, Reason: stop.Reason, Message: stop.Message}
	}
	return nil
}

// judge returns why the kill switch or a budget does not let the request be sent, or nil. d is the draft of s.
func (p *Pending) judge(ctx context.Context, s *session, d *draft) (*Refusal, error) {
	if !p.obeysKill {
		return nil, nil
	}
	switch thrown, err := p.journal.operator.Killed(ctx); {
	case err != nil:
		return nil, err
	case thrown != nil:
		return &Refusal{Reason: eventlog.StopKilled, Message: strings.TrimSpace("The kill switch is on. " + thrown.Why)}, nil
	case p.journal.limits == nil:
		return nil, nil
	}
	return p.reserve(s, d), nil
}

// WatchKillSwitch tells whether the kill switch is on, now and after each change. It returns when ctx ends or the log fails.
func (j *Journal) WatchKillSwitch(ctx context.Context, tell func(on bool)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	heads, err := j.log.Watch(ctx, fold.KillStream)
	if err != nil || j.operator == nil {
		return
	}
	for range heads {
		thrown, err := j.operator.Killed(ctx)
		if err != nil {
			return
		}
		tell(thrown != nil)
	}
}

// maxFamily bounds how many sessions are read for one family's budgets.
const maxFamily = 10_000

// readFamily returns what each session of a family has used, as the log has it.
func (l *limits) readFamily(ctx context.Context, root string) (map[string]eventlog.Charge, error) {
	if l == nil {
		return nil, nil
	}
	charges := map[string]eventlog.Charge{}
	for queue := []string{root}; len(queue) > 0 && len(charges) < maxFamily; queue = queue[1:] {
		if _, seen := charges[queue[0]]; seen {
			continue
		}
		s, err := fold.LoadEvents(ctx, l.log, queue[0])
		if errors.Is(err, eventlog.ErrNotFound) || errors.Is(err, eventlog.ErrPruned) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("count what session %s has used: %w", queue[0], err)
		}
		charges[queue[0]], queue = s.Charged(), append(queue, s.ChildIDs()...)
	}
	return charges, nil
}
