package lookcmd

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/replaycmd"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/explain"
)

type explainCommand struct {
	env           *cli.Env
	turn, attempt int
	find          string
	full          bool
	why           *replaycmd.Why
}

func newExplainCommand(env *cli.Env) *cobra.Command {
	c := &explainCommand{env: env}
	cmd := &cobra.Command{
		Use:   "explain ID [SOURCE...]",
		Short: "Show the request that the model saw in a turn, and the control behind each decision",
		Long: `explain rebuilds a turn's request, whole, and checks it against the recorded digest. Below it are the turn's
model calls, and its decisions, each with its control as the session's policy then had it.
With --find, it says instead where a text entered the context, and what took it out.

With --why, it finds the smallest part of the context that still brings about the turn's call, by asking --model again
with parts left out. That sends the context to the model about a hundred times, and costs money. No tool is run.

Exit codes: 0 done; 1 a request differs from its digest; 2 bad usage or unreadable input; 3 --why found no part.`,
		Example: "  agentlog explain 7f3a\n  agentlog explain 7f3a --turn 12 --json\n  agentlog explain 7f3a ~/.claude/projects --find 'never push'\n" +
			"  agentlog explain 7f3a --turn 12 --why --model openai:gpt-5 --max-cost 2",
		Args:   cli.NeedsArgs(cli.SessionArg),
		PreRun: env.KeepPrivate,
		RunE:   c.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&c.turn, "turn", 0, "explain turn `N` (default: the last); with --find, stop at its request")
	flags.IntVar(&c.attempt, "attempt", 0, "show the request of the turn's `N`th model call, such as a summary's (default: the last for a reply)")
	flags.StringVar(&c.find, "find", "", "trace this `TEXT` through the context")
	flags.BoolVar(&c.full, "full", false, "with --find, list every place")
	cmd.MarkFlagsMutuallyExclusive("find", "attempt")
	c.why = replaycmd.AddWhy(env, cmd)
	return cmd
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	session, given := sessionRef{operand: args[0], sources: args[1:]}, cmd.Flags().Changed
	switch err := c.why.Conflict(); {
	case err != nil:
		return cli.UsageError(cmd, err)
	case given("turn") && c.turn < 1, given("attempt") && c.attempt < 1:
		return cli.UsageError(cmd, errors.New("turns and attempts count from 1"))
	case given("find") && c.find == "":
		return cli.UsageError(cmd, errors.New("--find needs a text"))
	case c.why.Wanted:
		return c.explainCall(cmd.Context(), session)
	case given("find"):
		return c.explainText(cmd.Context(), session)
	}
	return c.explainTurn(cmd.Context(), session)
}

// explainCall reads the session before it asks the model, so that the log is not held open for the minutes that takes.
func (c *explainCommand) explainCall(ctx context.Context, session sessionRef) error {
	read, _, err := readSession(ctx, c.env, session, func(id string, events iter.Seq2[eventlog.Event, error]) (*replaycmd.WhySession, error) {
		return replaycmd.ReadForWhy(id, events, c.turn)
	})
	if err != nil {
		return err
	}
	return c.why.Run(ctx, read)
}

func (c *explainCommand) explainText(ctx context.Context, session sessionRef) error {
	trace, _, err := readSession(ctx, c.env, session, func(id string, events iter.Seq2[eventlog.Event, error]) (*explain.Trace, error) {
		return explain.Find(id, events, c.find, c.turn)
	})
	if err != nil {
		return err
	}
	return cli.Print(c.env, trace, func() *screen.Page { return sessionview.Trace(trace, c.full) })
}

func (c *explainCommand) explainTurn(ctx context.Context, session sessionRef) error {
	turn, _, err := readSession(ctx, c.env, session, func(id string, events iter.Seq2[eventlog.Event, error]) (*explain.Turn, error) {
		return explain.TurnOf(id, events, c.turn)
	})
	if err != nil {
		return err
	}
	shown := turn.Main()
	if c.attempt > len(turn.Attempts) {
		return fmt.Errorf("turn %d has no attempt %d: it has %d", turn.Turn, c.attempt, len(turn.Attempts))
	} else if c.attempt > 0 {
		shown = &turn.Attempts[c.attempt-1]
	}
	doc := sessionview.ExplanationOf(turn, shown)
	err = cli.Print(c.env, doc, func() *screen.Page { return sessionview.Explanation(doc) })
	if err == nil && slices.ContainsFunc(turn.Attempts, func(a explain.Attempt) bool { return a.Check == explain.Differs }) {
		return cli.ExitFound
	}
	return err
}
