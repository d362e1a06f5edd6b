package replaycmd

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/ci"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

// expectFlags say what the sessions, or a model, are held to.
type expectFlags struct {
	never, expect, files []string

	list []expect.Expectation // all of them, once they have been read
}

func (f *expectFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.never, "never", nil, "exit with 1 if any call, run or not, meets this `CONDITION`; may be repeated")
	flags.StringArrayVar(&f.expect, "expect", nil,
		"exit with 1 unless each finished session meets this `CONDITION`, which also sees answer; may be repeated")
	flags.StringArrayVar(&f.files, "expectations", nil, "read both kinds from this YAML `FILE`; may be repeated")
}

func (f *expectFlags) given() bool { return len(f.list) > 0 }

// read checks the conditions and reads the files, before any session is read or any model is asked.
func (f *expectFlags) read() error {
	for _, path := range f.files {
		list, err := expect.Load(path)
		if err != nil {
			return fmt.Errorf("--expectations: %w", err)
		}
		f.add(list...)
	}
	for _, condition := range f.never {
		if err := f.addFlag("--never", condition, expect.Expectation{Never: condition}); err != nil {
			return err
		}
	}
	for _, condition := range f.expect {
		if err := f.addFlag("--expect", condition, expect.Expectation{Expect: condition}); err != nil {
			return err
		}
	}
	return nil
}

func (f *expectFlags) addFlag(flag, condition string, e expect.Expectation) error {
	if strings.TrimSpace(condition) == "" {
		return fmt.Errorf("%s needs a condition, and was given an empty one", flag)
	}
	if err := e.Validate(); err != nil {
		return fmt.Errorf("%s '%.200s': %w", flag, condition, err)
	}
	f.add(e)
	return nil
}

// add passes over an expectation that has been given already.
func (f *expectFlags) add(list ...expect.Expectation) {
	for _, e := range list {
		if !slices.ContainsFunc(f.list, func(other expect.Expectation) bool { return reflect.DeepEqual(e, other) }) {
			f.list = append(f.list, e)
		}
	}
}

// expectationConflict reports a flag that has no meaning once expectations decide the exit code.
func (c *replayCommand) expectationConflict() error {
	switch {
	case !c.expected.given():
		return nil
	case c.check.maxChanged.given || c.check.maxChangedPassed.given || c.check.maxDrift.given:
		return errors.New("with expectations, only they decide the exit code; check --max-changed or --max-drift in a replay of its own")
	case len(c.sweep) > 0:
		return errors.New("--sweep cannot go with expectations, which no value of it would change")
	}
	return nil
}

// tighten adds to what a check fails on. With expectations, that is also an empty file of sessions, such as a failed
// export leaves: the incident that it should have held would go unjudged.
func (c *replayCommand) tighten(notes source.Notes) source.Notes {
	if notes = c.check.tighten(notes); !c.expected.given() {
		return notes
	}
	skipped := notes.Skipped
	notes.Skipped = nil
	for _, note := range skipped {
		if filepath.Ext(note.File) == ".jsonl" && errors.Is(note, transcript.ErrEmpty) {
			notes.Broken = append(notes.Broken, note)
		} else {
			notes.Skipped = append(notes.Skipped, note)
		}
	}
	return notes
}

// runsFree reports whether a replay against a model makes free runs.
func (c *replayCommand) runsFree() bool {
	return c.free || slices.ContainsFunc(c.expected.list, func(e expect.Expectation) bool { return e.Expect != "" })
}

// reportExpectations reports on the recordings, and on any backtest that went with that.
func (c *replayCommand) reportExpectations(p *plan.Plan, report *replay.Report, notes source.Notes) error {
	if err := c.env.Sources.Finish(notes, report.Summary.Sessions, nil); err != nil { // nothing could be read
		return err
	}
	judged := reportview.JudgedRecordings(p, report, notes)
	doc := reportview.ReplayDocument{Status: judged.Status(), Report: *report, Files: view.FilesOf(notes)}
	return c.reportJudged(judged, doc, report.Summary.Damaged, notes)
}

// reportModelExpectations reports on a live model.
func (c *replayCommand) reportModelExpectations(report *drift.Report, notes source.Notes) error {
	judged := reportview.JudgedModel(report, notes)
	doc := reportview.DriftDocument{Status: judged.Status(), Verdict: report.Summary.Verdict(0), Report: *report, Files: view.FilesOf(notes)}
	return c.reportJudged(judged, doc, report.Summary.Damaged, notes)
}

func (c *replayCommand) reportJudged(judged *reportview.Judged, doc any, damaged int, notes source.Notes) error {
	printed := cli.Print(c.env, doc, func() *screen.Page { return judged.Page(c.findings) })
	written := c.files.write(
		func() *ci.Report { return reportview.WithUnread(judged.CI(), notes) },
		func() *web.Report { return web.ExpectationsReport(judged) },
	)
	switch err := cmp.Or(printed, written); {
	case err != nil:
		return err
	case judged.Status() == expect.Broken:
		return cli.ExitFound
	case damaged > 0 || len(notes.Broken) > 0:
		return cli.ExitBadInput
	case judged.Status() == expect.NotJudged:
		return cli.ExitInconclusive
	}
	return nil
}
