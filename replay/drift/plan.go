package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/internal/rows"
	"github.com/agentlog/agentlog/replay/source"
)

// Plan is what a replay is expected to take. For a free one, that is if every run keeps to its recording.
type Plan struct {
	Sessions int `json:"sessions"`
	Steps    int `json:"steps"`
	// Calls are yet to be made, and Kept are answered already.
	Calls        int   `json:"calls"`
	Kept         int   `json:"answers_kept"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CostUSD takes nothing to be cached. It is nil if a price is missing.
	CostUSD *float64 `json:"cost_usd"`
	// Changes say how the prompt and the tools differ from the recorded ones.
	Changes []replay.Count `json:"changes"`
	// Gaps say why sessions cannot be replayed.
	Gaps []replay.Count `json:"gaps"`

	cost     eventlog.Money
	unpriced error
	missing  map[string]bool
}

func count(counts *[]replay.Count, what string, sessions int) {
	rows.Find(counts, replay.Count{What: what}, func(c *replay.Count) string { return c.What }).Sessions += sessions
}

// Estimate calls no model. It returns the errors that [Run] would before its first call.
func Estimate(ctx context.Context, set *source.Set, options Options) (*Plan, source.Notes, error) {
	t, err := newTrial(options)
	if err != nil {
		return nil, source.Notes{}, err
	}
	ofModels := *set
	ofModels.Filter.NoPrograms = true
	return t.plan(ctx, &ofModels)
}

func (t *trial) plan(ctx context.Context, set *source.Set) (*Plan, source.Notes, error) {
	if err := t.findCopies(ctx, *set); err != nil {
		return nil, source.Notes{}, err
	}
	total := &Plan{missing: map[string]bool{}}
	notes, err := source.Map(ctx, set, func(r *source.Recording) *Plan { return t.planOf(ctx, r) }, func(one *Plan) error {
		total.add(one)
		return nil
	})
	if t.Free && total.Calls > 0 { // which of a run's questions they answer shows only as it goes
		total.Kept = min(t.Answers.Len(), total.Calls)
		left := float64(total.Calls-total.Kept) / float64(total.Calls)
		total.Calls, total.cost = total.Calls-total.Kept, eventlog.Money(left*float64(total.cost))
		total.InputTokens, total.OutputTokens = int64(left*float64(total.InputTokens)), int64(left*float64(total.OutputTokens))
	}
	switch err = cmp.Or(err, t.policies.Err()); {
	case err != nil:
		return nil, notes, err
	case len(total.missing) > 0:
		return nil, notes, fmt.Errorf("%w: the recordings call %s, and do not define them", ErrNoSchemas, listed(slices.Sorted(maps.Keys(total.missing))))
	case total.unpriced != nil && t.MaxCost > 0:
		return nil, notes, fmt.Errorf("prices are missing, so the cost cannot be capped: %w", total.unpriced)
	case total.unpriced == nil:
		total.CostUSD = new(total.cost.USD())
	}
	return total, notes, nil
}

func listed(names []string) string {
	const most = 20
	if more := len(names) - most; more > 0 {
		names = append(names[:most], fmt.Sprint("and ", more, " more"))
	}
	return strings.Join(names, ", ")
}

func (p *Plan) add(other *Plan) {
	p.Sessions, p.Steps, p.Calls, p.Kept = p.Sessions+other.Sessions, p.Steps+other.Steps, p.Calls+other.Calls, p.Kept+other.Kept
	p.InputTokens, p.OutputTokens, p.cost = p.InputTokens+other.InputTokens, p.OutputTokens+other.OutputTokens, p.cost+other.cost
	p.unpriced = cmp.Or(p.unpriced, other.unpriced)
	maps.Copy(p.missing, other.missing)
	for _, change := range other.Changes {
		count(&p.Changes, change.What, change.Sessions)
	}
	for _, gap := range other.Gaps {
		count(&p.Gaps, gap.What, gap.Sessions)
	}
}

func (t *trial) planOf(ctx context.Context, r *source.Recording) *Plan {
	p := &Plan{Sessions: 1, missing: map[string]bool{}}
	rd, err := t.read(ctx, r, visitor{turn: p.addTurn, step: p.noteUndefinedTool})
	if err != nil {
		count(&p.Gaps, gapOf(err), 1)
		return p
	}
	if len(rd.Setup().Tools)+len(t.Tools) == 0 {
		for tool := range (*projector.State)(rd.State).Summary().Calls {
			p.missing[tool] = true
		}
	}
	for _, change := range rd.changes() {
		count(&p.Changes, change, 1)
	}
	return p
}

// noteUndefinedTool notes a tool that ran, but that neither the recording nor the options define. A call that failed may
// have been to a tool that never existed. A tool that the recording defines and the options lack is an experiment.
func (p *Plan) noteUndefinedTool(rd *reading, step *timeline.Step) {
	returned, ok := step.Body.(*eventlog.ToolReturned)
	if !ok || returned.Outcome != eventlog.OutcomeOK || step.Call == nil || len(rd.Setup().Tools) > 0 || rd.Aside() {
		return
	}
	if toolNamed(rd.trial.Tools, step.Call.Tool) == nil {
		p.missing[step.Call.Tool] = true
	}
}

func (p *Plan) addTurn(rd *reading, tn *turn) {
	t := rd.trial
	p.Steps++
	for as, model := range t.models() {
		q := rd.question(tn, role(as))
		cost, err := q.prices.Cost(model.Name(), q.usage)
		p.unpriced = cmp.Or(p.unpriced, err)
		for q.sample = range t.Samples {
			if !t.Free && t.asker.has(q) {
				p.Kept++
				continue
			}
			p.Calls, p.cost = p.Calls+1, p.cost+cost
			p.InputTokens, p.OutputTokens = p.InputTokens+q.usage.Input, p.OutputTokens+q.usage.Output
		}
	}
}

func gapOf(err error) string {
	if errors.Is(err, eventlog.ErrDamaged) {
		return "the recording is damaged"
	}
	return err.Error()
}
