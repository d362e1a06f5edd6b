package replaycmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/replay/compare"
)

type compareCommand struct {
	env              *cli.Env
	filter           cli.Filter
	options          compare.Options
	labelsA, labelsB []string
	maxBroken        int
	check, full      bool
	files            reportFiles
}

func newCompareCommand(env *cli.Env) *cobra.Command {
	c := &compareCommand{env: env}
	cmd := &cobra.Command{
		Use:   "compare A B",
		Short: "Compare two sets of sessions, task by task: outcomes, turns, calls, tokens and cost",
		Long: `A and B are each a log, a transcript file or a folder. Their sessions are paired by a label, and several
trials of a task make one pair. An exact test says whether B passes more or less than noise would explain.

Exit codes: 0 done; 1 with --check, a regression; 2 bad usage or unreadable input;
3 no pair has an outcome on both sides, or with --check, a regression could not be ruled out.`,
		Example: `  agentlog compare before/ after/
  agentlog compare before.json after.json --check --junit report.xml
  agentlog compare runs.db runs.db --a-label prompt=v1 --b-label prompt=v2`,
		Args:   cli.Args(2, 2, "two sources, A and B"),
		PreRun: env.KeepPrivate,
		RunE:   c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.options.PairBy, "pair-by", compare.DefaultPairBy, "the `LABEL` that names a session's task")
	flags.StringArrayVar(&c.labelsA, "a-label", nil, "of A, only sessions with this `KEY=VALUE`; may be repeated")
	flags.StringArrayVar(&c.labelsB, "b-label", nil, "of B, only sessions with this `KEY=VALUE`; may be repeated")
	flags.BoolVar(&c.check, "check", false, "exit with 1 if B passes less than A, beyond noise")
	flags.Float64Var(&c.options.Alpha, "alpha", compare.DefaultAlpha, "a two-sided p-value up to `P` is beyond noise")
	flags.IntVar(&c.maxBroken, "max-broken", 0, "with --check, also exit with 1 if more than `N` pairs are broken, noise or not")
	flags.BoolVar(&c.full, "full", false, "do not shorten lists")
	c.files.addTo(cmd)
	c.filter.AddTo(cmd)
	return cmd
}

func (c *compareCommand) validate(limited bool) error {
	switch {
	case limited && !c.check:
		return errors.New("--max-broken needs --check")
	case c.options.Alpha == 0:
		return errors.New("alpha must be between 0 and 1, not 0")
	case limited:
		c.options.MaxBroken = &c.maxBroken
	}
	return cmp.Or(c.options.Validate(), c.files.check())
}

func (c *compareCommand) run(cmd *cobra.Command, paths []string) error {
	if err := c.validate(cmd.Flags().Changed("max-broken")); err != nil {
		return cli.UsageError(cmd, err)
	}
	sideA, err := c.readSide(cmd, paths[0], "--a-label", c.labelsA)
	if err != nil {
		return err
	}
	sideB, err := c.readSide(cmd, paths[1], "--b-label", c.labelsB)
	if err != nil {
		return err
	}
	report, err := compare.Sets(sideA.Sessions, sideB.Sessions, c.options)
	if err != nil {
		return err
	}
	result := reportview.Comparison{Report: report, A: sideA, B: sideB}
	err = cli.Print(c.env, result.Document(), func() *screen.Page { return result.Page(c.full) })
	if err = cmp.Or(err, c.files.write(result.ForCI, func() *web.Report { return web.CompareReport(&result) })); err != nil {
		return err
	}
	switch verdict := report.Summary.Verdict; {
	case c.check && verdict == compare.Regression:
		return cli.ExitFound
	case len(result.Notes().Broken) > 0:
		return cli.ExitBadInput
	case report.Summary.PValue == nil, c.check && verdict == compare.Inconclusive:
		return cli.ExitInconclusive
	}
	return nil
}

func (c *compareCommand) readSide(cmd *cobra.Command, path, flag string, labels []string) (side reportview.ComparedSet, err error) {
	set, err := c.env.Sources.Open(cmd.Context(), []string{path}, c.filter, "reading")
	if err != nil {
		return side, err
	}
	if set.Filter.Labels, err = plan.Labels(slices.Concat(c.filter.Labels(), labels)); err != nil {
		return side, fmt.Errorf("%s: %w", flag, err)
	}
	side = reportview.ComparedSet{Source: path, Labels: set.Filter.Labels}
	sessions, notes, err := c.env.Sources.Settled(cmd.Context(), set, 0)
	for _, s := range sessions {
		side.Sessions = append(side.Sessions, s.Own())
	}
	side.Notes = notes
	return side, err
}
