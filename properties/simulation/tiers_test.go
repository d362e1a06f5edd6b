package simulation

// Each process gets its agents from a resolver, and the person moves sessions between two tiers.

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

const (
	labelTier, gold = "tier", "gold"

	cannotResolve trouble = "cannot get its agents"
	agentOfTier   check   = "agent-of-tier"
)

var (
	tierChanged = expect("changes of tier while a driver was at work")
	unresolved  = expect("agents that could not be had")
)

// resolver gives the gold tier a prompt and a budget of its own.
func (p *process) resolver(agent runtime.Agent) runtime.Resolver {
	budget, _ := policy.Set("budget.turns", "800")
	goldPolicy, err := agent.Policy.With(budget)
	return runtime.Resolver{
		Names: []string{agent.Name}, Policy: agent.Policy,
		Resolve: func(_ context.Context, session runtime.Session) (runtime.Agent, error) {
			defer p.lock()()
			if p.trouble == cannotResolve {
				p.reached[unresolved]++
				return runtime.Agent{}, logtest.ErrInjected
			}
			own := agent
			if own.Prompt = session.Labels[labelTier]; own.Prompt == gold {
				own.Policy = goldPolicy
			}
			return own, err
		},
	}
}

// changeTier sometimes does so while a process cannot get its agents.
func (s *sim) changeTier(d dice) {
	roots := s.roots()
	if len(roots) == 0 {
		return
	}
	if p := pick(d, s.nodes...); p.serves() && p.trouble == healthy && d.chance(30) {
		p.suffer(cannotResolve, 2+d.IntN(20))
	}
	b := pick(d, roots...)
	tier := map[string]string{"": gold}[b.state.Labels()[labelTier]]
	s.ask(d, request{
		what: fmt.Sprintf("give %s the tier %q", b.id, tier),
		make: func(ctx context.Context, p *process) error {
			_, err := p.operator.Label(ctx, b.id, map[string]string{labelTier: tier})
			return err
		},
	})
}

// checkTier requires that whatever starts in a session does so under the agent of its tier. b has yet to apply e.
func (l *ledger) checkTier(b *book, e eventlog.Event) {
	switch e.Body.(type) {
	case *eventlog.Labelled:
		if folded(b.state).InFlight() {
			l.reached[tierChanged]++
		}
	case *eventlog.ModelAsked, *eventlog.CallStarted:
		if prompt, tier := b.state.Setup().Prompt, b.state.Labels()[labelTier]; b.parent == nil && prompt != tier {
			l.fail(agentOfTier, "event %d of %s starts under the prompt %q, in the tier %q", e.Seq, b.id, prompt, tier)
		}
	}
}
