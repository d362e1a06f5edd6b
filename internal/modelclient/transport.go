package modelclient

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/agentlog/agentlog/internal/origin"
)

// Transport carries a model's requests. [HTTP] is one, and each public adapter has another that uses an SDK.
//
// An SDK's options can change the server and the credentials, so a model asks in two steps. It first previews a request to
// learn where it would go, which decides whether the environment's credentials may go along, and then it connects.
type Transport interface {
	// Preview returns the request that would be posted to the target, without sending it. It returns nil if the
	// transport's own options are invalid.
	Preview(Target) *http.Request
	// Connect returns the function that sends requests along a route. That function must pass each request through
	// [Route.CheckResponse] first and [Route.GuardCredentials] last, and must not follow a redirect to another server.
	Connect(Route) Send
}

// Send posts a body to a path that is relative to the base URL. If the body is nil, it sends a GET instead.
type Send func(ctx context.Context, path string, body []byte) (*http.Response, error)

// Target is what a [Config] and the environment say about where requests go.
type Target struct {
	Base *url.URL
	// Path is where replies are requested, relative to Base.
	Path string
	// Key is the key that the user named, if any.
	Key string
	Env Environment
}

// Route is a target, together with the URL that the transport's preview resolved it to.
type Route struct {
	Target
	Endpoint *url.URL
}

// MayUseEnvironment reports whether the environment's key and headers may be sent along the route.
func (r Route) MayUseEnvironment() bool { return r.Env.mayReach(r.Endpoint, r.Key) }

// SafeBase returns the base URL, without its query if the route leads to another server. The query may hold a key, and an
// SDK would keep it even after its options had replaced the rest of the URL.
func (r Route) SafeBase() *url.URL {
	base := *r.Base
	if !origin.Same(r.Base, r.Endpoint) {
		base.RawQuery = ""
	}
	return &base
}

// Intercept helps an SDK's transport to implement Preview. It calls post, which must make a request with stop as its first
// middleware, and returns that request unsent. It returns nil if the request never reached stop.
func Intercept(post func(stop Middleware)) (intercepted *http.Request) {
	post(func(request *http.Request, _ Next) (*http.Response, error) {
		intercepted = request
		return nil, errors.ErrUnsupported
	})
	return intercepted
}

// BaseOptions expresses a base URL as options of an SDK. The query needs options of its own, or the SDK would drop it.
func BaseOptions[Option any](base *url.URL, withBaseURL func(string) Option, withQuery func(name, value string) Option) []Option {
	options := []Option{withBaseURL(base.String())}
	for name, values := range base.Query() {
		options = append(options, withQuery(name, values[0]))
	}
	return options
}
