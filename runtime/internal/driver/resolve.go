package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// UnresolvedError means that a session's agent cannot be had, so that nothing can start in it.
type UnresolvedError struct{ error }

func (e UnresolvedError) Unwrap() error { return e.error }

func isUnresolved(err error) bool {
	_, is := errors.AsType[UnresolvedError](err)
	return is
}

// resolve returns the agent that a session has with these labels. An empty name stands for the default.
func (p *Pool) resolve(ctx context.Context, session, name string, labels map[string]string) (*Agent, error) {
	if name = cmp.Or(name, p.agents.Names[0]); !p.names[name] {
		return nil, eventlog.Invalid(fmt.Errorf("this runtime has no agent named %.80q", name))
	}
	agent, err := p.agents.Resolve(ctx, session, name, labels)
	if err != nil {
		return nil, UnresolvedError{fmt.Errorf("the agent of session %s: %w", session, err)}
	}
	return agent, nil
}

// maskerOf implements [operator.Recorder.MaskerOf].
func (p *Pool) maskerOf(ctx context.Context, session, name string, labels map[string]string) (*secret.Masker, error) {
	if !p.names[name] {
		return nil, nil
	}
	switch agent, err := p.resolve(ctx, session, name, labels); {
	case errors.Is(err, operator.ErrNotOurs):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return agent.Masker, nil
	}
}

// resolveFor gives the driver the agent that the session is to have after some inputs. It asks only if there may be
// something to record, and then again whenever the labels change. A child keeps the agent that its parent gave it.
func (d *driver) resolveFor(inputs []eventlog.Event) error {
	s := d.state
	idle := len(inputs) == 0 && !s.NeedsDriver() && !d.resuming && s.Deadline() == 0
	if d.ancestors.parent() != "" || d.releasing || d.agent == nil && idle {
		return nil
	}
	labels, name := operator.LabelsAfter(s, inputs), s.Started().Agent
	if d.resolvedFor != nil && maps.Equal(labels, d.resolvedFor) {
		return nil
	}
	if len(inputs) > 0 && s.Head().Seq == 0 {
		name = inputs[0].Body.(*eventlog.Started).Agent
	}
	agent, err := d.pool.resolve(d.lifetime, d.session, name, labels)
	switch {
	case err == nil:
		d.agent, d.masker, d.resolvedFor = agent, agent.Masker, fold.WithLabels(labels, nil)
	case d.lifetime.Err() != nil && d.claim == 0:
		return context.Cause(d.lifetime)
	case !maps.Equal(labels, s.Labels()): // the request itself brought the labels, so it alone is at fault
		return refusal{err}
	case !s.OnlyStops() || slices.ContainsFunc(inputs, isFromOutside) || errors.Is(err, operator.ErrNotOurs):
		return err
	default: // a stop needs nothing of the agent, which may be gone for good
		d.agent, d.resolvedFor = d.pool.agentThatIsGone(s), nil
		d.masker = cmp.Or(d.masker, d.pool.recorder.Masker.For(labels[projector.LabelTenant]))
	}
	return nil
}

func isFromOutside(e eventlog.Event) bool { return !eventlog.FromDriver(e.Body) }

// agentThatIsGone stands in for a session's agent so that the session can be stopped. It has no model and no code.
func (p *Pool) agentThatIsGone(s *fold.State) *Agent {
	return &Agent{Name: s.Started().Agent, Setup: *s.Setup(), Code: p.noCode}
}
