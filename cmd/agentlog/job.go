package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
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

	policyFlag bool
	policy     *policy.Policy // to put in place of the session's own, if any
	revokes    bool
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
	if err == nil && j.policy != nil {
		err = j.amend(ctx, operator)
	}
	if err == nil && j.message != "" {
		err = operator.Post(ctx, j.session, j.message)
	}
	return err
}

// choosePolicy is given the policy that the flags or the agent file name, or else the shipped one.
// It notes in the recipe whose policy the session will then have.
func (j *job) choosePolicy(given *policy.Policy) (err error) {
	r, digest := j.recipe, fmt.Sprintf("%x", sha256.Sum256([]byte(given.String())))
	named := r.Policy != ""
	switch {
	case j.from == nil:
	case (!j.from.own || r.SendersPolicy) && (named || j.fork != nil): // it was meant for another machine, or for other tools
		j.policy, j.revokes, r.SendersPolicy = given, true, false
	case j.policyFlag || named && digest != r.PolicyDigest: // a file that has not changed undoes no amendment
		j.policy = given
	case j.fork != nil: // nor does going back to before one
		j.policy, err = policy.Parse([]byte(j.from.Policy()))
	}
	if named {
		r.PolicyDigest = digest
	}
	return err
}

// inForce is the policy that the session goes on under. The agent has it too, since its tools and the system's limits follow that.
func (j *job) inForce(given *policy.Policy) (*policy.Policy, error) {
	if j.from == nil || j.policy != nil {
		return cmp.Or(j.policy, given), nil
	}
	return policy.Parse([]byte(j.from.Policy()))
}

func (j *job) amend(ctx context.Context, operator *runtime.Operator) error {
	options := []runtime.RequestOption{runtime.By(userName())}
	if j.revokes {
		options = append(options, runtime.Revoking())
	}
	return operator.Amend(ctx, j.session, []policy.Edit{policy.Replace(j.policy)}, options...)
}

func (j *job) begin(ctx context.Context, rt *runtime.Runtime) error {
	if j.from != nil {
		return rt.Resume(ctx, j.session, runtime.By(userName()))
	}
	return rt.Post(ctx, j.session, j.message, j.start...)
}
