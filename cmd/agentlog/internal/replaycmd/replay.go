package replaycmd

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/ci"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
)

type replayCommand struct {
	env    *cli.Env
	filter cli.Filter
	policyFlags
	modelFlags
	check    checkFlags
	expected expectFlags
	files    reportFiles
	findings int
}

func newReplayCommand(env *cli.Env) *cobra.Command {
	c := &replayCommand{env: env}
	cmd := &cobra.Command{
		Use:   "replay [SOURCE...]",
		Short: "Check that sessions replay exactly, or try another policy or model on them",
		Long: `With no policy flag, replay feeds each session's recorded inputs to today's runtime and checks that it
decides the same. With one, it asks those controls at each gate of the recordings, and reports what
would have changed. Neither calls a model or a tool.

With --model it sends the recordings to that model, which costs money, and reports where it acts differently:
at each recorded step, or with --free in a whole run on the recorded tool results. No tool is ever run.

--never and --expect hold the recordings, or with --model that model, to conditions in the language of rules.
They alone then decide the exit code.

Exit codes: 0 done; 1 a mismatch, damage, a broken expectation, or with --check a change; 2 bad usage or
unreadable input; 3 none of those, but nothing was evaluated or part of it was inconclusive or not judged.`,
		Example: `  agentlog replay
  agentlog replay ~/.claude/projects --policy policy.yaml
  agentlog replay --set budget.turns=20 --without drift.repeat --check
  agentlog replay runs/ --sweep budget.turns=10,20,40
  agentlog replay --never 'tool == "refund" && args.amount > 200' --expect 'called("get_order")'
  agentlog replay --model openai:gpt-5 --baseline anthropic:claude-sonnet-4-6 --samples 3 --dry-run
  agentlog replay --model openai:gpt-5 --free --without drift.repeat --max-calls 500`,
		PreRun: env.KeepPrivate,
		RunE:   c.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.policy, "policy", nil, "backtest this policy `FILE`, or a built-in policy, in place of each session's own")
	flags.StringArrayVar(&c.set, "set", nil, "backtest with `KEY=VALUE` changed, such as budget.turns=20; may be repeated")
	flags.StringArrayVar(&c.without, "without", nil, "backtest without a `CONTROL`, such as drift.repeat or rules.NAME; may be repeated")
	flags.StringArrayVar(&c.sweep, "sweep", nil, "backtest each of `KEY=A,B,C`, side by side")
	flags.BoolVar(&c.check.checked, "check", false, "exit with 1 if any session changes, or with --baseline, for drift beyond noise")
	flags.Var(&c.check.maxChanged, "max-changed", "check a backtest, and let `N` sessions change, or N%")
	flags.Var(&c.check.maxChangedPassed, "max-changed-passed", "the same for `N` of the sessions that had passed")
	flags.Var(&c.check.maxDrift, "max-drift", "check a model replay, and let this `SHARE` of the steps drift, such as 5%")
	c.expected.addTo(cmd)
	c.files.addTo(cmd)
	c.addTo(cmd)
	flags.SortFlags = false
	flags.IntVar(&c.findings, "findings", 4, "show `N` first findings, or 0 for each control's first in every session")
	c.filter.AddTo(cmd)
	return cmd
}

func (c *replayCommand) run(cmd *cobra.Command, paths []string) error {
	if err := c.expected.read(); err != nil {
		return err
	}
	c.check.checked = c.check.checked || c.expected.given()
	if err := cmp.Or(c.expectationConflict(), c.conflict(), c.files.check()); err != nil {
		return cli.UsageError(cmd, err)
	}
	if c.findings < 0 {
		return cli.UsageError(cmd, errors.New("--findings cannot be negative"))
	}
	if c.wantsModel() {
		return c.replayModel(cmd.Context(), paths)
	}
	p, err := c.plan()
	if err != nil {
		return err
	}
	if p.Exact() && (c.check.maxChanged.given || c.check.maxChangedPassed.given) {
		return cli.UsageError(cmd, errors.New("an exact replay allows no change; a threshold needs --policy, --set or --without"))
	}
	set, err := c.env.Sources.Open(cmd.Context(), paths, c.filter, "replaying")
	if err != nil {
		return err
	}
	options := replay.Options{Candidates: p.Candidates, Expectations: c.expected.list}
	examples := cmp.Or(c.findings, math.MaxInt)
	if !c.env.JSON && !c.files.wanted() {
		options.Examples = examples
	}
	reports, notes, err := replay.Run(cmd.Context(), set, options)
	if err != nil {
		return c.env.Sources.Finish(notes, 0, err)
	}
	notes = c.tighten(notes)
	if c.expected.given() {
		return c.reportExpectations(p, &reports[0], notes)
	}
	exit := replayExit(reports, notes, p.Exact(), &c.check)
	if c.env.Sources.Finish(notes, reports[0].Summary.Sessions, nil) != nil { // nothing could be read, so there is no report
		return exit
	}
	written := c.files.write(
		func() *ci.Report { return reportview.WithUnread(replayCI(p, reports, &c.check), notes) },
		func() *web.Report { return web.ReplayReport(p, reports, notes) },
	)
	for i := 0; i < len(reports) && !c.env.JSON && options.Examples == 0; i++ {
		reports[i].KeepExamples(examples)
	}
	return cmp.Or(c.printReplay(p, reports, notes), written, exit)
}

// policyFlags say which policy a backtest tries.
type policyFlags struct {
	policy, sweep []string // These are lists so that a second value is an error, and does not replace the first.
	set, without  []string
}

func (f *policyFlags) plan() (p *plan.Plan, err error) {
	if len(f.policy) > 1 || len(f.sweep) > 1 {
		return nil, errors.New("--policy and --sweep may each be given once")
	}
	asked := plan.Request{Without: f.without, Set: f.set}
	if len(f.policy) > 0 {
		asked.Name = f.policy[0]
		if asked.Policy, err = policyfile.Load(asked.Name); err != nil {
			return nil, err
		}
	}
	if len(f.sweep) > 0 {
		asked.Sweep = &f.sweep[0]
	}
	return asked.Plan()
}

// replayCI makes one report for a build server from the backtests of a plan.
func replayCI(p *plan.Plan, reports []replay.Report, check *checkFlags) *ci.Report {
	result := &ci.Report{Title: p.Heading()}
	for i := range reports {
		name := ""
		if p.SweepKey != "" {
			name = p.SweepKey + "=" + p.SweepValues[i] + ": "
		}
		reportview.AddReplay(result, name, &reports[i], check.verdictOn(&reports[i]))
	}
	return result
}

func (c *replayCommand) printReplay(p *plan.Plan, reports []replay.Report, notes source.Notes) error {
	if p.SweepKey == "" {
		return cli.Print(c.env, reportview.ReplayDocument{Report: reports[0], Files: view.FilesOf(notes)}, func() *screen.Page { return reportview.Replay(p, reports, notes) })
	}
	return cli.Print(c.env, reportview.SweepOf(p, reports, notes), func() *screen.Page {
		page := reportview.Replay(p, reports, notes)
		page.Gap()
		page.Line(screen.Quiet("For one value's findings, give --set " + p.SweepKey + "=VALUE in place of --sweep."))
		return page
	})
}

// replayExit returns the exit code of an exact replay or a backtest.
func replayExit(reports []replay.Report, notes source.Notes, exact bool, check *checkFlags) error {
	changed, damaged, verdicts := false, false, map[replay.Verdict]bool{}
	for i := range reports {
		s := &reports[i].Summary
		changed, damaged, verdicts[check.verdictOn(&reports[i])] = changed || s.Changed > 0, damaged || s.Damaged > 0, true
	}
	switch {
	case verdicts[replay.Changed] && (exact || check.wanted()), exact && slices.ContainsFunc(notes.Broken, isDamage):
		return cli.ExitFound
	case damaged || len(notes.Broken) > 0:
		return cli.ExitBadInput
	case verdicts[replay.Inconclusive] && (check.wanted() || !changed):
		return cli.ExitInconclusive
	}
	return nil
}

func isDamage(note source.Note) bool { return errors.Is(note, eventlog.ErrDamaged) }
