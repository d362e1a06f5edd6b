package main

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
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/private"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime/policy"
)

func (a *app) replayModel(ctx context.Context, paths []string, f *replayFlags) error {
	set, err := a.sources(ctx, paths, "asking")
	if err != nil {
		return err
	}
	options, scope, err := f.driftOptions(ctx, a.log)
	if err != nil {
		return err
	}
	answers := cmp.Or(f.answers, a.answersUntilDone(f, scope, paths))
	if _, err := os.Stat(answers); err == nil || !f.dryRun {
		if options.Answers, err = drift.OpenAnswers(answers, scope); err != nil {
			return fmt.Errorf("%w; --answers names another", err)
		}
		defer options.Answers.Close()
	}
	if f.dryRun {
		return a.dryRun(ctx, set, options)
	}
	options.Progress = set.Progress
	options.Waiting = func(model, why string, wait time.Duration) {
		a.say(fmt.Sprintf("Waiting for %s, and trying again in %s: %s", model, max(wait.Round(time.Second), time.Second), why))
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM) // as a build server sends it; the runs' folders are then removed
	defer stop()
	report, notes, err := f.runDrift(ctx, set, options)
	notes = f.weigh(notes)
	told := a.tell(notes, 1, withRemedy(err))
	if told == nil {
		told = a.printDrift(f, report, notes)
	}
	_, reported := errors.AsType[exitCode](told)
	switch kept, done := options.Answers.Len(), (told == nil || reported) && !worthResuming(report); {
	case f.answers == "" && (done || kept == 0):
		_ = os.Remove(answers) // at worst, it expires
	case !done && kept > 0:
		a.say(fmt.Sprintf("%s kept in %s. The same command goes on from there.", screen.Count(kept, "answer"), answers))
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return told
}

// worthResuming is false of steps that fail for good, and of those that have failed twice, or the other answers would be reused for ever.
func worthResuming(report *drift.Report) bool {
	spent := &report.Summary.Spent
	return spent.NotAsked > 0 || spent.GaveUp || spent.Passing > 0 && spent.Reused == 0
}

// answersUntilDone names the file for one replay's answers, which goes once that is complete, or has been left for a week.
// Caps, prices and the form of the report may change in between.
func (a *app) answersUntilDone(f *replayFlags, scope string, paths []string) string {
	const expiry = 7 * 24 * time.Hour
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "agentlog"); err != nil || f.answers == "" && os.MkdirAll(dir, 0o700) != nil {
		dir = "."
	}
	if len(paths) == 0 {
		paths = []string{a.log}
	}
	here, _ := os.Getwd() // without it, the paths could not have been read
	which := fmt.Sprint(scope, here, paths, a.filter, f.agent, f.prompt, f.tools, f.samples, f.free)
	if f.all.Changed("temperature") {
		which += fmt.Sprint(" at ", f.temperature)
	}
	if f.free {
		which += fmt.Sprint(f.policy, f.without, f.ignore, slices.DeleteFunc(slices.Clone(f.set), func(set string) bool { return strings.HasPrefix(set, "prices") }))
	}
	path := filepath.Join(dir, fmt.Sprintf("answers-%.8x.jsonl", sha256.Sum256([]byte(which))))
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > expiry {
		_ = os.Remove(path) // if it stays, the report says that answers were reused
	}
	return path
}

func (f *replayFlags) runDrift(ctx context.Context, set *source.Set, options drift.Options) (report *drift.Report, notes source.Notes, err error) {
	if f.save == "" {
		return drift.Run(ctx, set, options)
	}
	if _, err := os.Stat(f.save); err == nil {
		return nil, notes, fmt.Errorf("--save: %s is there already", f.save)
	}
	// It takes its name only when the replay is complete, so that the same command can go on with one that is not.
	file, err := private.CreateTemp(f.save)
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

func withRemedy(err error) error {
	switch {
	case errors.Is(err, drift.ErrNoSchemas):
		return fmt.Errorf("%w; no model was called: give them with --tools FILE or --agent FILE", err)
	case errors.Is(err, policy.ErrNoPrice):
		return fmt.Errorf("%w; no model was called: give them with --set 'prices.NAME={input: 3, output: 15}' or --policy FILE", err)
	}
	return err
}

func (a *app) dryRun(ctx context.Context, set *source.Set, options drift.Options) error {
	plan, notes, err := drift.Estimate(ctx, set, options)
	if err != nil {
		return a.tell(notes, 0, withRemedy(err))
	}
	if err := a.tell(notes, plan.Sessions, nil); err != nil {
		return err
	}
	err = output(a, view.PlanDocument{Plan: plan, Files: view.FilesOf(notes)}, func() *screen.Page { return view.Plan(plan, &options, notes) })
	if plan.Steps == 0 {
		return cmp.Or(err, unreadable(notes), error(exitInconclusive))
	}
	return cmp.Or(err, unreadable(notes))
}

func (a *app) printDrift(f *replayFlags, report *drift.Report, notes source.Notes) error {
	s := &report.Summary
	if s.Sessions == 0 && len(notes.Broken) > 0 { // a page of zeros would mislead
		return exitBadInput
	}
	verdict := s.Verdict(f.maxDrift.value)
	doc := view.DriftDocument{Verdict: verdict, Report: *report, Files: view.FilesOf(notes)}
	err := output(a, doc, func() *screen.Page { return view.Drift(report, f.maxDrift.value, f.findings, notes) })
	written := f.write(
		func() *ci.Report { return view.WithUnread(view.DriftCI(report, f.maxDrift.value), notes) },
		func() *web.Report { return web.DriftReport(report, f.maxDrift.value, notes) },
	)
	switch err = cmp.Or(err, written); {
	case err != nil:
		return err
	case f.checkFlags.wanted() && verdict == replay.Changed:
		return exitFound
	case s.Damaged > 0 || len(notes.Broken) > 0:
		return exitBadInput
	case s.Spent.GaveUp, verdict == replay.Inconclusive && (f.checkFlags.wanted() || s.Changed == 0):
		return exitInconclusive
	}
	return nil
}
