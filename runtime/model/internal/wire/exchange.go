// Package wire makes one streamed exchange with a model API, and classes what goes wrong in it.
package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/runtime"
)

const (
	// defaultIdle is long because a model may think for minutes without sending a byte.
	defaultIdle = 5 * time.Minute
	// maxReply is about three times the stream of a reply of 128,000 tokens, sent one to an event.
	maxReply     = 128 << 20
	maxErrorBody = 1 << 20
)

var (
	// ErrCut says that a stream stopped before its terminal event.
	ErrCut = errors.New("the stream ended before the reply did")

	errSilent   = errors.New("the server sent nothing")
	errTooLarge = errors.New("the reply is too large")
	errWebPage  = errors.New("the answer is a web page; check the base URL")
)

// Assembler builds one reply from what a server sends.
type Assembler interface {
	// Event takes the data of one event, and reports whether it is the last.
	Event(data []byte) (last bool, err error)
	// Whole takes the body of a server that did not stream.
	Whole(body []byte) error
	// Reply is called when there is no more. It returns ErrCut if there should have been.
	Reply() (eventlog.Content, eventlog.Finish, error)
	// Usage is what has been reported so far, or nil.
	Usage() *eventlog.Usage
	// CallTokens estimates how much has come of the tool calls, which is billed even if the stream breaks off.
	CallTokens() int
}

// Post sends a request through an SDK that has [Screen] as its first middleware.
type Post func(ctx context.Context) (*http.Response, error)

// Exchange posts a request and assembles the reply. It gives up on a server that is silent for idle.
// The secrets are masked in the server's errors before those are shortened, which could otherwise leave half of one.
func Exchange(ctx context.Context, idle time.Duration, secrets []string, post Post, emit Emitter, assemble func(Emitter) Assembler) (runtime.Reply, error) {
	written := false
	into := assemble(func(delta runtime.Delta) {
		written = true
		emit.emit(delta)
	})
	idle = cmp.Or(max(idle, 0), defaultIdle)
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(idle, func() { cancel(errSilent) })
	defer watchdog.Stop()

	var reply runtime.Reply
	var header http.Header
	response, err := post(watched)
	begun := err == nil
	if begun {
		defer response.Body.Close()
		header = response.Header
		err = read(&watchedReader{body: response.Body, watchdog: watchdog, idle: idle}, into)
	}
	if err == nil {
		reply.Content, reply.Finish, err = into.Reply()
	}
	if err == nil {
		reply.Content = withoutRepeats(reply.Content)
		reply.Usage, reply.Passes = usageOf(into)
		return reply, nil
	}

	reply = runtime.Reply{}
	reply.Usage, reply.Passes = usageOf(into)
	if ctx.Err() != nil {
		return reply, ctx.Err()
	}
	if unsent, ok := errors.AsType[*runtime.ModelError](err); ok {
		return reply, unsent
	}
	if refused, ok := errors.AsType[*failure](err); ok {
		if begun {
			refused.status, refused.header = response.StatusCode, header
		}
		classed := refused.classed(secrets)
		classed.CallTokens = into.CallTokens()
		// A provider that turns a request away for its load has done no work, although the stream had been opened.
		classed.Begun = begun && (written || classed.CallTokens > 0 || !refused.isForLoad())
		return reply, classed
	}
	if errors.Is(context.Cause(watched), errSilent) {
		err = fmt.Errorf("%w for %s", errSilent, idle)
	} else if errors.Is(err, ErrCut) && strings.HasPrefix(header.Get("Content-Type"), "text/html") {
		err = errWebPage
	}
	return reply, &runtime.ModelError{
		Fault: faultOf(err, begun), Unreachable: unreachable(err), Begun: begun, CallTokens: into.CallTokens(),
		Err: &described{err, requestID(header)},
	}
}

// usageOf returns all that an answer has reported. An assembler with a method Iterations tells of the provider's passes.
func usageOf(from Assembler) (*eventlog.Usage, []eventlog.ModelUsage) {
	own := from.Usage()
	var iterations []pricing.Iteration
	if iterated, ok := from.(interface{ Iterations() []pricing.Iteration }); ok {
		iterations = iterated.Iterations()
	}
	if own == nil || !plausible(*own) || slices.ContainsFunc(iterations, func(it pricing.Iteration) bool { return !plausible(it.Usage) }) {
		return nil, nil
	}
	total, passes := pricing.Passes(*own, iterations)
	return &total, passes
}

// plausible is false if a count is negative, or so large that a sum could become so. Either would give a budget back.
func plausible(u eventlog.Usage) bool {
	const maxTokens = 1e12
	return min(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.CacheWrite1h) >= 0 && max(u.Input, u.Output, u.CacheRead, u.CacheWrite) <= maxTokens
}

// faultOf classes an error that is not the provider's word.
func faultOf(err error, begun bool) eventlog.Fault {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, lost := errors.AsType[unanswered](err)
	switch {
	case untrusted, errors.Is(err, http.ErrSchemeMismatch), errors.Is(err, errTooLarge), errors.Is(err, errWebPage):
		return eventlog.FaultRequest
	case begun, lost, errors.Is(err, errSilent), errors.Is(err, context.DeadlineExceeded):
		return eventlog.FaultPassing
	}
	return eventlog.FaultRequest // the SDK would not send it
}

// unanswered marks an error in sending, as against one in an SDK's options.
type unanswered struct{ error }

func (e unanswered) Unwrap() error { return e.error }

// Screen is SDK middleware that turns an HTTP error into ours, before the SDK reads its body without a bound.
// The advice is added to the error of a server that refuses the credentials.
func Screen(advice string) Middleware {
	return func(request *http.Request, next Next) (*http.Response, error) { return screen(request, next, advice) }
}

func screen(request *http.Request, next Next, advice string) (*http.Response, error) {
	response, err := next(request)
	if quoting, ok := errors.AsType[*url.Error](err); ok { // the URL may hold a key
		err = fmt.Errorf("%s: %w", request.URL.Host, quoting.Err)
	}
	if err != nil {
		return nil, unanswered{err}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status is worth having with any part of the body
	refused := parseFailure(body)
	refused.status, refused.header = response.StatusCode, response.Header
	if refused.fault() == eventlog.FaultAuth {
		refused.advice = advice
	}
	return nil, refused
}

// watchedReader runs the watchdog only while it waits for the server, so a slow consumer is not taken for a silent one.
type watchedReader struct {
	body     io.Reader
	watchdog *time.Timer
	idle     time.Duration
	size     int
}

func (r *watchedReader) Read(p []byte) (int, error) {
	r.watchdog.Reset(r.idle)
	n, err := r.body.Read(p)
	r.watchdog.Stop()
	r.size += n
	if r.size > maxReply {
		return 0, fmt.Errorf("%w: over %d MiB", errTooLarge, maxReply>>20)
	}
	return n, err
}

// Unsent is the error of a request that was never sent.
func Unsent(fault eventlog.Fault, err error) error {
	return &runtime.ModelError{Fault: fault, Err: err}
}
