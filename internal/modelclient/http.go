package modelclient

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
)

const userAgent = "agentlog"

// HTTP is the [Transport] that uses only net/http. It sends the same URLs, credentials and headers as the providers' SDKs
// do, except for the headers in which an SDK describes itself.
type HTTP struct {
	// RoundTripper is optional. The default is [http.DefaultTransport], which honours HTTPS_PROXY and its relatives.
	RoundTripper http.RoundTripper
}

// Preview implements [Transport].
func (HTTP) Preview(t Target) *http.Request {
	return &http.Request{Method: http.MethodPost, URL: resolve(t.Base, t.Path)}
}

// Connect implements [Transport].
func (h HTTP) Connect(r Route) Send {
	client := &http.Client{Transport: h.RoundTripper, CheckRedirect: r.Env.vendor.checkRedirect}
	header := headerFor(r)
	guarded := func(request *http.Request) (*http.Response, error) { return r.GuardCredentials(request, client.Do) }
	return func(ctx context.Context, path string, body []byte) (*http.Response, error) {
		request, err := newRequest(ctx, resolve(r.Base, path), body)
		if err != nil {
			return nil, err
		}
		maps.Copy(request.Header, header.Clone())
		response, err := r.CheckResponse(request, guarded)
		if err != nil && ctx.Err() != nil { // the error is only a symptom of the cancellation
			return nil, ctx.Err()
		}
		return response, err
	}
}

func newRequest(ctx context.Context, to *url.URL, body []byte) (*http.Request, error) {
	if body == nil {
		return http.NewRequestWithContext(ctx, http.MethodGet, to.String(), nil)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, err
}

// headerFor returns the headers of every request along a route.
func headerFor(r Route) http.Header {
	header := http.Header{"Accept": {"application/json"}, "User-Agent": {userAgent}}
	maps.Copy(header, r.Env.vendor.header)
	key := r.Key
	if r.MayUseEnvironment() {
		maps.Copy(header, r.Env.Headers)
		if header["Authorization"] == nil || !r.Env.vendor.customAuthorizationWins {
			key = cmp.Or(key, r.Env.Key())
		}
	}
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	return header
}
