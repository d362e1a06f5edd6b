package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/internal/origin"
	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

const (
	// maxResumes bounds the failed tries at resuming a stream that has ended. Resuming never sends the call again.
	maxResumes    = 3
	maxRedirects  = 5
	maxRefusal    = 4 << 10
	versionHeader = "Mcp-Protocol-Version"
)

// remote is a server that is reached over HTTP.
type remote struct {
	server   Server
	pool     *http.Transport
	version  atomic.Pointer[string]
	released atomic.Bool
}

func newRemote(server Server) *remote {
	return &remote{server: server, pool: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 30 * time.Second,
		// Servers commonly drop a connection that has idled for five seconds, and a call that races that is in doubt.
		IdleConnTimeout: 3 * time.Second,
	}}
}

func (r *remote) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{
		Endpoint:             r.server.URL,
		HTTPClient:           &http.Client{Transport: r, CheckRedirect: checkRedirect},
		MaxRetries:           maxResumes,
		DisableStandaloneSSE: true,
		MaxEventSize:         maxMessage,
	}
}

func (r *remote) agreed(version string) { r.version.Store(&version) }

func (r *remote) release() {
	r.released.Store(true)
	r.pool.CloseIdleConnections()
}

func (r *remote) finalOutput() string { return "" }

// RoundTrip adds the headers, and notes whether the request may have been acted on.
func (r *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	e, watched := ctx.Value(sendingKey{}).(*exchange)
	// Resuming a stream is a GET in the call's context. Its result says nothing about whether the call ran.
	if watched = watched && request.Method == http.MethodPost; !watched {
		e = &exchange{}
	}
	request = request.Clone(traced(ctx, e))
	for name, value := range r.server.Headers {
		request.Header.Set(name, value)
	}
	// Behind the tap, the SDK's transport is not told the version.
	if version := r.version.Load(); version != nil && request.Header.Get(versionHeader) == "" {
		request.Header.Set(versionHeader, *version)
	}
	response, err := r.pool.RoundTrip(request)
	if r.released.Load() { // the SDK may send a cancellation late, and the pool would keep its connection
		r.pool.CloseIdleConnections()
	}
	if err != nil {
		return nil, err
	}
	status := response.StatusCode
	e.status.Store(int64(status))
	e.sent.Store(status/100 != 4 && !asksToResend(status))
	response.Body = &boundedBody{ReadCloser: response.Body}
	// For a bad status the SDK would fail every call on the connection, and for an error it fails only this one.
	if watched && status >= http.StatusMultipleChoices && !asksToResend(status) {
		return nil, r.refusal(response)
	}
	return response, nil
}

// refusal consumes a response, and returns its status and what it says.
func (r *remote) refusal(response *http.Response) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // the status is worth having with any part of the body
	said := string(body)
	message, _ := jsonrpc.DecodeMessage(body)
	if answer, ok := message.(*jsonrpc.Response); ok && answer.Error != nil {
		said = answer.Error.Error()
	}
	return errors.New(strings.TrimSpace(response.Status + " " + clip.Head(said, maxRefusal, r.server.private())))
}

// traced counts a request as sent as soon as it has a connection, since the later trace events can arrive after it has
// failed.
func traced(ctx context.Context, e *exchange) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { e.sent.Store(true) }})
}

func asksToResend(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case !origin.Same(next.URL, via[0].URL):
		return fmt.Errorf("a redirect to another origin, %s://%s, is not followed", next.URL.Scheme, next.URL.Host)
	case !asksToResend(next.Response.StatusCode) || len(via) > maxRedirects:
		return http.ErrUseLastResponse
	}
	return nil
}

// boundedBody is needed because the SDK bounds events, but reads any other body whole.
type boundedBody struct {
	io.ReadCloser
	size int
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if b.size > maxMessage {
		return 0, fmt.Errorf("the answer is larger than %d MiB", maxMessage>>20)
	}
	n, err := b.ReadCloser.Read(p)
	b.size += n
	return n, err
}
