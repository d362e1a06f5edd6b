package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/replay/compare"
)

type compareFlags struct {
	options          compare.Options
	labelsA, labelsB []string
	maxBroken        int
	check, full      bool
	ci               ciFlags
}

func (a *app) compareCommand() *cobra.Command {
	var f compareFlags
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
		Args: operands(2, 2, "two sources, A and B"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := f.validate(cmd.Flags().Changed("max-broken")); err != nil {
				return usageError(cmd, err)
			}
			return a.compare(cmd, paths[0], paths[1], &f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.PairBy, "pair-by", compare.DefaultPairBy, "the `LABEL` that names a session's task")
	flags.StringArrayVar(&f.labelsA, "a-label", nil, "of A, only sessions with this `KEY=VALUE`; may be repeated")
	flags.StringArrayVar(&f.labelsB, "b-label", nil, "of B, only sessions with this `KEY=VALUE`; may be repeated")
	flags.BoolVar(&f.check, "check", false, "exit with 1 if B passes less than A, beyond noise")
	flags.Float64Var(&f.options.Alpha, "alpha", compare.DefaultAlpha, "a two-sided p-value up to `P` is beyond noise")
	flags.IntVar(&f.maxBroken, "max-broken", 0, "with --check, also exit with 1 if more than `N` pairs are broken, noise or not")
	flags.BoolVar(&f.full, "full", false, "do not shorten lists")
	f.ci.addTo(cmd)
	return a.chooses(cmd)
}

func (f *compareFlags) validate(limited bool) error {
	switch {
	case limited && !f.check:
		return errors.New("--max-broken needs --check")
	case f.options.Alpha == 0:
		return errors.New("alpha must be between 0 and 1, not 0")
	case limited:
		f.options.MaxBroken = &f.maxBroken
	}
	return cmp.Or(f.options.Validate(), f.ci.check())
}

func (a *app) compare(cmd *cobra.Command, pathA, pathB string, f *compareFlags) error {
	sideA, err := a.compareSide(cmd, pathA, "--a-label", f.labelsA)
	if err != nil {
		return err
	}
	sideB, err := a.compareSide(cmd, pathB, "--b-label", f.labelsB)
	if err != nil {
		return err
	}
	report, err := compare.Sets(sideA.Sessions, sideB.Sessions, f.options)
	if err != nil {
		return err
	}
	c := view.Comparison{Report: report, A: sideA, B: sideB}
	err = output(a, c.Document(), func() *screen.Page { return c.Page(f.full) })
	if err = cmp.Or(err, f.ci.write(c.ForCI, func() *web.Report { return web.CompareReport(&c) })); err != nil {
		return err
	}
	switch verdict := report.Summary.Verdict; {
	case f.check && verdict == compare.Regression:
		return exitFound
	case len(c.Notes().Broken) > 0:
		return exitBadInput
	case report.Summary.PValue == nil, f.check && verdict == compare.Inconclusive:
		return exitInconclusive
	}
	return nil
}

func (a *app) compareSide(cmd *cobra.Command, path, flag string, labels []string) (side view.ComparedSet, err error) {
	set, err := a.sources(cmd.Context(), []string{path}, "reading")
	if err != nil {
		return side, err
	}
	if set.Filter.Labels, err = plan.Labels(slices.Concat(a.filter.labels, labels)); err != nil {
		return side, fmt.Errorf("%s: %w", flag, err)
	}
	side = view.ComparedSet{Source: path, Labels: set.Filter.Labels}
	sessions, notes, err := a.settled(cmd.Context(), set, 0)
	for _, s := range sessions {
		side.Sessions = append(side.Sessions, s.Own())
	}
	side.Notes = notes
	return side, err
}
