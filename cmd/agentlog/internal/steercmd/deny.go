package steercmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

type denyCommand struct {
	env    *cli.Env
	author authorFlags
}

func newDenyCommand(env *cli.Env) *cobra.Command {
	c := &denyCommand{env: env}
	cmd := &cobra.Command{
		Use:     "deny ID [CALL]",
		Short:   "Refuse a held call; the model is told why",
		Example: `  agentlog deny 7f3a --why "Leave the lock file alone."`,
		Args:    cli.Args(1, 2, cli.SessionArg),
		RunE:    c.run,
	}
	c.author.addTo(cmd)
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *denyCommand) run(cmd *cobra.Command, args []string) error {
	err := operate.Steer(cmd.Context(), c.env, args[0], func(o *runtime.Operator, s *fold.State) error {
		call, err := chosenCall(s, projector.WaitApproval, args[1:])
		if err != nil {
			return err
		}
		return o.Deny(cmd.Context(), s.Session(), call, c.author.options()...)
	})
	return withLastAnswer(cmd.Context(), c.env, withoutWhy(err, "denial"))
}
