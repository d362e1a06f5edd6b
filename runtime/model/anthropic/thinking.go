package anthropic

import (
	"errors"
	"regexp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/runtime"
)

const (
	answerTokens = 8192 // left over after a thinking budget
	minThinking  = 1024 // the smallest thinking budget that the API takes
)

// budgets stand in for the levels of effort on a model that has no adaptive thinking.
var budgets = map[string]int{"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 32_768}

type thinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens,omitzero"`
	Display string `json:"display,omitzero"`
}

// thinkingForms are the ways in which a model can be given an effort.
type thinkingForms struct {
	adaptive, budget bool
	levels           []string // of output_config.effort
	// stale is set if the model takes back thinking although what came before it has changed, and reopen if a text
	// after the results of calls begins a new turn.
	stale, reopen bool
}

// formsOf takes a model that is not known to accept every form, until its server refuses something.
func formsOf(model string) *thinkingForms {
	f := &thinkingForms{adaptive: true, budget: true, levels: pricing.ClaudeEfforts, stale: !pricing.BindsThinking(model), reopen: true}
	if c := pricing.ClaudeOf(model); c != nil {
		f.adaptive, f.budget, f.levels = c.Adaptive, c.Budget, c.Efforts
	}
	return f
}

// think puts the settings' effort and thinking budget in a body that has its messages and its limit.
func (b *body) think(s eventlog.Settings, forms *thinkingForms) {
	b.Output.Effort = forms.nearestLevel(s.Effort)
	switch {
	case s.ThinkingBudget > 0:
		b.thinkWithin(s.ThinkingBudget, b.MaxTokens == s.MaxTokens, forms)
	case s.Effort == "":
	case forms.adaptive:
		b.Thinking = &thinking{Type: "adaptive", Display: "summarized"}
	case forms.budget:
		b.thinkWithin(budgets[s.Effort], false, forms)
	default:
		b.thinkingOff = "the model cannot think"
	}
}

// thinkWithin sets a budget. It leaves room for an answer, unless the user chose both the budget and the limit.
func (b *body) thinkWithin(budget int, bothChosen bool, forms *thinkingForms) {
	if !bothChosen {
		budget = min(budget, max(b.MaxTokens-answerTokens, b.MaxTokens/2))
	}
	lapsed := !mayThink(b.Messages)
	if forms.reopen {
		lapsed = reopenEarlier(b.Messages)
	}
	switch {
	case budget < minThinking:
		b.thinkingOff = "the limit on output left no room for it"
	case lapsed && (!forms.reopen || !reopen(&b.Messages[len(b.Messages)-1])):
		b.thinkingOff = lapsedTurn
	default:
		b.Thinking, b.reopened = &thinking{Type: "enabled", Budget: budget}, lapsed
	}
}

// whyNoThinking says why the reply to a body was made without the thinking that the settings ask for, or is empty.
// A server that does not count a turn as reopened may turn thinking off without a word.
func (b *body) whyNoThinking(reply eventlog.Content) string {
	if b.reopened && !slices.ContainsFunc(reply, func(b eventlog.Block) bool { return b.Reasoning != nil }) {
		return lapsedTurn
	}
	return b.thinkingOff
}

// nearestLevel is the highest level that the model takes and that is not above the one asked for, or else empty.
func (f *thinkingForms) nearestLevel(effort string) string {
	for _, level := range slices.Backward(pricing.ClaudeEfforts[:slices.Index(pricing.ClaudeEfforts, effort)+1]) {
		if slices.Contains(f.levels, level) {
			return level
		}
	}
	return ""
}

var (
	saysUnsupported  = regexp.MustCompile(`(?i)not support|unsupported|not permitted|does not match|input should be|unknown (field|parameter)`)
	saysBadSignature = regexp.MustCompile(`(?i)signature|bound to a different`)
	saysLapsedTurn   = regexp.MustCompile(`(?i)must (start|begin) with a thinking block|expected .?thinking`)
	namesThinking    = regexp.MustCompile(`(?i)thinking|adaptive`)
	namesLevel       = regexp.MustCompile(`(?i)effort level|effort: input should be`)
	namesEffort      = regexp.MustCompile(`(?i)effort|output_config`)
)

// without returns the forms that are left if err refuses the form in which a body gave its effort or its thinking, and otherwise nil.
// A thinking budget that the user chose is never given up.
func (f *thinkingForms) without(err error, sent *body, s eventlog.Settings) *thinkingForms {
	refused, ok := errors.AsType[*runtime.ModelError](err)
	if !ok || refused.Begun || refused.Fault != eventlog.FaultRequest {
		return nil
	}
	left := *f
	switch text := refused.Error(); {
	case f.stale && sent.hasStale && saysBadSignature.MatchString(text):
		left.stale = false
	case f.reopen && sent.Thinking != nil && (sent.reopened || saysLapsedTurn.MatchString(text)):
		left.reopen = false
	case !saysUnsupported.MatchString(text):
		return nil
	case sent.Thinking != nil && namesThinking.MatchString(text):
		if s.ThinkingBudget > 0 {
			return nil
		}
		left.adaptive, left.budget = false, f.budget && sent.Thinking.Type == "adaptive"
	case sent.Output.Effort != "" && namesLevel.MatchString(text):
		left.levels = slices.DeleteFunc(slices.Clone(f.levels), func(level string) bool { return level == sent.Output.Effort })
	case sent.Output.Effort != "" && namesEffort.MatchString(text):
		left.levels = nil
	default:
		return nil
	}
	return &left
}
