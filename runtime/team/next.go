package team

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
)

// maxStumbles is how many planners in a row may end without a plan, how many evaluators may leave one feature open, and
// how often git may refuse a delivery that nothing seems to stand in the way of.
const maxStumbles = 3

// step is some calls, or with none the end of the work. unmet then says why the goal is not met, if it is not.
type step struct {
	calls eventlog.Content
	unmet string
}

func call[Args any](tool string, args Args) *step {
	text, _ := json.Marshal(args) // they are plain data from the log
	return &step{calls: eventlog.Content{{Call: &eventlog.ToolCall{Tool: tool, Args: string(text)}}}}
}

func giveUp(format string, args ...any) *step { return &step{unmet: fmt.Sprintf(format, args...)} }

// next is the team's whole way of working: the first of these that has something to do goes.
func (b *board) next(c *Config) step {
	if b.halt != "" {
		return step{unmet: b.halt}
	}
	for _, duty := range []func(*Config) *step{
		b.routine, b.plan, b.finishSprint, b.mend, b.judge, b.keep, b.deliver, b.build, b.finish,
	} {
		if next := duty(c); next != nil {
			return *next
		}
	}
	return step{}
}

// routine comes before every child, so that none builds on what is broken.
func (b *board) routine(c *Config) *step {
	smoke := cmp.Or(c.Smoke, b.smokeBy)
	switch {
	case !b.surveyed:
		return call(toolSurvey, surveyArgs{TakeUp: !b.takenUp})
	case b.planned > 0 && !b.found.HasInit:
		return call(toolPublish, publishArgs{b.init})
	case b.planned > 0 && b.found.Records != b.records().digest():
		return call(toolPublish, publishArgs{})
	case !b.smoked && b.found.HasInit:
		return call(toolShell, shellArgs{"bash " + initFile + after(" && ", grouped(smoke)), smokeCheck})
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
	if c.GoalCheck != "" && (b.allVerified() || b.goal.worked) && (b.goal.checkedAt < b.version || b.goal.Check != c.GoalCheck) {
		return call(toolShell, shellArgs{c.GoalCheck, goalCheck})
	}
	return nil
}

func (b *board) plan(c *Config) *step {
	switch unplanned := b.planned < len(b.asks); {
	case unplanned && len(b.features) >= maxFeatures:
		return giveUp("The list has %d features, and can take no more.", len(b.features))
	case unplanned && c.NoPlanner:
		return call(toolTakeGoal, struct{}{})
	case unplanned && b.planTries >= maxStumbles:
		return giveUp("%d planners have ended without a plan; the last was %s.", b.planTries, b.lastChild)
	case unplanned:
		return call(toolPlan, planArgs{Messages: len(b.asks)})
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

// mend sees to all that once passed: a smoke check that fails, a feature whose check does, and what uncommitted work has broken.
func (b *board) mend(c *Config) *step {
	broken := &b.smoke
	if !broken.kept || broken.Passes {
		if it := first(b.features, func(it *item) bool { return it.Passes && !it.Verified }); it != nil {
			return b.evaluate(it)
		}
		broken = first(b.features, func(it *item) bool { return it.regressed })
	}
	switch {
	case broken == nil:
		return nil
	case broken.claimed:
		return b.evaluate(broken)
	case broken.tries < c.Attempts:
		return b.sprint(c, broken)
	case b.open():
		return call(toolSetAside, asideArgs{b.asideMessage()})
	}
	return giveUp("No attempt is left to mend %s.", title(broken))
}

func (b *board) judge(*Config) *step {
	if it := first(b.features, func(it *item) bool { return it.claimed }); it != nil {
		return b.evaluate(it)
	}
	return nil
}

// keep commits what is accepted, and clears away the work that has no attempt left, so that the next sprint starts clean.
// A mend waits for the work that made it necessary, which it would otherwise take into the commit.
func (b *board) keep(c *Config) *step {
	open := where(b.items(), worked)
	switch done := where(open, accepted); {
	case slices.ContainsFunc(done, newlyBuilt) || len(done) > 0 && len(done) == len(open):
		return call(toolCommit, commitArgs{Message: b.sprintMessage()})
	case len(open) > 0 && !slices.ContainsFunc(open, func(it *item) bool { return b.workable(c, it) }):
		return call(toolSetAside, asideArgs{b.asideMessage()})
	}
	return nil
}

// deliver tries again what could not be delivered with its commit, now that the user's changes are taken in and checked.
func (b *board) deliver(*Config) *step {
	if !b.found.Undelivered || b.found.Obstacle != "" || b.open() || b.refusals >= maxStumbles {
		return nil
	}
	return call(toolCommit, commitArgs{Message: b.standingMessage(), RecordsOnly: true})
}

// workable leaves the two checks, which need not pass before the features do, to the end.
func (b *board) workable(c *Config, it *item) bool {
	atEnd := b.allVerified() && (it == &b.smoke || c.GoalCheck != "")
	return !it.Passes && it.tries < c.Attempts && (it.Number > 0 || atEnd)
}

// build goes on with what is begun, then with what is broken, and then by the list.
func (b *board) build(c *Config) *step {
	ready := where(b.items(), func(it *item) bool { return b.workable(c, it) })
	if len(ready) == 0 {
		return nil
	}
	urgent := cmp.Or(first(ready, worked), first(ready, func(it *item) bool { return it.kept }))
	if c.NoSprints && ready[0].Number > 0 && (urgent == nil || !urgent.kept) {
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
	if it.looks >= maxStumbles {
		return giveUp("%d evaluators have given %s no verdict that holds; the last was %s.", it.looks, title(it), b.lastChild)
	}
	return call(toolEvaluate, evaluateArgs{Feature: it.Number})
}

func (b *board) sprint(c *Config, subjects ...*item) *step {
	args := sprintArgs{Context: strconv.Itoa(b.context + 1)}
	if c.NoResets && b.context > 0 && !b.worn {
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
