package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/internal/totals"
)

var groupings = []string{string(tally.ByDay), string(tally.ByModel), string(tally.ByProject), string(tally.ByTool)}

func (a *app) statsCommand() *cobra.Command {
	var by string
	cmd := a.chooses(&cobra.Command{
		Use:     "stats [SOURCE...]",
		Short:   "Add up turns, calls, tokens and cost",
		Example: "  agentlog stats ~/.claude/projects --since 30d --by day",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if cmd.Flags().Changed("by") && !slices.Contains(groupings, by) {
				return usageError(cmd, fmt.Errorf("--by: want day, model, project or tool, not %q", by))
			}
			return a.stats(cmd, paths, tally.Grouping(by))
		},
	})
	flags := cmd.Flags()
	flags.StringVar(&by, "by", "", "break the totals down by `KIND`: day, model, project or tool")
	flags.Lookup("since").Usage = "only what was spent from this `TIME` on: 2026-03-01, RFC 3339, or an age such as 7d"
	flags.Lookup("until").Usage = "only what was spent before this `TIME`; a date includes its day"
	_ = cmd.RegisterFlagCompletionFunc("by", oneOf(groupings...)) // the flag exists, and is new
	return cmd
}

func (a *app) stats(cmd *cobra.Command, paths []string, by tally.Grouping) error {
	set, err := a.sources(cmd.Context(), paths, "counting")
	if err != nil {
		return err
	}
	report, notes, err := totals.Count(cmd.Context(), set, by)
	if err = a.tell(notes, report.Sessions, err); err != nil {
		return err
	}
	text := func() *screen.Page { return view.Stats(report, by, notes) }
	return cmp.Or(output(a, view.StatsOf(report, by, notes), text), unreadable(notes))
}
