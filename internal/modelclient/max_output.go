package modelclient

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
)

// maxOutput tracks the longest reply that one model can write. It is safe for concurrent use.
type maxOutput struct {
	builtIn    int          // from the table of models, or zero
	fromServer atomic.Int64 // or zero
}

// lowerTo records a maximum that the model's server has named, in its list of models or in a refusal. The lowest one
// counts, and zero is ignored.
func (m *maxOutput) lowerTo(tokens int) {
	if known := int(m.fromServer.Load()); tokens > 0 && (known == 0 || tokens < known) {
		m.fromServer.Store(int64(tokens))
	}
}

// tokens returns the longest reply, given the user's own limit, or zero if nothing bounds it. The user's limit
// overrides the built-in table, which may be out of date, but not what the server has said.
func (m *maxOutput) tokens(chosen int) int {
	return cmp.Or(allowance.Lowest(chosen, int(m.fromServer.Load())), m.builtIn)
}

// limitRefusal says why a server refused a request's limit on output.
type limitRefusal int

const (
	limitNotRefused limitRefusal = iota // the request succeeded, or failed for another reason
	limitTooHigh                        // the model cannot write that much
	limitLacksRoom                      // the window has no room for that much after this prompt
)

var (
	namesTheLimit  = regexp.MustCompile(`(?i)max\w*tokens|maximum tokens`)
	saysTooHigh    = regexp.MustCompile(`(?i)too (large|high)|at most|less than|above max|maximum (allowed|value)|exceed|range|greater than max|<=`)
	namesTheWindow = regexp.MustCompile(`(?i)context|max_model_len|input[ _](length|tokens)|inputs`)
	tellsMaximum   = regexp.MustCompile(`(?:supports at most|less than or equal to|model limit of|<=|\[1,|max_tokens: \d+ >) ?\W?(\d{3,7})\b`)
)

// learn reads the error of a request whose limit on output was sent. It records any maximum that the server names, so
// that later requests are not refused too.
func (m *maxOutput) learn(err error, sent int) limitRefusal {
	refused := refusalIn(err)
	if refused == nil || sent == 0 || refused.Fault != eventlog.FaultRequest && refused.Fault != eventlog.FaultTooLong {
		return limitNotRefused
	}
	text := refused.Error()
	aboutTheLimit := namesTheLimit.MatchString(text) && saysTooHigh.MatchString(text)
	switch {
	case aboutTheLimit && !namesTheWindow.MatchString(text):
	case aboutTheLimit, refused.Fault == eventlog.FaultTooLong && mentions(text, sent):
		return limitLacksRoom
	default:
		return limitNotRefused
	}
	if match := tellsMaximum.FindStringSubmatch(text); match != nil {
		if maximum, _ := strconv.Atoi(match[1]); maximum < sent { // it has at most seven digits
			m.lowerTo(maximum)
		}
	}
	return limitTooHigh
}

// mentions reports whether n appears in text as a whole number.
func mentions(text string, n int) bool {
	for number := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		if number == strconv.Itoa(n) {
			return true
		}
	}
	return false
}
