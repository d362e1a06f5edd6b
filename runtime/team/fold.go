package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// readOn folds the rest of a session into a state. see is given each event that takes effect, and with the end of a turn, its calls.
func readOn(ctx context.Context, log eventlog.Log, s *fold.State, see func(eventlog.Body, []fold.Call)) error {
	for e, err := range eventlog.Events(log.Read(ctx, s.Session(), s.Head().Seq)) {
		if err != nil {
			return err
		}
		var calls []fold.Call
		if _, ends := e.Body.(*eventlog.TurnEnded); ends {
			calls = slices.Clone(s.Batch())
		}
		repeated := s.Keyed(e.Key) > 0
		if err := cmp.Or(s.Apply(e), s.Understood()); err != nil {
			return err
		}
		if !repeated {
			see(e.Body, calls)
		}
	}
	return nil
}

func (b *board) readOn(ctx context.Context, log eventlog.Log) error {
	return readOn(ctx, log, b.state, b.apply)
}

// apply takes a turn's calls one event late, since that tells whether the session has ended with them.
func (b *board) apply(body eventlog.Body, calls []fold.Call) {
	_, ended := body.(*eventlog.Ended)
	for i := range b.turn {
		if err := b.took(&b.turn[i], ended); err != nil {
			b.halt = cmp.Or(b.halt, fmt.Sprintf("The step %s could not be taken. %s", b.turn[i].Tool, excerpt(err.Error())))
		}
	}
	b.turn = calls
	if spoke, ok := body.(*eventlog.UserSpoke); ok {
		b.asked(spoke.Content.Text())
	}
	if ended { // anything may be mended or broken before it goes on
		b.halt, b.planTries, b.refusals, b.rested = "", 0, 0, true
		b.changed()
	}
}

// asked takes the goal, said again, only as a wish to go on. What is new may help where the attempts were spent.
func (b *board) asked(text string) {
	if len(b.asks) > 0 && text == b.asks[0] {
		return
	}
	b.asks = append(b.asks, text)
	for _, it := range b.items() {
		it.tries = 0
	}
}

// took returns an error for a step that cannot be taken as things stand. One that may just be asked for again changes nothing.
func (b *board) took(call *fold.Call, ended bool) error {
	switch {
	case !call.Outcome.Ran() && (call.Starts == 0 || call.Child != ""):
		return failure(call)
	case call.Child != "":
		b.surveyed, b.smoked, b.lastChild = false, false, call.Child
		return b.tookChild(call, ended && call.Outcome != eventlog.OutcomeOK)
	case !call.Returned: // it was interrupted, and a person's word on it is no result
		return nil
	case call.Outcome != eventlog.OutcomeOK:
		return failure(call)
	}
	if b.found.Branch == "" && (call.Tool == toolShell || call.Tool == toolPublish) { // it has made the worktree
		b.surveyed = false
	}
	switch result := call.Result.Text(); call.Tool {
	case toolSurvey:
		return decoding(result, func(found survey) { b.surveyedAs(found, call.Source) })
	case toolShell:
		return decoding(call.Args, func(args shellArgs) { b.ran(args, call) })
	case toolPublish:
		return decoding(result, func(p published) { b.found.Records, b.found.HasInit = p.Records, true })
	case toolTakeGoal:
		b.tookGoal()
	case toolCommit:
		var args commitArgs
		return cmp.Or(json.Unmarshal([]byte(call.Args), &args), decoding(result, func(c committed) { b.madeCommit(args, c) }))
	case toolSetAside:
		return decoding(result, b.setAside)
	}
	return nil
}

func failure(call *fold.Call) error { return errors.New(call.Result.Text()) }

func decoding[T any](text string, use func(T)) error {
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return fmt.Errorf("what it recorded cannot be read: %w", err)
	}
	use(value)
	return nil
}

// tookChild counts nothing against a child that was cut short by the team's own stop, such as a spent budget.
func (b *board) tookChild(call *fold.Call, cutShort bool) error {
	if call.Tool == toolSprint {
		return decoding(call.Args, func(args sprintArgs) { b.sprinted(&args, call, cutShort) })
	}
	var args struct {
		planArgs
		evaluateArgs
	}
	err := json.Unmarshal([]byte(call.Args), &args)
	answered := call.Outcome == eventlog.OutcomeOK && call.Report != nil && call.Report.Reason == eventlog.StopResult
	switch it := b.feature(args.Feature); {
	case err != nil || cutShort:
	case call.Tool == toolPlan && answered:
		return decoding(call.Result.Text(), func(p plan) { b.plannedAs(p, args.Messages) })
	case call.Tool == toolPlan:
		b.planTries++
	case it != nil:
		if it.looks++; answered {
			return decoding(call.Result.Text(), func(v verdict) { b.judged(it, v, call) })
		}
	}
	return err
}

func (b *board) surveyedAs(found survey, proof uint64) {
	if found.Head != b.found.Head || found.Stamp != b.found.Stamp { // the user's changes have been taken in
		b.version++
		b.smoked = b.smoked && b.found.Branch == "" // a smoke check that has made the worktree has run in it
	}
	if earlier := found.Earlier; earlier != nil && !b.takenUp {
		b.takeUp(earlier)
		b.takenRecords = found.Records
	}
	ours := []string{"", b.state.Session(), cmp.Or(b.state.Forked(), new(eventlog.Forked)).Parent}
	if b.rested && b.committed > 0 && !slices.Contains(ours, found.Session) {
		b.halt = fmt.Sprintf("Session %s has taken the workspace up since, and its list would be overwritten. A new session can take it up in turn.", oneLine(found.Session, maxLine))
	}
	if found.Obstacle != "" { // no delivery is tried, so none counts as refused once that is gone
		b.refusals = 0
	}
	b.found, b.surveyed, b.surveyProof, b.rested = found, true, proof, false
}

// takeUp needs no planner for a list that was made for this very goal.
func (b *board) takeUp(earlier *earlier) {
	b.takenUp, b.list, b.notes, b.smokeBy = true, earlier.List, earlier.Notes, earlier.Smoke
	entries, _ := entriesOf(earlier.List) // the survey has read them
	for _, entry := range entries {
		f, _ := featureOf(entry)
		b.add(f, entry)
	}
	b.listStands = earlier.Goal == "" && slices.ContainsFunc(b.features, failing)
	if len(b.features) > 0 && earlier.Goal == b.goalDigest() {
		b.planned = 1
	}
}

func (b *board) plannedAs(p plan, messages int) {
	for _, f := range p.Features {
		b.addNew(Feature{Description: f.Description, Criteria: f.Criteria})
		b.features[len(b.features)-1].claimed = f.Done
	}
	b.init, b.smokeBy = cmp.Or(p.Init, b.init), cmp.Or(b.smokeBy, p.Smoke)
	b.planned, b.planTries = min(max(messages, b.planned+1), len(b.asks)), 0
}

func (b *board) tookGoal() {
	switch {
	case b.planned == 0 && b.listStands:
	case b.planned == 0:
		b.addNew(Feature{Description: b.goalText(), Criteria: b.state.Started().Criteria})
	case b.planned < len(b.asks):
		b.addNew(Feature{Description: b.asks[b.planned]})
	}
	b.planned++
}

func (b *board) addNew(f Feature) { b.add(f, entryOf(len(b.features)+1, f)) }

func (b *board) sprinted(args *sprintArgs, call *fold.Call, cutShort bool) {
	b.changed()
	b.context, _ = strconv.Atoi(args.Context) // a person may have edited it, and then the count begins again
	b.unfinished, b.worn = nil, call.Outcome != eventlog.OutcomeOK && !cutShort
	if cutShort {
		b.unfinished = args
	}
	for _, it := range b.subjects(args) {
		if it.worked, it.lastBy = true, call.Child; !cutShort {
			it.claimed, it.account = it.Number > 0, excerpt(call.Result.Text())
			it.tries, it.Sprints = it.tries+1, it.Sprints+1
		}
	}
}

// judged is the only place where a feature comes to pass or to fail.
func (b *board) judged(it *item, v verdict, call *fold.Call) {
	it.regressed = !v.Passes && (it.regressed || it.Passes && it.kept && b.open())
	it.Passes, it.Verified, it.claimed, it.kept = v.Passes, v.Passes, false, it.kept || v.Passes && !b.open()
	it.Evaluator, it.Check, it.Feedback, it.lastBy = call.Child, v.Check, v.Feedback, call.Child
	it.checkedAt, it.proof, it.failure = b.version, call.Source, ""
}

// ran takes the run of a check. A feature whose check fails is no longer verified, and so goes to the evaluator.
func (b *board) ran(args shellArgs, call *fold.Call) {
	ok, output := strings.HasPrefix(call.Result.Text(), checkPassed), ""
	if !ok {
		output = excerpt(strings.TrimPrefix(call.Result.Text(), checkFailed))
	}
	for _, it := range b.items() {
		switch {
		case it.Number == 0 && it.Description == args.For:
			it.Passes, it.Check, it.kept = ok, args.Command, it.kept || ok && !b.open()
		case it.Number == 0 || args.For == smokeCheck || !it.Verified || it.Check != args.Command:
			continue
		}
		it.Verified, it.checkedAt, it.proof, it.failure = ok, b.version, call.Source, output
	}
	b.smoked = b.smoked || args.For == smokeCheck
}

// madeCommit gives what passes its attempts back only if the team has got further, so that two features cannot break each other for ever.
func (b *board) madeCommit(args commitArgs, c committed) {
	if c.Stale {
		b.changed()
		return
	}
	if b.obstacle, b.refusals = c.Obstacle, b.refusals+1; c.Obstacle == "" {
		b.refusals = 0
	}
	b.found.Head, b.surveyed = c.Head, false
	b.recorded, b.committed = b.found.Records, b.planned
	if args.RecordsOnly {
		return
	}
	further := slices.ContainsFunc(b.features, newlyBuilt)
	for _, it := range b.items() {
		it.worked, it.kept = false, it.kept || it.Verified
		if further && it.Verified {
			it.tries = 0
		}
	}
}

// setAside has what the work had broken judged again, now that the work is gone.
func (b *board) setAside(result aside) {
	lesson := fmt.Sprintf("%s Its work was set aside%s.", b.asideReason(), after(", at ", result.Ref))
	if result.Ref != "" {
		b.asides = append(b.asides, fmt.Sprintf("%s (%s)", result.Ref, titles(where(b.items(), worked))))
	}
	for _, it := range b.items() {
		if it.worked && !it.regressed && !it.Verified {
			it.lesson = lesson
		}
		it.claimed, it.regressed, it.worked = it.regressed, false, false
	}
	b.changed()
}
