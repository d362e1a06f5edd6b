package modelclient

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/modelclient/probe"
	"github.com/agentlog/agentlog/internal/provider"
	"github.com/agentlog/agentlog/internal/wire/history"
	"github.com/agentlog/agentlog/runtime"
)

// Config says where a model is served and how it is to reply. The public adapters document each field as an option.
type Config struct {
	// BaseURL and Key are optional. The provider's environment variables supply the defaults.
	BaseURL, Key string
	Settings     eventlog.Settings
	// IdleTimeout is how long the server may be silent. The default is five minutes.
	IdleTimeout time.Duration
	// Transport sends the requests. The default is the zero [HTTP].
	Transport Transport
}

// api describes how one wire format is reached.
type api struct {
	vendor  *vendor
	dialect history.Dialect
	// path is where requests are posted, relative to the base URL.
	path string
	// parseBase reads a base URL as a user typed it.
	parseBase func(typed string) (*url.URL, error)
}

// client is the part of a model that is the same for every API. It is safe for concurrent use.
type client struct {
	name     string
	settings eventlog.Settings
	idle     time.Duration
	api      api

	// configErr is set if the configuration is unusable. Every reply then fails with it, and send is nil.
	configErr error
	endpoint  *url.URL // the URL that requests are posted to
	send      Send
	secrets   []string

	// These fields learn the server's limits.
	server      *probe.Server // nil for a server that is never probed
	mediaLimits atomic.Pointer[history.Limits]
	maxOutput   maxOutput
}

// newClient reads the environment, and sends nothing.
func newClient(api api, name string, config Config) *client {
	c := &client{name: name, settings: config.Settings, idle: cmp.Or(max(config.IdleTimeout, 0), defaultIdle), api: api}
	transport := config.Transport
	if transport == nil {
		transport = HTTP{}
	}
	target := Target{Path: api.path, Key: strings.TrimSpace(config.Key), Env: readEnvironment(api.vendor)}
	typed := cmp.Or(config.BaseURL, target.Env.BaseURL, "https://"+api.vendor.host)
	planned := &http.Request{URL: new(url.URL)}
	if base, err := api.parseBase(typed); err != nil {
		c.configErr = unsent(eventlog.FaultRequest, err)
	} else {
		target.Base = base
		planned = cmp.Or(transport.Preview(target), planned)
		c.send = transport.Connect(Route{target, planned.URL})
	}
	c.endpoint, c.secrets = planned.URL, secretsOf(target, typed, planned)
	c.mediaLimits.Store(new(history.LimitsOf(provider.At(c.endpoint), name, api.dialect)))
	return c
}

// Name implements [runtime.Model].
func (c *client) Name() string { return c.name }

// Settings returns the settings in the model's [Config].
func (c *client) Settings() eventlog.Settings { return c.settings }

// Provider says who serves the model.
func (c *client) Provider() eventlog.Provider {
	return provider.Describe(c.endpoint, c.api.vendor.name)
}

// Secrets returns the credentials that the model knows of, for the runtime to mask.
func (c *client) Secrets() []string { return slices.Clone(c.secrets) }

// askFunc sends a request, whose history has been shaped, in the format of one API.
type askFunc func(ctx context.Context, request runtime.Request, shaped history.Request, emit func(runtime.Delta)) (runtime.Reply, error)

// reply is the body of every model's Reply method.
func (c *client) reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta), ask askFunc) (runtime.Reply, error) {
	if c.configErr != nil {
		return runtime.Reply{}, c.configErr
	}
	reply, err := c.askWithinMediaLimits(ctx, request, emit, ask)
	reply, err = c.server.Check(ctx, request, reply, err)
	c.maxOutput.lowerTo(c.server.MaxOutput())
	return reply, err
}
