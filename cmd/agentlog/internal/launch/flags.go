package launch

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
)

// Flags choose the agent that drives a session. A flag overrides the agent file, which overrides what was recorded.
type Flags struct {
	file, model, baseURL, keyEnv, policy, workspace, goalCheck string

	cmd *cobra.Command
}

// AddTo adds the flags to a command.
func (f *Flags) AddTo(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringVar(&f.file, "agent", "", "the agent `FILE`; init writes one")
	flags.StringVar(&f.model, "model", "", "the `MODEL`: anthropic:NAME, openai:NAME or openai-chat:NAME")
	flags.StringVar(&f.baseURL, "base-url", "", "the `URL` at which the model is served")
	flags.StringVar(&f.keyEnv, "key-env", "", "the `VARIABLE` that holds the key to send there")
	flags.StringVar(&f.policy, "policy", "", "the policy `FILE`, or the name of a built-in policy")
	flags.StringVar(&f.workspace, "workspace", "", "the `DIR` that the tools work in")
	flags.StringVar(&f.goalCheck, "goal-check", "", "a shell `COMMAND` that must succeed for the goal to count as met")
}

// Given reports whether any of the flags has a value.
func (f *Flags) Given() bool { return *f != Flags{cmd: f.cmd} }

// NamesAgent reports whether --agent or --model was given.
func (f *Flags) NamesAgent() bool { return f.HasFile() || f.model != "" }

// HasFile reports whether --agent was given.
func (f *Flags) HasFile() bool { return f.file != "" }

// HasPolicy reports whether --policy was given.
func (f *Flags) HasPolicy() bool { return f.policy != "" }

// hasGoalCheck is also true of an empty --goal-check, which removes a recorded one.
func (f *Flags) hasGoalCheck() bool { return f.cmd.Flags().Changed("goal-check") }

// Apply lays the agent file over r, and the flags over that. It may change r.
func (f *Flags) Apply(r *recipe.Recipe) (*recipe.Recipe, error) {
	r.LeaveFor(f.baseURL)
	if f.file != "" {
		file, err := recipe.Load(f.file)
		if err != nil {
			return nil, err
		}
		file.Inherit(r)
		r = file
	}
	r.SetModel(f.model)
	r.SetServer(f.baseURL, f.keyEnv)
	if f.hasGoalCheck() {
		r.GoalCheck = f.goalCheck
	}
	named, err := policyfile.Resolve(f.policy, "")
	if err != nil {
		return nil, err
	}
	r.Policy = cmp.Or(named, r.Policy)
	r.ProtectPolicy(r.Policy)
	r.Workspace, err = filepath.Abs(cmp.Or(f.workspace, r.Workspace))
	return r, err
}

// Missing names the flags that the user must still give, in place of recorded settings that cannot be trusted.
func (f *Flags) Missing(stored *recipe.Recipe) (missing []string) {
	switch {
	case f.file != "":
		return nil
	case stored.NeedsFile():
		return []string{"--agent"}
	}
	if cmp.Or(stored.BaseURL, stored.EnvBaseURL) != "" && f.baseURL == "" && f.model == "" {
		missing = append(missing, "--base-url (or --model)")
	}
	if stored.KeyEnv != "" && f.keyEnv == "" && f.model == "" {
		missing = append(missing, "--key-env (or --model)")
	}
	if f.workspace == "" {
		missing = append(missing, "--workspace")
	}
	if stored.GoalCheck != "" && !f.hasGoalCheck() {
		missing = append(missing, "--goal-check")
	}
	return missing
}

// Build makes the agent. The agent's tools can reach neither the log nor the credentials of its database.
func Build(ctx context.Context, env *cli.Env, r *recipe.Recipe) (*recipe.Built, error) {
	r.AddSecrets(env.Log.Secrets()...)
	return r.Build(ctx, env.Log.Name)
}
