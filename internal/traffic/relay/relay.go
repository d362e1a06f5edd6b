// Package relay passes a program's requests on to its model provider, and records them in a journal.
//
// [Relay] is an http.RoundTripper, and [Proxy] serves one to programs in other languages. Bytes pass unchanged and as
// they come, except that those which complete a reply wait until the reply is durable; hold_back.go has that rule.
package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/journal"
)

// storeTimeout bounds each step of the journal, so that a log that hangs does not hang the program.
const storeTimeout = 30 * time.Second

var errClosed = errors.New(traffic.RecorderClosed)

// Config says how a relay forwards and records.
type Config struct {
	Journal journal.Config
	// Next sends the requests. The default is [http.DefaultTransport].
	Next http.RoundTripper
	// Warn, if set, is told of the first failure to record, of refusals, and of traffic that escapes.
	Warn func(message string)
}

// Counts says what has passed through a relay.
type Counts struct {
	// Model counts the requests for a reply, and Other all the rest.
	Model, Other int
	// Refused counts the requests that the policy or the kill switch did not allow, and Failed those that could not be recorded.
	Refused, Failed int
	// Nested counts the requests that a recorder inside this one has kept in the same log.
	Nested int
}

// Relay is an [http.RoundTripper] that records model traffic. It is safe for concurrent use.
type Relay struct {
	config  Config
	journal *journal.Journal
	nesting nesting
	kill    killSwitch      // is followed only without a policy, since a policy has the journal read it for each request
	closed  context.Context //nolint:containedctx // It ends the exchanges that are under way when the relay is closed.
	close   context.CancelFunc
	active  sync.WaitGroup

	mu          sync.Mutex
	counts      Counts
	failure     error // the first
	lastWarning string
	unjoined    map[string]*exchange // the latest with each session header, until the journal has it
}

// New returns a relay that records in log. It also masks the credentials that this process's environment holds.
func New(log eventlog.Log, config Config) *Relay {
	if config.Next == nil {
		config.Next = http.DefaultTransport
	}
	config.Journal.Secrets = slices.Concat(config.Journal.Secrets, credential.InEnvironment(os.Environ()))
	r := &Relay{config: config, journal: journal.New(log, config.Journal), nesting: findNesting(log), unjoined: map[string]*exchange{}}
	r.closed, r.close = context.WithCancel(context.Background())
	if !r.enforces() {
		r.kill.read = make(chan struct{})
		r.active.Go(func() { r.kill.watch(r.closed, r.journal) })
	}
	return r
}

// RoundTrip forwards a request, and records it if it asks a model for a reply. It follows no redirect.
func (r *Relay) RoundTrip(request *http.Request) (*http.Response, error) {
	if endpoint.WantsModelWebSocket(request) {
		closeBody(request)
		return endpoint.NoWebSocket.Response(request), nil
	}
	api := endpoint.APIOf(request)
	switch {
	case api == "":
		r.count(&r.counts.Other)
		return r.config.Next.RoundTrip(r.outgoing(request.Context(), request))
	case !r.enforces() && r.nesting.isRecorded(request):
		r.count(&r.counts.Model, &r.counts.Nested)
		return r.config.Next.RoundTrip(r.outgoing(request.Context(), request))
	}
	if err := r.enter(); err != nil {
		closeBody(request)
		return nil, err
	}
	r.count(&r.counts.Model)
	ctx, cancel := context.WithCancelCause(request.Context())
	stop := context.AfterFunc(r.closed, func() { cancel(errClosed) })
	e := &exchange{relay: r, api: api, cancel: cancel, judged: r.enforces() || r.kill.isOn(ctx)}
	e.leave = func() {
		stop()
		r.active.Done()
	}
	return e.send(ctx, request)
}

// enter has Close wait for one more exchange.
func (r *Relay) enter() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Err() != nil {
		return errClosed
	}
	r.active.Add(1)
	return nil
}

// count adds one to some of the relay's counts.
func (r *Relay) count(counters ...*int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, counter := range counters {
		*counter++
	}
}

func (r *Relay) enforces() bool { return r.config.Journal.Policy != nil }

func closeBody(request *http.Request) {
	if request.Body != nil {
		_ = request.Body.Close() // Nothing more is read from it.
	}
}

// outgoing returns a copy of a request without agentlog's own headers, unless it goes to another recorder.
func (r *Relay) outgoing(ctx context.Context, request *http.Request) *http.Request {
	out := request.Clone(ctx)
	if r.nesting.mark(out) {
		return out
	}
	for name := range out.Header {
		if strings.HasPrefix(http.CanonicalHeaderKey(name), endpoint.HeaderPrefix) {
			delete(out.Header, name)
		}
	}
	return out
}

// resend gives a request the body that was read from it, and whatever was left unread.
func resend(out *http.Request, sent []byte) {
	if len(sent) > endpoint.MaxBody {
		out.Body = prefixed(sent, out.Body)
		return
	}
	closeBody(out)
	out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(sent)), nil }
	out.Body, out.ContentLength, out.TransferEncoding = io.NopCloser(bytes.NewReader(sent)), int64(len(sent)), nil
	if len(sent) == 0 {
		out.Body, out.GetBody = http.NoBody, nil
	}
}

// prefixed puts back the start of a body.
func prefixed(start []byte, rest io.ReadCloser) io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), rest), rest}
}

// acceptOnlyReadable takes the encodings that cannot be undone, such as Brotli, out of those that a request accepts.
func acceptOnlyReadable(header http.Header) {
	offered := strings.Split(strings.Join(header.Values("Accept-Encoding"), ","), ",")
	readable := slices.DeleteFunc(slices.Clone(offered), func(offer string) bool {
		encoding, _, _ := strings.Cut(offer, ";")
		return !endpoint.CanDecode(encoding)
	})
	if len(readable) == 0 {
		header.Set("Accept-Encoding", "identity")
	} else if len(readable) < len(offered) {
		header.Set("Accept-Encoding", strings.TrimSpace(strings.Join(readable, ",")))
	}
}

// fail notes that an exchange is missing from the log, or incomplete there.
func (r *Relay) fail(api traffic.API, err error) {
	err = fmt.Errorf("a request to %s: %w", api, err)
	r.mu.Lock()
	r.counts.Failed++
	first := r.failure == nil
	if first {
		r.failure = err
	}
	r.mu.Unlock()
	if first {
		r.warn("could not record " + err.Error())
	}
}

// refuse answers a request with an error that clients do not retry.
func (r *Relay) refuse(request *http.Request, why string) *http.Response {
	r.count(&r.counts.Refused)
	r.warn("refused a request: " + why)
	return endpoint.Failure{Status: http.StatusBadRequest, Code: "agentlog_refused", Message: "the request was refused: " + why}.Response(request)
}

// warn passes a message on, unless it repeats the one before.
func (r *Relay) warn(message string) {
	r.mu.Lock()
	repeated := message == r.lastWarning
	r.lastWarning = message
	r.mu.Unlock()
	if !repeated && r.config.Warn != nil {
		r.config.Warn(message)
	}
}

// Counts returns what has passed so far.
func (r *Relay) Counts() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts
}

// Sessions lists the sessions that the relay has written to, the oldest first.
func (r *Relay) Sessions() []string { return r.journal.Sessions() }

// Interrupt is [journal.Journal.Interrupt]. Call it before [Relay.Close].
func (r *Relay) Interrupt(why string) { r.journal.Interrupt(why) }

// Close cancels the model requests that are under way, records what had come of them, and ends the sessions. It returns
// an error if anything since [New] could not be recorded. Later model requests fail.
func (r *Relay) Close(ctx context.Context) error {
	r.mu.Lock()
	r.close()
	r.mu.Unlock()
	r.active.Wait()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := r.journal.Close(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.failure != nil:
		return fmt.Errorf("%d of %d model requests could not be recorded; the first was %w", r.counts.Failed, r.counts.Model, r.failure)
	case err != nil:
		return fmt.Errorf("the recorded sessions could not be ended: %w", err)
	}
	return nil
}
