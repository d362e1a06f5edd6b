package collector

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/agentlog/agentlog/internal/sleep"
)

// traceClient posts spans to a collector. It stands in for the client in package otlptracehttp, which imports all of gRPC
// and so would add some eighty packages to the command's build. A test compares the two.
type traceClient struct {
	url     string
	header  http.Header // from the user's variables
	options traceOptions
	http    *http.Client
}

var _ otlptrace.Client = (*traceClient)(nil)

func newTraceClient(to destination) (*traceClient, error) {
	options := readTraceOptions()
	if options.tls != nil && to.url.Scheme != "https" {
		return nil, errors.New("insecure HTTP endpoint cannot use TLS client configuration")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.Proxy = options.tls, proxyWithoutRedirects
	return &traceClient{url: to.url.String(), header: to.header, options: options, http: &http.Client{Transport: transport}}, nil
}

func (*traceClient) Start(context.Context) error { return nil }

func (*traceClient) Stop(context.Context) error { return nil }

// UploadTraces sends one batch, and retries while the collector is busy or out of reach. The timeout covers all attempts.
func (c *traceClient) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, header, err := c.encode(spans)
	if err != nil {
		return err
	}
	if c.options.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.options.timeout, errors.New("exporter export timeout"))
		defer cancel()
	}
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = retries.InitialInterval, retries.MaxInterval
	for start := time.Now(); ; {
		err := c.post(ctx, body, header)
		transient, ok := errors.AsType[*transientError](err)
		if !ok {
			return err
		}
		wait := max(transient.retryAfter, waits.NextBackOff())
		if ctx.Err() == nil && wait > retries.MaxElapsedTime-time.Since(start) {
			return fmt.Errorf("max retry time would elapse: %w", err)
		}
		if cause := sleep.For(ctx, wait); cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
}

// post makes one attempt.
func (c *traceClient) post(ctx context.Context, body []byte, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if isTransient(err) {
		return &transientError{err: err}
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := readAnswer(response)
	if err != nil {
		return err
	}
	if response.StatusCode/100 == 2 {
		return rejectionIn(answer, response.Header.Get("Content-Type"))
	}
	err = errors.New("body: " + cmp.Or(strings.TrimSpace(string(answer)), "(empty)"))
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &transientError{err: err, retryAfter: retryAfter(response.Header)}
	}
	return fmt.Errorf("failed to send to %s: %s (%w)", c.url, response.Status, err)
}

// transientError is a failure that is worth another attempt.
type transientError struct {
	err        error
	retryAfter time.Duration // zero unless the collector asked for a wait
}

func (e *transientError) Error() string { return "retry-able request failure: " + e.err.Error() }

func (e *transientError) Unwrap() error { return e.err }

// isTransient reports whether an error is a timeout, or a connection that was refused or lost. An unknown host and an
// untrusted certificate are not transient.
func isTransient(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.IsTimeout || lookup.IsTemporary
	}
	if failed, ok := errors.AsType[net.Error](err); ok && failed.Timeout() {
		return true
	}
	op, ok := errors.AsType[*net.OpError](err)
	if ok && op.Op == "proxyconnect" {
		return isTransient(op.Err)
	}
	_, badAddress := errors.AsType[*net.AddrError](err)
	return ok && !badAddress && slices.Contains([]string{"dial", "read", "write", "socks connect"}, op.Op) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// retryAfter returns the wait that a Retry-After header asks for, in seconds or as a date. It is zero or less for none.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseInt(value, 10, 32) // it is zero for anything but a number, and clamped if that is huge
	return time.Duration(seconds) * time.Second
}
