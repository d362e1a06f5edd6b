package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/internal/rows"
	"github.com/agentlog/agentlog/replay/source"
)

// Plan is what a replay is expected to cost. For a free replay, it assumes that every run keeps to its recording.
type Plan struct {
	Sessions int `json:"sessions"`
	Steps    int `json:"steps"`
	// Calls counts the questions that are yet to be asked, and Kept those that have a stored answer.
	Calls        int   `json:"calls"`
	Kept         int   `json:"answers_kept"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CostUSD assumes that nothing is cached. It is nil if a price is missing.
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

// Estimate plans a replay without calling a model. It returns the errors that [Run] would return before its first call.
func Estimate(ctx context.Context, set *source.Set, options Options) (*Plan, source.Notes, error) {
	rp, err := newReplayer(options)
	if err != nil {
		return nil, source.Notes{}, err
	}
	ofModels := *set
	ofModels.Filter.NoPrograms = true
	return rp.plan(ctx, &ofModels)
}

func (rp *replayer) plan(ctx context.Context, set *source.Set) (*Plan, source.Notes, error) {
	if err := rp.findCopies(ctx, *set); err != nil {
		return nil, source.Notes{}, err
	}
	total := &Plan{missing: map[string]bool{}}
	notes, err := source.Map(ctx, set, func(r *source.Recording) *Plan { return rp.planSession(ctx, r) }, func(one *Plan) error {
		total.add(one)
		return nil
	})
	if rp.Free && total.Calls > 0 { // Which questions the stored answers fit is known only as a run goes.
		kept := min(rp.Answers.Len()-min(total.Kept, rp.Answers.Len()), total.Calls)
		left := float64(total.Calls-kept) / float64(total.Calls)
		total.Calls, total.Kept, total.cost = total.Calls-kept, total.Kept+kept, eventlog.Money(left*float64(total.cost))
		total.InputTokens, total.OutputTokens = int64(left*float64(total.InputTokens)), int64(left*float64(total.OutputTokens))
	}
	switch err = cmp.Or(err, rp.policies.Err()); {
	case err != nil:
		return nil, notes, err
	case len(total.missing) > 0:
		return nil, notes, fmt.Errorf("%w: the recordings call %s, and do not define them", ErrNoSchemas, listed(sorting.Keys(total.missing)))
	case total.unpriced != nil && rp.MaxCost > 0:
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

func (rp *replayer) planOf(ctx context.Context, r *source.Recording) *Plan {
	p := &Plan{Sessions: 1, missing: map[string]bool{}}
	rec, err := rp.read(ctx, r, visitor{turn: p.addTurn, step: p.noteUndefinedTool})
	if err != nil {
		count(&p.Gaps, gapOf(err), 1)
		return p
	}
	if !rec.hadTools && len(rp.Tools) == 0 {
		for tool := range (*projector.State)(rec.state).Summary().Calls {
			p.missing[tool] = true
		}
	}
	for _, change := range rec.changes() {
		count(&p.Changes, change, 1)
	}
	return p
}

// noteUndefinedTool notes a tool that ran, but that neither the recording nor the options define. A call that failed may
// have been to a tool that never existed. A tool that the recording defines and the options lack is an experiment.
func (p *Plan) noteUndefinedTool(rec *recording, step *timeline.Step) {
	returned, ok := step.Body.(*eventlog.ToolReturned)
	if !ok || returned.Outcome != eventlog.OutcomeOK || step.Call == nil || len(rec.state.Setup().Tools) > 0 || rec.state.InSubagentTurn() {
		return
	}
	if toolNamed(rec.replayer.Tools, step.Call.Tool) == nil {
		p.missing[step.Call.Tool] = true
	}
}

func (p *Plan) addTurn(rec *recording, tn *turn) {
	rp := rec.replayer
	p.Steps++
	for as, model := range rp.models() {
		q := rec.question(tn, role(as))
		cost, err := q.prices.Cost(model.Name(), q.usage)
		p.unpriced = cmp.Or(p.unpriced, err)
		for q.sample = range rp.Samples {
			if !rp.Free && rp.asker.has(q) {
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
