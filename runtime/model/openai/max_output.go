package openai

import (
	"cmp"
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/maxoutput"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

// MaxOutput is the longest reply that the model gives, or zero if that is not known. See [runtime.Model].
func (m *Model) MaxOutput() int { return m.maximum.Tokens(m.settings.reply.MaxTokens) }

// negotiate sends a request, and sends it once more if the server refuses its limit on output and another may do.
func (m *Model) negotiate(ctx context.Context, request runtime.Request, shaped history.Request, emit wire.Emitter) (runtime.Reply, error) {
	s := cmp.Or(request.Settings, m.settings.reply)
	if err := m.CheckSettings(s); err != nil {
		return runtime.Reply{}, wire.Unsent(eventlog.FaultRequest, err)
	}
	first := s
	first.MaxTokens = m.limitFor(s.MaxTokens, request.MaxOutput)
	reply, err := m.send(ctx, request.Session, shaped, first, emit)
	if m.maximum.Learn(err, first.MaxTokens) == maxoutput.NotRefused && !isTooLong(err) {
		return reply, err
	}
	// The model cannot reach a limit that was refused, so it stays within the request's own without being told.
	if s.MaxTokens = m.limitFor(s.MaxTokens, 0); s == first {
		return reply, err
	}
	reply, err = m.send(ctx, request.Session, shaped, s, emit)
	reply.MaxOutput = m.maximum.Tokens(s.MaxTokens)
	return reply, err
}

// limitFor is the limit to send, or zero for none. What a budget pays for is sent only if the model could pass it,
// since servers refuse a limit that is above their model's maximum.
func (m *Model) limitFor(chosen, paidFor int) int {
	longest := m.maximum.Tokens(chosen)
	switch limit := max(paidFor, allowance.MinReply); {
	case paidFor > 0 && limit < allowance.Longest(longest, 0):
		return limit
	case chosen > 0:
		return longest
	}
	return 0
}

// isTooLong reports whether a request was refused as too long for the window, in which some servers count its limit.
func isTooLong(err error) bool {
	refused, ok := errors.AsType[*runtime.ModelError](err)
	return ok && !refused.Begun && refused.Fault == eventlog.FaultTooLong
}
