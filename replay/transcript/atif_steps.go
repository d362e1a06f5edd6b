package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// harnessNamed returns the profile of the agent that a trajectory was converted from.
func harnessNamed(agent scalar) profile {
	if known := profiles[strings.ToLower(string(agent))]; known.split != nil {
		return known
	}
	return profiles[formatATIF]
}

// flaggedOutcome reads the mark that VibeLens puts in place of an error flag.
func flaggedOutcome(text string) eventlog.Outcome {
	if rest, failed := strings.CutPrefix(text, "[ERROR] "); failed {
		return claudeErrorOutcome(rest)
	}
	return ""
}

type atifReader struct {
	*conversation
	harness         profile
	metered, priced bool // a step has its own usage, or cost
	copied          bool
}

func (r *atifReader) addStep(s *atifStep) {
	at, said, extra := s.Timestamp.time(), s.Message.blocks, &s.Extra.value
	r.copied = r.copied || s.Copied.isSet()
	defer r.nameSubagents(s)
	switch change := extra.Context; {
	case s.Source == "agent" && (s.Copied.isSet() || s.ModelCalls == "0" && len(s.Calls) == 0):
		r.addRetold(at, s)
		return
	case s.Source == "agent":
		r.addTurn(at, s)
	case change.Boundary == "replace":
		r.add(at, &eventlog.Compacted{Why: said.Text(), Summary: s.observed()})
		return
	case change.Boundary != "append" && (change.Type == "compaction" || change.Type == "pruning"): // what it took out is not said
		r.add(at, &eventlog.Noted{About: "a compaction", Content: slices.Concat(said, s.observed()), Cut: true})
		return
	case extra.InjectedAs == eventlog.RoleUser || extra.InjectedAs == eventlog.RoleSystem:
		r.addContext(at, extra.InjectedAs, said)
	case r.harness.summary != "" && strings.HasPrefix(said.Text(), r.harness.summary):
		r.add(at, &eventlog.Compacted{Summary: said})
	case s.Source == "user":
		r.addTyped(at, said, r.harness.split)
	default:
		r.addMessageAt(at, &message{Role: "system", content: s.Message.content})
	}
	r.addResults(at, s)
}

// nameSubagents is called once the step's calls are known.
func (r *atifReader) nameSubagents(s *atifStep) {
	for _, result := range s.Observation.Results {
		if result.Call == "" && len(s.Calls) == 1 {
			result.Call = s.Calls[0].ID
		}
		for _, ref := range result.Subagents.value {
			if !s.Copied.isSet() { // A copied step's subagents are those of the trajectory that it is from.
				r.nameSubagent(ref.id(), string(result.Call))
			}
		}
	}
}

func (s *atifStep) observed() (content eventlog.Content) {
	for _, result := range s.Observation.Results {
		content = append(content, result.Content.blocks...)
	}
	return content
}

// addRetold keeps as context what looks like a reply and is none, so that its calls are not judged or counted again.
func (r *atifReader) addRetold(at eventlog.Time, s *atifStep) {
	said := s.Message.blocks
	for _, c := range s.Calls {
		said = append(said, eventlog.Text(string(c.Name)+" "+c.arguments())...)
	}
	r.addContext(at, eventlog.RoleAssistant, said)
	r.addContext(at, eventlog.RoleUser, s.observed())
}

func (r *atifReader) addTurn(at eventlog.Time, s *atifStep) {
	m := &message{Model: s.Model, Usage: usageCell{s.Metrics.usage}, Cost: s.Metrics.CostUSD, content: s.Message.content}
	extra := &s.Metrics.Extra.value
	m.Usage.CacheCreation, m.Usage.Lifetimes = extra.CacheCreation, extra.Lifetimes
	if s.Reasoning != "" {
		m.content.blocks = slices.Insert(m.content.blocks, 0, eventlog.Block{Reasoning: &eventlog.Reasoning{Text: string(s.Reasoning)}})
	}
	for _, c := range s.Calls {
		m.content.blocks = append(m.content.blocks, eventlog.Block{Call: &eventlog.ToolCall{ProviderID: string(c.ID), Tool: string(c.Name), Args: c.arguments()}})
	}
	t := r.beginTurn()
	t.aside = s.Extra.value.Aside
	r.extend(t, m, at)
	t.reply.Passes = exportedPasses(extra.Passes.value, t.reply.Usage)
	r.metered, r.priced = r.metered || t.reply.Usage != nil, r.priced || t.reply.Cost != nil
}

func (c *atifCall) arguments() string {
	args := argumentsOf(c.Arguments)
	if c.Arguments.Kind() == '"' && !strings.HasPrefix(strings.TrimSpace(args), "{") {
		return freeText(args)
	}
	return cmp.Or(c.Extra.value.Invalid, args)
}

// addResults gives one that names no call to a call of its step that has no other. Failing that, it is context.
func (r *atifReader) addResults(at eventlog.Time, s *atifStep) {
	var unnamed []*eventlog.ToolResult
	for _, result := range s.Observation.Results {
		extra := &result.Extra.value
		m := message{ToolCallID: result.Call, IsError: extra.IsError, Outcome: extra.Outcome, content: result.Content.content}
		if m.Outcome == "" && m.IsError == "" {
			m.Outcome = scalar(r.harness.outcome(m.content.blocks.Text()))
		}
		if result.Call != "" {
			r.addResult(at, m.result())
		} else if len(m.content.blocks) > 0 || len(s.Calls) > 0 {
			unnamed = append(unnamed, m.result())
		}
	}
	for _, result := range unnamed {
		if len(s.Calls) > 0 && slices.ContainsFunc(r.latest.calls, (*call).isOpen) {
			r.addResult(at, result)
			continue
		}
		r.addContext(at, eventlog.RoleUser, result.Content)
		if s.Source == "agent" && len(s.Calls) == 0 { // it answers something in the reply's text
			r.start.Origin.HiddenCalls = true
		}
	}
}

// addTotals stands in for steps that have no metrics. A continuation's totals cover more than its own steps.
func (r *atifReader) addTotals(t *trajectory) {
	var totals eventlog.UsageReported
	if in, out := t.Totals.Input, t.Totals.Output; !r.metered && in.n > 0 && out.known {
		totals.Usage = &eventlog.Usage{Input: in.n, Output: out.n, CacheRead: t.Totals.Cached.n}
	}
	if !r.priced {
		totals.Cost = t.Totals.Cost.money()
	}
	if !r.copied && (totals.Usage != nil || totals.Cost != nil) {
		r.add(0, &totals)
	}
}
