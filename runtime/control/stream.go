package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

const (
	// writePause is the pause between writes, so that the updates of that time go out in one write.
	writePause = 50 * time.Millisecond
	// heartbeat keeps proxies from closing a quiet stream, and finds a client that has gone.
	heartbeat = 15 * time.Second
	// streamLife ends a stream, so that its client reconnects and is authorized again.
	streamLife = 10 * time.Minute
)

// stream sends a session's events and deltas as server-sent events.
func (h *Handler) stream(x *exchange) error {
	head, err := h.config.Log.Head(x.Context(), x.session())
	if err = cmp.Or(checkQuery(x.URL, "after"), err); err != nil {
		return err
	}
	if head.Seq == 0 {
		return fmt.Errorf("session %s: %w", x.session(), eventlog.ErrNotFound)
	}
	after, err := numberIn("the event to go on after", cmp.Or(x.Header.Get("Last-Event-ID"), x.URL.Query().Get("after"), "0"), 0, head.Seq)
	if err != nil {
		return err
	}
	f, err := h.feeds.join(x.session(), head.Seq)
	if err != nil {
		return err
	}
	defer h.feeds.leave(x.session(), f)

	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back
	if x.Method == http.MethodHead {
		return nil
	}
	if errors.Is(http.NewResponseController(x.w).Flush(), http.ErrNotSupported) {
		return refusal(codeInternal, "this server cannot stream: a middleware has wrapped its ResponseWriter in one with no Unwrap method")
	}
	ctx, cancel := context.WithTimeout(x.Context(), streamLife)
	defer cancel()
	c := client{exchange: x, feeds: h.feeds, feed: f, at: position{seq: after}}
	if err := c.follow(ctx); err != nil && ctx.Err() == nil {
		text, _ := appendNamed(nil, "failure", errorDocument{ErrorOf(err)}) // it is plain data
		c.send(frame{position: c.at, text: text})
	}
	return nil
}

// client is one stream.
type client struct {
	*exchange
	feeds *feeds
	feed  *feed
	at    position
}

// follow sends updates until the client goes away or stalls, and then returns nil. An error means that the stream
// cannot go on.
func (c *client) follow(ctx context.Context) error {
	quiet := time.NewTicker(heartbeat)
	defer quiet.Stop()
	for open := c.send(frame{position: c.at, text: append([]byte("retry: 1000\n\n"), c.feed.replyBefore(c.at)...)}); open && ctx.Err() == nil; {
		b, err := c.feed.since(c.at)
		if b.behind {
			b.frames = make([]frame, 1)
			b.frames[0], err = c.feeds.fromLog(ctx, c.session(), c.at)
		}
		if err != nil {
			return err
		}
		if len(b.frames) == 0 {
			select {
			case <-ctx.Done():
			case <-b.moved:
			case <-quiet.C:
				open = c.send(frame{position: c.at, text: []byte(":\n\n")})
			}
		} else if open = c.send(b.frames...); !b.behind {
			time.Sleep(writePause)
		}
	}
	return nil
}

func (c *client) send(frames ...frame) (open bool) {
	text := frames[0].text
	if len(frames) > 1 {
		text = joined(frames)
	}
	c.at = frames[len(frames)-1].position
	return c.write(text) == nil && http.NewResponseController(c.w).Flush() == nil
}

func joined(frames []frame) []byte {
	size := 0
	for _, f := range frames {
		size += len(f.text)
	}
	text := make([]byte, 0, size)
	for _, f := range frames {
		text = append(text, f.text...)
	}
	return text
}
