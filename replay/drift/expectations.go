package drift

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/candidates"
	"github.com/agentlog/agentlog/replay/internal/judge"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
)

// This file holds the models to expectations. A free run is judged from its own log as soon as it ends. The steps are
// judged in one more reading of the recordings, once all answers are in, since a condition needs the state of its turn.

// expectations is the part of a [replayer] that knows what is expected, and where that is judged.
type expectations struct {
	expected judge.List
	// neverAtSteps is set if the expectations about calls are judged at steps, and not on free runs.
	neverAtSteps bool
}

// trials is what a session showed about one expectation, for each sample of each role.
type trials [roles][]judge.Verdict

func (rp *replayer) noTrials() (all trials) {
	for as := range rp.models() {
		all[as] = make([]judge.Verdict, rp.Samples)
	}
	return all
}

// doubt keeps every trial from passing.
func (t trials) doubt(turn int, why string) {
	for _, samples := range t {
		for n := range samples {
			samples[n].Merge(judge.Doubt(turn, why))
		}
	}
}

func (rp *replayer) compileExpectations() (err error) {
	rp.expected, err = judge.Compile(rp.Expectations)
	rp.neverAtSteps = !rp.Free && slices.ContainsFunc(rp.expected, func(item judge.Item) bool { return !item.AtEnd() })
	rp.Free = rp.Free || slices.ContainsFunc(rp.expected, judge.Item.AtEnd)
	return err
}

// stepwise returns the same replay without its free runs, with the same caps and answers.
func (rp *replayer) stepwise() *replayer {
	steps := *rp
	steps.Free = false
	return &steps
}

// startSession starts all that is asked about one recording.
func (rp *replayer) startSession(ctx context.Context, pool *errgroup.Group, r *source.Recording) (s *session) {
	if !rp.Free {
		s = rp.startSteps(ctx, pool, r)
		s.steps = s.comparisons
		return s
	}
	if s = rp.startFree(ctx, pool, r); rp.neverAtSteps {
		s.steps = rp.stepwise().startSteps(ctx, pool, r).comparisons
	}
	return s
}

// planSession plans all that is asked about one recording.
func (rp *replayer) planSession(ctx context.Context, r *source.Recording) *Plan {
	p := rp.planOf(ctx, r)
	if rp.Free && rp.neverAtSteps {
		steps := rp.stepwise().planOf(ctx, r)
		steps.Sessions, steps.Changes, steps.Gaps = 0, nil, nil
		p.add(steps)
	}
	return p
}

// judgesAt reports whether an expectation is judged at the step under way. After the recording has broken it, the context
// is one that a mended model would never have been in.
func (rec *recording) judgesAt(item int) bool {
	return !rec.replayer.expected[item].AtEnd() && !rec.judge.Broken(item)
}

// pastBreaches reports whether the steps are asked for the sake of expectations, all of which the recording has broken.
func (rec *recording) pastBreaches() bool {
	if rec.replayer.Free || !rec.replayer.neverAtSteps {
		return false
	}
	for item := range rec.replayer.expected {
		if rec.judgesAt(item) {
			return false
		}
	}
	return true
}

// keptCalls returns the calls of a reply, if they are to be judged later.
func (rp *replayer) keptCalls(reply runtime.Reply) []eventlog.ToolCall {
	if !rp.neverAtSteps {
		return nil
	}
	return reply.Content.Calls()
}

// silenceOf says why a reply shows nothing of what the model would do, or is empty if it does show that. Such a reply
// breaks no expectation about calls, and must not pass for that.
func silenceOf(reply runtime.Reply) string {
	switch {
	case reply.Finish == eventlog.FinishRefusal:
		return "a reply was a refusal, as from the provider's content filter"
	case len(reply.Content.Calls()) > 0:
	case reply.Finish == eventlog.FinishLength:
		return endedEarly(reply)
	case reply.Finish == eventlog.FinishComplete && strings.TrimSpace(reply.Content.Text()) == "":
		return "a reply was empty"
	}
	return ""
}

// judgeRun holds a free run to the expectations, once it has come to rest.
func (f *freeRun) judgeRun(ctx context.Context, last runtime.Result) (verdicts []judge.Verdict) {
	if len(f.expected) == 0 {
		return nil
	}
	state := fold.NewKeepingCalls(f.id)
	judged, gap := f.expected.Follow(state, candidates.Fixed(f.rules)), f.whyIncomplete(last)
	for e, err := range eventlog.Events(f.log.Read(ctx, f.id, 0)) {
		if err == nil {
			judged.Before(e)
			err = state.Apply(e)
		}
		if err != nil {
			gap = "a run cannot be read back"
			break
		}
	}
	for i, record := range judged.End(gap) {
		v := record.Verdict(f.recording.copies.turns)
		if gap == "" && f.expected[i].AtEnd() && (f.over || v.Status == judge.Unfinished) {
			v = judge.Doubt(f.turn, "the recording broke off, so a run could not finish")
		}
		if f.silence.Why != "" {
			v.Merge(f.silence)
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// whyIncomplete says why it is not known what else the model would have done. It is empty for a run that came to an end,
// or that caught up with a recording that broke off.
func (f *freeRun) whyIncomplete(last runtime.Result) string {
	switch {
	case f.err != nil:
		return f.err.Error()
	case f.departed != nil && f.departed.Kind == Miss:
		return unfinished[Miss]
	case f.departed != nil:
		return unfinished[LeftPath]
	case !f.over && last.StopReason.Failure():
		return "a run ended with " + string(last.StopReason)
	}
	return ""
}

// judgeSteps reads the recordings again, and judges the calls of each sample in the state of its step.
func (rp *replayer) judgeSteps(ctx context.Context, set *source.Set, sessions []*session) error {
	if !rp.neverAtSteps {
		return nil
	}
	asked := map[sessionKey]*session{}
	for _, s := range sessions {
		asked[sessionKey{s.source, s.id}] = s
	}
	type judged struct {
		of     *session
		trials []trials
	}
	work := func(r *source.Recording) (j judged) {
		if j.of = asked[sessionKey{r.Source, r.ID}]; j.of != nil && len(j.of.steps) > 0 {
			j.trials = rp.stepwise().judgeStepsOf(ctx, r, j.of.steps)
		}
		return j
	}
	_, err := source.Map(ctx, set, work, func(j judged) error { // The first reading has made the same notes.
		if j.of != nil {
			j.of.atSteps = j.trials
		}
		return ctx.Err()
	})
	return err
}

// judgeStepsOf returns the trials of each expectation, or nil if the recording no longer has the steps that were asked.
func (rp *replayer) judgeStepsOf(ctx context.Context, r *source.Recording, steps []*comparison) []trials {
	var replies []stepReply
	rec, err := rp.read(ctx, r, visitor{turn: func(rec *recording, _ *turn) {
		if len(steps) > 0 && steps[0].turn == rec.state.Turn() {
			replies, steps = append(replies, rec.repliesAt(steps[0])...), steps[1:]
		}
	}})
	if len(steps) > 0 {
		return nil
	}
	gap := gapOrNone(err)
	records, all := rec.judge.End(gap), make([]trials, len(rp.expected))
	for item := range all {
		all[item] = rp.noTrials()
		breach := records[item].Verdict(nil)
		reached := breach.Status != expect.Broken || rec.copies.has(breach.Turn)
		for _, reply := range replies {
			if reply.judges[item] {
				all[item][reply.role][reply.sample].Merge(reply.verdict(item))
				reached = reached || reply.turn == breach.Turn
			}
		}
		if !reached {
			all[item].doubt(breach.Turn, notAskedAgain)
		} else if gap != "" {
			all[item].doubt(rec.state.Counts().Turns, gap)
		}
	}
	return all
}

const notAskedAgain = "the recording broke it in a turn that cannot be asked again"

// stepReply is one sample's reply at one step.
type stepReply struct {
	role         role
	sample, turn int
	judges       []bool // whether each expectation is judged at that step
	gap          string
	judged       *judge.Reply
}

func (rec *recording) repliesAt(step *comparison) (replies []stepReply) {
	judges := make([]bool, len(rec.replayer.expected))
	for item := range judges {
		judges[item] = rec.judgesAt(item)
	}
	for as, samples := range step.samples {
		for n, taken := range samples {
			replies = append(replies, stepReply{role(as), n, step.turn, judges, cmp.Or(taken.gap, taken.silence), rec.judge.Instead(taken.calls)})
		}
	}
	return replies
}

func (r *stepReply) verdict(item int) judge.Verdict {
	switch v := r.judged.Verdicts[item]; {
	case r.gap != "":
		return judge.Doubt(r.turn, r.gap)
	case v.Status == "":
		return judge.Doubt(r.turn, "the recording breaks off in a step")
	default:
		return v
	}
}

func gapOrNone(err error) string {
	if err == nil {
		return ""
	}
	return gapOf(err)
}

// verdicts ends the judging of a recording that has been read, and returns its verdict on each expectation.
func (rec *recording) verdicts(gap error) (verdicts []judge.Verdict) {
	if rec.judge == nil {
		return nil
	}
	for _, record := range rec.judge.End(gapOrNone(gap)) {
		verdicts = append(verdicts, record.Verdict(rec.copies.turns))
	}
	return verdicts
}
