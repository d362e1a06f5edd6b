package anthropic

import (
	"cmp"
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/maxoutput"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

// usualLimits are tried in turn for a model whose maximum is not known, since the API requires some limit.
var usualLimits = []int{32_000, 8192, 4096, 1024}

// MaxOutput is the longest reply that the model is ever asked for. See [runtime.Model].
func (m *Model) MaxOutput() int { return m.maxOutput(m.settings.reply) }

func (m *Model) maxOutput(s eventlog.Settings) int {
	return cmp.Or(m.maximum.Tokens(s.MaxTokens), max(usualLimits[0], s.ThinkingBudget+answerTokens))
}

// negotiate sends a request. If the server refuses its limit on output or the form of its effort, it sends what the server
// may take instead, and remembers what it has learned. Each round gives something up, so there are only a few.
func (m *Model) negotiate(ctx context.Context, request runtime.Request, shaped history.Request, emit wire.Emitter) (runtime.Reply, error) {
	const maxRounds = 10
	s := cmp.Or(request.Settings, m.settings.reply)
	if err := m.CheckSettings(s); err != nil {
		return runtime.Reply{}, wire.Unsent(eventlog.FaultRequest, err)
	}
	limit, forms := allowance.Lowest(m.maxOutput(s), max(request.MaxOutput, 0)), m.forms.Load()
	firstLimit, guessedMaximum := limit, 0
	for round := 1; ; round++ {
		b := m.bodyOf(shaped, s, limit, forms)
		reply, err := m.send(ctx, b, emit)
		reply.ThinkingOff = b.whyNoThinking(reply.Content)
		if limit != firstLimit {
			reply.MaxOutput = limit
		}
		if err == nil && round > 1 {
			m.forms.Store(forms)
			m.maximum.Tell(guessedMaximum)
		}
		if err == nil || round == maxRounds {
			return reply, err
		}
		refusal := m.maximum.Learn(err, limit)
		switch left, lower := forms.without(err, b, s), usualLimitBelow(limit); {
		case refusal == maxoutput.TooHigh && m.maxOutput(s) < limit:
			limit = m.maxOutput(s)
		case refusal == maxoutput.TooHigh && lower > 0:
			limit, guessedMaximum = lower, lower
		case refusal == maxoutput.NoRoom && lower > 0:
			limit = lower
		case left != nil:
			forms = left
		default:
			return reply, err
		}
	}
}

// usualLimitBelow is zero if there is none.
func usualLimitBelow(limit int) int {
	for _, usual := range usualLimits {
		if usual < limit {
			return usual
		}
	}
	return 0
}
