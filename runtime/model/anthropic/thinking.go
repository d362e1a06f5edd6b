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
}

// formsOf takes a model that is not known to accept everything, until its server refuses something.
func formsOf(c *pricing.Claude) *thinkingForms {
	if c == nil {
		return &thinkingForms{adaptive: true, budget: true, levels: pricing.ClaudeEfforts}
	}
	return &thinkingForms{adaptive: c.Adaptive, budget: c.Budget, levels: c.Efforts}
}

// think puts the settings' effort and thinking budget in a body that has its messages and its limit.
func (b *body) think(s eventlog.Settings, forms *thinkingForms) {
	b.Output.Effort = forms.nearestLevel(s.Effort)
	budget := s.ThinkingBudget
	switch {
	case budget > 0:
	case s.Effort != "" && forms.adaptive:
		b.Thinking = &thinking{Type: "adaptive", Display: "summarized"}
	case forms.budget:
		budget = budgets[s.Effort]
	}
	if s.ThinkingBudget == 0 || b.MaxTokens != s.MaxTokens { // unless the user chose both numbers, leave room for an answer
		budget = min(budget, max(b.MaxTokens-answerTokens, b.MaxTokens/2))
	}
	if budget >= minThinking && mayThink(b.Messages) {
		b.Thinking = &thinking{Type: "enabled", Budget: budget}
	}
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

// mayThink reports whether a budget is allowed: not midway through a turn that did not begin with thinking.
func mayThink(messages []message) bool {
	may := true
	for _, m := range slices.Backward(messages) {
		if m.Role == eventlog.RoleAssistant {
			may = m.Content[0].isThinking()
		} else if m.Content[0].Type != "tool_result" {
			break
		}
	}
	return may
}

var (
	saysUnsupported = regexp.MustCompile(`(?i)not support|unsupported|not permitted|does not match|input should be|unknown (field|parameter)`)
	namesThinking   = regexp.MustCompile(`(?i)thinking|adaptive`)
	namesLevel      = regexp.MustCompile(`(?i)effort level|effort: input should be`)
	namesEffort     = regexp.MustCompile(`(?i)effort|output_config`)
)

// without returns the forms that are left if err refuses the form in which a body gave its effort, and otherwise nil.
// A thinking budget that the user chose is never given up.
func (f *thinkingForms) without(err error, sent *body, s eventlog.Settings) *thinkingForms {
	refused, ok := errors.AsType[*runtime.ModelError](err)
	if !ok || refused.Begun || refused.Fault != eventlog.FaultRequest || !saysUnsupported.MatchString(refused.Error()) {
		return nil
	}
	left := *f
	switch text := refused.Error(); {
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
