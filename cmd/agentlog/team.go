package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
)

type teamFlags struct {
	runFlags
	given recipe.Team
}

func (a *app) teamCommand() *cobra.Command {
	var f teamFlags
	cmd := &cobra.Command{
		Use:   "team GOAL",
		Short: "Have a planner, a generator and an evaluator build something large",
		Long: `team has a planner turn the goal into features, a generator build one in each sprint, and an evaluator check it by
running commands. It works in a git worktree of its own, so you can go on editing and committing. Each accepted sprint is a
commit, which reaches your branch by a fast-forward. If that would touch your work, it stays on the team's branch.

The same command goes on where the last one stopped, and a workspace that has a feature_list.json is taken up from there.
It asks for approvals, pauses and exits as run does. --goal-check must succeed at the end, once all features pass.`,
		Example: `  agentlog team --model anthropic:claude-sonnet-4-6 "A command-line to-do list in Go"
  agentlog team --agent agent.yaml --evaluator-model openai:gpt-5 --no-sprints - < spec.md`,
		Args: needs("a goal"),
		RunE: func(cmd *cobra.Command, words []string) error {
			if cmd.Flags().Changed("attempts") && f.given.Attempts < 1 {
				return usageError(cmd, errors.New("--attempts must be at least 1"))
			}
			return a.team(cmd.Context(), &f, words)
		},
	}
	flags, t := cmd.Flags(), &f.given
	flags.StringVar(&t.Planner.Model, "planner-model", "", "the planner's `MODEL`, in place of --model")
	flags.StringVar(&t.Generator.Model, "generator-model", "", "the generator's `MODEL`")
	flags.StringVar(&t.Evaluator.Model, "evaluator-model", "", "the evaluator's `MODEL`")
	flags.StringVar(&t.Smoke, "smoke", "", "the `COMMAND` to run after init.sh before each session, in place of the planner's")
	flags.IntVar((*int)(&t.Attempts), "attempts", 0, "give each feature `N` sprints (default 3)")
	flags.BoolVar(&t.NoPlanner, "no-planner", false, "take the goal for one feature, unless the workspace has a list")
	flags.BoolVar(&t.NoSprints, "no-sprints", false, "give the generator all open features at once")
	flags.BoolVar(&t.NoResets, "no-resets", false, "have the generator go on in one context")
	return f.addTo(cmd, "one made of the workspace and the goal")
}

// makeTeam turns a recipe into a team's, with the flags that were given.
func (f *teamFlags) makeTeam(r *recipe.Recipe) {
	t, given := &r.Team, &f.given
	t.Planner.SetModel(given.Planner.Model)
	t.Generator.SetModel(given.Generator.Model)
	t.Evaluator.SetModel(given.Evaluator.Model)
	t.Attempts, r.IsTeam = cmp.Or(given.Attempts, t.Attempts), true
	for flag, set := range map[string]func(){
		"smoke":      func() { t.Smoke = given.Smoke },
		"no-planner": func() { t.NoPlanner = given.NoPlanner },
		"no-sprints": func() { t.NoSprints = given.NoSprints },
		"no-resets":  func() { t.NoResets = given.NoResets },
	} {
		if f.cmd.Flags().Changed(flag) {
			set()
		}
	}
}

func (a *app) team(ctx context.Context, f *teamFlags, words []string) error {
	j, err := f.job(ctx, words)
	if err != nil {
		return err
	}
	j.session = cmp.Or(f.id, teamID(j.recipe.Workspace, j.message))
	switch from, exists, err := a.earlier(ctx, j.session); {
	case err != nil:
		return err
	case exists:
		if err := a.goOnAsTeam(&j, f, from); err != nil {
			return err
		}
	}
	f.makeTeam(j.recipe)
	return a.drive(ctx, j)
}

// teamID is what lets the same command find its session again.
func teamID(workspace, goal string) string {
	if resolved, err := filepath.EvalSymlinks(workspace); err == nil {
		workspace = resolved
	}
	return fmt.Sprintf("team-%.6x", sha256.Sum256([]byte(workspace+"\x00"+goal)))
}

// earlier finds the session with just this id, if there is a log and it has one.
func (a *app) earlier(ctx context.Context, id string) (from found, exists bool, err error) {
	if err := eventlog.CheckSessionID(id); err != nil {
		return from, false, err
	}
	log, err := a.attach(ctx)
	if isMissing(err) {
		return from, false, nil
	} else if err != nil {
		return from, false, err
	}
	defer log.Close()
	if head, err := log.Head(ctx, id); err != nil || head.Seq == 0 {
		return from, false, err
	}
	from, err = a.find(ctx, log, id)
	return from, true, err
}

// goOnAsTeam says the goal again only to a session that has ended and that nothing else would take up.
func (a *app) goOnAsTeam(j *job, f *teamFlags, from found) error {
	switch stored, reason := recipe.Recorded(from.State), from.StopReason(); {
	case stored == nil || !stored.IsTeam:
		return fmt.Errorf("there is a session named %s already, and it is no team's", j.session)
	case from.Goal() != j.message || differ(f.criteria, from.Started().Criteria) || differ(f.constraints, from.Started().Constraints):
		return fmt.Errorf("session %s has another goal, or other criteria or constraints; send adds to that, and resume goes on with it", j.session)
	case reason.Final() && !reason.Resumable():
		return fmt.Errorf("session %s has stopped for good (%s); with another --id, a new team takes the workspace up", j.session, reason)
	case reason == "" || reason.Resumable():
		j.message = ""
	}
	err := a.goOn(j, &f.agentFlags, from)
	if err == nil {
		j.recipe.Name = from.Started().Agent
	}
	return err
}

// differ takes a flag that is left out for the same as before.
func differ(given, recorded []string) bool { return len(given) > 0 && !slices.Equal(given, recorded) }
