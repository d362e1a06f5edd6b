package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// shownWith returns a notice as it is shown to a caller who sees only the sessions that have some labels.
func shownWith(labels map[string]string, n runtime.Notice) (shown runtime.Notice, ok bool) {
	switch {
	case n.Kind == runtime.NoticeCaughtUp, projector.Summary{Labels: n.Labels}.HasLabels(labels):
		return n, true
	case n.Kind == runtime.NoticeCleared && n.Root == "":
		// The labels have gone with the session, so anyone may hold this item. Its id alone tells the others nothing.
		return runtime.Notice{Kind: n.Kind, Cursor: n.Cursor, ID: n.ID}, true
	}
	return runtime.Notice{}, false
}

// noticeOrError is what the feed yields.
type noticeOrError struct {
	notice runtime.Notice
	err    error
}

// waiting sends the feed of what waits for a person as server-sent events.
func (h *Handler) waiting(x *exchange) error {
	f, err := x.filter()
	if err = cmp.Or(checkQuery(x.URL, "after", "label", "follow"), err); err != nil {
		return err
	}
	follow := x.URL.Query().Get("follow")
	if follow != "" && follow != "true" && follow != "false" {
		return refusal(codeInvalid, "follow: want true or false, not %.40q", follow)
	}
	defer h.waitingStreams.Add(-1)
	if h.waitingStreams.Add(1) > maxStreams {
		return refusal(codeUnavailable, "there are %d streams open already", maxStreams)
	}

	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, cancel := context.WithTimeout(x.Context(), streamLife)
	defer cancel()
	next := make(chan noticeOrError)
	reading.Go(func() {
		defer close(next)
		for n, err := range h.operator.Waiting(ctx, cmp.Or(x.Header.Get("Last-Event-ID"), x.URL.Query().Get("after"))) {
			select {
			case next <- noticeOrError{n, err}:
			case <-ctx.Done():
				return
			}
		}
	})
	// The feed always begins with something, so a bad cursor can still be answered with its status.
	first, open := <-next
	if !open || first.err != nil {
		return cmp.Or(first.err, ctx.Err())
	}
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back
	if x.Method == http.MethodHead {
		return nil
	}
	if errors.Is(http.NewResponseController(x.w).Flush(), http.ErrNotSupported) {
		return refusal(codeInternal, "this server cannot stream: a middleware has wrapped its ResponseWriter in one with no Unwrap method")
	}
	s := noticeStream{exchange: x, labels: f.labels, follow: follow != "false"}
	if err := s.run(first.notice, next); err != nil && ctx.Err() == nil {
		h.config.Logger.ErrorContext(ctx, "agentlog: the feed of what waits has failed", "error", err)
		text, _ := appendNamed(nil, "failure", errorDocument{ErrorOf(err)}) // it is plain data
		s.send(text)
	}
	return nil
}

// noticeStream is one client of the feed.
type noticeStream struct {
	*exchange
	labels map[string]string
	follow bool
	cursor string // of the latest notice, even if the client was not shown it
}

// run sends notices until the client goes away or stalls, and then returns nil. An error is the feed's.
func (s *noticeStream) run(first runtime.Notice, next <-chan noticeOrError) error {
	quiet := time.NewTicker(heartbeat)
	defer quiet.Stop()
	for open := s.send([]byte("retry: 1000\n\n")) && s.sendNotice(first); open; {
		select {
		case got, more := <-next:
			if !more || got.err != nil {
				return got.err
			}
			open = s.sendNotice(got.notice)
		case <-quiet.C: // The id moves the client past what its filter has left out.
			open = s.send(fmt.Appendf(nil, "id: %s\n\n", s.cursor))
		}
	}
	return nil
}

// sendNotice reports whether the stream goes on.
func (s *noticeStream) sendNotice(n runtime.Notice) bool {
	s.cursor = n.Cursor
	shown, ok := shownWith(s.labels, n)
	if !ok {
		return true
	}
	text, err := json.Marshal(shown, asText)
	return err == nil && s.send(fmt.Appendf(nil, "id: %s\ndata: %s\n\n", n.Cursor, text)) && (s.follow || n.Kind != runtime.NoticeCaughtUp)
}

func (s *noticeStream) send(text []byte) (open bool) {
	return s.write(text) == nil && http.NewResponseController(s.w).Flush() == nil
}
