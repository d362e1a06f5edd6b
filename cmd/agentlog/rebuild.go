package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay/upkeep"
)

func (a *app) rebuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rebuild",
		Short: "Drop the index and the snapshots, and fold them again",
		Long: `rebuild changes no event. It rewrites a file, which no other process may have open meanwhile.
A database may be in use. It exits with 1 if a session's events cannot follow one another.`,
		Example: "  agentlog rebuild\n  agentlog rebuild --log postgres://db.internal/shop",
		Args:    operands(0, 0, ""),
		RunE: func(cmd *cobra.Command, _ []string) error {
			totals, err := a.rebuild(cmd.Context())
			if err != nil {
				return a.advise(err)
			}
			if err := output(a, totals, func() *screen.Page { return view.Rebuild(totals) }); err != nil || len(totals.Unfolded) == 0 {
				return err
			}
			return exitFound
		},
	}
}

func (a *app) rebuild(ctx context.Context) (upkeep.Totals, error) {
	log, err := a.attach(ctx) // which makes no log where there is none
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
	return upkeep.Rebuild(ctx, a.log)
}
