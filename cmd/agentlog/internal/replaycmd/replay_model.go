package replaycmd

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/ci"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime/policy"
)

// replayModel sends the recordings to a live model. Its answers are kept in a file, so that a rerun can go on from there.
func (c *replayCommand) replayModel(ctx context.Context, paths []string) error {
	set, err := c.env.Sources.Open(ctx, paths, c.filter, "asking")
	if err != nil {
		return err
	}
	options, scope, err := c.driftOptions(ctx)
	if err != nil {
		return err
	}
	answers := cmp.Or(c.answers, c.tempAnswersPath(scope, paths))
	if _, err := os.Stat(answers); err == nil || !c.dryRun {
		if options.Answers, err = drift.OpenAnswers(answers, scope); err != nil {
			return fmt.Errorf("%w; --answers names another", err)
		}
		defer options.Answers.Close()
	}
	if c.dryRun {
		return c.estimate(ctx, set, options)
	}
	options.Progress = set.Progress
	options.Waiting = func(model, why string, wait time.Duration) {
		c.env.Warn(fmt.Sprintf("Waiting for %s, and trying again in %s: %s", model, max(wait.Round(time.Second), time.Second), why))
	}
	// A build server sends this. The runs' folders are then still removed.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	report, notes, err := c.runDrift(ctx, set, options)
	notes = c.tighten(notes)
	result := c.env.Sources.Finish(notes, 1, withRemedy(err))
	if result == nil {
		result = c.printDrift(report, notes)
	}
	_, reported := errors.AsType[cli.ExitCode](result)
	switch kept, done := options.Answers.Len(), (result == nil || reported) && !worthResuming(report); {
	case c.answers == "" && (done || kept == 0):
		_ = os.Remove(answers) // If this fails, the file expires later.
	case !done && kept > 0:
		c.env.Warn(fmt.Sprintf("%s kept in %s. The same command goes on from there.", screen.Count(kept, "answer"), answers))
	}
	if ctx.Err() != nil {
		return cli.ExitInterrupted
	}
	return result
}

// worthResuming reports whether running the command again could complete the replay. Steps that fail for good, or have
// now failed twice, do not count. Otherwise the kept answers would be reused for ever.
func worthResuming(report *drift.Report) bool {
	spent := &report.Summary.Spent
	return spent.NotAsked > 0 || spent.GaveUp || spent.Passing > 0 && spent.Reused == 0
}

// tempAnswersPath names the file that keeps one replay's answers until the replay is complete, or has been left for a
// week. The name depends only on what changes the answers, so caps, prices and the form of the report may differ
// between runs.
func (c *replayCommand) tempAnswersPath(scope string, paths []string) string {
	const expiry = 7 * 24 * time.Hour
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "agentlog"); err != nil || c.answers == "" && os.MkdirAll(dir, 0o700) != nil {
		dir = "."
	}
	if len(paths) == 0 {
		paths = []string{c.env.Log.Name}
	}
	here, _ := os.Getwd() // If this failed, the paths could not have been read.
	key := fmt.Sprint(scope, here, paths, c.filter, c.agent, c.prompt, c.tools, c.samples, c.runsFree())
	if c.all.Changed("temperature") {
		key += fmt.Sprint(" at ", c.temperature)
	}
	if c.runsFree() {
		key += fmt.Sprint(c.policy, c.without, c.ignore, slices.DeleteFunc(slices.Clone(c.set), func(set string) bool { return strings.HasPrefix(set, "prices") }))
	}
	path := filepath.Join(dir, fmt.Sprintf("answers-%.8x.jsonl", sha256.Sum256([]byte(key))))
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > expiry {
		_ = os.Remove(path) // If the file stays, the report says that answers were reused.
	}
	return path
}

// runDrift runs the replay, and with --save also exports the free runs.
func (c *replayCommand) runDrift(ctx context.Context, set *source.Set, options drift.Options) (report *drift.Report, notes source.Notes, err error) {
	if c.save == "" {
		return drift.Run(ctx, set, options)
	}
	if _, err := os.Stat(c.save); err == nil {
		return nil, notes, fmt.Errorf("--save: %s is there already", c.save)
	}
	// The file gets its name only once the replay is complete, so that the same command can resume an incomplete one.
	file, err := atomicfile.Create(c.save)
	if err != nil {
		return nil, notes, fmt.Errorf("--save: %w", err)
	}
	defer file.Discard()
	out := bufio.NewWriter(file)
	options.Save = func(session string, records iter.Seq2[eventlog.Record, error]) error {
		return transcript.Export(out, session, records)
	}
	report, notes, err = drift.Run(ctx, set, options)
	if err = cmp.Or(err, out.Flush()); err == nil && !worthResuming(report) {
		err = file.Replace()
	}
	return report, notes, err
}

// withRemedy adds to an error the flags that would avoid it.
func withRemedy(err error) error {
	switch {
	case errors.Is(err, drift.ErrNoSchemas):
		return fmt.Errorf("%w; no model was called: give them with --tools FILE or --agent FILE", err)
	case errors.Is(err, policy.ErrNoPrice):
		return fmt.Errorf("%w; no model was called: give them with --set 'prices.NAME={input: 3, output: 15}' or --policy FILE", err)
	}
	return err
}

// estimate is --dry-run.
func (c *replayCommand) estimate(ctx context.Context, set *source.Set, options drift.Options) error {
	plan, notes, err := drift.Estimate(ctx, set, options)
	if err != nil {
		return c.env.Sources.Finish(notes, 0, withRemedy(err))
	}
	if err := c.env.Sources.Finish(notes, plan.Sessions, nil); err != nil {
		return err
	}
	options.Free = c.runsFree()
	err = cli.Print(c.env, reportview.PlanDocument{Plan: plan, Files: view.FilesOf(notes)}, func() *screen.Page { return reportview.Plan(plan, &options, notes) })
	if plan.Steps == 0 {
		return cmp.Or(err, cli.ExitIfUnreadable(notes), error(cli.ExitInconclusive))
	}
	return cmp.Or(err, cli.ExitIfUnreadable(notes))
}

func (c *replayCommand) printDrift(report *drift.Report, notes source.Notes) error {
	s := &report.Summary
	if s.Sessions == 0 && len(notes.Broken) > 0 { // A report full of zeros would mislead.
		return cli.ExitBadInput
	}
	if c.expected.given() {
		return c.reportModelExpectations(report, notes)
	}
	verdict := s.Verdict(c.check.maxDrift.value)
	doc := reportview.DriftDocument{Verdict: verdict, Report: *report, Files: view.FilesOf(notes)}
	err := cli.Print(c.env, doc, func() *screen.Page { return reportview.Drift(report, c.check.maxDrift.value, c.findings, notes) })
	written := c.files.write(
		func() *ci.Report {
			return reportview.WithUnread(reportview.DriftCI(report, c.check.maxDrift.value), notes)
		},
		func() *web.Report { return web.DriftReport(report, c.check.maxDrift.value, notes) },
	)
	switch err = cmp.Or(err, written); {
	case err != nil:
		return err
	case c.check.wanted() && verdict == replay.Changed:
		return cli.ExitFound
	case s.Damaged > 0 || len(notes.Broken) > 0:
		return cli.ExitBadInput
	case s.Spent.GaveUp, verdict == replay.Inconclusive && (c.check.wanted() || s.Changed == 0):
		return cli.ExitInconclusive
	}
	return nil
}
