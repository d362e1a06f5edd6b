// Package anthropic is a [runtime.Model] for Anthropic's Messages API, direct or through a cloud.
//
// Give what [New] returns to a [runtime.Agent]. Each reply is one streamed attempt: the runtime does the retrying,
// by the Fault of the [runtime.ModelError]. Thinking is kept with its signature and sent back, and the prompt is cached.
//
// It reads ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, ANTHROPIC_BASE_URL and ANTHROPIC_CUSTOM_HEADERS, and no profile on disk.
// It was tested on recorded exchanges and a scripted server, and never against the live API.
package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

const (
	provider     = "anthropic"
	defaultHost  = "api.anthropic.com"
	maxRedirects = 5
)

// Option configures a [Model].
type Option func(*settings)

type settings struct {
	baseURL, key, effort string
	maxTokens, budget    int
	idle                 time.Duration
	sdk                  []option.RequestOption
}

// BaseURL sets the endpoint, with or without /v1. The default is $ANTHROPIC_BASE_URL, or else Anthropic's own.
func BaseURL(url string) Option { return func(s *settings) { s.baseURL = url } }

// APIKey sets the key. The default is $ANTHROPIC_API_KEY, or else $ANTHROPIC_AUTH_TOKEN.
func APIKey(key string) Option { return func(s *settings) { s.key = strings.TrimSpace(key) } }

// MaxTokens bounds a reply, thinking included. The default is 32,000, or more where a [ThinkingBudget] needs it.
func MaxTokens(n int) Option { return func(s *settings) { s.maxTokens = n } }

// IdleTimeout is how long the server may be silent, before or during a reply. The default is five minutes.
func IdleTimeout(d time.Duration) Option { return func(s *settings) { s.idle = d } }

// Effort turns on adaptive thinking at a level such as "low", "medium", "high" or "max".
func Effort(level string) Option { return func(s *settings) { s.effort = level } }

// ThinkingBudget turns on thinking of up to n tokens, for models that have no adaptive thinking.
func ThinkingBudget(n int) Option { return func(s *settings) { s.budget = n } }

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
	unusable error
}

// New returns the model of that name. It reads the environment now, and leaves any fault in it for Reply to report.
func New(name string, options ...Option) *Model {
	m := &Model{name: name}
	for _, apply := range options {
		apply(&m.settings)
	}
	m.unusable = m.connect()
	return m
}

func (m *Model) connect() error {
	s := m.settings
	typed := cmp.Or(s.baseURL, wire.Env("ANTHROPIC_BASE_URL"), "https://"+defaultHost)
	envKey, envToken := wire.Env("ANTHROPIC_API_KEY"), wire.Env("ANTHROPIC_AUTH_TOKEN")
	headers := wire.EnvHeaders("ANTHROPIC_CUSTOM_HEADERS")
	m.secrets = wire.Secrets(typed, headers, s.key, envKey, envToken)
	base, err := wire.ParseBase(typed, "/messages", "/v1")
	if err != nil {
		return wire.Unsent(eventlog.FaultRequest, err)
	}
	endpoint := wire.BaseOptions(base, option.WithBaseURL, option.WithQuery)

	// Later options win: the environment's, then the SDK's, then ours. The SDK reads the environment's key itself,
	// and leaves it out if an option brings another or chooses a cloud.
	options := []option.RequestOption{option.WithMiddleware(wire.Screen), option.WithHTTPClient(&http.Client{CheckRedirect: stayOnOrigin})}
	if cmp.Or(s.key, envKey, envToken) == "" { // or it would find a profile on disk, and send that token to any host
		options = append(options, option.WithoutEnvironmentDefaults())
		for name := range headers {
			if cmp.Or(s.baseURL, wire.Env("ANTHROPIC_BASE_URL")) != "" { // a gateway may want these in place of a key
				options = append(options, option.WithHeader(name, headers.Get(name)))
			}
		}
	}
	if os.Getenv("ANTHROPIC_BASE_URL") != "" {
		options = append(options, endpoint...)
	}
	options = append(options, s.sdk...)
	if s.baseURL != "" {
		options = append(options, endpoint...)
	}
	if s.key != "" {
		options = append(options, option.WithAPIKey(s.key))
	}
	last := option.WithMiddleware(wire.RequireKey(defaultHost, "ANTHROPIC_API_KEY"), repeatKey(cmp.Or(s.key, envKey)))
	m.client = sdk.NewClient(append(options, last, option.WithMaxRetries(0), option.WithoutOpenTelemetry())...)
	return nil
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

// stayOnOrigin is needed because net/http would take X-Api-Key, and the conversation, to any host.
func stayOnOrigin(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// Name implements [runtime.Model].
func (m *Model) Name() string { return m.name }

// Secrets returns the keys, and any credentials in the base URL or in $ANTHROPIC_CUSTOM_HEADERS, for the runtime to mask.
func (m *Model) Secrets() []string { return slices.Clone(m.secrets) }

// Reply implements [runtime.Model]. Its error is that of ctx, or else a [*runtime.ModelError].
func (m *Model) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	if m.unusable != nil {
		return runtime.Reply{}, m.unusable
	}
	body, err := m.encode(request)
	if err != nil {
		return runtime.Reply{}, wire.Unsent(eventlog.FaultRequest, err)
	}
	post := func(ctx context.Context) (response *http.Response, err error) {
		err = m.client.Post(ctx, "v1/messages", body, &response)
		return response, err
	}
	reply, err := wire.Exchange(ctx, m.settings.idle, post, &assembler{emit: emit, open: map[int]*draft{}})
	history.RestoreNames(reply.Content, request.Tools)
	return reply, err
}
