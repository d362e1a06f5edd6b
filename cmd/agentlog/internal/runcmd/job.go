package runcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/launch"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// job is one session to drive in the foreground.
type job struct {
	env     *cli.Env
	session string
	config  *agentfile.Config
	// from is the session to go on from. If it is nil, a new session starts with message and the options in start.
	from *operate.Session
	// fork, if set, creates the session as a copy of from.
	fork    func(context.Context, *runtime.Runtime) error
	message string
	start   []runtime.SendOption
	// by is who asks for the job. If it is empty, the user does.
	by string
	// detached has the new session recorded, but not driven.
	detached bool

	// foreign is set if the session's policy and approvals may be someone else's, or were meant for another agent.
	foreign bool
	// resetsPolicy drops the session's amendments.
	resetsPolicy bool
	// policy is the one that the session goes on under: the agent's, with the amendments that it keeps.
	policy *policy.Policy
}

// continueFrom sets the job up to go on from a session, or from a fork of it. Recorded settings can run commands and
// send keys, so they are used only if this user recorded them. Otherwise the flags must replace them.
func (j *job) continueFrom(flags *launch.Flags, from operate.Session) (err error) {
	stored, base := agentfile.Recorded(from.State), agentfile.New()
	switch {
	case stored == nil:
		base.Prompt, from.Own = from.State.Setup().Prompt, false
		base.InheritSettings(from.State.Setup().Settings)
	case from.Own:
		base = stored
	default:
		j.env.Notice(sessionview.Untrusted(from.State, stored.Access()))
		if missing := flags.Missing(stored); len(missing) > 0 {
			return fmt.Errorf("session %s %s, so those settings are not used; to go on, give %s", from.State.Session(),
				whyUntrusted(from.State), strings.Join(missing, " and "))
		}
		base = stored.SafeSubset()
	}
	j.from = &from
	if j.config, err = flags.Apply(base); err != nil {
		return err
	}
	if !flags.HasFile() {
		for _, notice := range j.config.DropRefusedSettings(from.State.Setup().Settings) {
			j.env.Warn(notice)
		}
	}
	j.foreign = !from.Own || j.config.ForeignPolicy
	j.resetsPolicy, j.config.ForeignPolicy = flags.HasPolicy(), false
	if gone := j.config.MissingPolicyFile(); gone != "" {
		j.env.Warn("The policy file " + gone + " is gone, so the session keeps what it last said. --policy or --agent names another.")
	}
	if j.config.PolicyUnknown() {
		j.env.Warn("The session has not recorded its policy's file, so it keeps the policy that it had. --policy or --agent names the file.")
	}
	return nil
}

func whyUntrusted(s *fold.State) string {
	if agentfile.HasMaskedSecret(s) {
		return "has a secret in its settings, which was masked"
	}
	return "was not started by you on this machine, or has changed in a copy of its log"
}

// loadAndPlanPolicy runs before there is a runtime. It marks a foreign session as a copy, and works out j.policy. It
// returns the session as it then stands, or nil for a new one.
func (j *job) loadAndPlanPolicy(ctx context.Context, log eventlog.Log, agentPolicy *policy.Policy) (*fold.State, error) {
	if j.policy = agentPolicy; j.from == nil {
		return nil, nil
	}
	err := copymark.Detect(ctx, log)
	if err == nil && j.foreign && j.fork == nil {
		err = launch.MarkForeign(ctx, log, func(session string, _ *eventlog.Started) (bool, error) { return session == j.session, nil })
	}
	if err != nil {
		return nil, err
	}
	s, err := fold.Load(ctx, log, j.from.State.Session())
	if err == nil {
		s, err = s.AfterCopyAmendment()
	}
	if err != nil || j.resetsPolicy {
		return s, err
	}
	amendments := slices.Clone(s.Amendments())
	// Copied amendments count only where they restrict. That is safe whoever made them, and this may be a backup.
	for i := range amendments {
		amendments[i].Copied = amendments[i].Copied || j.foreign
	}
	text, _, err := controls.ReapplyAmendments(agentPolicy.String(), amendments)
	var amended *controls.Policy
	if err == nil {
		amended, err = controls.Recorded(text)
	}
	j.policy = (*policy.Policy)(amended)
	if err != nil {
		return nil, fmt.Errorf("the policy of session %s: %w", s.Session(), err)
	}
	return s, nil
}

// prepare records all that must be in place before the session moves: the fork, the policy and the message. It writes
// through an Operator, since the runtime would act on each of them at once.
func (j *job) prepare(ctx context.Context, log eventlog.Log, rt *runtime.Runtime, built *agentfile.Built) error {
	if j.from == nil {
		head, err := log.Head(ctx, j.session)
		if err == nil && head.Seq > 0 {
			err = fmt.Errorf("there is a session named %s already; resume goes on with it", j.session)
		}
		return err
	}
	_, release, err := log.Lease(ctx, j.session) // Without the lease, a worker might take the session up halfway.
	if err != nil {
		return err
	}
	defer release()
	operator, err := runtime.Operate(log, runtime.WithSecrets(built.Secrets...))
	if err == nil && j.fork != nil {
		err = j.fork(ctx, rt)
	}
	if err == nil {
		err = j.recordPolicy(ctx, operator, built.Agent.Policy)
	}
	if err == nil && j.message != "" {
		err = operator.Post(ctx, j.session, j.message, cli.By(j.by))
	}
	return err
}

// recordPolicy records the changes of policy that a person has asked for. The runtime itself records those that come
// from the agent's policy file. A fork gets its parent's latest amendments, so that forking from before an amendment
// does not undo it.
func (j *job) recordPolicy(ctx context.Context, operator *runtime.Operator, agentPolicy *policy.Policy) error {
	if !j.resetsPolicy && !j.foreign && (j.fork == nil || j.from.State.AmendedAt() == 0) {
		return nil
	}
	by := cli.By(j.by)
	if err := operator.Amend(ctx, j.session, []policy.Edit{policy.Replace(agentPolicy)}, by, runtime.Resetting()); err != nil {
		return err
	}
	return operator.Amend(ctx, j.session, []policy.Edit{policy.Replace(j.policy)}, by)
}

// begin gives the session its work.
func (j *job) begin(ctx context.Context, rt *runtime.Runtime) error {
	if j.from != nil {
		return rt.Resume(ctx, j.session, cli.By(j.by))
	}
	return rt.Post(ctx, j.session, j.message, j.start...)
}
