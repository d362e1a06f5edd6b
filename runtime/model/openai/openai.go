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
	"cmp"
	"context"
	"crypto/sha256"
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
	"github.com/agentlog/agentlog/runtime/model/internal/maxoutput"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

const defaultHost = "api.openai.com"

var variables = wire.Provider{
	Host: defaultHost, BaseURL: "OPENAI_BASE_URL", CustomHeaders: "OPENAI_CUSTOM_HEADERS", Keys: []string{"OPENAI_API_KEY"},
	Headers: map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
}

// Option configures a [Model].
type Option func(*settings)

type settings struct {
	baseURL, key string
	reply        eventlog.Settings
	idle         time.Duration
	sdk          []option.RequestOption
}

// BaseURL sets the endpoint. One with no path gets /v1. The default is $OPENAI_BASE_URL, or else OpenAI's own.
func BaseURL(url string) Option { return func(s *settings) { s.baseURL = url } }

// APIKey sets the key. For OpenAI itself and for the server in $OPENAI_BASE_URL, the default is $OPENAI_API_KEY.
// Any other server gets no key but this one, and gets the environment's headers only if this is the environment's key.
func APIKey(key string) Option { return func(s *settings) { s.key = strings.TrimSpace(key) } }

// IdleTimeout is how long the server may be silent, before or during a reply. The default is five minutes.
// The SDK's own HTTP client waits no more than ten for a reply to begin; to wait longer, give [SDK] another.
func IdleTimeout(d time.Duration) Option { return func(s *settings) { s.idle = d } }

// SDK passes options to OpenAI's SDK, such as those for Azure. Its retries stay off.
func SDK(options ...option.RequestOption) Option {
	return func(s *settings) { s.sdk = append(s.sdk, options...) }
}

// api is what sets Responses and Chat apart.
type api struct {
	path      string
	dialect   history.Dialect
	encode    func(m *Model, session string, request history.Request, s eventlog.Settings) ([]byte, error)
	assembler func(m *Model, emit wire.Emitter, maxTokens int) wire.Assembler
}

// Model is a model behind one of the two APIs. It is safe for concurrent use.
type Model struct {
	settings settings
	api      api
	name     string
	endpoint *url.URL
	secrets  []string
	client   sdk.Client
	shaper   *history.Shaper
	server   *wire.Server
	unusable error
	maximum  *maxoutput.Maximum
}

// Responses returns the model of that name, over the Responses API. Nothing is stored at the provider.
// It reads the environment now, and leaves any fault in it for Reply to report.
func Responses(name string, options ...Option) *Model { return newModel(responsesAPI, name, options) }

// Chat is like [Responses], but uses Chat Completions, which most other servers speak too.
func Chat(name string, options ...Option) *Model { return newModel(chatAPI, name, options) }

func newModel(api api, name string, options []Option) *Model {
	m := &Model{api: api, name: name, maximum: maxoutput.Of(name)}
	for _, apply := range options {
		apply(&m.settings)
	}
	m.unusable = m.connect()
	return m
}

func (m *Model) connect() error {
	s, env := m.settings, variables.Read()
	typed := cmp.Or(s.baseURL, env.BaseURL, "https://"+defaultHost)
	base, err := wire.ParseBase(typed, "/"+m.api.path)
	planned := wire.Preview(func(stop wire.Middleware) {
		if err == nil {
			base.Path = cmp.Or(base.Path, "/v1")
			client := sdk.NewClient(s.options(base, option.WithMiddleware(stop))...)
			_ = client.Post(context.Background(), m.api.path, nil, nil) // the request is stopped
		}
	})
	m.secrets, m.endpoint = env.Secrets(typed, s.key, planned), planned.URL
	m.shaper = history.NewShaper(m.api.dialect, wire.ProviderAt(m.endpoint), m.name)
	if err != nil {
		return wire.Unsent(eventlog.FaultRequest, err)
	}

	// The SDK reads the environment's key and headers itself, and has no option to stop that, so they are taken back.
	first := []option.RequestOption{option.WithMiddleware(wire.Screen(env.Advice(planned.URL, s.key)))}
	if !env.MayReach(planned.URL, s.key) {
		for name := range env.Headers {
			first = append(first, option.WithHeaderDel(name))
		}
		first = append(first, option.WithAPIKey(""))
	}
	last := option.WithMiddleware(env.Guard(planned.URL, s.key))
	m.client = sdk.NewClient(append(s.options(wire.BaseFor(base, planned.URL), first...), last)...)
	if !m.isOpenAI() && !m.isAzure() { // These list no limits.
		m.server = wire.NewServer(m.name, m.endpoint, m.fetch)
	}
	return nil
}

// fetch takes a path from the server's root. The base URL ends with the API's version, whatever the server calls that.
func (m *Model) fetch(ctx context.Context, path string, body []byte) (response *http.Response, err error) {
	below, versioned := strings.CutPrefix(path, "v1/")
	if !versioned {
		below = "../" + path
	}
	if body == nil {
		err = m.client.Get(ctx, below, nil, &response)
	} else {
		err = m.client.Post(ctx, below, body, &response)
	}
	return response, err
}

// options puts the settings after the first options. Later options win: the environment's, then the SDK's, then ours.
func (s settings) options(base *url.URL, first ...option.RequestOption) []option.RequestOption {
	options := append(slices.Clone(first), option.WithAdminAPIKey("")) // with no other key, the SDK would send $OPENAI_ADMIN_KEY
	endpoint := wire.BaseOptions(base, option.WithBaseURL, option.WithQuery)
	if _, set := os.LookupEnv(variables.BaseURL); set { // the SDK would take it as it is, even if empty
		options = append(options, endpoint...)
	}
	options = append(options, s.sdk...)
	if s.baseURL != "" {
		options = append(options, endpoint...)
	}
	if s.key != "" {
		options = append(options, option.WithAPIKey(s.key))
	}
	return append(options, option.WithMaxRetries(0))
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

// Provider says who serves the model, for a session to record. See [runtime.Model].
func (m *Model) Provider() eventlog.Provider { return wire.Describe(m.endpoint, wire.OpenAI) }

// Secrets returns the keys, and any credentials in the base URL, in $OPENAI_CUSTOM_HEADERS or in the headers that
// [SDK] sets, for the runtime to mask.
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

func (m *Model) send(ctx context.Context, session string, shaped history.Request, s eventlog.Settings, emit wire.Emitter) (runtime.Reply, error) {
	body, err := m.api.encode(m, session, shaped, s)
	if err != nil {
		return runtime.Reply{}, wire.Unsent(eventlog.FaultRequest, err)
	}
	post := func(ctx context.Context) (response *http.Response, err error) {
		err = m.client.Post(ctx, m.api.path, body, &response)
		m.server.Note(response)
		return response, err
	}
	return wire.Exchange(ctx, m.settings.idle, m.secrets, post, emit, func(emit wire.Emitter) wire.Assembler {
		return m.api.assembler(m, emit, s.MaxTokens)
	})
}
