// Package anthropic is a [runtime.Model] for Anthropic's Messages API, direct or through a cloud.
//
// Give what [New] returns to a [runtime.Agent]. Each reply is one streamed attempt: the runtime does the retrying,
// by the Fault of the [runtime.ModelError]. Thinking is kept with its signature and sent back, and the prompt is cached.
//
// It reads ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, ANTHROPIC_BASE_URL and ANTHROPIC_CUSTOM_HEADERS, and no profile on disk.
// The key and the headers go only to Anthropic, or to the server in ANTHROPIC_BASE_URL: see [APIKey].
// It has run against llama.cpp and Ollama. For Anthropic's own API, it was tested only on recorded exchanges and a scripted server.
package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/maxoutput"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

const (
	provider    = "anthropic"
	path        = "v1/messages"
	defaultHost = "api.anthropic.com"
)

var variables = wire.Provider{
	Host: defaultHost, BaseURL: "ANTHROPIC_BASE_URL", CustomHeaders: "ANTHROPIC_CUSTOM_HEADERS",
	Keys: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
}

// Option configures a [Model].
type Option func(*settings)

type settings struct {
	baseURL, key string
	reply        eventlog.Settings
	idle         time.Duration
	sdk          []option.RequestOption
}

// BaseURL sets the endpoint, with or without /v1. The default is $ANTHROPIC_BASE_URL, or else Anthropic's own.
func BaseURL(url string) Option { return func(s *settings) { s.baseURL = url } }

// APIKey sets the key. For Anthropic itself and for the server in $ANTHROPIC_BASE_URL, the default is
// $ANTHROPIC_API_KEY, or else $ANTHROPIC_AUTH_TOKEN. Any other server gets no key but this one, and gets
// $ANTHROPIC_CUSTOM_HEADERS only if this is the environment's key.
func APIKey(key string) Option { return func(s *settings) { s.key = strings.TrimSpace(key) } }

// IdleTimeout is how long the server may be silent, before or during a reply. The default is five minutes.
func IdleTimeout(d time.Duration) Option { return func(s *settings) { s.idle = d } }

// SDK passes options to Anthropic's SDK, such as those for Bedrock or Vertex. Its retries and telemetry stay off.
// The SDK sets the API's version, which Bedrock does not take for models before Claude 4.7.
func SDK(options ...option.RequestOption) Option {
	return func(s *settings) { s.sdk = append(s.sdk, options...) }
}

// Model is a Claude model. It is safe for concurrent use.
type Model struct {
	settings settings
	name     string
	secrets  []string
	client   sdk.Client
	provider eventlog.Provider
	shaper   *history.Shaper
	server   *wire.Server
	unusable error
	claude   *pricing.Claude // nil if the name is not that of a Claude model
	forms    atomic.Pointer[thinkingForms]
	maximum  *maxoutput.Maximum
}

// New returns the model of that name. It reads the environment now, and leaves any fault in it for Reply to report.
func New(name string, options ...Option) *Model {
	m := &Model{name: name, claude: pricing.ClaudeOf(name), maximum: new(maxoutput.Maximum)}
	if m.claude != nil {
		m.maximum = maxoutput.Of(name)
	}
	m.forms.Store(formsOf(name))
	for _, apply := range options {
		apply(&m.settings)
	}
	m.unusable = m.connect()
	return m
}

func (m *Model) connect() error {
	s, env := m.settings, variables.Read()
	typed := cmp.Or(s.baseURL, env.BaseURL, "https://"+defaultHost)
	base, err := wire.ParseBase(typed, "/messages", "/v1")
	planned := wire.Preview(func(stop wire.Middleware) {
		if err == nil {
			client := sdk.NewClient(s.options(base, env, option.WithMiddleware(stop), option.WithoutEnvironmentDefaults())...)
			_ = client.Post(context.Background(), path, nil, nil) // the request is stopped
		}
	})
	m.secrets = env.Secrets(typed, s.key, planned)
	m.provider, m.shaper = wire.Describe(planned.URL, wire.Anthropic), history.NewShaper(dialect, wire.ProviderAt(planned.URL), m.name)
	if err != nil {
		return wire.Unsent(eventlog.FaultRequest, err)
	}

	// The SDK reads the environment's key and headers itself, and leaves the key out if an option brings another or
	// chooses a cloud. With no key it would find a profile on disk, and send that token to any host.
	first := []option.RequestOption{option.WithMiddleware(wire.Screen(env.Advice(planned.URL, s.key))), option.WithHTTPClient(new(http.Client))}
	switch {
	case !env.MayReach(planned.URL, s.key):
		first = append(first, option.WithoutEnvironmentDefaults())
	case env.Key() == "":
		first = append(first, option.WithoutEnvironmentDefaults())
		for name := range env.Headers { // a gateway may want these in place of a key
			first = append(first, option.WithHeader(name, env.Headers.Get(name)))
		}
	}
	last := option.WithMiddleware(env.Guard(planned.URL, s.key), repeatKey(cmp.Or(s.key, strings.TrimSpace(os.Getenv("ANTHROPIC_API_KEY")))))
	m.client = sdk.NewClient(append(s.options(wire.BaseFor(base, planned.URL), env, first...), last, stayOnOrigin())...)
	m.server = wire.NewServer(m.name, planned.URL, func(ctx context.Context, path string, body []byte) (response *http.Response, err error) {
		if body == nil {
			err = m.client.Get(ctx, path, nil, &response)
		} else {
			err = m.client.Post(ctx, path, body, &response)
		}
		return response, err
	})
	return nil
}

// options puts the settings after the first options. Later options win: the environment's, then the SDK's, then ours.
func (s settings) options(base *url.URL, env wire.Environment, first ...option.RequestOption) []option.RequestOption {
	options, endpoint := slices.Clone(first), wire.BaseOptions(base, option.WithBaseURL, option.WithQuery)
	if env.BaseURL != "" {
		options = append(options, endpoint...)
	}
	options = append(options, s.sdk...)
	if s.baseURL != "" {
		options = append(options, endpoint...)
	}
	if s.key != "" {
		options = append(options, option.WithAPIKey(s.key))
	}
	return append(options, option.WithMaxRetries(0), option.WithoutOpenTelemetry())
}

// repeatKey copies a key that goes as a bearer token to X-Api-Key, the only place where many gateways look.
func repeatKey(key string) option.Middleware {
	return func(request *http.Request, next wire.Next) (*http.Response, error) {
		if key != "" && request.Header.Get("Authorization") == "Bearer "+key && !wire.Within(request.URL, defaultHost) {
			request.Header.Set("X-Api-Key", key)
		}
		return next(request)
	}
}

// Name implements [runtime.Model].
func (m *Model) Name() string { return m.name }

// Provider says who serves the model, for a session to record. See [runtime.Model].
func (m *Model) Provider() eventlog.Provider { return m.provider }

// Secrets returns the keys, and any credentials in the base URL, in $ANTHROPIC_CUSTOM_HEADERS or in the headers
// that [SDK] sets, for the runtime to mask.
func (m *Model) Secrets() []string { return slices.Clone(m.secrets) }

// Reply implements [runtime.Model]. Its error is that of ctx, or else a [*runtime.ModelError].
func (m *Model) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	if m.unusable != nil {
		return runtime.Reply{}, m.unusable
	}
	reply, err := m.shaper.Ask(request, func(shaped history.Request) (runtime.Reply, error) {
		return m.negotiate(ctx, request, shaped, emit)
	})
	reply, err = m.server.Check(ctx, request, reply, err)
	m.maximum.Tell(m.server.MaxOutput())
	return reply, err
}

func (m *Model) send(ctx context.Context, b *body, emit wire.Emitter) (runtime.Reply, error) {
	data, err := wire.Encode(b)
	if err != nil {
		return runtime.Reply{}, wire.Unsent(eventlog.FaultRequest, err)
	}
	post := func(ctx context.Context) (response *http.Response, err error) {
		err = m.client.Post(ctx, path, data, &response)
		m.server.Note(response)
		return response, err
	}
	return wire.Exchange(ctx, m.settings.idle, m.secrets, post, emit, func(emit wire.Emitter) wire.Assembler {
		return &assembler{emit: emit, open: map[int]*draft{}}
	})
}
