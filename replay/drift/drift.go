// Package drift replays recorded sessions against a live model, to find where another model, prompt or tool set acts differently.
//
// A stepwise replay asks the model at each recorded context. A free replay runs the real loop, with recorded results in
// place of the tools. Neither runs a tool or writes to its source. Two runs of one model differ too, so a report
// speaks of drift only beyond what a baseline shows. docs/replay.md says what each may claim.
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
	"github.com/agentlog/agentlog/replay/internal/args"
	"github.com/agentlog/agentlog/replay/internal/candidates"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
)

// Options say what to try, and what it may cost.
type Options struct {
	// Model is the candidate. Baseline, usually the model that was recorded, shows how far that differs from itself.
	// Each is asked with the recorded settings, such as a temperature, except where it has its own or would refuse them.
	Model, Baseline runtime.Model
	// Samples is how often each is asked. Zero means once.
	Samples int
	// Instructions, if not nil, take the place of those that came with the recorded tools, which otherwise follow any Prompt.
	Instructions *string
	// Prompt and Tools, if not nil, take the place of the recorded ones. The baseline gets them only where none are recorded.
	Prompt *string
	Tools  []eventlog.ToolDef
	// Ignore has the paths of arguments that may differ, such as timestamp, items.*.id or book_*:note.
	Ignore []string

	// Free runs the real loop, where otherwise the model is asked at each recorded context.
	Free bool
	// Policy stands in for each session's own. It gives prices in place of the built-in ones, and the tools' effects, and a free replay runs under it.
	// Controls that Before has and Policy lacks are reported on. Either may be nil, for the session's own.
	Policy, Before *replay.Candidate
	// Save, if set, is given each free run, one at a time.
	Save func(session string, records iter.Seq2[eventlog.Record, error]) error

	// Concurrency bounds the calls in flight. Zero means 4.
	Concurrency int
	// MaxCalls, retries included, and MaxCost cap what is spent. Zero is no cap. A cap on the cost of a model with no
	// prices is a [policy.ErrNoPrice]. That cap holds only if the models keep within each request's MaxOutput.
	MaxCalls int
	MaxCost  eventlog.Money
	// Answers, if set, keeps each answer as it comes, and gives those that it has instead of asking again.
	Answers *Answers
	// RetryWithin is how long a question is asked again after passing faults, beyond its first three attempts. Zero means 10 minutes.
	RetryWithin time.Duration
	// Waiting is told now and then why a model is being waited for, and how long it is until the next attempt.
	Waiting func(model, why string, wait time.Duration)
	// Progress is told what fraction of the planned answers is in.
	Progress func(done float64)
}

const (
	usualConcurrency = 4
	maxConcurrency   = 256
	maxSamples       = 100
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

// trial is one replay under way.
type trial struct {
	Options
	policies, earlierPolicies *candidates.Candidate // Options.Policy and Options.Before

	filter args.Filter
	asker  *asker
	copies map[place]copies
}

func newTrial(o Options) (t *trial, err error) {
	o.Samples, o.Concurrency = cmp.Or(o.Samples, 1), cmp.Or(o.Concurrency, usualConcurrency)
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
	t = &trial{Options: o, policies: (*candidates.Candidate)(o.Policy), earlierPolicies: (*candidates.Candidate)(o.Before)}
	t.asker = newAsker(&t.Options)
	t.filter, err = args.Ignoring(o.Ignore...)
	return t, eventlog.Invalid(err)
}

func (o *Options) models() []runtime.Model {
	if o.Baseline == nil {
		return []runtime.Model{o.Model}
	}
	return []runtime.Model{candidate: o.Model, baseline: o.Baseline}
}

// Run first reads the set to find copied turns and what would keep the replay from being made, and only then to ask.
// If ctx ends, there is no report, and the answers so far are in [Options.Answers].
func Run(ctx context.Context, set *source.Set, options Options) (*Report, source.Notes, error) {
	t, err := newTrial(options)
	if err != nil {
		return nil, source.Notes{}, err
	}
	quiet := *set
	quiet.Progress, quiet.Filter.NoPrograms = nil, true
	plan, notes, err := t.plan(ctx, &quiet)
	if err != nil {
		return nil, notes, err
	}
	t.asker.planned = plan.Calls + plan.Kept

	var sessions []*session
	pool, ctx := errgroup.WithContext(ctx)
	pool.SetLimit(t.Concurrency)
	notes, err = source.Each(ctx, &quiet, func(r *source.Recording) error {
		if t.Free {
			sessions = append(sessions, t.startFree(ctx, pool, r))
		} else {
			sessions = append(sessions, t.startSteps(ctx, pool, r))
		}
		return ctx.Err()
	})
	if err = cmp.Or(pool.Wait(), err); err != nil {
		return nil, notes, err
	}
	return t.report(plan, sessions), notes, nil
}
