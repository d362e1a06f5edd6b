package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

// This file has the tools with which the planner and the evaluator submit their results, and the checks on those
// results.

type plan struct {
	Features []plannedFeature `json:"features" jsonschema:"The features to add to the list, in the order in which to build them"`
	Init     string           `json:"init,omitempty" jsonschema:"The text of init.sh. Leave it out if the workspace has one"`
	Smoke    string           `json:"smoke,omitempty" jsonschema:"The smoke check, on one line. Leave it out if the team has one"`
}

type plannedFeature struct {
	Description string   `json:"description" jsonschema:"What it does, beginning with a short sentence"`
	Criteria    []string `json:"criteria" jsonschema:"What must hold for it to pass"`
	Done        bool     `json:"done,omitempty" jsonschema:"Set if the notes of earlier work say that it is done. It is checked all the same"`
}

type verdict struct {
	Passes   bool   `json:"passes" jsonschema:"Whether every criterion holds"`
	Check    string `json:"check" jsonschema:"The command that shows it, exactly as you gave it to shell"`
	Feedback string `json:"feedback" jsonschema:"What you tried and saw. For a failure, all that it takes to mend it"`
}

func submits[Args any](name, description string, validate func(context.Context, runtime.Call, Args) error) runtime.Tool {
	received := func(context.Context, runtime.Call, Args) (string, error) { return "Received.", nil }
	return runtime.Func(name, description, received, runtime.Read, runtime.Submits, runtime.Validate(validate))
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func (t *Team) planTool() runtime.Tool {
	return submits("submit_plan", "End your work by handing in the plan.", func(ctx context.Context, call runtime.Call, p plan) error {
		planner, err := fold.Load(ctx, t.log, call.Session)
		if err != nil {
			return err
		}
		listed, err := withBoard(ctx, t, planner.Started().Parent, func(b *board) (int, error) { return len(b.features), nil })
		if err != nil {
			return err
		}
		return p.check(listed)
	})
}

func (p *plan) check(listed int) error {
	switch total := listed + len(p.Features); {
	case total == 0 || total > maxFeatures:
		return fmt.Errorf("the list must have from 1 to %d features in all, and would have %d", maxFeatures, total)
	case strings.ContainsAny(p.Smoke, "\r\n"):
		return errors.New("the smoke check must be one line")
	case strings.Contains(p.Init+p.Smoke, eventlog.Masked):
		return errors.New("a command cannot hold a masked secret")
	}
	if err := leavesGitAlone(p.Smoke); err != nil {
		return fmt.Errorf("the smoke check: %w", err)
	}
	if err := leavesGitAlone(p.Init); err != nil {
		return fmt.Errorf("%s: %w", initFile, err)
	}
	for i, f := range p.Features {
		if blank(f.Description) || len(f.Criteria) == 0 || slices.ContainsFunc(f.Criteria, blank) {
			return fmt.Errorf("feature %d needs a description and at least one criterion, none of them empty", i+1)
		}
	}
	return nil
}

func (t *Team) verdictTool() runtime.Tool {
	return submits("submit_verdict", "End your work by handing in the verdict.", func(ctx context.Context, call runtime.Call, v verdict) error {
		var run *fold.Call // it must be from an earlier turn, so that the model has seen its result
		err := catchUp(ctx, t.log, fold.New(call.Session), func(_ eventlog.Body, calls []fold.Call) {
			for i, c := range calls {
				if c.Tool == toolShell && c.Returned && strings.TrimSpace(argsOf(c.Args).Command) == strings.TrimSpace(v.Check) {
					run = &calls[i]
				}
			}
		})
		if err != nil {
			return err
		}
		return v.check(run)
	})
}

// check compares a verdict with the latest run of its command.
func (v *verdict) check(run *fold.Call) error {
	switch {
	case blank(v.Feedback):
		return errors.New("the feedback is empty")
	case run == nil:
		return errors.New("check must be, word for word, a command that you have run with shell and seen the result of")
	case !v.Passes:
		return nil
	case run.Outcome != eventlog.OutcomeOK:
		return errors.New("a pass needs a check that exits with 0, and this one failed when it last ran")
	case strings.Contains(run.Result.Text(), reverted) || strings.Contains(run.Result.Text(), untracked):
		return errors.New("a pass needs a check that leaves the project's files as they are; have it work on a copy")
	case cannotFail(v.Check):
		return errors.New("a pass needs a check whose exit status would show a failure; one that ends in echo, || true or | tail hides that")
	}
	return nil
}
