package runcmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/launch"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

type workerCommand struct {
	env     *cli.Env
	service launch.ServiceFlags
}

type workerDocument struct {
	Log         string `json:"log"`
	Agent       string `json:"agent"`
	MaxSessions int    `json:"max_sessions"`
}

func newWorkerCommand(env *cli.Env) *cobra.Command {
	c := &workerCommand{env: env}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Drive a share of an agent's sessions, in a log on PostgreSQL",
		Long: `Any number of workers, on any machines, share the sessions of one agent, and take up what a dead one has left.
Each needs the same agent file, and the same workspace at the same path. run --detach, or serve with that agent, starts a session for them.

On SIGTERM or Ctrl-C a worker lets its calls in flight finish, leaves its sessions to the others, and exits with 0.`,
		Example: `  export AGENTLOG_LOG=postgres://agentlog@db.internal/shop
  agentlog worker --agent agent.yaml
  agentlog run --agent agent.yaml --detach "Sum up README.md"`,
		Args: cli.Args(0, 0, ""),
		RunE: c.run,
	}
	c.service.AddTo(cmd)
	return cmd
}

func (c *workerCommand) run(cmd *cobra.Command, _ []string) (err error) {
	switch {
	case !c.env.Log.IsDatabase():
		return cli.UsageError(cmd, errors.New("workers share a log on PostgreSQL, so --log must be a postgres:// URL; for a file, serve --agent does their work"))
	case !c.service.NamesAgent():
		return cli.UsageError(cmd, errors.New("worker needs --agent or --model"))
	}
	ctx := cli.UntilSignalled(cmd.Context())
	var open cli.Closers
	defer func() { err = errors.Join(err, open.Close()) }()
	service, err := launch.StartService(ctx, c.env, &c.service, &open)
	if err != nil {
		return err
	}
	doc := workerDocument{c.env.Log.Name, service.Agent, c.service.MaxSessions}
	page := new(screen.Page)
	page.Line(screen.Plainf("Driving up to %s of the agent %s in %s. Ctrl-C ends it.",
		screen.Count(doc.MaxSessions, "session"), doc.Agent, doc.Log))
	if err := cli.Print(c.env, doc, func() *screen.Page { return page }); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
