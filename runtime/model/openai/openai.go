// Package openai is a [runtime.Model] for OpenAI's Responses and Chat Completions APIs, and for servers that copy them.
//
// Give what [Responses] or [Chat] returns to a [runtime.Agent]. Each reply is one streamed attempt: the runtime does
// the retrying, by the Fault of the [runtime.ModelError]. Reasoning is kept in the log and sent back from there.
//
// It reads OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS, and sends them to
// whichever server is set. It was tested on recorded exchanges and a scripted server, and never against a live API.
package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

const defaultHost = "api.openai.com"

// Option configures a [Model].
type Option func(*settings)

type settings struct {
	baseURL, key, effort string
	maxTokens            int
	idle                 time.Duration
	sdk                  []option.RequestOption
}

// BaseURL sets the endpoint. One with no path gets /v1. The default is $OPENAI_BASE_URL, or else OpenAI's own.
func BaseURL(url string) Option { return func(s *settings) { s.baseURL = url } }

// APIKey sets the key. The default is $OPENAI_API_KEY.
func APIKey(key string) Option { return func(s *settings) { s.key = strings.TrimSpace(key) } }

// MaxTokens bounds a reply, reasoning included. The default is the server's.
func MaxTokens(n int) Option { return func(s *settings) { s.maxTokens = n } }

// IdleTimeout is how long the server may be silent, before or during a reply. The default is five minutes.
// The SDK's own HTTP client waits no more than ten for a reply to begin; to wait longer, give [SDK] another.
func IdleTimeout(d time.Duration) Option { return func(s *settings) { s.idle = d } }

// Effort sets the reasoning effort, such as "low", "medium" or "high".
func Effort(level string) Option { return func(s *settings) { s.effort = level } }

// SDK passes options to OpenAI's SDK, such as those for Azure. Its retries stay off.
func SDK(options ...option.RequestOption) Option {
	return func(s *settings) { s.sdk = append(s.sdk, options...) }
}

// api is what sets Responses and Chat apart.
type api struct {
	path      string
	dialect   history.Dialect
	encode    func(m *Model, session string, request history.Request) ([]byte, error)
	assembler func(emit wire.Emitter) wire.Assembler
}

// Model is a model behind one of the two APIs. It is safe for concurrent use.
type Model struct {
	settings settings
	api      api
	name     string
	endpoint *url.URL
	secrets  []string
	client   sdk.Client
	unusable error
}

// Responses returns the model of that name, over the Responses API. Nothing is stored at the provider.
// It reads the environment now, and leaves any fault in it for Reply to report.
func Responses(name string, options ...Option) *Model { return newModel(responsesAPI, name, options) }

// Chat is like [Responses], but uses Chat Completions, which most other servers speak too.
func Chat(name string, options ...Option) *Model { return newModel(chatAPI, name, options) }

func newModel(api api, name string, options []Option) *Model {
	m := &Model{api: api, name: name}
	for _, apply := range options {
		apply(&m.settings)
	}
	m.unusable = m.connect()
	return m
}

func (m *Model) connect() error {
	s := m.settings
	typed := cmp.Or(s.baseURL, wire.Env("OPENAI_BASE_URL"), "https://"+defaultHost)
	m.secrets = wire.Secrets(typed, wire.EnvHeaders("OPENAI_CUSTOM_HEADERS"), s.key, wire.Env("OPENAI_API_KEY"))
	base, err := wire.ParseBase(typed, "/"+m.api.path)
	if err != nil {
		return wire.Unsent(eventlog.FaultRequest, err)
	}
	base.Path = cmp.Or(base.Path, "/v1")
	endpoint := wire.BaseOptions(base, option.WithBaseURL, option.WithQuery)

	// Later options win: the environment's, then the SDK's, then ours. The SDK reads the environment's key itself,
	// and leaves it out if an option brings another or chooses a cloud. With none, it would send $OPENAI_ADMIN_KEY.
	options := []option.RequestOption{option.WithMiddleware(wire.Screen), option.WithAdminAPIKey("")}
	if _, set := os.LookupEnv("OPENAI_BASE_URL"); set { // the SDK would take it as it is, even if empty
		options = append(options, endpoint...)
	}
	options = append(options, s.sdk...)
	if s.baseURL != "" {
		options = append(options, endpoint...)
	}
	if s.key != "" {
		options = append(options, option.WithAPIKey(s.key))
	}
	options = append(options, option.WithMiddleware(wire.RequireKey(defaultHost, "OPENAI_API_KEY")), option.WithMaxRetries(0))
	m.client, m.endpoint = sdk.NewClient(options...), destination(m.api.path, options)
	return nil
}

// destination finds where options send a request, by stopping one before any of their middleware.
// It is empty if the SDK refuses them, which Reply then reports.
func destination(path string, options []option.RequestOption) *url.URL {
	found := new(url.URL)
	stop := option.WithMiddleware(func(request *http.Request, _ wire.Next) (*http.Response, error) {
		found = request.URL
		return nil, errors.ErrUnsupported
	})
	client := sdk.NewClient(append([]option.RequestOption{stop}, options...)...)
	_ = client.Post(context.Background(), path, nil, nil)
	return found
}

// isOpenAI reports whether the server is OpenAI's own, in any region.
func (m *Model) isOpenAI() bool { return wire.Within(m.endpoint, defaultHost) }

// isAzure also knows Azure behind a gateway, by the parameter that it requires.
func (m *Model) isAzure() bool {
	return wire.Within(m.endpoint, "azure.com") || m.endpoint.Query().Has("api-version")
}

// cacheKey keeps a session on one cache. Other servers may reject the field, and get none.
func (m *Model) cacheKey(session string) string {
	if !m.isOpenAI() || session == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(session))
	return fmt.Sprintf("%x", sum[:16])
}

// Name implements [runtime.Model].
func (m *Model) Name() string { return m.name }

// Secrets returns the keys, and any credentials in the base URL or in $OPENAI_CUSTOM_HEADERS, for the runtime to mask.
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
		err = m.client.Post(ctx, m.api.path, body, &response)
		return response, err
	}
	reply, err := wire.Exchange(ctx, m.settings.idle, post, m.api.assembler(emit))
	history.RestoreNames(reply.Content, request.Tools)
	return reply, err
}

func (m *Model) encode(request runtime.Request) ([]byte, error) {
	shaped, err := history.Shape(request, m.api.dialect)
	if err != nil {
		return nil, err
	}
	return m.api.encode(m, request.Session, shaped)
}
