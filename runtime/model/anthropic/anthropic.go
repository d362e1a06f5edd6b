// Package anthropic is a [runtime.Model] for Anthropic's Messages API, direct or through a cloud.
//
// Give what [New] returns to a [runtime.Agent]. Each reply is one streamed attempt: the runtime does the retrying,
// by the Fault of the [runtime.ModelError]. Thinking is kept with its signature and sent back, and the prompt is cached.
//
// It reads ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, ANTHROPIC_BASE_URL and ANTHROPIC_CUSTOM_HEADERS, and no profile on disk.
// The key and the headers go only to Anthropic, or to the server in ANTHROPIC_BASE_URL: see [APIKey].
// It has run against llama.cpp and Ollama. For Anthropic's own API, it was tested only on recorded exchanges and a
// scripted server.
package anthropic

import (
	"context"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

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

// BaseURL sets the endpoint, with or without /v1. The default is $ANTHROPIC_BASE_URL, or else Anthropic's own.
func BaseURL(url string) Option { return optionFunc(func(s *settings) { s.BaseURL = url }) }

// APIKey sets the key. For Anthropic itself and for the server in $ANTHROPIC_BASE_URL, the default is
// $ANTHROPIC_API_KEY, or else $ANTHROPIC_AUTH_TOKEN. Any other server gets no key but this one, and gets
// $ANTHROPIC_CUSTOM_HEADERS only if this is the environment's key.
func APIKey(key string) Option { return optionFunc(func(s *settings) { s.Key = key }) }

// IdleTimeout is how long the server may be silent, before or during a reply. The default is five minutes.
func IdleTimeout(d time.Duration) Option { return optionFunc(func(s *settings) { s.IdleTimeout = d }) }

// SDK passes options to Anthropic's SDK, such as those for Bedrock or Vertex. Its retries and telemetry stay off.
// The SDK sets the API's version, which Bedrock does not take for models before Claude 4.7.
func SDK(options ...option.RequestOption) Option {
	return optionFunc(func(s *settings) { s.sdk = append(s.sdk, options...) })
}

// Model is a Claude model. It is safe for concurrent use.
type Model struct{ client *modelclient.AnthropicModel }

// New returns the model of that name. It reads the environment now, and leaves any fault in it for Reply to report.
func New(name string, options ...Option) *Model {
	return &Model{modelclient.Anthropic(name, configOf(options))}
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

// MaxOutput is the longest reply that the model is ever asked for. See [runtime.Model].
func (m *Model) MaxOutput() int { return m.client.MaxOutput() }

// Secrets returns the keys, and any credentials in the base URL, in $ANTHROPIC_CUSTOM_HEADERS or in the headers
// that [SDK] sets, for the runtime to mask.
func (m *Model) Secrets() []string { return m.client.Secrets() }

// Reply implements [runtime.Model]. Its error is that of ctx, or else a [*runtime.ModelError].
func (m *Model) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	return m.client.Reply(ctx, request, emit)
}
