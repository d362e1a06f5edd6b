package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// A report is kept in every checkpoint and shown after every compaction, so it must be short.
const maxReportText, maxReportItems = 1000, 50

// ProgressTool makes the tool report_progress, by which a model proposes a fact as done, and lists its open tasks,
// its lessons and what to check again after an interruption. All of that outlasts any compaction.
//
// A fact counts as confirmed if check returns nil. Its error goes to the model, and nothing of that report is kept.
// It must change nothing, since it is run again after a crash. With a nil check, a fact waits for [Operator.Confirm].
func ProgressTool(check func(ctx context.Context, call Call, fact string) error, options ...ToolOption) Tool {
	kind := eventlog.BuiltinProgress
	if check == nil {
		kind = eventlog.BuiltinProposal
	}
	report := func(ctx context.Context, call Call, r eventlog.ProgressReport) (string, error) {
		switch err := checkReport(r); {
		case err != nil:
			return "", err
		case r.Done == "":
			return "Noted.", nil
		case check == nil:
			return "Noted. It does not count as done until a person confirms it.", nil
		}
		if err := check(ctx, call, r.Done); err != nil {
			return "", fmt.Errorf("it is not confirmed, and nothing of this report is kept: %w", err)
		}
		return "Confirmed.", nil
	}
	const description = "Record your progress whenever a step is done. Your context may be shortened at any time, and this is what you will still know."
	return Func("report_progress", description, report, append([]ToolOption{Read, builtin(kind)}, options...)...)
}

func checkReport(r eventlog.ProgressReport) error {
	texts := slices.Concat([]string{r.Done, r.Lesson}, r.Open, r.Recheck)
	if max(len(r.Open), len(r.Recheck)) > maxReportItems || slices.ContainsFunc(texts, func(text string) bool { return len(text) > maxReportText }) {
		return fmt.Errorf("a list may have %d items, and a text %d bytes", maxReportItems, maxReportText)
	}
	if r.Done == "" && r.Lesson == "" && r.Open == nil && r.Recheck == nil {
		return errors.New("the report is empty")
	}
	return nil
}

// Confirm vouches for a fact that the model has proposed: see [projector.Checkpoint]. Doing so again changes nothing.
func (o *Operator) Confirm(ctx context.Context, session string, fact int, options ...RequestOption) error {
	return o.judgeFact(ctx, session, fact, true, options)
}

// Refute withdraws a fact, whether or not it has been confirmed. The model is told.
func (o *Operator) Refute(ctx context.Context, session string, fact int, options ...RequestOption) error {
	return o.judgeFact(ctx, session, fact, false, options)
}

func (o *Operator) judgeFact(ctx context.Context, session string, id int, holds bool, options []RequestOption) error {
	return o.steer(ctx, session, options, func(s *fold.State, author eventlog.Author) (eventlog.Input, error) {
		judged := &eventlog.FactJudged{Fact: id, Holds: holds, Author: author}
		switch fact := s.Fact(id); {
		case fact == nil:
			return nil, eventlog.Invalid(fmt.Errorf("session %s has no fact %d", session, id))
		case !holds:
			judged.Message = strings.TrimSpace("A person found that this does not hold: " + fact.Text + "\n" + author.Why)
		case fact.Proof != 0:
			return nil, nil
		}
		return judged, nil
	})
}
