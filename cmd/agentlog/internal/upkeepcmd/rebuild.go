package upkeepcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type rebuildCommand struct{ env *cli.Env }

func newRebuildCommand(env *cli.Env) *cobra.Command {
	c := &rebuildCommand{env}
	return &cobra.Command{
		Use:   "rebuild",
		Short: "Drop the index and the snapshots, and fold them again",
		Long: `rebuild changes no event. It rewrites a file, which no other process may have open meanwhile.
A database may be in use. It exits with 1 if a session's events cannot follow one another.`,
		Example: "  agentlog rebuild\n  agentlog rebuild --log postgres://db.internal/shop",
		Args:    cli.Args(0, 0, ""),
		RunE:    c.run,
	}
}

func (c *rebuildCommand) run(cmd *cobra.Command, _ []string) error {
	totals, err := c.rebuild(cmd.Context())
	if err != nil {
		return withAdvice(c.env, err)
	}
	if err := cli.Print(c.env, totals, func() *screen.Page { return rebuildPage(totals) }); err != nil || len(totals.Unfolded) == 0 {
		return err
	}
	return cli.ExitFound
}

func (c *rebuildCommand) rebuild(ctx context.Context) (upkeep.Totals, error) {
	log, err := c.env.Log.Attach(ctx) // This fails if there is no log, where rebuilding would create one.
	if err != nil {
		return upkeep.Totals{}, err
	}
	if db, ok := log.(upkeep.Database); ok {
		defer log.Close()
		return upkeep.RebuildDatabase(ctx, db)
	}
	if err := log.Close(); err != nil {
		return upkeep.Totals{}, err
	}
	return upkeep.Rebuild(ctx, c.env.Log.Name)
}

func rebuildPage(t upkeep.Totals) *screen.Page {
	p := unindexedPage(t)
	p.Line(screen.Good("Dropped the index and the snapshots, and folded " + sessionsAndEvents(t.Sessions, t.Events) + " again."))
	return p
}
