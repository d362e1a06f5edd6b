package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// chatStream is one stream of server-sent events to an end user.
type chatStream struct {
	view *chatView
	// answers is the message whose answer ends the stream. If it is nil, the stream follows the whole conversation.
	answers *operator.Message

	*exchange
	handler *Handler
	status  chatStatus // the last that was sent
	end     context.CancelFunc
	writing sync.Mutex
}

func (h *Handler) streamChat(x *exchange, c *chatStream) error {
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back
	if x.Method == http.MethodHead {
		return nil
	}
	if errors.Is(http.NewResponseController(x.w).Flush(), http.ErrNotSupported) {
		return errors.New("this server cannot stream: a middleware has wrapped its ResponseWriter in one with no Unwrap method")
	}
	ctx, cancel := context.WithTimeout(x.Context(), streamLife)
	c.exchange, c.handler, c.end = x, h, cancel
	var beating sync.WaitGroup
	defer beating.Wait()
	defer cancel()
	beating.Go(func() { c.keepAlive(ctx) })
	if err := c.follow(ctx); err != nil && ctx.Err() == nil {
		c.send(0, chatEvent{"failure", errorDocument{h.endUserError(x, err)}})
	}
	return nil
}

func (c *chatStream) keepAlive(ctx context.Context) {
	quiet := time.NewTicker(heartbeat)
	defer quiet.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-quiet.C:
			c.flush([]byte(":\n\n"))
		}
	}
}

func (c *chatStream) follow(ctx context.Context) error {
	s := c.view.State
	c.flush([]byte("retry: 1000\n\n"))
	c.send(0, chatEvent{"session", chatID{s.Session()}})
	c.send(0, chatEvent{"discard", chatDiscard{}}) // a client that comes again may hold pieces that now come again too
	if c.answers == nil && s.Head().Seq > 0 {
		if _, err := c.sendStep(ctx, c.view.show(c.view.OpenCalls())); err != nil {
			return err
		}
	}
	for update, err := range c.handler.operator.Subscribe(ctx, s.Session(), s.Head().Seq) {
		done := false
		switch {
		case err != nil:
		case update.Event.Body != nil:
			done, err = c.take(ctx, update.Event)
		case !update.Delta.Reasoning:
			c.send(0, c.view.show(c.view.Delta(update.Delta.Text))...)
		}
		if err != nil || done {
			return err
		}
	}
	return nil
}

func (c *chatStream) take(ctx context.Context, e eventlog.Event) (done bool, err error) {
	events, err := c.view.event(e)
	if err != nil {
		return false, err
	}
	if _, labelled := e.Body.(*eventlog.Labelled); labelled && !c.grant.mayChatIn(c.view.State) {
		if _, err := c.handler.loadChat(c.exchange, c.view.State.Session()); err != nil { // it may have another owner by now
			return false, err
		}
	}
	return c.sendStep(ctx, events)
}

// isAtHead reports whether the stream has had all of the session's events. In the middle of an append, a session may
// only seem to be at rest.
func (c *chatStream) isAtHead(ctx context.Context) bool {
	head, err := c.handler.config.Log.Head(ctx, c.view.State.Session())
	return err != nil || head.Seq == c.view.State.Head().Seq
}

// sendStep sends the events that have led to the present state, and the status if that has changed.
func (c *chatStream) sendStep(ctx context.Context, events []chatEvent) (done bool, err error) {
	s := c.view.State
	status := statusOf(s)
	switch working := status.Status == statusWorking; {
	case !c.view.Asked():
	case c.view.Answered():
		end, _ := s.RunEnds().Answering(c.answers.Seq(s))
		done, status = true, statusAfter(end.Ended.Reason)
	case c.answers != nil:
		done = !working && c.isAtHead(ctx)
	case status != c.status && (working || c.isAtHead(ctx)):
		c.status, events = status, append(events, chatEvent{"status", status})
	}
	if done {
		events = append(append(events, c.view.show(c.view.Finish(""))...), chatEvent{"done", status})
	}
	c.send(s.Head().Seq, events...)
	return done, ctx.Err()
}

// send writes events. If seq is not zero, the last one has it for its id, from which a client can go on.
func (c *chatStream) send(seq uint64, events ...chatEvent) {
	var text []byte
	for i, e := range events {
		if seq > 0 && i == len(events)-1 {
			text = fmt.Appendf(text, "id: %d\n", seq)
		}
		text, _ = appendNamed(text, e.name, e.data) // it is plain data
	}
	if text != nil {
		c.flush(text)
	}
}

// flush ends the stream if its client has gone or stalled.
func (c *chatStream) flush(text []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.write(text) != nil || http.NewResponseController(c.w).Flush() != nil {
		c.end()
	}
}
