package anthropic

import (
	"regexp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
)

const (
	// AnswerTokens is how much of the limit on output a thinking budget leaves for the answer.
	AnswerTokens = 8192
	// MinThinkingBudget is the smallest thinking budget that the API takes.
	MinThinkingBudget = 1024
)

// budgets gives the thinking budget that replaces each level of effort on a model without adaptive thinking.
var budgets = map[string]int{"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 32_768}

type thinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens,omitzero"`
	Display string `json:"display,omitzero"`
}

// ThinkingSupport describes the ways in which a model can be asked to think. It is never modified.
type ThinkingSupport struct {
	adaptive, budget bool
	levels           []string // the values that output_config.effort may have
	// stale is set if the model accepts its earlier thinking even when what came before that has changed.
	stale bool
	// restart is set if text after the results of calls begins a new turn.
	restart bool
}

// ThinkingSupportOf returns what a model supports. An unknown model is assumed to support everything, until its server
// refuses something: see [ThinkingSupport.AfterRefusal].
func ThinkingSupportOf(model string) *ThinkingSupport {
	t := &ThinkingSupport{adaptive: true, budget: true, levels: pricing.ClaudeEfforts, stale: !pricing.BindsThinking(model), restart: true}
	if c := pricing.ClaudeOf(model); c != nil {
		t.adaptive, t.budget, t.levels = c.Adaptive, c.Budget, c.Efforts
	}
	return t
}

// think adds the settings' effort and thinking budget to a request whose messages and limit are already set.
func (r *Request) think(s eventlog.Settings, support *ThinkingSupport) {
	r.Output.Effort = support.nearestLevel(s.Effort)
	switch {
	case s.ThinkingBudget > 0:
		r.thinkWithin(s.ThinkingBudget, r.MaxTokens == s.MaxTokens, support)
	case s.Effort == "":
	case support.adaptive:
		r.Thinking = &thinking{Type: "adaptive", Display: "summarized"}
	case support.budget:
		r.thinkWithin(budgets[s.Effort], false, support)
	default:
		r.thinkingOff = "the model cannot think"
	}
}

// thinkWithin sets a budget. It leaves room for an answer, unless the user chose both the budget and the limit.
func (r *Request) thinkWithin(budget int, bothChosen bool, support *ThinkingSupport) {
	if !bothChosen {
		budget = min(budget, max(r.MaxTokens-AnswerTokens, r.MaxTokens/2))
	}
	lacksThinking := !mayThink(r.Messages)
	if support.restart {
		lacksThinking = restartEarlierTurns(r.Messages)
	}
	switch {
	case budget < MinThinkingBudget:
		r.thinkingOff = "the limit on output left no room for it"
	case lacksThinking && (!support.restart || !restartTurn(&r.Messages[len(r.Messages)-1])):
		r.thinkingOff = turnLacksThinking
	default:
		r.Thinking, r.restartsTurn = &thinking{Type: "enabled", Budget: budget}, lacksThinking
	}
}

// WhyNoThinking says why the reply to the request was made without the thinking that the settings ask for. It returns
// "" if nothing was missing. The reply is needed because a server that does not accept a restarted turn may silently
// turn thinking off.
func (r *Request) WhyNoThinking(reply eventlog.Content) string {
	if r.restartsTurn && !slices.ContainsFunc(reply, func(b eventlog.Block) bool { return b.Reasoning != nil }) {
		return turnLacksThinking
	}
	return r.thinkingOff
}

// nearestLevel is the highest level that the model takes and that is not above the one asked for, or else empty.
func (t *ThinkingSupport) nearestLevel(effort string) string {
	for _, level := range slices.Backward(pricing.ClaudeEfforts[:slices.Index(pricing.ClaudeEfforts, effort)+1]) {
		if slices.Contains(t.levels, level) {
			return level
		}
	}
	return ""
}

var (
	saysUnsupported       = regexp.MustCompile(`(?i)not support|unsupported|not permitted|does not match|input should be|unknown (field|parameter)`)
	saysBadSignature      = regexp.MustCompile(`(?i)signature|bound to a different`)
	saysTurnLacksThinking = regexp.MustCompile(`(?i)must (start|begin) with a thinking block|expected .?thinking`)
	namesThinking         = regexp.MustCompile(`(?i)thinking|adaptive`)
	namesLevel            = regexp.MustCompile(`(?i)effort level|effort: input should be`)
	namesEffort           = regexp.MustCompile(`(?i)effort|output_config`)
)

// AfterRefusal returns the support that remains, given the text of the error with which a server refused a request. It
// returns nil if the refusal is not about effort or thinking. A thinking budget that the user chose is never given up.
func (t *ThinkingSupport) AfterRefusal(text string, sent *Request, s eventlog.Settings) *ThinkingSupport {
	remaining := *t
	switch {
	case t.stale && sent.hasStale && saysBadSignature.MatchString(text):
		remaining.stale = false
	case t.restart && sent.Thinking != nil && (sent.restartsTurn || saysTurnLacksThinking.MatchString(text)):
		remaining.restart = false
	case !saysUnsupported.MatchString(text):
		return nil
	case sent.Thinking != nil && namesThinking.MatchString(text):
		if s.ThinkingBudget > 0 {
			return nil
		}
		remaining.adaptive, remaining.budget = false, t.budget && sent.Thinking.Type == "adaptive"
	case sent.Output.Effort != "" && namesLevel.MatchString(text):
		remaining.levels = slices.DeleteFunc(slices.Clone(t.levels), func(level string) bool { return level == sent.Output.Effort })
	case sent.Output.Effort != "" && namesEffort.MatchString(text):
		remaining.levels = nil
	default:
		return nil
	}
	return &remaining
}
