package steercmd

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

type sendCommand struct {
	env  *cli.Env
	once string
	by   string
}

func newSendCommand(env *cli.Env) *cobra.Command {
	c := &sendCommand{env: env}
	cmd := &cobra.Command{
		Use:     "send ID TEXT",
		Short:   "Add a message, which the model hears in its next turn",
		Long:    "send records a message for a live driver, or for the next resume. A TEXT of - is read from standard input.",
		Example: `  agentlog send 7f3a "Also update the changelog."`,
		Args:    cli.Args(2, math.MaxInt, cli.SessionArg+", and a message"),
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.once, "once", "", "a `KEY` that makes it safe to send again: the session takes each once")
	cli.AddByFlag(cmd, &c.by)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *sendCommand) run(cmd *cobra.Command, args []string) error {
	text, err := cli.ReadMessage(cmd.Context(), args[1:])
	if err != nil {
		return err
	}
	return operate.Steer(cmd.Context(), c.env, args[0], func(o *runtime.Operator, s *fold.State) error {
		return o.Post(cmd.Context(), s.Session(), text, runtime.Once(c.once), cli.By(c.by))
	})
}
