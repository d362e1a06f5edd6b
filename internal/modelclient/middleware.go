package modelclient

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/origin"
	"github.com/agentlog/agentlog/internal/provider"
	"github.com/agentlog/agentlog/internal/wire"
)

const maxErrorBody = 1 << 20

// Middleware handles a request on its way out, and passes it to next. Both providers' SDKs take this type as it is.
type Middleware = func(request *http.Request, next Next) (*http.Response, error)

// Next is the rest of a chain of middleware.
type Next = func(*http.Request) (*http.Response, error)

// CheckResponse is the [Middleware] that goes first. It turns an error status into a [*wire.APIError], before an SDK can
// read the body without a bound. If the server refuses the credentials, the error says which ones it was not sent.
func (r Route) CheckResponse(request *http.Request, next Next) (*http.Response, error) {
	response, err := next(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok { // its text quotes the URL, which may hold a key
		err = fmt.Errorf("%s: %w", request.URL.Host, withURL.Err)
	}
	if err != nil {
		return nil, sendError{err}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status is useful even with a part of the body
	reported := wire.ParseError(body)
	reported.Status, reported.Header = response.StatusCode, response.Header
	if reported.Fault() == eventlog.FaultAuth {
		reported.Advice = r.Env.advice(r.Endpoint, r.Key)
	}
	return nil, reported
}

// GuardCredentials is the [Middleware] that goes last, where it sees the host and the credentials that are really used. It
// removes the environment's credentials if other middleware has diverted the request from the route. It fails a request to
// the provider's own host that has no credential.
func (r Route) GuardCredentials(request *http.Request, next Next) (*http.Response, error) {
	if !origin.Same(request.URL, r.Endpoint) && !r.Env.mayReach(request.URL, r.Key) {
		r.Env.removeFrom(request.Header)
	}
	atVendor := provider.Within(request.URL, r.Env.vendor.host)
	words := strings.Fields(request.Header.Get("Authorization"))
	switch {
	case len(words) > 1: // the SDKs keep the line break that a pasted key often has
		request.Header.Set("Authorization", strings.Join(words, " "))
	case strings.HasPrefix(request.URL.Host, "mtls."): // the SDK exchanges a certificate for a token, after all middleware
	case atVendor && request.Header.Get("X-Api-Key") == "":
		return nil, unsent(eventlog.FaultAuth, r.Env.noKeyError(request.URL))
	}
	if key := cmp.Or(r.Key, r.Env.apiKey); key != "" && r.Env.vendor.keyHeader != "" && !atVendor &&
		request.Header.Get("Authorization") == "Bearer "+key {
		request.Header.Set(r.Env.vendor.keyHeader, key)
	}
	wire.AllowResend(request.Header) // It comes last, so that no middleware signs the header.
	return next(request)
}
