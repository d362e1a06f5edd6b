package steercmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

// stopCommand is pause or cancel, which differ only in the request that they make.
type stopCommand struct {
	env     *cli.Env
	author  authorFlags
	request func(*runtime.Operator, context.Context, string, ...runtime.RequestOption) error
}

func newPauseCommand(env *cli.Env) *cobra.Command {
	c := &stopCommand{env: env, request: (*runtime.Operator).Pause}
	return c.bind(&cobra.Command{
		Use:     "pause ID",
		Short:   "Have a session pause at its next safe point",
		Long:    "pause lets the model call or the tools in flight finish. Nothing more starts until resume.",
		Example: "  agentlog pause 7f3a --why \"Wait for the review\"\n  agentlog resume 7f3a",
	})
}

func newCancelCommand(env *cli.Env) *cobra.Command {
	c := &stopCommand{env: env, request: (*runtime.Operator).Cancel}
	return c.bind(&cobra.Command{
		Use:     "cancel ID",
		Short:   "End a session's work at once",
		Long:    "Nothing starts after cancel. A call that is running is ended, and its outcome is unknown.\nA new message takes the session up again.",
		Example: `  agentlog cancel 7f3a --why "Wrong repository"`,
	})
}

func (c *stopCommand) bind(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE = cli.Args(1, 1, cli.SessionArg), c.run
	c.author.addTo(cmd)
	c.env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *stopCommand) run(cmd *cobra.Command, args []string) error {
	return operate.Steer(cmd.Context(), c.env, args[0], func(o *runtime.Operator, s *fold.State) error {
		err := c.request(o, cmd.Context(), s.Session(), c.author.options()...)
		if origin := s.Started().Origin; err == nil && origin != nil && origin.Recorded {
			c.env.Warn("agentlog: this ends only the recorded session. If its program still runs, agentlog kill stops its requests.")
		}
		return err
	})
}
