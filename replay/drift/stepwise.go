package drift

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/internal/judge"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
)

// session is the outcome of replaying one recording. Its comparisons are filled in as the answers come.
type session struct {
	id, source string
	labels     map[string]string
	turns      int
	model      string // the model that was recorded
	// gap is why the recording could not be read to its end.
	gap         error
	comparisons []*comparison
	// removed has the controls that the free runs went without, and says whether each acted in the recording.
	removed map[string]bool

	// recorded is the recording's own verdict on each expectation. steps are the comparisons at its steps, which a free
	// replay may have besides its runs, and atSteps is what those showed about each expectation.
	recorded []judge.Verdict
	steps    []*comparison
	atSteps  []trials
}

// comparison is one step of a stepwise replay, or a whole session of a free one. It has a slot for each sample of each
// role.
type comparison struct {
	turn    int
	tools   []string // the tools that the recording called at this step
	samples [roles][]sample
}

// sample is what one answer showed: a difference, a gap, or with neither, the same as the recording.
type sample struct {
	finding *Finding
	gap     string
	// fired is how often each control of the earlier policy would have acted on a free run.
	fired map[string]int
	// calls are those of a step's reply, which are kept for the expectations. verdicts are a free run's on each of those.
	calls    []eventlog.ToolCall
	verdicts []judge.Verdict
	// silence says why a step's reply, which can be compared with the recording, cannot be held to expectations.
	silence string
}

func (rp *replayer) newSession(r *source.Recording, rec *recording, gap error, comparisons []*comparison) *session {
	return &session{
		id: r.ID, source: r.Source, labels: rec.state.Labels(), turns: rec.state.Counts().Turns, model: rec.state.Setup().Model, gap: gap,
		comparisons: comparisons, recorded: rec.verdicts(gap),
	}
}

// start has the pool fill each slot of a comparison. It waits while the pool is busy, which bounds the requests in
// memory.
func (rp *replayer) start(pool *errgroup.Group, p *comparison, prepare func(as role, n int) func() (sample, error)) {
	for as := range role(len(rp.models())) {
		p.samples[as] = make([]sample, rp.Samples)
		for n := range rp.Samples {
			take := prepare(as, n)
			pool.Go(func() (err error) {
				p.samples[as][n], err = take()
				if why, ok := errors.AsType[unanswered](err); ok {
					p.samples[as][n].gap, err = why.why, nil
				}
				return err
			})
		}
	}
}

func (rp *replayer) startSteps(ctx context.Context, pool *errgroup.Group, r *source.Recording) *session {
	var comparisons []*comparison
	rec, err := rp.read(ctx, r, visitor{turn: func(rec *recording, tn *turn) {
		if ctx.Err() == nil {
			comparisons = append(comparisons, rp.startStep(ctx, pool, rec, tn))
		}
	}})
	return rp.newSession(r, rec, err, comparisons)
}

func (rp *replayer) startStep(ctx context.Context, pool *errgroup.Group, rec *recording, tn *turn) *comparison {
	p, was := &comparison{turn: rec.state.Turn()}, tn.reply.Content.Calls()
	for _, call := range was {
		p.tools = append(p.tools, call.Tool)
	}
	reads := rec.reads(was)
	rp.start(pool, p, func(as role, n int) func() (sample, error) {
		q := rec.question(tn, as)
		q.sample = n
		return func() (sample, error) {
			switch reply, err := rp.asker.ask(ctx, q); {
			case err != nil:
				return sample{}, err
			case reply.Finish == eventlog.FinishComplete || reply.Finish == eventlog.FinishRefusal:
				finding := rp.compare(q.request.Turn, was, reply.Content.Calls(), reads)
				return sample{finding: finding, calls: rp.keptCalls(reply), silence: silenceOf(reply)}, nil
			default: // It is not known what the model would have done.
				return sample{gap: endedEarly(reply)}, nil
			}
		}
	})
	return p
}

func endedEarly(reply runtime.Reply) string {
	return fmt.Sprintf("a reply ended early (%.40s)", reply.Finish)
}
