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
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/protobuf/proto"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/spelling"
)

// The waits between attempts are short enough for several attempts to fit in the default timeout of ten seconds.
const firstWait, longestWait, maxRetryTime = 250 * time.Millisecond, 2 * time.Second, time.Minute

// client posts one signal to a collector. It stands in for the SDK's packages otlptracehttp and otlpmetrichttp, which would
// add the SDK and all of gRPC to the command's build. A test compares it with both.
type client struct {
	signal  signal
	url     *url.URL
	header  http.Header // from the user's variables
	secrets []string    // masked in errors
	options options
	http    *http.Client
}

// newClient returns nil if the signal is not to be sent.
func newClient(s signal, endpoint string) (*client, error) {
	to, err := s.endpoint(endpoint)
	if to == nil {
		return nil, err
	}
	c := &client{signal: s, url: to, options: s.options()}
	if c.header, c.secrets, err = s.headers(); err != nil {
		return nil, err
	}
	if c.options.tls != nil && to.Scheme != "https" {
		return nil, c.describeError(errors.New("insecure HTTP endpoint cannot use TLS client configuration"))
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = c.options.tls
	c.http = &http.Client{Transport: transport, CheckRedirect: refuseRedirect}
	return c, nil
}

// A redirect would take the headers and the content elsewhere, or make a sign-in page pass for a collector.
func refuseRedirect(*http.Request, []*http.Request) error {
	return errors.New("it answered with a redirect, which is not followed")
}

// describeError says which collector failed, and masks the secrets. It does not wrap err, which still holds them.
func (c *client) describeError(err error) error {
	const maxWidth = 500 // an answer may be a whole web page
	if err == nil {
		return nil
	}
	text := spelling.New(c.secrets...).Replace(err.Error(), eventlog.Masked)
	return fmt.Errorf("the collector at %s did not take them: %s", c.url.Host, screen.Clip(text, maxWidth))
}

// send sends one batch, and retries while the collector is busy or out of reach. The timeout covers all attempts.
func (c *client) send(ctx context.Context, batch proto.Message) (err error) {
	defer func() { err = c.describeError(err) }()
	body, header, err := c.encode(batch)
	if err != nil {
		return err
	}
	if c.options.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.options.timeout, errors.New("exporter export timeout"))
		defer cancel()
	}
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = firstWait, longestWait
	for start := time.Now(); ; {
		err := c.post(ctx, body, header)
		transient, ok := errors.AsType[*transientError](err)
		if !ok {
			return err
		}
		wait := max(transient.retryAfter, waits.NextBackOff())
		if ctx.Err() == nil && wait > maxRetryTime-time.Since(start) {
			return fmt.Errorf("max retry time would elapse: %w", err)
		}
		if cause := sleep.For(ctx, wait); cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
}

// post makes one attempt.
func (c *client) post(ctx context.Context, body []byte, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if c.worthRetrying(err) {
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
		return c.rejectionIn(answer, response.Header.Get("Content-Type"))
	}
	err = fmt.Errorf("%s (body: %s)", response.Status, cmp.Or(strings.TrimSpace(string(answer)), "(empty)"))
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &transientError{err: err, retryAfter: retryAfter(response.Header)}
	}
	return fmt.Errorf("failed to send to %s: %w", c.url, err)
}

// transientError is a failure that is worth another attempt.
type transientError struct {
	err        error
	retryAfter time.Duration // zero unless the collector asked for a wait
}

func (e *transientError) Error() string { return "retry-able request failure: " + e.err.Error() }

func (e *transientError) Unwrap() error { return e.err }

// worthRetrying reports whether to repeat a request that got no answer. As in the SDK, metrics are not sent again after a
// connection was refused or lost. A collector that had read them would count a delta twice.
func (c *client) worthRetrying(err error) bool {
	if c.signal == traces {
		return isTransient(err)
	}
	failed, ok := errors.AsType[*url.Error](err)
	return ok && failed.Temporary()
}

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
