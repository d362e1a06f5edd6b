// Package openai is a [runtime.Model] for OpenAI's Responses and Chat Completions APIs, and for servers that copy them.
//
// Give what [Responses] or [Chat] returns to a [runtime.Agent]. Each reply is one streamed attempt: the runtime does
// the retrying, by the Fault of the [runtime.ModelError]. Reasoning is kept in the log and sent back from there.
//
// It reads OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS.
// The key and the headers go only to OpenAI, or to the server in OPENAI_BASE_URL: see [APIKey].
// It has run against llama.cpp and Ollama. For hosted APIs, it was tested only on recorded exchanges and a scripted server.
package openai

import (
	"context"
	"time"

	"github.com/openai/openai-go/v3/option"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/modelclient"
	"github.com/agentlog/agentlog/runtime"
)

// Option configures a [Model].
type Option interface{ apply(*settings) }

type optionFunc func(*settings)

func (f optionFunc) apply(s *settings) { f(s) }

type settings struct {
	modelclient.Config
	sdk []option.RequestOption
}

// BaseURL sets the endpoint. One with no path gets /v1. The default is $OPENAI_BASE_URL, or else OpenAI's own.
func BaseURL(url string) Option { return optionFunc(func(s *settings) { s.BaseURL = url }) }

// APIKey sets the key. For OpenAI itself and for the server in $OPENAI_BASE_URL, the default is $OPENAI_API_KEY.
// Any other server gets no key but this one, and gets the environment's headers only if this is the environment's key.
func APIKey(key string) Option { return optionFunc(func(s *settings) { s.Key = key }) }

// IdleTimeout is how long the server may be silent, before or during a reply. The default is five minutes.
// The SDK's own HTTP client waits no more than ten for a reply to begin; to wait longer, give [SDK] another.
func IdleTimeout(d time.Duration) Option { return optionFunc(func(s *settings) { s.IdleTimeout = d }) }

// SDK passes options to OpenAI's SDK, such as those for Azure. Its retries stay off.
func SDK(options ...option.RequestOption) Option {
	return optionFunc(func(s *settings) { s.sdk = append(s.sdk, options...) })
}

// Model is a model behind one of the two APIs. It is safe for concurrent use.
type Model struct{ client *modelclient.OpenAIModel }

// Responses returns the model of that name, over the Responses API. Nothing is stored at the provider.
// It reads the environment now, and leaves any fault in it for Reply to report.
func Responses(name string, options ...Option) *Model {
	return &Model{modelclient.Responses(name, configOf(options))}
}

// Chat is like [Responses], but uses Chat Completions, which most other servers speak too.
func Chat(name string, options ...Option) *Model {
	return &Model{modelclient.Chat(name, configOf(options))}
}

// configOf applies options, and has the model send its requests through the SDK.
func configOf(options []Option) modelclient.Config {
	var s settings
	for _, o := range options {
		o.apply(&s)
	}
	s.Transport = sdkTransport{extra: s.sdk, baseURLChosen: s.BaseURL != ""}
	return s.Config
}

// Name implements [runtime.Model].
func (m *Model) Name() string { return m.client.Name() }

// Provider says who serves the model, for a session to record. See [runtime.Model].
func (m *Model) Provider() eventlog.Provider { return m.client.Provider() }

// MaxOutput is the longest reply that the model gives, or zero if that is not known. See [runtime.Model].
func (m *Model) MaxOutput() int { return m.client.MaxOutput() }

// Secrets returns the keys, and any credentials in the base URL, in $OPENAI_CUSTOM_HEADERS or in the headers that
// [SDK] sets, for the runtime to mask.
func (m *Model) Secrets() []string { return m.client.Secrets() }

// Reply implements [runtime.Model]. Its error is that of ctx, or else a [*runtime.ModelError].
func (m *Model) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	return m.client.Reply(ctx, request, emit)
}
