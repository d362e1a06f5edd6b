package drift

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
)

// session is what has come of replaying one recording. Its probes are filled in as the answers come.
type session struct {
	id, source string
	labels     map[string]string
	turns      int
	model      string // that was recorded
	// gap is why the recording could not be read to its end.
	gap    error
	probes []*probe
	// removed is the controls that the free runs went without, and whether each had acted in the recording.
	removed map[string]bool
}

// probe is one step, or a free replay's whole session, with a slot for each sample of each role.
type probe struct {
	tools   []string // that the recording called there
	samples [roles][]sample
}

// sample is one answer's worth: the same as the recording, a difference, or a gap.
type sample struct {
	finding *Finding
	gap     string
	// fired is how often each control of the earlier policy would have acted on a free run.
	fired map[string]int
}

func (t *trial) newSession(r *source.Recording, rd *reading, gap error, probes []*probe) *session {
	return &session{id: r.ID, source: r.Source, labels: rd.Labels(), turns: rd.Counts().Turns, model: rd.Setup().Model, gap: gap, probes: probes}
}

// start has the pool fill each slot of a probe. It waits while the pool is busy, which is what bounds the requests in memory.
func (t *trial) start(pool *errgroup.Group, p *probe, prepare func(as role, n int) func() (sample, error)) {
	for as := range role(len(t.models())) {
		p.samples[as] = make([]sample, t.Samples)
		for n := range t.Samples {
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

func (t *trial) startSteps(ctx context.Context, pool *errgroup.Group, r *source.Recording) *session {
	var probes []*probe
	rd, err := t.read(ctx, r, visitor{turn: func(rd *reading, tn *turn) {
		if ctx.Err() == nil {
			probes = append(probes, t.startStep(ctx, pool, rd, tn))
		}
	}})
	return t.newSession(r, rd, err, probes)
}

func (t *trial) startStep(ctx context.Context, pool *errgroup.Group, rd *reading, tn *turn) *probe {
	p, was := new(probe), tn.reply.Content.Calls()
	for _, call := range was {
		p.tools = append(p.tools, call.Tool)
	}
	reads := rd.reads(was)
	t.start(pool, p, func(as role, n int) func() (sample, error) {
		q := rd.question(tn, as)
		q.sample = n
		return func() (sample, error) {
			switch reply, err := t.asker.ask(ctx, q); {
			case err != nil:
				return sample{}, err
			case reply.Finish == eventlog.FinishComplete || reply.Finish == eventlog.FinishRefusal:
				return sample{finding: t.compare(q.request.Turn, was, reply.Content.Calls(), reads)}, nil
			default: // what it would have done is not known
				return sample{gap: fmt.Sprintf("a reply ended early (%.40s)", reply.Finish)}, nil
			}
		}
	})
	return p
}
