package team

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
)

// maxFailures bounds three kinds of failure in a row: planners that end without a plan, evaluators that give one
// feature no verdict, and deliveries that git refuses for no known reason.
const maxFailures = 3

// step is the calls to make next. With no calls the work is over, and unmet says why the goal is not met, if it is not.
type step struct {
	calls eventlog.Content
	unmet string
}

func call[Args any](tool string, args Args) *step {
	text, _ := json.Marshal(args) // they are plain data from the log
	return &step{calls: eventlog.Content{{Call: &eventlog.ToolCall{Tool: tool, Args: string(text)}}}}
}

func giveUp(format string, args ...any) *step { return &step{unmet: fmt.Sprintf(format, args...)} }

// next chooses the team's next step. It tries these duties in order, and takes the first that has something to do.
func (b *board) next(c *Config) step {
	if b.halt != "" {
		return step{unmet: b.halt}
	}
	for _, duty := range []func(*Config) *step{
		b.routine, b.plan, b.finishSprint, b.repair, b.judge, b.commitOrSetAside, b.deliver, b.build, b.finish,
	} {
		if next := duty(c); next != nil {
			return *next
		}
	}
	return step{}
}

// routine surveys the workspace, writes the records and runs the checks. It comes before every child, so that no child
// builds on broken work.
func (b *board) routine(c *Config) *step {
	smoke := cmp.Or(c.Smoke, b.smokeCommand)
	switch {
	case !b.surveyed:
		return call(toolSurvey, surveyArgs{TakeUp: !b.adopted})
	case b.planned > 0 && !b.found.HasInit:
		return call(toolPublish, publishArgs{b.init})
	case b.planned > 0 && b.found.Records != b.records().digest():
		return call(toolPublish, publishArgs{})
	case !b.smoked && b.found.HasInit:
		return call(toolShell, shellArgs{"bash " + initFile + prefixed(" && ", grouped(smoke)), smokeCheck})
	}
	var checks eventlog.Content
	due := where(b.features, func(it *item) bool { return it.Verified && it.checkedAt < b.version })
	for len(due) > 0 {
		same := func(it *item) bool { return it.Check == due[0].Check }
		sharing := where(due, same)
		checks = append(checks, call(toolShell, shellArgs{due[0].Check, titles(sharing)}).calls...)
		due = where(due, func(it *item) bool { return !same(it) })
	}
	if checks != nil {
		return &step{calls: checks}
	}
	if c.GoalCheck != "" && (b.allVerified() || b.goal.uncommitted) && (b.goal.checkedAt < b.version || b.goal.Check != c.GoalCheck) {
		return call(toolShell, shellArgs{c.GoalCheck, goalCheck})
	}
	return nil
}

func (b *board) plan(c *Config) *step {
	switch unplanned := b.planned < len(b.userMessages); {
	case unplanned && len(b.features) >= maxFeatures:
		return giveUp("The list has %d features, and can take no more.", len(b.features))
	case unplanned && c.NoPlanner:
		return call(toolTakeGoal, struct{}{})
	case unplanned && b.planTries >= maxFailures:
		return giveUp("%d planners have ended without a plan; the last was %s.", b.planTries, b.lastChild)
	case unplanned:
		return call(toolPlan, planArgs{Messages: len(b.userMessages)})
	case b.committed < b.planned:
		return call(toolCommit, commitArgs{Message: b.planMessage(), RecordsOnly: true})
	}
	return nil
}

func (b *board) finishSprint(*Config) *step {
	if b.unfinished == nil {
		return nil
	}
	return call(toolSprint, b.unfinished)
}

// repair repairs what used to pass: a failing smoke check, a feature whose check fails, or a feature that uncommitted
// work has broken.
func (b *board) repair(c *Config) *step {
	broken := &b.smoke
	if !broken.passedInCommit || broken.Passes {
		if it := first(b.features, func(it *item) bool { return it.Passes && !it.Verified }); it != nil {
			return b.evaluate(it)
		}
		broken = first(b.features, func(it *item) bool { return it.regressed })
	}
	switch {
	case broken == nil:
		return nil
	case broken.awaitsVerdict:
		return b.evaluate(broken)
	case broken.tries < c.Attempts:
		return b.sprint(c, broken)
	case b.hasUncommitted():
		return call(toolSetAside, asideArgs{b.asideMessage()})
	}
	return giveUp("No attempt is left to mend %s.", title(broken))
}

func (b *board) judge(*Config) *step {
	if it := first(b.features, func(it *item) bool { return it.awaitsVerdict }); it != nil {
		return b.evaluate(it)
	}
	return nil
}

// commitOrSetAside commits accepted work, and sets aside work that has no attempt left, so that the next sprint starts clean. A
// repair is not committed before the work that made it necessary, since the commit would include that work.
func (b *board) commitOrSetAside(c *Config) *step {
	open := where(b.items(), uncommitted)
	switch done := where(open, accepted); {
	case slices.ContainsFunc(done, newlyBuilt) || len(done) > 0 && len(done) == len(open):
		return call(toolCommit, commitArgs{Message: b.sprintMessage()})
	case len(open) > 0 && !slices.ContainsFunc(open, func(it *item) bool { return b.workable(c, it) }):
		return call(toolSetAside, asideArgs{b.asideMessage()})
	}
	return nil
}

// deliver retries a delivery that failed at its commit, now that the user's changes have been merged and checked.
func (b *board) deliver(*Config) *step {
	if !b.found.Undelivered || b.found.Obstacle != "" || b.hasUncommitted() || b.refusals >= maxFailures {
		return nil
	}
	return call(toolCommit, commitArgs{Message: b.standingMessage(), RecordsOnly: true})
}

// workable reports whether an item should get a sprint. The two checks get one only when every feature is verified.
func (b *board) workable(c *Config, it *item) bool {
	atEnd := b.allVerified() && (it == &b.smoke || c.GoalCheck != "")
	return !it.Passes && it.tries < c.Attempts && (it.Number > 0 || atEnd)
}

// build chooses the next sprint: unfinished work first, then what is broken, and then the features in order.
func (b *board) build(c *Config) *step {
	ready := where(b.items(), func(it *item) bool { return b.workable(c, it) })
	if len(ready) == 0 {
		return nil
	}
	urgent := cmp.Or(first(ready, uncommitted), first(ready, func(it *item) bool { return it.passedInCommit }))
	if c.NoSprints && ready[0].Number > 0 && (urgent == nil || !urgent.passedInCommit) {
		return b.sprint(c, where(ready, func(it *item) bool { return it.Number > 0 })...)
	}
	return b.sprint(c, cmp.Or(urgent, ready[0]))
}

func (b *board) finish(c *Config) *step {
	switch left := where(b.features, failing); {
	case b.recorded != b.found.Records:
		return call(toolCommit, commitArgs{Message: b.standingMessage(), RecordsOnly: true})
	case len(left) > 0:
		return giveUp("No attempt is left for %s.", titles(left))
	case !b.smoke.Passes:
		return giveUp("No attempt is left for the %s.", smokeCheck)
	case c.GoalCheck != "" && !b.goal.Passes:
		return giveUp("No attempt is left for the %s.", goalCheck)
	}
	return nil
}

func (b *board) evaluate(it *item) *step {
	if it.evaluations >= maxFailures {
		return giveUp("%d evaluators have given %s no verdict that holds; the last was %s.", it.evaluations, title(it), b.lastChild)
	}
	return call(toolEvaluate, evaluateArgs{Feature: it.Number})
}

func (b *board) sprint(c *Config, subjects ...*item) *step {
	args := sprintArgs{Context: strconv.Itoa(b.context + 1)}
	if c.NoResets && b.context > 0 && !b.contextFailed {
		args.Context = strconv.Itoa(b.context)
	}
	for _, it := range subjects {
		if it.Number == 0 {
			args.Mends = it.Description
		} else {
			args.Features = append(args.Features, it.Number)
		}
	}
	return call(toolSprint, args)
}
