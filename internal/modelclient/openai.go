package modelclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/modelclient/probe"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/chat"
	"github.com/agentlog/agentlog/internal/wire/history"
	"github.com/agentlog/agentlog/internal/wire/openai"
	"github.com/agentlog/agentlog/internal/wire/responses"
	"github.com/agentlog/agentlog/runtime"
)

var (
	chatAPI      = openAIAPI(chat.Path, chat.Dialect)
	responsesAPI = openAIAPI(responses.Path, responses.Dialect)
)

func openAIAPI(path string, dialect history.Dialect) api {
	return api{vendor: openAIVendor, dialect: dialect, path: path, parseBase: func(typed string) (*url.URL, error) {
		base, err := parseBase(typed, "/"+path)
		if err == nil {
			base.Path = cmp.Or(base.Path, "/v1")
		}
		return base, err
	}}
}

// OpenAIModel is a model behind OpenAI's Chat Completions or Responses API. It is safe for concurrent use.
type OpenAIModel struct {
	*client
	post postFunc
	kind openai.Server
}

// postFunc makes one exchange in the format of one of OpenAI's APIs.
type postFunc func(ctx context.Context, c *client, shaped history.Request, p openai.Params, emit func(runtime.Delta)) (runtime.Reply, error)

// Chat returns the model of that name, over Chat Completions. It reads the environment now, and leaves any fault in the
// configuration for Reply to report.
func Chat(name string, config Config) *OpenAIModel {
	return newOpenAIModel(newClient(chatAPI, name, config), postChat)
}

// Responses is like [Chat], but uses the Responses API.
func Responses(name string, config Config) *OpenAIModel {
	return newOpenAIModel(newClient(responsesAPI, name, config), postResponses)
}

func newOpenAIModel(c *client, post postFunc) *OpenAIModel {
	m := &OpenAIModel{client: c, post: post, kind: openai.ServerAt(c.endpoint)}
	m.maxOutput.builtIn = pricing.MaxOutput(c.name)
	if m.kind == openai.Compatible { // OpenAI and Azure list no limits
		m.server = probe.NewServer(c.name, c.endpoint, m.sendFromRoot)
	}
	return m
}

func postChat(ctx context.Context, c *client, shaped history.Request, p openai.Params, emit func(runtime.Delta)) (runtime.Reply, error) {
	body, err := chat.NewRequest(shaped, p)
	if err != nil {
		return runtime.Reply{}, unsent(eventlog.FaultRequest, err)
	}
	return exchange(ctx, c, body, emit, chat.NewAssembler)
}

func postResponses(ctx context.Context, c *client, shaped history.Request, p openai.Params, emit func(runtime.Delta)) (runtime.Reply, error) {
	body, err := responses.NewRequest(shaped, p)
	if err != nil {
		return runtime.Reply{}, unsent(eventlog.FaultRequest, err)
	}
	return exchange(ctx, c, body, emit, func(emit wire.Emitter) wire.Assembler { return responses.NewAssembler(emit, p) })
}

// sendFromRoot takes a path that is relative to the server's root. The base URL is one level below that, since it ends with
// the API's version, which a server need not call v1.
func (m *OpenAIModel) sendFromRoot(ctx context.Context, path string, body []byte) (*http.Response, error) {
	if below, versioned := strings.CutPrefix(path, "v1/"); versioned {
		return m.send(ctx, below, body)
	}
	return m.send(ctx, "../"+path, body)
}

// Reply implements [runtime.Model].
func (m *OpenAIModel) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	return m.reply(ctx, request, emit, m.ask)
}

// CheckSettings says why the API would refuse these settings for this model. See [runtime.Model].
func (m *OpenAIModel) CheckSettings(s eventlog.Settings) error {
	if err := tuning.CheckRanges(s, tuning.MaxTemperature); err != nil {
		return err
	}
	samples := s.Temperature != "" && s.Temperature.Float() != 1 || s.TopP != "" && s.TopP.Float() != 1
	switch {
	case s.ThinkingBudget > 0:
		return errors.New("thinking_budget is only for anthropic: models; set effort instead")
	case samples && m.kind != openai.Compatible && pricing.FixedSampling(m.name, s.Effort):
		return fmt.Errorf("%s takes neither temperature nor top_p while it reasons; remove them", m.name)
	}
	return m.checkStop(tuning.Stops(s.Stop))
}

// checkStop holds only OpenAI and Azure to their limits. Other servers of Chat Completions have their own.
func (m *OpenAIModel) checkStop(stops []string) error {
	const maxStops = 4
	switch {
	case len(stops) == 0:
	case m.api.path == responses.Path:
		return errors.New("the Responses API has no stop sequences; remove stop, or use openai-chat: or openai.Chat")
	case m.kind == openai.Compatible:
	case len(stops) > maxStops:
		return fmt.Errorf("stop can have at most %d texts, not %d", maxStops, len(stops))
	case pricing.RefusesStop(m.name):
		return fmt.Errorf("%s takes no stop sequences; remove stop", m.name)
	}
	return nil
}

// MaxOutput is the longest reply that the model gives, or zero if that is not known. See [runtime.Model].
func (m *OpenAIModel) MaxOutput() int { return m.maxOutput.tokens(m.settings.MaxTokens) }

// ask sends a request. If the server refuses its limit on output and another limit may do, ask sends it once more.
func (m *OpenAIModel) ask(ctx context.Context, request runtime.Request, shaped history.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	s := tuning.For(request.Purpose, cmp.Or(request.Settings, m.settings))
	if err := m.CheckSettings(s); err != nil {
		return runtime.Reply{}, unsent(eventlog.FaultRequest, err)
	}
	p := openai.Params{Model: m.name, Session: request.Session, Settings: s, Server: m.kind}
	firstLimit := m.limitFor(s.MaxTokens, request.MaxOutput)
	p.Settings.MaxTokens = firstLimit
	reply, err := m.post(ctx, m.client, shaped, p, emit)
	if m.maxOutput.learn(err, firstLimit) == limitNotRefused && !isTooLong(err) {
		return reply, err
	}
	// The request's own limit is left out now. It was more than the model can write, so the reply still stays within it.
	if p.Settings.MaxTokens = m.limitFor(s.MaxTokens, 0); p.Settings.MaxTokens == firstLimit {
		return reply, err
	}
	reply, err = m.post(ctx, m.client, shaped, p, emit)
	reply.MaxOutput = m.maxOutput.tokens(p.Settings.MaxTokens)
	return reply, err
}

// limitFor returns the limit on output to send, or zero for none, given the user's limit and what a budget can pay for.
// The budget's limit is sent only if the model could exceed it, because servers refuse a limit above their model's
// maximum.
func (m *OpenAIModel) limitFor(chosen, paidFor int) int {
	longest := m.maxOutput.tokens(chosen)
	switch limit := max(paidFor, allowance.MinReply); {
	case paidFor > 0 && limit < allowance.Longest(longest, 0):
		return limit
	case chosen > 0:
		return longest
	}
	return 0
}

// isTooLong reports whether a request was refused as too long for the window. Some servers count the limit on output
// towards that.
func isTooLong(err error) bool {
	refused := refusalIn(err)
	return refused != nil && refused.Fault == eventlog.FaultTooLong
}
