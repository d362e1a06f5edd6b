package team

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// brief builds the first message of a role: its task, the state of the work, and what the routine has just found.
func (b *board) brief(role, task string, state eventlog.Handoff, subjects ...*item) runtime.Brief {
	brief := runtime.Brief{From: b.lastChild, State: state, Checked: b.rechecks(), Labels: map[string]string{"role": role}}
	brief.State.Constraints = b.state.Started().Constraints
	var lines []string
	for _, it := range b.nearest(subjects) {
		lines = append(lines, standing(it, 2*maxSubject))
		if text := oneLine(it.Description, 2*maxSubject); it.Verified {
			brief.State.Verified = append(brief.State.Verified, eventlog.Fact{ID: it.Number, Text: text, Proof: it.proof})
		} else {
			brief.State.Open = append(brief.State.Open, text)
		}
	}
	if len(subjects) == 1 {
		brief.From = cmp.Or(subjects[0].lastBy, brief.From)
	}
	var p page
	p.line("%s", task)
	p.section("The goal of the whole team:", strings.Join(slices.Compact([]string{b.goalText(), b.userMessages[0]}), "\n")+prefixed("\n", bullets(b.state.Started().Criteria)))
	p.section("The user has also said:", bullets(b.userMessages[1:]))
	if len(lines) < len(b.features) {
		lines = append(lines, "The others are left out here.")
	}
	p.section(b.passCount(), strings.Join(lines, "\n"))
	lines = nil
	for _, check := range brief.Checked {
		lines = append(lines, check.What+map[bool]string{false: ": FAILED"}[check.OK]+prefixed("\n  ", strings.ReplaceAll(check.Detail, "\n", "\n  ")))
	}
	p.section("Checked just now:", bullets(lines))
	p.section("These files hold uncommitted work of the user's. Leave them alone if you can, since no change to them is committed:",
		bullets(b.found.Lent))
	p.section("The user has these too, but they were not copied here. If they are needed, "+initFile+" must make them:",
		bullets(b.found.NotCopied))
	p.section("Setting up has left these files. They are committed with the next work that is accepted, unless .gitignore names them:", bullets(b.found.SetUp))
	brief.Text = p.text()
	return brief
}

// nearest returns the features that a brief lists: those around the first subject, or with no subject, the end of the
// list.
func (b *board) nearest(subjects []*item) []*item {
	from := len(b.features) - maxNamed
	if len(subjects) > 0 && subjects[0].Number > 0 {
		from = min(from, subjects[0].Number-maxNamed/2)
	}
	from = max(from, 0)
	return b.features[from:min(from+maxNamed, len(b.features))]
}

const maxFailuresShown = 3

func (b *board) rechecks() []eventlog.Recheck {
	checks := []eventlog.Recheck{
		{What: "the directory", OK: true, Detail: b.found.Directory, Proof: b.surveyProof},
		{What: "the progress and the features", OK: true, Proof: b.surveyProof},
		{What: "the recent commits", OK: true, Detail: cmp.Or(strings.Join(b.found.Commits, "\n"), "There are none."), Proof: b.surveyProof},
	}
	if b.smoked {
		checks = append(checks, eventlog.Recheck{What: fmt.Sprintf("the smoke check (%s)", oneLine(b.smoke.Check, maxLine)), OK: b.smoke.Passes, Detail: b.smoke.failure, Proof: b.smoke.proof})
	}
	if passing := where(b.features, verified); len(passing) > 0 {
		checks = append(checks, eventlog.Recheck{What: "what was verified of " + titles(passing), OK: true})
	}
	failed := where(b.items(), func(it *item) bool { return it.failure != "" && it != &b.smoke })
	for _, it := range failed[:min(len(failed), maxFailuresShown)] {
		checks = append(checks, eventlog.Recheck{What: title(it), Detail: it.failure, Proof: it.proof})
	}
	return checks
}

func (b *board) planBrief(c *Config, _ planArgs) (runtime.Brief, error) {
	var p page
	if len(b.features) == 0 {
		p.line("Plan the team's goal.")
	} else {
		p.line("There is a list already, which stays as it is. Add only what it lacks for the goal and for all that the user has said, if anything.")
	}
	if b.found.HasInit {
		p.line("The workspace has its %s, which stays.", initFile)
	}
	if smoke := cmp.Or(c.Smoke, b.smokeCommand); smoke != "" {
		p.line("The team has its smoke check: %s", smoke)
	}
	if b.planned == 0 {
		p.section(notesFile+" has these notes of earlier work. List what they call done too, marked as done:", b.notes)
	}
	return b.brief("planner", p.text(), eventlog.Handoff{Goal: "Plan this: " + b.goalText()}), nil
}

func (b *board) sprintBrief(c *Config, args sprintArgs) (runtime.Brief, error) {
	subjects := b.subjects(&args)
	if len(subjects) == 0 {
		return runtime.Brief{}, errors.New("it names nothing to work on")
	}
	var (
		p     page
		state = eventlog.Handoff{Goal: b.goalText()}
	)
	if b.unfinished != nil {
		p.line("The work was interrupted. See how far it has come, and go on.")
	}
	for _, it := range subjects {
		p.line("\n%s", assignment(it))
		p.section("It passes if:", bullets(it.Criteria))
		lessons := lessonsOf(it)
		p.section(fmt.Sprintf("This is attempt %d of %d. What is known:", it.tries+1, c.Attempts), bullets(lessons))
		state.Lessons = append(state.Lessons, lessons...)
	}
	if it := subjects[0]; len(subjects) == 1 && !c.NoResets { // a pinned goal must stay true for the whole context
		state.Goal, state.Criteria, state.Account = assignment(it), it.Criteria, it.generatorReport
	}
	if b.notes != "" {
		p.line("\n%s has notes of earlier work, which nothing has confirmed.", notesFile)
	}
	return labelled(b.brief("generator", p.text(), state, subjects...), subjects, !c.NoResets), nil
}

func assignment(it *item) string {
	switch {
	case it.Number == 0:
		return fmt.Sprintf("Make %s succeed, by mending what it finds: %s", title(it), it.Check)
	case it.passedInCommit:
		return fmt.Sprintf("Mend %s, which used to pass: %s", title(it), it.Description)
	}
	return fmt.Sprintf("Build %s: %s", title(it), it.Description)
}

func lessonsOf(it *item) (lessons []string) {
	note := func(lead, text string) {
		if text != "" {
			lessons = append(lessons, lead+text)
		}
	}
	if it.Evaluator != "" {
		note("The evaluator failed it: ", excerpt(it.Feedback))
		note("The evaluator's check was: ", it.Check)
	}
	note("Its check printed: ", it.failure)
	note("An earlier attempt is gone. ", it.whySetAside)
	if !it.passedInCommit {
		note("The last generator said, and nothing has confirmed: ", it.generatorReport)
	}
	return lessons
}

func (b *board) evaluateBrief(_ *Config, args evaluateArgs) (runtime.Brief, error) {
	it := b.feature(args.Feature)
	if it == nil {
		return runtime.Brief{}, fmt.Errorf("there is no feature %d", args.Feature)
	}
	var p page
	state := eventlog.Handoff{Goal: fmt.Sprintf("Judge %s: %s", title(it), it.Description), Criteria: it.Criteria}
	p.line("%s", state.Goal)
	p.section("It passes if:", bullets(it.Criteria))
	switch {
	case it.failure != "":
		p.section("It had passed, and its check now fails. Find out whether the feature is broken, or only the check:", it.Check+"\n"+it.failure)
	case it.awaitsVerdict && it.Sprints > 0:
		state.Account = it.generatorReport
		p.section("The generator says, and may be wrong:", it.generatorReport)
		p.section("The last evaluator had failed it:", excerpt(it.Feedback)+prefixed("\nIts check was: ", it.Check))
	default:
		p.line("\nIt is said to pass from earlier work, which this team has not seen.")
	}
	return labelled(b.brief("evaluator", p.text(), state, it), []*item{it}, true), nil
}

// labelled adds the feature's number to a child's labels, if the child works on only that feature.
func labelled(brief runtime.Brief, subjects []*item, alone bool) runtime.Brief {
	if alone && len(subjects) == 1 && subjects[0].Number > 0 {
		brief.Labels["feature"] = strconv.Itoa(subjects[0].Number)
	}
	return brief
}
