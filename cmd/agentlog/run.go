package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/runtime"
)

type runFlags struct {
	agentFlags
	id                    string
	labels                []string
	criteria, constraints []string
}

func (a *app) runCommand() *cobra.Command {
	var (
		f      runFlags
		detach bool
	)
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
		Args: needs("a goal"),
		RunE: func(cmd *cobra.Command, words []string) error { return a.runGoal(cmd.Context(), &f, words, detach) },
	}
	cmd.Flags().BoolVar(&detach, "detach", false, "only record the session, and leave it to this agent's workers")
	return f.addTo(cmd, "a random one")
}

func (f *runFlags) addTo(cmd *cobra.Command, usualID string) *cobra.Command {
	cmd.Flags().StringVar(&f.id, "id", "", "the session's `ID` (default: "+usualID+")")
	cmd.Flags().StringArrayVar(&f.labels, "label", nil, "give the session this `KEY=VALUE`; may be repeated")
	cmd.Flags().StringArrayVar(&f.criteria, "criterion", nil, "`TEXT` that says when the goal is met, which stays in the context; may be repeated")
	cmd.Flags().StringArrayVar(&f.constraints, "constraint", nil, "`TEXT` that the model must keep to, which stays in the context; may be repeated")
	return f.agentFlags.addTo(cmd)
}

func (a *app) runGoal(ctx context.Context, f *runFlags, words []string, detach bool) error {
	j, err := f.job(ctx, words)
	if err != nil {
		return err
	}
	j.session, j.detached = cmp.Or(f.id, newSessionID()), detach
	return a.drive(ctx, j)
}

// job is that of a new session, which has no id yet.
func (f *runFlags) job(ctx context.Context, words []string) (j job, err error) {
	if j.message, err = textOf(ctx, words); err != nil {
		return j, err
	}
	labels, err := plan.Labels(f.labels)
	if err != nil {
		return j, fmt.Errorf("--label: %w", err)
	}
	j.start = []runtime.SendOption{runtime.Labels(labels), runtime.Goal("", f.criteria...), runtime.Constraints(f.constraints...)}
	j.recipe, err = f.over(recipe.New())
	return j, err
}
