package replaytest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// part is the turns of a recorded session that one of today's agents would take. A session has only one, unless its
// labels changed and a resolver gives them different agents.
type part struct {
	partID
	asked askedWith
	// until is the first turn of the next part, or zero for the last.
	until int

	set     *source.Set // of this session alone
	checker runtimeext.Checker
	model   runtime.Model // nil if the agent has none
	// standsIn is set if the model is nil or scripted, and so says nothing of the one that gave the kept answers.
	standsIn bool
}

func (p *part) has(turn int) bool { return turn >= p.From && (p.until == 0 || turn < p.until) }

// partsOf divides a recording among today's agents.
func (all *currentAgents) partsOf(ctx context.Context, set *source.Set, r *source.Recording) (parts []*part, err error) {
	s, last, err := all.read(ctx, r)
	if err != nil {
		return nil, err
	}
	if s.Mode().Observed() {
		return nil, fmt.Errorf("session %s is a transcript, and Expect takes only sessions that an agentlog agent ran; "+
			"hold a model to expectations on it with agentlog replay --model", r.ID)
	}
	a, err := all.agentOf(ctx, s, last)
	if err != nil {
		return nil, err
	}
	alone := set.Only(r.Source)
	alone.Filter.HasID = func(id string) bool { return id == r.ID }
	s = fold.New(r.ID)
	for e, err := range r.Events(ctx) {
		if err == nil {
			err = s.Apply(e)
		}
		if _, asks := e.Body.(*eventlog.ModelAsked); err == nil && asks && !e.Observed {
			if _, err = a.followLabels(ctx, s); err == nil {
				parts = withPart(parts, a.partFrom(r.ID, s.Turn(), alone))
			}
		}
		if err != nil {
			return nil, fmt.Errorf("session %s: %w", r.ID, err)
		}
	}
	return parts, nil
}

func (a *currentAgent) partFrom(session string, turn int, set *source.Set) *part {
	setup := &a.Started().Setup
	p := &part{partID: partID{session, turn}, set: set, checker: a.Checker, standsIn: a.hasScriptedModel()}
	if _, none := a.Model().(noModel); !none {
		p.model = a.Model().(runtime.Model)
	}
	p.asked = askedWith{Model: setup.Model, Prompt: digest(setup.Prompt), Tools: digestOfTools(setup.Tools)}
	if setup.Settings != (eventlog.Settings{}) {
		p.asked.Settings = setup.Settings.String()
	}
	return p
}

// withPart adds a part, unless it only goes on from the last one.
func withPart(parts []*part, next *part) []*part {
	if len(parts) == 0 {
		next.From = 0
		return []*part{next}
	}
	last := parts[len(parts)-1]
	if last.asked == next.asked && last.checker.Started().Policy == next.checker.Started().Policy {
		return parts
	}
	if last.until = next.From; last.From == next.From { // The turn was asked again, of another agent.
		parts = parts[:len(parts)-1]
	}
	return append(parts, next)
}

// replay holds a model to the expectations in one part. A free run has one agent throughout, which is the last part's.
func (t *liveTest) replay(p *part, model *keptModel, maxCalls int, maxCost eventlog.Money) (*drift.Report, error) {
	list := slices.DeleteFunc(slices.Clone(t.List), func(e expect.Expectation) bool { return e.Expect != "" && p.until > 0 })
	if len(list) == 0 {
		return new(drift.Report), nil
	}
	today := p.checker.Started()
	rules, err := policy.Parse([]byte(today.Policy))
	if err != nil {
		return nil, err
	}
	report, notes, err := drift.Run(t.tb.Context(), p.set, drift.Options{
		Model: model, Samples: t.Samples, Expectations: list, Ignore: t.Ignore, Policy: replay.Under(rules),
		Prompt: new(today.OwnPrompt()), Instructions: new(today.Instructions), Tools: append([]eventlog.ToolDef{}, today.Tools...),
		MaxCalls: maxCalls, MaxCost: maxCost,
	})
	for _, note := range notes.Broken {
		err = errors.Join(err, note)
	}
	return report, err
}

// problems words each way in which an expectation did not hold. If answers were missing, that explains what was not judged.
func (p *part) problems(summary *expect.Summary, report *drift.Report, lacksAnswers bool) (texts []string) {
	where := fmt.Sprintf("%s, in session %s", summary.Name, p.Session)
	for i := range report.Sessions {
		for _, r := range report.Sessions[i].Expectations {
			if r.Expectation != summary.Name || r.Status != expect.Broken {
				continue
			}
			did := fmt.Sprintf("the model called %s %s", r.Tool, r.Args)
			if r.Tool == "" {
				did = fmt.Sprintf("the run ended with the answer %q", r.Answer)
			}
			texts = append(texts, fmt.Sprintf("broken: %s: at turn %d, %s (%d of %d samples break it)", where, r.Turn, did, r.Times, r.Samples))
		}
	}
	if len(texts) == 0 && summary.Broken > 0 {
		texts = append(texts, "broken: "+where)
	}
	if summary.NotJudged > 0 && !lacksAnswers {
		var whys []string
		for _, gap := range summary.Gaps {
			whys = append(whys, gap.What)
		}
		texts = append(texts, fmt.Sprintf("inconclusive: %s: %s", where, cmp.Or(strings.Join(whys, "; "), "it could not be judged")))
	}
	for i := range texts {
		texts[i] = strings.Map(printable, texts[i])
	}
	return texts
}

// masked returns a text without the agent's secrets.
func (p *part) masked(text string) string {
	content, err := p.checker.Masked(eventlog.Text(text))
	if err != nil {
		return "an error that cannot be shown"
	}
	return content.Text()
}
