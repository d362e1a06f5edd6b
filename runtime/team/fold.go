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

// catchUp applies a session's new events to a state. It calls see for each event that takes effect, and at the end of a
// turn also passes the turn's calls.
func catchUp(ctx context.Context, log eventlog.Log, s *fold.State, see func(eventlog.Body, []fold.Call)) error {
	for e, err := range eventlog.Events(log.Read(ctx, s.Session(), s.Head().Seq)) {
		if err != nil {
			return err
		}
		var calls []fold.Call
		if _, ends := e.Body.(*eventlog.TurnEnded); ends {
			calls = slices.Clone(s.Batch())
		}
		repeated := s.SeqOfKey(e.Key) > 0
		if err := cmp.Or(s.Apply(e), s.CheckVersion()); err != nil {
			return err
		}
		if !repeated {
			see(e.Body, calls)
		}
	}
	return nil
}

func (b *board) catchUp(ctx context.Context, log eventlog.Log) error {
	return catchUp(ctx, log, b.state, b.apply)
}

// apply handles a turn's calls one event after the turn ends, since that event shows whether the session ended with
// them.
func (b *board) apply(body eventlog.Body, calls []fold.Call) {
	_, ended := body.(*eventlog.Ended)
	for i := range b.turn {
		if err := b.applyCall(&b.turn[i], ended); err != nil {
			b.halt = cmp.Or(b.halt, fmt.Sprintf("The step %s could not be taken. %s", b.turn[i].Tool, excerpt(err.Error())))
		}
	}
	b.turn = calls
	if spoke, ok := body.(*eventlog.UserSpoke); ok {
		b.applyMessage(spoke.Content.Text())
	}
	if ended { // the files may change in any way before the session goes on
		b.halt, b.planTries, b.refusals, b.ended = "", 0, 0, true
		b.changed()
	}
}

// applyMessage records a user's message. A repeat of the goal only means "go on". Any other message may help with a feature
// that has used up its attempts, so it restores them.
func (b *board) applyMessage(text string) {
	if len(b.userMessages) > 0 && text == b.userMessages[0] {
		return
	}
	b.userMessages = append(b.userMessages, text)
	for _, it := range b.items() {
		it.tries = 0
	}
}

// applyCall applies one finished call. It returns an error if the team cannot go on as things stand. A call that can simply
// be made again changes nothing.
func (b *board) applyCall(call *fold.Call, ended bool) error {
	switch {
	case !call.Outcome.Ran() && (call.Starts == 0 || call.Child != ""):
		return failure(call)
	case call.Child != "":
		b.surveyed, b.smoked, b.lastChild = false, false, call.Child
		return b.applyChild(call, ended && call.Outcome != eventlog.OutcomeOK)
	case !call.Returned: // a person resolved it, so it has no result to read
		return nil
	case call.Outcome != eventlog.OutcomeOK:
		return failure(call)
	}
	if b.found.Branch == "" && (call.Tool == toolShell || call.Tool == toolPublish) { // it has made the worktree
		b.surveyed = false
	}
	switch result := call.Result.Text(); call.Tool {
	case toolSurvey:
		return decoding(result, func(found survey) { b.applySurvey(found, call.Source) })
	case toolShell:
		return decoding(call.Args, func(args shellArgs) { b.applyCheck(args, call) })
	case toolPublish:
		return decoding(result, func(p published) { b.found.Records, b.found.HasInit = p.Records, true })
	case toolTakeGoal:
		b.applyGoal()
	case toolCommit:
		var args commitArgs
		return cmp.Or(json.Unmarshal([]byte(call.Args), &args), decoding(result, func(c committed) { b.applyCommit(args, c) }))
	case toolSetAside:
		return decoding(result, b.applySetAside)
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

// applyChild applies the result of a role's session. A child that was cut short by the team's own stop, such as a spent
// budget, uses up no attempt.
func (b *board) applyChild(call *fold.Call, cutShort bool) error {
	if call.Tool == toolSprint {
		return decoding(call.Args, func(args sprintArgs) { b.applySprint(&args, call, cutShort) })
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
		return decoding(call.Result.Text(), func(p plan) { b.applyPlan(p, args.Messages) })
	case call.Tool == toolPlan:
		b.planTries++
	case it != nil:
		if it.evaluations++; answered {
			return decoding(call.Result.Text(), func(v verdict) { b.applyVerdict(it, v, call) })
		}
	}
	return err
}

func (b *board) applySurvey(found survey, proof uint64) {
	if found.Head != b.found.Head || found.Stamp != b.found.Stamp { // the user's changes have been taken in
		b.version++
		b.smoked = b.smoked && b.found.Branch == "" // a smoke check that has made the worktree has run in it
	}
	if earlier := found.Earlier; earlier != nil && !b.adopted {
		b.adopt(earlier)
		b.adoptedRecords = found.Records
	}
	ours := []string{"", b.state.Session(), cmp.Or(b.state.Forked(), new(eventlog.Forked)).Parent}
	if b.ended && b.committed > 0 && !slices.Contains(ours, found.Session) {
		b.halt = fmt.Sprintf("Session %s has taken the workspace up since, and its list would be overwritten. A new session can take it up in turn.", oneLine(found.Session, maxLine))
	}
	if found.Obstacle != "" { // no delivery is tried, so none counts as refused once that is gone
		b.refusals = 0
	}
	b.found, b.surveyed, b.surveyProof, b.ended = found, true, proof, false
}

// adopt adopts the feature list of earlier work. If that list was made for this same goal, no planner is needed.
func (b *board) adopt(earlier *earlier) {
	b.adopted, b.list, b.notes, b.smokeCommand = true, earlier.List, earlier.Notes, earlier.Smoke
	entries, _ := entriesOf(earlier.List) // the survey has read them
	for _, entry := range entries {
		f, _ := featureOf(entry)
		b.add(f, entry)
	}
	b.listIsPlan = earlier.Goal == "" && slices.ContainsFunc(b.features, failing)
	if len(b.features) > 0 && earlier.Goal == b.goalDigest() {
		b.planned = 1
	}
}

func (b *board) applyPlan(p plan, messages int) {
	for _, f := range p.Features {
		b.addNew(Feature{Description: f.Description, Criteria: f.Criteria})
		b.features[len(b.features)-1].awaitsVerdict = f.Done
	}
	b.init, b.smokeCommand = cmp.Or(p.Init, b.init), cmp.Or(b.smokeCommand, p.Smoke)
	b.planned, b.planTries = min(max(messages, b.planned+1), len(b.userMessages)), 0
}

func (b *board) applyGoal() {
	switch {
	case b.planned == 0 && b.listIsPlan:
	case b.planned == 0:
		b.addNew(Feature{Description: b.goalText(), Criteria: b.state.Started().Criteria})
	case b.planned < len(b.userMessages):
		b.addNew(Feature{Description: b.userMessages[b.planned]})
	}
	b.planned++
}

func (b *board) addNew(f Feature) { b.add(f, entryOf(len(b.features)+1, f)) }

func (b *board) applySprint(args *sprintArgs, call *fold.Call, cutShort bool) {
	b.changed()
	b.context, _ = strconv.Atoi(args.Context) // a person may have edited it, and then the count begins again
	b.unfinished, b.contextFailed = nil, call.Outcome != eventlog.OutcomeOK && !cutShort
	if cutShort {
		b.unfinished = args
	}
	for _, it := range b.subjects(args) {
		if it.uncommitted, it.lastBy = true, call.Child; !cutShort {
			it.awaitsVerdict, it.generatorReport = it.Number > 0, excerpt(call.Result.Text())
			it.tries, it.Sprints = it.tries+1, it.Sprints+1
		}
	}
}

// applyVerdict is the only place where a feature comes to pass or to fail.
func (b *board) applyVerdict(it *item, v verdict, call *fold.Call) {
	it.regressed = !v.Passes && (it.regressed || it.Passes && it.passedInCommit && b.hasUncommitted())
	it.Passes, it.Verified, it.awaitsVerdict, it.passedInCommit = v.Passes, v.Passes, false, it.passedInCommit || v.Passes && !b.hasUncommitted()
	it.Evaluator, it.Check, it.Feedback, it.lastBy = call.Child, v.Check, v.Feedback, call.Child
	it.checkedAt, it.proof, it.failure = b.version, call.Source, ""
}

// applyCheck applies the result of a check. A feature whose check fails is no longer verified, and so goes back to the
// evaluator.
func (b *board) applyCheck(args shellArgs, call *fold.Call) {
	ok, output := strings.HasPrefix(call.Result.Text(), checkPassed), ""
	if !ok {
		output = excerpt(strings.TrimPrefix(call.Result.Text(), checkFailed))
	}
	for _, it := range b.items() {
		switch {
		case it.Number == 0 && it.Description == args.For:
			it.Passes, it.Check, it.passedInCommit = ok, args.Command, it.passedInCommit || ok && !b.hasUncommitted()
		case it.Number == 0 || args.For == smokeCheck || !it.Verified || it.Check != args.Command:
			continue
		}
		it.Verified, it.checkedAt, it.proof, it.failure = ok, b.version, call.Source, output
	}
	b.smoked = b.smoked || args.For == smokeCheck
}

// applyCommit applies a commit. Items that pass get their attempts back only if a new feature was built, so that two
// features cannot break each other for ever.
func (b *board) applyCommit(args commitArgs, c committed) {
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
		it.uncommitted, it.passedInCommit = false, it.passedInCommit || it.Verified
		if further && it.Verified {
			it.tries = 0
		}
	}
}

// applySetAside applies the removal of uncommitted work. The items that this work had broken are then evaluated again.
func (b *board) applySetAside(result setAsideResult) {
	lesson := fmt.Sprintf("%s Its work was set aside%s.", b.asideReason(), prefixed(", at ", result.Ref))
	if result.Ref != "" {
		b.setAsideRefs = append(b.setAsideRefs, fmt.Sprintf("%s (%s)", result.Ref, titles(where(b.items(), uncommitted))))
	}
	for _, it := range b.items() {
		if it.uncommitted && !it.regressed && !it.Verified {
			it.whySetAside = lesson
		}
		it.awaitsVerdict, it.regressed, it.uncommitted = it.regressed, false, false
	}
	b.changed()
}
