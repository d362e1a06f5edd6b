package main

import (
	"cmp"
	"math"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
)

type replayFlags struct {
	policy, sweep []string // lists, so that a second one is an error and does not replace the first
	set, without  []string
	check         bool
	findings      int
}

func (a *app) replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay [SOURCE...]",
		Short: "Check that sessions replay exactly, or backtest a policy on them",
		Long: `With no policy flag, replay feeds each session's recorded inputs to today's runtime and checks that it
decides the same. With one, it asks those controls at each gate of the recordings, and reports what
would have changed. Neither calls a model or a tool.

Exit codes: 0 done; 1 a mismatch or damage, or with --check a change; 2 bad usage or unreadable input;
3 no change found, but nothing was evaluated or part of it was inconclusive.`,
		Example: `  agentlog replay
  agentlog replay ~/.claude/projects --policy policy.yaml
  agentlog replay --set budget.turns=20 --without drift.repeat --check
  agentlog replay runs/ --sweep budget.turns=10,20,40`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.replay(cmd, paths, &f) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.policy, "policy", nil, "backtest this policy `FILE` in place of each session's own")
	flags.StringArrayVar(&f.set, "set", nil, "backtest with `KEY=VALUE` changed, such as budget.turns=20; may be repeated")
	flags.StringArrayVar(&f.without, "without", nil, "backtest without a `CONTROL`, such as drift.repeat or rules.NAME; may be repeated")
	flags.StringArrayVar(&f.sweep, "sweep", nil, "backtest each of `KEY=A,B,C`, side by side")
	flags.BoolVar(&f.check, "check", false, "exit with 1 if any session changes")
	flags.IntVar(&f.findings, "findings", 4, "show `N` first findings, or 0 for each control's first in every session")
	return a.chooses(cmd)
}

func (a *app) replay(cmd *cobra.Command, paths []string, f *replayFlags) error {
	plan, err := f.plan()
	if err != nil {
		return err
	}
	set, err := a.sources(paths, "replaying")
	if err != nil {
		return err
	}
	options := replay.Options{Candidates: plan.candidates}
	if !a.json {
		options.Examples = cmp.Or(max(f.findings, 0), math.MaxInt)
	}
	reports, notes, err := replay.Run(cmd.Context(), set, options)
	if err != nil {
		return a.tell(notes, 0, err)
	}
	exit := replayExit(reports, notes, len(plan.candidates) == 0, f.check)
	if a.tell(notes, reports[0].Summary.Sessions, nil) != nil { // nothing could be read, so there is no report
		return exit
	}
	return cmp.Or(a.printReplay(plan, reports, notes), exit)
}

func (a *app) printReplay(plan *replayPlan, reports []replay.Report, notes source.Notes) error {
	if plan.sweepKey != "" {
		sweep := &view.SweepDocument{Key: plan.sweepKey, Files: view.FilesOf(notes)}
		for i, value := range plan.sweepValues {
			sweep.Runs = append(sweep.Runs, view.SweepRun{Value: value, Report: reports[i]})
		}
		return output(a, sweep, func() *screen.Page { return view.Sweep(plan.title, sweep, notes) })
	}
	return output(a, view.ReplayDocument{Report: reports[0], Files: view.FilesOf(notes)}, func() *screen.Page {
		if len(plan.candidates) == 0 {
			return view.Exact(&reports[0], notes)
		}
		return view.Backtest(plan.title, &reports[0], notes)
	})
}

func replayExit(reports []replay.Report, notes source.Notes, exact, check bool) error {
	changed, damaged, conclusive := false, false, true
	for i := range reports {
		s := &reports[i].Summary
		changed, damaged, conclusive = changed || s.Changed > 0, damaged || s.Damaged > 0, conclusive && reports[i].Conclusive()
	}
	switch {
	case changed && (exact || check), exact && damagedFiles(notes) > 0:
		return exitFound
	case damaged || len(notes.Broken) > 0:
		return exitBadInput
	case !changed && !conclusive:
		return exitInconclusive
	}
	return nil
}
