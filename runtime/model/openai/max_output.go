package openai

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/runtime"
)

// maxima are the longest replies of OpenAI's models, by the start of their names, where that is not
// [allowance.LongestReply]. The first match counts. One that is too high costs only a refused request.
var maxima = []struct {
	prefix string
	tokens int
}{
	{"gpt-3.5-turbo", 4096}, {"gpt-4-turbo", 4096}, {"gpt-4o", 16_384}, {"gpt-4.1", 32_768}, {"gpt-5-pro", 272_000},
	{"o1", 100_000}, {"o3", 100_000}, {"o4-mini", 100_000},
}

// MaxOutput is the longest reply that the model gives, or zero if that is not known. See [runtime.Model].
func (m *Model) MaxOutput() int {
	if known := cmp.Or(m.settings.maxTokens, int(m.toldMaximum.Load())); known != 0 {
		return known
	}
	for _, family := range maxima {
		if strings.HasPrefix(m.name, family.prefix) {
			return family.tokens
		}
	}
	return 0
}

// maxTokensFor is the limit to send, or zero for none. A request's own limit is sent only if the model could pass it,
// since servers refuse one that is above their model's maximum.
func (m *Model) maxTokensFor(request runtime.Request) int {
	limit := max(request.MaxOutput, allowance.MinReply)
	if request.MaxOutput <= 0 || limit >= allowance.Longest(m.MaxOutput(), 0) {
		return m.settings.maxTokens
	}
	return limit
}

var (
	namesTheLimit = regexp.MustCompile(`(?i)max\w*tokens`)
	saysTooHigh   = regexp.MustCompile(`(?i)too (large|high)|at most|less than|above max|maximum (allowed|value)|exceed|range`)
	tellsMaximum  = regexp.MustCompile(`(?:supports at most|less than or equal to|<=|\[1,) ?\W?(\d{4,7})\b`)
)

// refusesAsTooHigh reports whether a server refused a limit as more than its model can write, or than its window has
// room for. It notes any maximum that the server names, so that later requests are not refused too.
func (m *Model) refusesAsTooHigh(err error) bool {
	refused, ok := errors.AsType[*runtime.ModelError](err)
	if !ok || refused.Begun {
		return false
	}
	text := refused.Error()
	if refused.Fault != eventlog.FaultRequest || !namesTheLimit.MatchString(text) || !saysTooHigh.MatchString(text) {
		return refused.Fault == eventlog.FaultTooLong
	}
	if told := tellsMaximum.FindStringSubmatch(text); told != nil {
		maximum, _ := strconv.ParseInt(told[1], 10, 64) // it has at most seven digits
		m.toldMaximum.Store(maximum)
	}
	return true
}
