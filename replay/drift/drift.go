// Package drift replays recorded sessions against a live model, to find where another model, prompt or tool set acts differently.
//
// A stepwise replay asks the model at each recorded context. A free replay runs the real loop, with recorded results in
// place of the tools. Neither runs a tool or writes to its source. Two runs of one model differ too, so a report
// speaks of drift only beyond what a baseline shows. docs/replay.md says what each may claim.
//
// Start with [Run]. [Estimate] says beforehand what a replay would cost.
package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/args"
	"github.com/agentlog/agentlog/replay/internal/candidates"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
)

// Options say what to try, and what it may cost.
type Options struct {
	// Model is the candidate. Baseline is usually the model that was recorded, and shows how far a model differs from
	// itself. Each is asked with the recorded settings, such as a temperature, except where it has its own or would
	// refuse them.
	Model, Baseline runtime.Model
	// Samples is how often each is asked. Zero means once.
	Samples int
	// Instructions, if not nil, replace the instructions that came with the recorded tools. Otherwise those are kept,
	// and follow any new Prompt.
	Instructions *string
	// Prompt and Tools, if not nil, take the place of the recorded ones. The baseline gets them only where none are recorded.
	Prompt *string
	Tools  []eventlog.ToolDef
	// Ignore has the paths of arguments that may differ, such as timestamp, items.*.id or book_*:note.
	Ignore []string
	// Expectations are what the candidate is held to. A Never is judged on its calls at each step, up to the first step
	// at which the recording broke it, or with Free, on its free runs. An Expect is always judged on free runs, and the
	// report's differences are then those of the runs.
	Expectations []expect.Expectation

	// Free runs the real loop. Otherwise the model is asked once at each recorded context.
	Free bool
	// Policy replaces each session's own policy. It gives the tools' effects, and prices in place of the built-in ones,
	// and a free replay runs under it. The report covers the controls that Before has and Policy lacks. If either is
	// nil, it is the session's own policy.
	Policy, Before *replay.Candidate
	// Save, if set, is given each free run, one at a time.
	Save func(session string, records iter.Seq2[eventlog.Record, error]) error

	// Concurrency bounds the calls in flight. Zero means 4.
	Concurrency int
	// MaxCalls and MaxCost cap what is spent, and MaxCalls includes retries. Zero is no cap. Capping the cost of a
	// model with no prices is a [policy.ErrNoPrice]. The cost cap holds only if the models keep within each request's
	// MaxOutput.
	MaxCalls int
	MaxCost  eventlog.Money
	// Answers, if set, stores each answer as it comes. A question that it has an answer for is not asked again.
	Answers *Answers
	// RetryWithin is how long a question is retried after transient faults, beyond its first three attempts. Zero means
	// 10 minutes.
	RetryWithin time.Duration
	// Waiting is told now and then why a model is being waited for, and how long it is until the next attempt.
	Waiting func(model, why string, wait time.Duration)
	// Progress is told what fraction of the planned answers is in.
	Progress func(done float64)
}

const (
	defaultConcurrency = 4
	maxConcurrency     = 256
	maxSamples         = 100
)

// ErrNoSchemas means that a session called tools whose definitions neither it nor the options have. No model was called.
var ErrNoSchemas = errors.New("tool schemas are missing")

// role is which of the two models is asked.
type role int

const (
	candidate role = iota
	baseline
	roles
)

// replayer is one replay under way.
type replayer struct {
	Options
	policies, earlierPolicies *candidates.Candidate // Options.Policy and Options.Before

	expectations
	filter args.Filter
	asker  *asker
	copies map[sessionKey]copies
}

func newReplayer(o Options) (rp *replayer, err error) {
	o.Samples, o.Concurrency = cmp.Or(o.Samples, 1), cmp.Or(o.Concurrency, defaultConcurrency)
	o.Policy, o.Before = cmp.Or(o.Policy, replay.Edited()), cmp.Or(o.Before, replay.Edited())
	switch {
	case o.Model == nil:
		return nil, eventlog.Invalid(errors.New("a model replay needs a model"))
	case o.Samples < 1 || o.Samples > maxSamples:
		return nil, eventlog.Invalid(fmt.Errorf("the samples must be from 1 to %d", maxSamples))
	case o.Concurrency < 1 || o.Concurrency > maxConcurrency:
		return nil, eventlog.Invalid(fmt.Errorf("the concurrency must be from 1 to %d", maxConcurrency))
	case o.MaxCalls < 0 || o.MaxCost < 0:
		return nil, eventlog.Invalid(errors.New("a cap cannot be negative"))
	}
	rp = &replayer{Options: o, policies: (*candidates.Candidate)(o.Policy), earlierPolicies: (*candidates.Candidate)(o.Before)}
	if err := rp.compileExpectations(); err != nil {
		return nil, err
	}
	rp.asker = newAsker(&rp.Options)
	rp.filter, err = args.Ignoring(o.Ignore...)
	return rp, eventlog.Invalid(err)
}

func (o *Options) models() []runtime.Model {
	if o.Baseline == nil {
		return []runtime.Model{o.Model}
	}
	return []runtime.Model{candidate: o.Model, baseline: o.Baseline}
}

// Run replays a set of sessions. It first reads the whole set, to find copied turns and anything that would make the
// replay fail, and only then asks a model. If ctx ends, there is no report, and the answers so far are in
// [Options.Answers].
func Run(ctx context.Context, set *source.Set, options Options) (*Report, source.Notes, error) {
	rp, err := newReplayer(options)
	if err != nil {
		return nil, source.Notes{}, err
	}
	quiet := *set
	quiet.Progress, quiet.Filter.NoPrograms = nil, true
	plan, notes, err := rp.plan(ctx, &quiet)
	if err != nil {
		return nil, notes, err
	}
	rp.asker.planned = plan.Calls + plan.Kept

	var sessions []*session
	pool, asking := errgroup.WithContext(ctx)
	pool.SetLimit(rp.Concurrency)
	notes, err = source.Each(asking, &quiet, func(r *source.Recording) error {
		sessions = append(sessions, rp.startSession(asking, pool, r))
		return asking.Err()
	})
	if err = cmp.Or(pool.Wait(), err); err != nil {
		return nil, notes, err
	}
	if err := rp.judgeSteps(ctx, &quiet, sessions); err != nil {
		return nil, notes, err
	}
	report := rp.report(plan, sessions)
	rp.addExpectations(report, sessions)
	return report, notes, nil
}
