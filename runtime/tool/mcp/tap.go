package mcp

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// exchange is our own record of one request. We need it because the SDK does not say whether a request was sent, rounds
// large integers in an answer, and refuses a whole answer for one block of a new kind.
type exchange struct {
	sent   atomic.Bool  // the server may have acted on it
	status atomic.Int64 // of the HTTP response, if there was one
	answer atomic.Pointer[jsonrpc.Response]
}

// The SDK reuses a request's context for the notice that cancels it. So the exchange travels to the tap
// under one key, and from there under another only with the request itself.
type (
	watchedKey struct{}
	sendingKey struct{}
)

// tap stands between the SDK's session and its transport, and fills in exchanges.
type tap struct {
	sdk.Connection
	inner    sdk.Transport
	overHTTP bool
	waiting  waitingExchanges
	broken   atomic.Bool
	// initialize is the older handshake, whose answer has capabilities that the SDK drops.
	initialize exchange
}

// waitingExchanges are those whose requests have had no answer.
type waitingExchanges struct {
	mu   sync.Mutex
	byID map[jsonrpc.ID]*exchange
}

func (w *waitingExchanges) add(id jsonrpc.ID, e *exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byID == nil {
		w.byID = map[jsonrpc.ID]*exchange{}
	}
	w.byID[id] = e
}

func (w *waitingExchanges) answer(response *jsonrpc.Response) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if e := w.byID[response.ID]; e != nil {
		e.answer.Store(response)
		delete(w.byID, response.ID)
	}
}

func (w *waitingExchanges) forget(e *exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.byID, func(_ jsonrpc.ID, waiting *exchange) bool { return waiting == e })
}

// watch reports on the one request that send makes.
func (t *tap) watch(ctx context.Context, send func(context.Context) error) (*exchange, error) {
	e := &exchange{}
	err := send(context.WithValue(ctx, watchedKey{}, e))
	t.waiting.forget(e)
	return e, err
}

func (t *tap) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	t.Connection, err = t.inner.Connect(ctx)
	return t, err
}

func (t *tap) Close() error {
	t.broken.Store(true)
	if t.Connection == nil {
		return nil
	}
	return t.Connection.Close()
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	if err != nil {
		t.broken.Store(true)
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		t.waiting.answer(response)
	}
	return message, err
}

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if t.broken.Load() {
		return sdk.ErrConnectionClosed
	}
	e, watched := ctx.Value(watchedKey{}).(*exchange)
	request, ok := message.(*jsonrpc.Request)
	isCall := ok && request.IsCall()
	if isCall && watched {
		t.waiting.add(request.ID, e)
	} else {
		e = &exchange{}
	}
	if isCall && request.Method == "initialize" {
		t.waiting.add(request.ID, &t.initialize)
	}
	if t.overHTTP {
		if watched || !isCall { // which leaves out only the handshake
			ctx = context.WithValue(ctx, sendingKey{}, e)
		}
		return t.Connection.Write(ctx, message)
	}
	err := t.writeToPipe(ctx, message)
	e.sent.Store(!errors.Is(err, syscall.EPIPE))
	return err
}

// writeToPipe gives up on a server that has stopped reading. Half a message cannot be taken back, so that ends the link.
func (t *tap) writeToPipe(ctx context.Context, message jsonrpc.Message) error {
	written := make(chan struct{})
	defer close(written)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-written:
		case <-time.After(exitGrace):
			_ = t.Close()
		}
	})()
	return t.Connection.Write(ctx, message)
}

// answered returns the server's own answer, or nil. The SDK makes one up for a stream that was cut.
func (e *exchange) answered() *jsonrpc.Response {
	answer := e.answer.Load()
	if answer == nil || answer.Error == nil {
		return answer
	}
	if _, fromServer := errors.AsType[*jsonrpc.Error](answer.Error); fromServer {
		return answer
	}
	return nil
}
