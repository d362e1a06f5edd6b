package relay

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/spelling"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/wire"
)

// headStart is the time that a request has for leaving, before the journal competes with it for a processor.
const headStart = 2 * time.Millisecond

// exchange is one request for a reply, on its way through a relay.
type exchange struct {
	relay *Relay
	api   traffic.API
	// judged is set under a policy, and while the kill switch is on. The request then waits for the journal's consent.
	judged bool
	// cancel stops the request to the provider.
	cancel context.CancelCauseFunc
	// leave tells the relay that nothing more is recorded. It is called exactly once.
	leave func()

	// begin hands the request to the journal, unless that has been done, and returns once the fields below it are set.
	begin      func()
	secrets    []string
	pending    *journal.Pending
	unreadable error // why the request could not be parsed
	beginErr   error // why the journal did not take it
}

// send forwards the request, and returns the response with a body that records what passes through it.
func (e *exchange) send(ctx context.Context, request *http.Request) (*http.Response, error) {
	at := time.Now()
	sent, err := endpoint.ReadBody(request)
	if err != nil { // The client has left, and the provider was never asked.
		closeBody(request)
		e.end()
		return nil, err
	}
	out := e.relay.outgoing(ctx, request)
	acceptOnlyReadable(out.Header)
	resend(out, sent)

	// Unless the request is judged, the journal works while the provider does.
	asked := request.Clone(ctx)
	e.prepareBegin(endpoint.SessionIn(asked.Header), func() { e.join(context.WithoutCancel(ctx), asked, sent, at) })
	time.AfterFunc(headStart, e.begin)
	if why := e.refusal(); why != "" {
		closeBody(out)
		e.end()
		return e.relay.refuse(request, why), nil
	}
	response, err := e.relay.config.Next.RoundTrip(out)
	switch {
	case err != nil:
		e.finish(ctx, traffic.Response{}, err, nil)
		e.end()
		return nil, err
	case response.StatusCode/100 == 2:
		e.passReply(ctx, response)
	default:
		e.passFailure(ctx, response)
	}
	return response, nil
}

// prepareBegin sets begin, so that requests with the same session header, or with none, reach the journal in the order in
// which they came. A client may act on a reply before it has ended, and on a busy machine the short request that follows
// could overtake the one that it follows from.
func (e *exchange) prepareBegin(session string, join func()) {
	if e.judged { // A request that is judged reaches the journal before it is sent.
		e.begin = sync.OnceFunc(join)
		return
	}
	r := e.relay
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := r.unjoined[session]
	r.unjoined[session] = e
	e.begin = sync.OnceFunc(func() {
		if earlier != nil {
			earlier.begin()
		}
		join()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.unjoined[session] == e {
			delete(r.unjoined, session)
		}
	})
}

func (e *exchange) end() {
	e.cancel(nil)
	e.leave()
}

// join parses the request, and joins it to a session.
func (e *exchange) join(ctx context.Context, request *http.Request, sent []byte, at time.Time) {
	e.secrets = SecretsOf(request)
	asked, err := endpoint.Parse(request, sent, at)
	if err != nil {
		if !errors.Is(err, endpoint.ErrNotForModel) {
			e.unreadable = err
		}
		return
	}
	ctx, cancel := context.WithDeadline(ctx, at.Add(storeTimeout)) // The wait for earlier requests counts too.
	defer cancel()
	e.relay.journal.AddSecrets(e.secrets...)
	if e.judged {
		e.pending, e.beginErr = e.relay.journal.BeginUnlessKilled(ctx, asked)
	} else {
		e.pending, e.beginErr = e.relay.journal.Begin(ctx, asked)
	}
}

// refusal says why the request is not allowed, or is empty. A request that cannot be checked is not allowed,
// or a full disk would lift the budgets and the kill switch.
func (e *exchange) refusal() string {
	if !e.judged {
		return ""
	}
	e.begin()
	switch refused, isRefusal := errors.AsType[*journal.Refusal](e.beginErr); {
	case isRefusal:
		return refused.Error()
	case e.beginErr != nil:
		e.relay.fail(e.api, e.beginErr)
		return "the policy cannot be checked: " + e.beginErr.Error()
	case e.unreadable != nil:
		return "the policy cannot be checked: " + e.unreadable.Error()
	}
	return ""
}

// finish stores the response, and returns once it is durable. broken says why the reply is not whole. lost is set if the
// client may have got more than the recorder could read.
func (e *exchange) finish(ctx context.Context, response traffic.Response, broken, lost error) {
	response.At = eventlog.At(time.Now())
	e.begin()
	if broken != nil {
		response.Broken = e.describe(ctx, response.Status, broken)
	}
	switch {
	case e.beginErr != nil:
		lost = e.beginErr
	case e.unreadable != nil && response.Status/100 == 2: // If the provider refused it too, then no reply is missing.
		lost = e.unreadable
	case e.pending == nil:
		return
	default:
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		lost = errors.Join(lost, e.pending.Finish(ctx, response))
	}
	if lost != nil {
		e.relay.fail(e.api, lost)
	}
}

// describe words why a reply is not whole.
func (e *exchange) describe(ctx context.Context, status int, broken error) string {
	if reported, ok := errors.AsType[*wire.APIError](broken); ok {
		reported.Status = status
		reported.Mask(slices.Concat(e.secrets, e.relay.config.Journal.Secrets))
		return reported.Error()
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, context.Canceled), errors.Is(broken, io.ErrClosedPipe):
		return traffic.ClientCancelled
	case cause != nil:
		broken = cause
	}
	return spelling.New(e.secrets...).Replace(broken.Error(), eventlog.Masked)
}
