package steercmd

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/realpath"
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
any that is started later. After --lift, resume takes each of them up again.
A guarded session goes on with your next message instead.`,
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
	env.AddUnmaskedFlag(cmd)
	return cmd
}

func (c *killCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	log, err := c.env.Log.Attach(ctx)
	if cli.IsNoLog(err) && c.isGuards() { // The guard's first session would make the log, and the switch must hold for it.
		log, err = c.env.Log.AttachOrCreate(ctx)
	}
	if err != nil {
		return err
	}
	defer log.Close()
	operator, err := runtime.Operate(log, c.env.Masking(agentfile.EnvironmentKeys())...)
	if err != nil {
		return err
	}
	request, done := operator.Kill, "The kill switch is on: nothing starts in this log until agentlog kill --lift."
	if c.lift {
		request, done = operator.LiftKill, "The kill switch is off. A guarded session goes on with your next message. Any other that it stopped waits for agentlog resume."
	}
	if err := request(ctx, c.author.options()...); err != nil {
		return err
	}
	page := new(screen.Page)
	page.Line(screen.Plain(done))
	return cli.Print(c.env, killDocument{!c.lift}, func() *screen.Page { return page })
}

// isGuards reports whether an installed guard keeps the current project's sessions in the command's log.
func (c *killCommand) isGuards() bool {
	here, err := project.Find(".")
	if err != nil {
		return false
	}
	log := c.env.Log
	isDefault := log.Flag == "" && os.Getenv("AGENTLOG_LOG") == ""
	for _, client := range setup.Clients {
		for _, target := range []setup.Target{{Client: client}, {Client: client, Project: here.Root}} {
			if hook := target.Hook(); hook.Program != "" && (hook.Log == "" && isDefault || hook.Log == log.Name || hook.Log == realpath.Of(log.Name)) {
				return true
			}
		}
	}
	return false
}
