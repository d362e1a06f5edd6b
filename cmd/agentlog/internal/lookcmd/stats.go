package lookcmd

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/internal/totals"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/internal/tally"
)

type statsCommand struct {
	env    *cli.Env
	filter cli.Filter
	by     string
}

// groupings are the values of --by.
var groupings = []string{string(tally.ByDay), string(tally.ByModel), string(tally.ByProject), string(tally.ByTool)}

func newStatsCommand(env *cli.Env) *cobra.Command {
	c := &statsCommand{env: env}
	cmd := &cobra.Command{
		Use:     "stats [SOURCE...]",
		Short:   "Add up turns, calls, tokens and cost",
		Example: "  agentlog stats ~/.claude/projects --since 30d --by day",
		RunE:    c.run,
	}
	c.filter.AddTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.by, "by", "", "break the totals down by `KIND`: day, model, project or tool")
	flags.Lookup("since").Usage = "only what was spent from this `TIME` on: 2026-03-01, RFC 3339, or an age such as 7d"
	flags.Lookup("until").Usage = "only what was spent before this `TIME`; a date includes its day"
	cli.CompleteFlag(cmd, "by", groupings...)
	return cmd
}

func (c *statsCommand) run(cmd *cobra.Command, paths []string) error {
	if cmd.Flags().Changed("by") && !slices.Contains(groupings, c.by) {
		return cli.UsageError(cmd, fmt.Errorf("--by: want day, model, project or tool, not %q", c.by))
	}
	by := tally.Grouping(c.by)
	set, err := c.env.Sources.Open(cmd.Context(), paths, c.filter, "counting")
	if err != nil {
		return err
	}
	report, notes, err := totals.Count(cmd.Context(), set, by)
	if err = c.env.Sources.Finish(notes, report.Sessions, err); err != nil {
		return err
	}
	text := func() *screen.Page { return reportview.Stats(report, by, notes) }
	return cmp.Or(cli.Print(c.env, reportview.StatsOf(report, by, notes), text), cli.ExitIfUnreadable(notes))
}
