package modelclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/runtime"
)

const (
	// defaultIdle is long because a model may think for minutes without sending a byte.
	defaultIdle = 5 * time.Minute
	// maxReply is about three times the size of a stream of 128,000 tokens, sent one token to an event.
	maxReply = 128 << 20
)

var (
	errSilent  = errors.New("the server sent nothing")
	errWebPage = errors.New("the answer is a web page; check the base URL")
)

// attempt records how far one exchange got, which decides how its error is classified.
type attempt struct {
	assembler wire.Assembler
	response  *http.Response // nil unless the server answered with a status of success
	emitted   bool           // some of the reply's text was passed on
}

// exchange posts the body of a request once, and assembles the reply. It gives up on a server that stays silent for the
// idle timeout. Its error is that of ctx, or else a [*runtime.ModelError].
func exchange[Body any](ctx context.Context, c *client, body Body, emit func(runtime.Delta), newAssembler func(wire.Emitter) wire.Assembler) (runtime.Reply, error) {
	data, err := wire.Encode(body)
	if err != nil {
		return runtime.Reply{}, unsent(eventlog.FaultRequest, err)
	}
	var a attempt
	a.assembler = newAssembler(func(text string, reasoning bool) {
		a.emitted = true
		if emit != nil {
			emit(runtime.Delta{Text: text, Reasoning: reasoning})
		}
	})
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.idle, func() { cancel(errSilent) })
	defer watchdog.Stop()

	var read wire.Reply
	response, err := c.send(watched, c.api.path, data)
	c.server.Note(response)
	if err == nil {
		defer response.Body.Close()
		a.response = response
		read, err = wire.ReadReply(&watchedReader{body: response.Body, watchdog: watchdog, idle: c.idle}, a.assembler)
	}
	reply := runtime.Reply{Content: read.Content, Finish: read.Finish, Usage: read.Usage, Passes: read.Passes}
	if err == nil {
		return reply, nil
	}
	if ctx.Err() != nil {
		return reply, ctx.Err()
	}
	if classified, ok := errors.AsType[*runtime.ModelError](err); ok {
		return reply, classified
	}
	if reported, ok := errors.AsType[*wire.APIError](err); ok {
		return reply, a.providerError(reported, c.secrets)
	}
	if errors.Is(context.Cause(watched), errSilent) {
		err = fmt.Errorf("%w for %s", errSilent, c.idle)
	} else if errors.Is(err, wire.ErrIncomplete) && strings.HasPrefix(a.header().Get("Content-Type"), "text/html") {
		err = errWebPage
	}
	return reply, a.transportError(err)
}

// header returns the header of the response, or nil if there is none.
func (a *attempt) header() http.Header {
	if a.response == nil {
		return nil
	}
	return a.response.Header
}

// watchedReader bounds the size of a body, and how long each read may wait. The watchdog runs only during a read, so
// that a slow consumer is not mistaken for a silent server.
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
		return 0, fmt.Errorf("%w: over %d MiB", wire.ErrTooLarge, maxReply>>20)
	}
	return n, err
}
