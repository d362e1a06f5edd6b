package runcmd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/eventlog"
)

type teamCommand struct {
	env *cli.Env
	startFlags
	given agentfile.Team
}

func newTeamCommand(env *cli.Env) *cobra.Command {
	c := &teamCommand{env: env}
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
		Args: cli.NeedsArgs("a goal"),
		RunE: c.run,
	}
	flags, t := cmd.Flags(), &c.given
	flags.StringVar(&t.Planner.Model, "planner-model", "", "the planner's `MODEL`, in place of --model")
	flags.StringVar(&t.Generator.Model, "generator-model", "", "the generator's `MODEL`")
	flags.StringVar(&t.Evaluator.Model, "evaluator-model", "", "the evaluator's `MODEL`")
	flags.StringVar(&t.Smoke, "smoke", "", "the `COMMAND` to run after init.sh before each session, in place of the planner's")
	flags.IntVar((*int)(&t.Attempts), "attempts", 0, "give each feature `N` sprints (default 3)")
	flags.BoolVar(&t.NoPlanner, "no-planner", false, "take the goal for one feature, unless the workspace has a list")
	flags.BoolVar(&t.NoSprints, "no-sprints", false, "give the generator all open features at once")
	flags.BoolVar(&t.NoResets, "no-resets", false, "have the generator go on in one context")
	c.addTo(cmd, "one made of the workspace and the goal")
	return cmd
}

func (c *teamCommand) run(cmd *cobra.Command, words []string) error {
	if cmd.Flags().Changed("attempts") && c.given.Attempts < 1 {
		return cli.UsageError(cmd, errors.New("--attempts must be at least 1"))
	}
	ctx := cmd.Context()
	j, err := c.newJob(ctx, c.env, words)
	if err != nil {
		return err
	}
	j.session = cmp.Or(c.id, teamID(j.config.Workspace, j.message))
	switch from, exists, err := c.findEarlier(ctx, j.session); {
	case err != nil:
		return err
	case exists:
		if err := c.continueTeam(j, from); err != nil {
			return err
		}
	}
	c.makeTeam(j.config, cmd.Flags())
	return j.drive(ctx)
}

// makeTeam turns an agent's settings into a team's, and applies the team flags that were given.
func (c *teamCommand) makeTeam(r *agentfile.Config, flags *pflag.FlagSet) {
	t, given := &r.Team, &c.given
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
		if flags.Changed(flag) {
			set()
		}
	}
}

// teamID derives the session's id from the workspace and the goal, so that the same command finds its session again.
func teamID(workspace, goal string) string {
	if resolved, err := filepath.EvalSymlinks(workspace); err == nil {
		workspace = resolved
	}
	return fmt.Sprintf("team-%.6x", sha256.Sum256([]byte(workspace+"\x00"+goal)))
}

// findEarlier looks for the session with exactly this id. It is no error if there is no log yet.
func (c *teamCommand) findEarlier(ctx context.Context, id string) (from operate.Session, exists bool, err error) {
	if err := eventlog.CheckSessionID(id); err != nil {
		return from, false, err
	}
	log, err := c.env.Log.Attach(ctx)
	if cli.IsNoLog(err) {
		return from, false, nil
	} else if err != nil {
		return from, false, err
	}
	defer log.Close()
	if head, err := log.Head(ctx, id); err != nil || head.Seq == 0 {
		return from, false, err
	}
	from, err = operate.Find(ctx, c.env, log, id)
	return from, true, err
}

// continueTeam sets the job up to go on with the team's earlier session. It sends the goal again only if that session
// has ended and resuming would not restart it.
func (c *teamCommand) continueTeam(j *job, from operate.Session) error {
	switch stored, reason := agentfile.Recorded(from.State), from.State.StopReason(); {
	case stored == nil || !stored.IsTeam:
		return fmt.Errorf("there is a session named %s already, and it is no team's", j.session)
	case from.State.Goal() != j.message || differ(c.criteria, from.State.Started().Criteria) || differ(c.constraints, from.State.Started().Constraints):
		return fmt.Errorf("session %s has another goal, or other criteria or constraints; send adds to that, and resume goes on with it", j.session)
	case reason.Final() && !reason.Resumable():
		return fmt.Errorf("session %s has stopped for good (%s); with another --id, a new team takes the workspace up", j.session, reason)
	case reason == "" || reason.Resumable():
		j.message = ""
	}
	err := j.continueFrom(&c.agent, from)
	if err == nil {
		j.config.Name = from.State.Started().Agent
	}
	return err
}

// differ reports whether a flag contradicts what was recorded. A flag that is left out does not.
func differ(given, recorded []string) bool { return len(given) > 0 && !slices.Equal(given, recorded) }
