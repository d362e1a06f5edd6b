// Package maxoutput knows how long a reply one model can write: from the built-in table, or from its server.
package maxoutput

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/runtime"
)

// Maximum is the longest reply of one model. It is safe for concurrent use.
type Maximum struct {
	listed int
	told   atomic.Int64
}

// Of returns the maximum of the model of that name.
func Of(model string) *Maximum { return &Maximum{listed: pricing.MaxOutput(model)} }

// Tell notes the maximum that the model's server has named, in its list of models or in a refusal. The lowest
// counts, and zero tells nothing.
func (m *Maximum) Tell(tokens int) {
	if told := int(m.told.Load()); tokens > 0 && (told == 0 || tokens < told) {
		m.told.Store(int64(tokens))
	}
}

// Tokens is the longest reply, given the user's own limit, or zero if nothing bounds it. The user's limit overrides the
// table, which may be out of date, but not the server.
func (m *Maximum) Tokens(chosen int) int {
	return cmp.Or(allowance.Lowest(chosen, int(m.told.Load())), m.listed)
}

// Refusal is why a server refused a request's limit on output.
type Refusal int

// The refusals.
const (
	NotRefused Refusal = iota // the request succeeded, or failed for another reason
	TooHigh                   // the model cannot write that much
	NoRoom                    // the window has no room for that much after this prompt
)

var (
	namesTheLimit  = regexp.MustCompile(`(?i)max\w*tokens|maximum tokens`)
	saysTooHigh    = regexp.MustCompile(`(?i)too (large|high)|at most|less than|above max|maximum (allowed|value)|exceed|range|greater than max|<=`)
	namesTheWindow = regexp.MustCompile(`(?i)context|max_model_len|input[ _](length|tokens)|inputs`)
	tellsMaximum   = regexp.MustCompile(`(?:supports at most|less than or equal to|model limit of|<=|\[1,|max_tokens: \d+ >) ?\W?(\d{3,7})\b`)
)

// Learn reads the error of a request that had the limit sent. It notes any maximum that the server names, so that later
// requests are not refused too.
func (m *Maximum) Learn(err error, sent int) Refusal {
	refused, ok := errors.AsType[*runtime.ModelError](err)
	if !ok || refused.Begun || sent == 0 || refused.Fault != eventlog.FaultRequest && refused.Fault != eventlog.FaultTooLong {
		return NotRefused
	}
	text := refused.Error()
	aboutTheLimit := namesTheLimit.MatchString(text) && saysTooHigh.MatchString(text)
	switch {
	case aboutTheLimit && !namesTheWindow.MatchString(text):
	case aboutTheLimit, refused.Fault == eventlog.FaultTooLong && mentions(text, sent):
		return NoRoom
	default:
		return NotRefused
	}
	if told := tellsMaximum.FindStringSubmatch(text); told != nil {
		if maximum, _ := strconv.Atoi(told[1]); maximum < sent { // it has at most seven digits
			m.Tell(maximum)
		}
	}
	return TooHigh
}

// mentions reports whether a number stands in a text by itself.
func mentions(text string, n int) bool {
	for number := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		if number == strconv.Itoa(n) {
			return true
		}
	}
	return false
}
