package runcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/oklog/ulid/v2"
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/launch"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/runtime"
)

type runCommand struct {
	env *cli.Env
	startFlags
	detach bool
}

func newRunCommand(env *cli.Env) *cobra.Command {
	c := &runCommand{env: env}
	cmd := &cobra.Command{
		Use:   "run GOAL",
		Short: "Start an agent on a goal",
		Long: `run drives a model with file tools and a shell in the workspace: by default this folder. On Linux, a command that
no person has approved is confined to it.
With no policy it uses the shipped one: reads run, and everything else asks. A GOAL of - is read from standard input.

The model's words go to standard output, and all else to standard error. On a terminal it asks for each approval.
Elsewhere it exits with 4, and prints the next command. Ctrl-C pauses, and a second one cancels.`,
		Example: `  agentlog run --model anthropic:claude-sonnet-4-6 "Make the tests pass" --goal-check "go test ./..."
  agentlog run --model openai-chat:qwen3 --base-url http://localhost:11434/v1 "Sum up README.md"`,
		Args: cli.NeedsArgs("a goal"),
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.detach, "detach", false, "only record the session, and leave it to this agent's workers")
	c.addTo(cmd, "a random one")
	return cmd
}

func (c *runCommand) run(cmd *cobra.Command, words []string) error {
	j, err := c.newJob(cmd.Context(), c.env, words)
	if err != nil {
		return err
	}
	j.session, j.detached = cmp.Or(c.id, newSessionID()), c.detach
	return j.drive(cmd.Context())
}

// startFlags are the flags of the commands that start a session on a goal: run and team.
type startFlags struct {
	agent                 launch.Flags
	id                    string
	labels                []string
	criteria, constraints []string
}

func (f *startFlags) addTo(cmd *cobra.Command, defaultID string) {
	cmd.Flags().StringVar(&f.id, "id", "", "the session's `ID` (default: "+defaultID+")")
	cmd.Flags().StringArrayVar(&f.labels, "label", nil, "give the session this `KEY=VALUE`; may be repeated")
	cmd.Flags().StringArrayVar(&f.criteria, "criterion", nil,
		"`TEXT` that says when the goal is met, which stays in the context; may be repeated")
	cmd.Flags().StringArrayVar(&f.constraints, "constraint", nil,
		"`TEXT` that the model must keep to, which stays in the context; may be repeated")
	f.agent.AddTo(cmd)
}

// newJob returns the job for a new session. The caller gives the session its id.
func (f *startFlags) newJob(ctx context.Context, env *cli.Env, words []string) (j *job, err error) {
	j = &job{env: env}
	if j.message, err = cli.ReadMessage(ctx, words); err != nil {
		return nil, err
	}
	labels, err := plan.Labels(f.labels)
	if err != nil {
		return nil, fmt.Errorf("--label: %w", err)
	}
	j.start = []runtime.SendOption{runtime.Labels(labels), runtime.Goal("", f.criteria...), runtime.Constraints(f.constraints...), cli.By(j.by)}
	j.config, err = f.agent.Apply(agentfile.New())
	return j, err
}

func newSessionID() string { return strings.ToLower(ulid.Make().String()) }
