package modelclient

import (
	"cmp"
	"context"
	"net/url"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/modelclient/probe"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/internal/wire/anthropic"
	"github.com/agentlog/agentlog/internal/wire/history"
	"github.com/agentlog/agentlog/runtime"
)

var messagesAPI = api{
	vendor: anthropicVendor, dialect: anthropic.Dialect, path: anthropic.Path,
	parseBase: func(typed string) (*url.URL, error) { return parseBase(typed, "/messages", "/v1") },
}

// AnthropicModel is a model behind Anthropic's Messages API. It is safe for concurrent use.
type AnthropicModel struct {
	*client
	claude   *pricing.Claude // nil if the name is not that of a Claude model
	thinking atomic.Pointer[anthropic.ThinkingSupport]
}

// Anthropic returns the model of that name. It reads the environment now, and leaves any fault in the configuration for
// Reply to report.
func Anthropic(name string, config Config) *AnthropicModel {
	m := &AnthropicModel{client: newClient(messagesAPI, name, config), claude: pricing.ClaudeOf(name)}
	if m.claude != nil {
		m.maxOutput.builtIn = pricing.MaxOutput(name)
	}
	m.thinking.Store(anthropic.ThinkingSupportOf(name))
	m.server = probe.NewServer(name, m.endpoint, m.send)
	return m
}

// Reply implements [runtime.Model].
func (m *AnthropicModel) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	return m.reply(ctx, request, emit, m.ask)
}

// usualLimits are tried in turn for a model whose maximum is not known, since the API requires some limit.
var usualLimits = []int{32_000, 8192, 4096, 1024}

// MaxOutput is the longest reply that the model is ever asked for. See [runtime.Model].
func (m *AnthropicModel) MaxOutput() int { return m.limitFor(m.settings) }

// limitFor returns the limit on output to send under some settings, before any budget lowers it.
func (m *AnthropicModel) limitFor(s eventlog.Settings) int {
	return cmp.Or(m.maxOutput.tokens(s.MaxTokens), max(usualLimits[0], s.ThinkingBudget+anthropic.AnswerTokens))
}

// ask sends a request. If the server refuses its limit on output or the form of its thinking, ask sends an adjusted
// request, and remembers what worked. Each round gives something up, so there are only a few.
func (m *AnthropicModel) ask(ctx context.Context, request runtime.Request, shaped history.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	const maxRounds = 10
	s := tuning.For(request.Purpose, cmp.Or(request.Settings, m.settings))
	if err := m.CheckSettings(s); err != nil {
		return runtime.Reply{}, unsent(eventlog.FaultRequest, err)
	}
	limit, support := allowance.Lowest(m.limitFor(s), max(request.MaxOutput, 0)), m.thinking.Load()
	firstLimit, guessedMaximum := limit, 0
	for round := 1; ; round++ {
		body := anthropic.NewRequest(m.name, shaped, s, limit, support)
		reply, err := exchange(ctx, m.client, body, emit, anthropic.NewAssembler)
		reply.ThinkingOff = body.WhyNoThinking(reply.Content)
		if limit != firstLimit {
			reply.MaxOutput = limit
		}
		if err == nil && round > 1 {
			m.thinking.Store(support)
			m.maxOutput.lowerTo(guessedMaximum)
		}
		if err == nil || round == maxRounds {
			return reply, err
		}
		refusal := m.maxOutput.learn(err, limit)
		switch remaining, lower := supportAfter(err, support, body, s), usualLimitBelow(limit); {
		case refusal == limitTooHigh && m.limitFor(s) < limit:
			limit = m.limitFor(s)
		case refusal == limitTooHigh && lower > 0:
			limit, guessedMaximum = lower, lower
		case refusal == limitLacksRoom && lower > 0:
			limit = lower
		case remaining != nil:
			support = remaining
		default:
			return reply, err
		}
	}
}

// supportAfter returns the support for thinking that remains if err refuses how a request asked for it, and otherwise nil.
func supportAfter(err error, support *anthropic.ThinkingSupport, sent *anthropic.Request, s eventlog.Settings) *anthropic.ThinkingSupport {
	if refused := refusalIn(err); refused != nil && refused.Fault == eventlog.FaultRequest {
		return support.AfterRefusal(refused.Error(), sent, s)
	}
	return nil
}

// usualLimitBelow returns the next of the usual limits, or zero if there is none.
func usualLimitBelow(limit int) int {
	for _, usual := range usualLimits {
		if usual < limit {
			return usual
		}
	}
	return 0
}
