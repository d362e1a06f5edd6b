package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

func (a *app) workerCommand() *cobra.Command {
	var f hostFlags
	return f.addTo(&cobra.Command{
		Use:   "worker",
		Short: "Drive a share of an agent's sessions, in a log on PostgreSQL",
		Long: `Any number of workers, on any machines, share the sessions of one agent, and take up what a dead one has left.
Each needs the same agent file, and the same workspace at the same path. run --detach, or serve with that agent, starts a session for them.

On SIGTERM or Ctrl-C a worker lets its calls in flight finish, leaves its sessions to the others, and exits with 0.`,
		Example: `  export AGENTLOG_LOG=postgres://agentlog@db.internal/shop
  agentlog worker --agent agent.yaml
  agentlog run --agent agent.yaml --detach "Sum up README.md"`,
		Args: operands(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case !a.onDatabase():
				return usageError(cmd, errors.New("workers share a log on PostgreSQL, so --log must be a postgres:// URL; for a file, serve --agent does their work"))
			case !f.namesAgent():
				return usageError(cmd, errors.New("worker needs --agent or --model"))
			}
			return a.work(cmd.Context(), &f)
		},
	})
}

type workerDocument struct {
	Log         string `json:"log"`
	Agent       string `json:"agent"`
	MaxSessions int    `json:"max_sessions"`
}

func (a *app) work(ctx context.Context, f *hostFlags) (err error) {
	ctx = untilSignalled(ctx)
	var open closers
	defer func() { err = errors.Join(err, open.close()) }()
	h, err := a.host(ctx, f, &open)
	if err != nil {
		return err
	}
	page := new(screen.Page)
	page.Line(screen.Plainf("Driving up to %s of the agent %s in %s. Ctrl-C ends it.", screen.Count(f.maxSessions, "session"), h.agent, a.log))
	if err := output(a, workerDocument{a.log, h.agent, f.maxSessions}, func() *screen.Page { return page }); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
