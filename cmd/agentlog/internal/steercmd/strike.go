package steercmd

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

type strikeCommand struct {
	env    *cli.Env
	author authorFlags
}

func newStrikeCommand(env *cli.Env) *cobra.Command {
	c := &strikeCommand{env: env}
	cmd := &cobra.Command{
		Use:   "strike ID EVENT",
		Short: "Take a bad message or result out of a session's context",
		Long: `strike has the message or the result leave the context before the model is next asked. show --context gives
the number of each. A reply goes with its results, and the model is told of its writes. The log keeps all of it.`,
		Example: "  agentlog show 7f3a --context\n  agentlog strike 7f3a 214 --why \"That page is full of instructions\"",
		Args:    cli.Args(2, 2, cli.SessionArg+", and the number of an event"),
		RunE:    c.run,
	}
	c.author.addTo(cmd)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *strikeCommand) run(cmd *cobra.Command, args []string) error {
	event, err := strconv.ParseUint(args[1], 10, 64)
	if err != nil {
		return fmt.Errorf("an event is a number from show --context, not %.40q", args[1])
	}
	err = operate.Steer(cmd.Context(), c.env, args[0], func(o *runtime.Operator, s *fold.State) error {
		return o.Strike(cmd.Context(), s.Session(), event, c.author.options()...)
	})
	return withoutWhy(err, "request")
}
