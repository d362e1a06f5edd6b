package atif

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// profileOf returns the profile of the agent that a trajectory was converted from.
func profileOf(agent loose.Scalar) clients.Profile {
	if known := clients.Of(strings.ToLower(string(agent))); known.Split != nil {
		return known
	}
	return clients.Of(clients.ATIF)
}

// reader adds a trajectory's steps to a conversation.
type reader struct {
	*convo.Conversation
	harness         clients.Profile
	metered, priced bool // a step has its own usage, or cost
	copied          bool
}

func (r *reader) addStep(s *step) {
	at, said, extra := s.Timestamp.Time(), s.Message.Blocks, &s.Extra.Value
	r.copied = r.copied || s.Copied.IsSet()
	defer r.addSubagents(s)
	switch change := extra.Context; {
	case s.Source == "agent" && (s.Copied.IsSet() || s.ModelCalls == "0" && len(s.Calls) == 0):
		r.addAsContext(at, s)
		return
	case s.Source == "agent":
		r.addTurn(at, s)
	case change.Boundary == "replace":
		r.Add(at, &eventlog.Compacted{Why: said.Text(), Summary: s.observed()})
		return
	case change.Boundary != "append" && (change.Type == "compaction" || change.Type == "pruning"): // The step does not say what was removed.
		r.Add(at, &eventlog.Noted{About: "a compaction", Content: slices.Concat(said, s.observed()), Cut: true})
		return
	case extra.InjectedAs == eventlog.RoleUser || extra.InjectedAs == eventlog.RoleSystem:
		r.AddContext(at, extra.InjectedAs, said)
	case r.harness.SummaryPrefix != "" && strings.HasPrefix(said.Text(), r.harness.SummaryPrefix):
		r.Add(at, &eventlog.Compacted{Summary: said})
	case s.Source == "user":
		r.AddUserMessage(at, said, r.harness.Split)
	default:
		r.AddMessageAt(at, &chatmsg.Message{Role: "system", Content: s.Message.Content})
	}
	r.addResults(at, s)
}

// addSubagents records the subagents that a step names. The step's calls must have been added first.
func (r *reader) addSubagents(s *step) {
	for _, result := range s.Observation.Results {
		if result.Call == "" && len(s.Calls) == 1 {
			result.Call = s.Calls[0].ID
		}
		for _, ref := range result.Subagents.Value {
			if !s.Copied.IsSet() { // A copied step's subagents are those of the trajectory that it is from.
				r.AddSubagent(ref.id(), string(result.Call))
			}
		}
	}
}

func (s *step) observed() (content eventlog.Content) {
	for _, result := range s.Observation.Results {
		content = append(content, result.Content.Blocks...)
	}
	return content
}

// addAsContext keeps as context a step that looks like a reply but is not a new one, so its calls are not judged or
// counted again.
func (r *reader) addAsContext(at eventlog.Time, s *step) {
	said := s.Message.Blocks
	for _, c := range s.Calls {
		said = append(said, eventlog.Text(string(c.Name)+" "+c.arguments())...)
	}
	r.AddContext(at, eventlog.RoleAssistant, said)
	r.AddContext(at, eventlog.RoleUser, s.observed())
}

func (r *reader) addTurn(at eventlog.Time, s *step) {
	m := &chatmsg.Message{Model: s.Model, Usage: chatmsg.UsageCell{Usage: s.Metrics.Usage}, Cost: s.Metrics.CostUSD, Content: s.Message.Content}
	extra := &s.Metrics.Extra.Value
	m.Usage.CacheCreation, m.Usage.Lifetimes = extra.CacheCreation, extra.Lifetimes
	if s.Reasoning != "" {
		m.Content.Blocks = slices.Insert(m.Content.Blocks, 0, eventlog.Block{Reasoning: &eventlog.Reasoning{Text: string(s.Reasoning)}})
	}
	for _, c := range s.Calls {
		call := &eventlog.ToolCall{ProviderID: string(c.ID), Tool: string(c.Name), Args: c.arguments()}
		m.Content.Blocks = append(m.Content.Blocks, eventlog.Block{Call: call})
	}
	t := r.BeginTurn()
	t.Aside = s.Extra.Value.Aside
	r.ExtendTurn(t, m, at)
	t.Reply.Passes = exportedPasses(extra.Passes.Value, t.Reply.Usage)
	r.metered, r.priced = r.metered || t.Reply.Usage != nil, r.priced || t.Reply.Cost != nil
}

func (c *toolCall) arguments() string {
	args := chatmsg.ArgumentsOf(c.Arguments)
	if c.Arguments.Kind() == '"' && !strings.HasPrefix(strings.TrimSpace(args), "{") {
		return chatmsg.FreeText(args)
	}
	return cmp.Or(c.Extra.Value.Invalid, args)
}

// addResults adds a step's results. One that names no call goes to a call of the step that is still open, or else
// becomes context.
func (r *reader) addResults(at eventlog.Time, s *step) {
	var unnamed []*eventlog.ToolResult
	for _, result := range s.Observation.Results {
		extra := &result.Extra.Value
		m := chatmsg.Message{ToolCallID: result.Call, IsError: extra.IsError, Outcome: extra.Outcome, Content: result.Content.Content}
		if m.Outcome == "" && m.IsError == "" {
			m.Outcome = loose.Scalar(r.harness.Outcome(m.Content.Blocks.Text()))
		}
		if result.Call != "" {
			r.AddResult(at, m.Result())
		} else if len(m.Content.Blocks) > 0 || len(s.Calls) > 0 {
			unnamed = append(unnamed, m.Result())
		}
	}
	for _, result := range unnamed {
		if len(s.Calls) > 0 && slices.ContainsFunc(r.Latest.Calls, (*observed.Call).IsOpen) {
			r.AddResult(at, result)
			continue
		}
		r.AddContext(at, eventlog.RoleUser, result.Content)
		if s.Source == "agent" && len(s.Calls) == 0 { // The result answers a call that is written in the reply's text.
			r.Start.Origin.HiddenCalls = true
		}
	}
}

// addTotals adds the trajectory's totals if its steps have no metrics. It ignores those of a continuation, which cover
// more than its own steps.
func (r *reader) addTotals(t *trajectory) {
	var totals eventlog.UsageReported
	if in, out := t.Totals.Input, t.Totals.Output; !r.metered && in.N > 0 && out.Known {
		totals.Usage = &eventlog.Usage{Input: in.N, Output: out.N, CacheRead: t.Totals.Cached.N}
	}
	if !r.priced {
		totals.Cost = t.Totals.Cost.Dollars()
	}
	if !r.copied && (totals.Usage != nil || totals.Cost != nil) {
		r.Add(0, &totals)
	}
}

// exportedPasses returns the passes that one of our exports gives a reply, unless they do not add up to its usage.
func exportedPasses(given []eventlog.ModelUsage, total *eventlog.Usage) (passes []eventlog.ModelUsage) {
	if total == nil {
		return nil
	}
	left := *total
	for _, pass := range given {
		if pass.Beyond(eventlog.Usage{}) != pass.Usage || pass.Beyond(left) != (eventlog.Usage{}) {
			return nil
		}
		left, passes = left.Beyond(pass.Usage), append(passes, eventlog.ModelUsage{Model: pass.Model, Usage: pass.Usage})
	}
	if left != (eventlog.Usage{}) {
		return nil
	}
	return passes
}
