package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// job is a session to drive in the foreground.
type job struct {
	session string
	recipe  *recipe.Recipe
	// from is the session to go on from. Without one, a new session starts with the message.
	from *found
	// fork, if set, makes the session first.
	fork    func(context.Context, *runtime.Runtime) error
	message string
	start   []runtime.SendOption
	// detached has a new session only recorded.
	detached bool

	// foreign is set if the session's policy and approvals may be someone else's, or were meant for another agent.
	foreign bool
	// resets has the session drop its amendments, and inForce is the policy that it then goes on under.
	resets  bool
	inForce *policy.Policy
}

// prepare records what must be in place before the session moves. It goes past the runtime, which would act at once.
func (j *job) prepare(ctx context.Context, log eventlog.Log, rt *runtime.Runtime, built *recipe.Built) error {
	if j.from == nil {
		head, err := log.Head(ctx, j.session)
		if err == nil && head.Seq > 0 {
			err = fmt.Errorf("there is a session named %s already; resume goes on with it", j.session)
		}
		return err
	}
	_, release, err := log.Lease(ctx, j.session) // or a worker might take it up halfway
	if err != nil {
		return err
	}
	defer release()
	operator, err := runtime.Operate(log, runtime.WithSecrets(built.Secrets...))
	if err == nil && j.fork != nil {
		err = j.fork(ctx, rt)
	}
	if err == nil {
		err = j.amend(ctx, operator, built.Agent.Policy)
	}
	if err == nil && j.message != "" {
		err = operator.Post(ctx, j.session, j.message)
	}
	return err
}

// takeUp comes before there is a runtime. It marks a foreign session as a copy, and works out the policy to go on under.
// It returns the session as it now stands, or nil for a new one.
func (j *job) takeUp(ctx context.Context, log eventlog.Log, agentPolicy *policy.Policy) (*fold.State, error) {
	if j.inForce = agentPolicy; j.from == nil {
		return nil, nil
	}
	err := copymark.Detect(ctx, log)
	if err == nil && j.foreign && j.fork == nil {
		err = markStrangers(ctx, log, func(session string, _ *eventlog.Started) (bool, error) { return session == j.session, nil })
	}
	if err != nil {
		return nil, err
	}
	s, err := fold.Load(ctx, log, j.from.Session())
	if err == nil {
		s, err = s.Arrived()
	}
	if err != nil || j.resets {
		return s, err
	}
	amendments := slices.Clone(s.Amendments())
	for i := range amendments { // a restriction does no harm whoever made it, and this may be the user's own backup
		amendments[i].Copied = amendments[i].Copied || j.foreign
	}
	text, _, err := controls.Remake(agentPolicy.String(), amendments)
	var inForce *controls.Policy
	if err == nil {
		inForce, err = controls.Recorded(text)
	}
	j.inForce = (*policy.Policy)(inForce)
	if err != nil {
		return nil, fmt.Errorf("the policy of session %s: %w", s.Session(), err)
	}
	return s, nil
}

// amend records the changes of policy that a person has asked for. The runtime records the others, as it follows the agent.
// A fork gets its parent's latest amendments, so that going back to before one does not undo it.
func (j *job) amend(ctx context.Context, operator *runtime.Operator, agentPolicy *policy.Policy) error {
	if !j.resets && !j.foreign && (j.fork == nil || j.from.AmendedAt() == 0) {
		return nil
	}
	by := runtime.By(userName())
	if err := operator.Amend(ctx, j.session, []policy.Edit{policy.Replace(agentPolicy)}, by, runtime.Resetting()); err != nil {
		return err
	}
	return operator.Amend(ctx, j.session, []policy.Edit{policy.Replace(j.inForce)}, by)
}

func (j *job) begin(ctx context.Context, rt *runtime.Runtime) error {
	if j.from != nil {
		return rt.Resume(ctx, j.session, runtime.By(userName()))
	}
	return rt.Post(ctx, j.session, j.message, j.start...)
}
