package steercmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/runtime"
)

type killCommand struct {
	env    *cli.Env
	author authorFlags
	lift   bool
}

type killDocument struct {
	Killed bool `json:"killed"`
}

func newKillCommand(env *cli.Env) *cobra.Command {
	c := &killCommand{env: env}
	cmd := &cobra.Command{
		Use:   "kill",
		Short: "Stop every session of the log, until the switch is lifted",
		Long: `kill throws the log's kill switch. Every session that has work to do ends as if cancelled, and so does
any that is started later. After --lift, resume takes each of them up again.`,
		Example: "  agentlog kill --why \"Refunds look wrong\"\n  agentlog kill --lift",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return cli.UsageError(cmd, errors.New("kill stops every session, and takes no id; cancel stops one"))
			}
			return nil
		},
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.lift, "lift", false, "let sessions run again")
	c.author.addTo(cmd)
	return cmd
}

func (c *killCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	log, err := c.env.Log.Attach(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	operator, err := runtime.Operate(log, runtime.WithSecrets(recipe.EnvironmentKeys()...))
	if err != nil {
		return err
	}
	request, done := operator.Kill, "The kill switch is on: nothing starts in this log until agentlog kill --lift."
	if c.lift {
		request, done = operator.LiftKill, "The kill switch is off. The sessions that it stopped wait for agentlog resume."
	}
	if err := request(ctx, c.author.options()...); err != nil {
		return err
	}
	page := new(screen.Page)
	page.Line(screen.Plain(done))
	return cli.Print(c.env, killDocument{!c.lift}, func() *screen.Page { return page })
}
