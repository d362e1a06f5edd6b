package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/projector"
)

func (a *app) statsCommand() *cobra.Command {
	return a.chooses(&cobra.Command{
		Use:     "stats [SOURCE...]",
		Short:   "Add up turns, calls, tokens and cost",
		Example: "  agentlog stats ~/.claude/projects --since 30d",
		RunE:    a.stats,
	})
}

func (a *app) stats(cmd *cobra.Command, paths []string) error {
	set, err := a.sources(cmd.Context(), paths, "counting")
	if err != nil {
		return err
	}
	var totals projector.Totals
	notes, err := a.summaries(cmd.Context(), set, func(s projector.Summary, _ string) error {
		totals.Add(s)
		return nil
	})
	if err != nil {
		return err
	}
	return cmp.Or(output(a, view.StatsOf(&totals, notes), func() *screen.Page { return view.Stats(&totals, notes) }), unreadable(notes))
}
