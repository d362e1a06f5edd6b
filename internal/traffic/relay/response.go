package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/stream"
	"github.com/agentlog/agentlog/internal/wire"
)

const (
	// maxReply bounds what is read of a reply, decompressed. A stream takes many times the size of its text.
	maxReply = 256 << 20
	// maxFailure bounds what is kept of an error.
	maxFailure = 1 << 20
)

// replyBody is the body of a reply, as the client reads it. Close returns once the exchange is recorded.
type replyBody struct {
	*io.PipeReader
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func (b replyBody) Close() error {
	err := b.PipeReader.Close()
	b.cancel(nil)
	<-b.done
	return err
}

// passReply replaces the body of a successful response by one that is recorded as it passes.
func (e *exchange) passReply(ctx context.Context, response *http.Response) {
	from, header, status := response.Body, response.Header.Clone(), response.StatusCode
	reader, writer := io.Pipe()
	passing := newHoldBack(response, writer)
	body := replyBody{reader, e.cancel, make(chan struct{})}
	response.Body = body
	go func() {
		defer close(body.done)
		defer e.end()
		defer from.Close()
		// A client that has stopped reading must not keep a cancelled exchange open.
		defer context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })()

		reply, broken, lost := e.collect(header, passing)
		_ = passing.release(passing.free) // The earlier events do not wait for the disk. If the client has left, passRest says so.
		e.finish(ctx, traffic.Response{Status: status, Body: reply}, broken, lost)
		writer.CloseWithError(passing.passRest())
	}()
}

// collect reads a reply up to its end. The results broken and lost are those that [exchange.finish] takes.
func (e *exchange) collect(header http.Header, passing *holdBack) (reply []byte, broken, lost error) {
	decoded, err := endpoint.Decoded(header, passing)
	if err != nil {
		if passing.err == nil {
			lost = fmt.Errorf("cannot read the reply: %w", err)
		}
		return nil, err, lost
	}
	defer decoded.Close()
	bounded := &io.LimitedReader{R: decoded, N: maxReply}
	reply, broken = stream.Follow(e.api, bounded, passing.ending)
	if broken != nil && bounded.N == 0 {
		broken = wire.ErrTooLarge
	}
	if errors.Is(broken, wire.ErrTooLarge) || errors.Is(broken, stream.ErrUnreadable) {
		lost = broken
	}
	return reply, broken, lost
}

// passFailure records a response that is no reply, before the client sees its status and sends the request again.
func (e *exchange) passFailure(ctx context.Context, response *http.Response) {
	defer e.leave()
	start, err := io.ReadAll(io.LimitReader(response.Body, maxFailure))
	body, _ := endpoint.Decompress(response.Header, start, maxFailure) // The status is worth keeping without it.
	if err != nil || len(start) == maxFailure {
		body = nil // It may end in the middle of a secret, which would escape masking.
	}
	e.finish(ctx, traffic.Response{Status: response.StatusCode, Body: body}, nil, nil)
	response.Body = prefixed(start, restOfFailure{response.Body, err, e.cancel})
}

// restOfFailure is what follows the recorded start of an error.
type restOfFailure struct {
	body   io.ReadCloser
	err    error // what ended the reading of the start, if anything did
	cancel context.CancelCauseFunc
}

func (r restOfFailure) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	return r.body.Read(p)
}

func (r restOfFailure) Close() error {
	defer r.cancel(nil)
	return r.body.Close()
}
