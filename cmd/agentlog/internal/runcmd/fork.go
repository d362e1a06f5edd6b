package runcmd

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/launch"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/runtime"
)

type forkCommand struct {
	env   *cli.Env
	agent launch.Flags
	id    string
	by    string
	at    int
}

func newForkCommand(env *cli.Env) *cobra.Command {
	c := &forkCommand{env: env}
	cmd := &cobra.Command{
		Use:   "fork ID --at TURN [MESSAGE]",
		Short: "Go on from the end of a turn, in a new session",
		Long: `fork copies a session up to the end of a turn, and drives the copy as run does. Turn 0 is before the first.
The log is rewound, but the workspace is not: what the parent did later stays done.
Any session can be forked, an imported one too, if a model is given. The fork of one that you did not
start with run has the shipped policy, unless you give another.`,
		Example: "  agentlog fork 7f3a --at 4 --model openai:gpt-5\n  agentlog fork 7f3a --at 4 \"Try the other approach\"",
		Args:    cli.NeedsArgs(cli.SessionArg),
		RunE:    c.run,
	}
	cmd.Flags().IntVar(&c.at, "at", 0, "the last `TURN` to keep")
	cmd.Flags().StringVar(&c.id, "id", "", "the new session's `ID` (default: a random one)")
	cli.AddByFlag(cmd, &c.by)
	c.agent.AddTo(cmd)
	return cmd
}

func (c *forkCommand) run(cmd *cobra.Command, args []string) error {
	if !cmd.Flags().Changed("at") || c.at < 0 {
		return cli.UsageError(cmd, errors.New("fork needs --at, with the turn to go on from"))
	}
	ctx, id, words := cmd.Context(), args[0], args[1:]
	parent, err := operate.Lookup(ctx, c.env, id)
	if err != nil {
		return err
	}
	j := &job{env: c.env, session: cmp.Or(c.id, newSessionID()), by: c.by}
	if len(words) > 0 {
		if j.message, err = cli.ReadMessage(ctx, words); err != nil {
			return err
		}
	}
	j.fork = func(ctx context.Context, rt *runtime.Runtime) error {
		return rt.Fork(ctx, parent.State.Session(), c.at, j.session, cli.By(c.by))
	}
	if err := j.continueFrom(&c.agent, parent); err != nil {
		return err
	}
	return j.drive(ctx)
}
