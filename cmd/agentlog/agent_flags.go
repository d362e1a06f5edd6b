package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/fold"
)

// agentFlags say which agent drives a session. Each overrides the agent file, and that what a session has recorded.
type agentFlags struct {
	file, model, baseURL, keyEnv, policy, workspace, goalCheck string
	cmd                                                        *cobra.Command
}

func (f *agentFlags) addTo(cmd *cobra.Command) *cobra.Command {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringVar(&f.file, "agent", "", "the agent `FILE`; init writes one")
	flags.StringVar(&f.model, "model", "", "the `MODEL`: anthropic:NAME, openai:NAME or openai-chat:NAME")
	flags.StringVar(&f.baseURL, "base-url", "", "the `URL` at which the model is served")
	flags.StringVar(&f.keyEnv, "key-env", "", "the `VARIABLE` that holds the key to send there")
	flags.StringVar(&f.policy, "policy", "", "the policy `FILE`, or the name of a built-in policy")
	flags.StringVar(&f.workspace, "workspace", "", "the `DIR` that the tools work in")
	flags.StringVar(&f.goalCheck, "goal-check", "", "a shell `COMMAND` that must succeed for the goal to count as met")
	return cmd
}

// over lays the agent file over a recipe, and the flags over that.
func (f *agentFlags) over(r *recipe.Recipe) (*recipe.Recipe, error) {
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
	if f.givesGoalCheck() {
		r.GoalCheck = f.goalCheck
	}
	named, err := policyfile.Resolve(f.policy, "")
	if err != nil {
		return nil, err
	}
	r.Policy = cmp.Or(named, r.Policy)
	r.GuardPolicy(r.Policy)
	r.Workspace, err = filepath.Abs(cmp.Or(f.workspace, r.Workspace))
	return r, err
}

// givesGoalCheck is also true of an empty --goal-check, which removes a recorded one.
func (f *agentFlags) givesGoalCheck() bool { return f.cmd.Flags().Changed("goal-check") }

// goOn says how to go on from a session, in a job that may be a fork. Only what this user recorded is used unasked.
func (a *app) goOn(j *job, f *agentFlags, from found) (err error) {
	stored, base := recipe.Recorded(from.State), recipe.New()
	switch {
	case stored == nil:
		base.Prompt, from.own = from.Setup().Prompt, false
		base.InheritSettings(from.Setup().Settings)
	case from.own:
		base = stored
	default:
		_ = view.Untrusted(from.State, stored.Reaches()).Print(a.stderr) // there is nowhere left to report to
		if missing := f.lacks(stored); len(missing) > 0 {
			return fmt.Errorf("session %s %s, so those settings are not used; to go on, give %s", from.Session(), distrust(from.State), strings.Join(missing, " and "))
		}
		base = stored.Harmless()
	}
	j.from = &from
	if j.recipe, err = f.over(base); err != nil {
		return err
	}
	if f.file == "" {
		for _, notice := range j.recipe.FitRecorded(from.Setup().Settings) {
			a.say(notice)
		}
	}
	j.foreign = !from.own || j.recipe.SendersPolicy
	j.resets, j.recipe.SendersPolicy = f.policy != "", false
	if gone := j.recipe.GonePolicy(); gone != "" {
		a.say("The policy file " + gone + " is gone, so the session keeps what it last said. --policy or --agent names another.")
	}
	if j.recipe.PolicyUnknown() {
		a.say("The session has not recorded its policy's file, so it keeps the policy that it had. --policy or --agent names the file.")
	}
	return nil
}

func distrust(s *fold.State) string {
	if recipe.Masked(s) {
		return "has a secret in its settings, which was masked"
	}
	return "was not started by you on this machine, or has changed in a copy of its log"
}

// lacks names the flags that must stand in for a recipe that cannot be trusted.
func (f *agentFlags) lacks(stored *recipe.Recipe) (missing []string) {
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
	if stored.GoalCheck != "" && !f.givesGoalCheck() {
		missing = append(missing, "--goal-check")
	}
	return missing
}
