package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Agents is what a [Runtime] runs: one [Agent] for all of its sessions, or a [Resolver].
type Agents interface {
	names() []string
	open(log eventlog.Log, options []Option) (*agentSource, error)
}

// Resolver gives each session an agent of its own, so that one [Runtime] can serve many tenants.
type Resolver struct {
	// Names are those of the agents whose sessions the runtime drives. A new session gets the first, unless it is sent
	// with [As].
	Names []string
	// Resolve returns a session's agent, whose Name it may leave empty. It is called when a session starts, whenever one
	// is taken up after a rest, and when its labels change. The session records whatever differs from the agent that it had.
	//
	// So it should be quick, and it must be safe to repeat and for concurrent use. It has 30 seconds, and must not steer
	// the session. If it fails, a message or a completion is refused with its error, and work that is under way waits
	// and is tried again. Wrap [eventlog.ErrInvalid] for labels that are wrong, and [ErrNotOurs] to leave the session to
	// another runtime.
	Resolve func(context.Context, Session) (Agent, error)
	// Policy, if set, is that of an agent which has none. Its system limits hold for all sessions together, so an
	// agent's own policy may only repeat them.
	Policy *policy.Policy
}

// Session tells a [Resolver] which session needs an agent.
type Session struct {
	ID string
	// Agent is one of the resolver's Names. A session keeps it for good.
	Agent string
	// Tenant is the label [projector.LabelTenant], which cannot change once it is set. The other Labels can.
	Tenant string
	Labels map[string]string
}

func (r Resolver) names() []string { return slices.Clone(r.Names) }

func (r Resolver) open(log eventlog.Log, options []Option) (*agentSource, error) {
	switch {
	case len(r.Names) == 0 || slices.Contains(r.Names, ""):
		return nil, eventlog.Invalid(errors.New("a Resolver needs the Names of its agents"))
	case r.Resolve == nil:
		return nil, eventlog.Invalid(errors.New("a Resolver needs a Resolve function"))
	}
	source, err := newAgentSource(log, options, r.Policy)
	if err != nil {
		return nil, err
	}
	source.varies = true
	source.resolve = func(ctx context.Context, session Session) (*preparedAgent, error) {
		agent, err := r.ask(ctx, session)
		if err != nil {
			return nil, err
		}
		set := copyAgents(agent)
		secrets, err := checkSecrets(set.secrets())
		if err = cmp.Or(err, r.check(set, session)); err != nil {
			return nil, err
		}
		if session.Tenant != "" && len(secrets) > 0 { // so that they are still known while Resolve fails
			source.masker.For(session.Tenant).Add(secrets...)
		}
		set.source, set.tenant, set.masker = source, session.Tenant, source.masker.For(session.Tenant, secrets...)
		return set.prepareRoot((*controls.Policy)(agent.Policy))
	}
	return source, nil
}

// ask calls Resolve under the limits of a hook, and fills in what that may leave out.
func (r *Resolver) ask(ctx context.Context, session Session) (Agent, error) {
	type answer struct {
		agent Agent
		err   error // Guard would keep only its text
	}
	session.Labels = maps.Clone(session.Labels)
	a, err := effect.Guard(ctx, func(ctx context.Context) (answer, error) {
		agent, err := r.Resolve(ctx, session)
		return answer{agent, err}, nil
	})
	a.agent.Name, a.agent.Policy = cmp.Or(a.agent.Name, session.Agent), cmp.Or(a.agent.Policy, r.Policy)
	return a.agent, cmp.Or(ctx.Err(), a.err, err)
}

// check refuses an agent that would work by itself, but not beside others.
func (r *Resolver) check(set *agentSet, session Session) error {
	systemOf := func(p *policy.Policy) string {
		if p == nil {
			return ""
		}
		return (*controls.Policy)(p).SystemText()
	}
	var err error
	switch own := systemOf(set.root.Policy); {
	case set.root.Name != session.Agent:
		err = fmt.Errorf("Resolve was asked for the agent %q, and returned %q", session.Agent, set.root.Name)
	case own != "" && own != systemOf(r.Policy):
		err = errors.New("its policy has system limits that Resolver.Policy lacks; those hold for all sessions together, so set them there")
	case session.Tenant == "" && set.hasMemory():
		err = fmt.Errorf("it has a memory, so the session needs the label %q; sessions with the same value share their memos", projector.LabelTenant)
	}
	return eventlog.Invalid(err)
}
