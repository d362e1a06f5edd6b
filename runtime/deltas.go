package runtime

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// maxQueuedDeltas is how far a subscriber may fall behind before it misses some.
const maxQueuedDeltas = 4096

// placedDelta is a delta of the reply to the request that a session made at a sequence number.
type placedDelta struct {
	Delta
	session string
	after   uint64
}

type deltaQueue struct {
	only    string // a session, or empty for all
	queue   chan placedDelta
	dropped atomic.Int64
}

// deltaHub hands deltas to subscribers, and never waits for one.
type deltaHub struct {
	mu     sync.RWMutex
	queues map[*deltaQueue]struct{}
	// writing has the replies under way, by session.
	writing map[string]*deltaWriter
}

// join gives the subscriber of one session what has been written so far of its reply.
func (h *deltaHub) join(session string) *deltaQueue {
	q := &deltaQueue{only: session, queue: make(chan placedDelta, maxQueuedDeltas)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.queues == nil {
		h.queues = map[*deltaQueue]struct{}{}
	}
	h.queues[q] = struct{}{}
	if w := h.writing[session]; w != nil {
		q.offer(placedDelta{Delta{w.reasoning.soFar.String(), true}, session, w.after})
		q.offer(placedDelta{Delta{w.text.soFar.String(), false}, session, w.after})
	}
	return q
}

func (h *deltaHub) leave(q *deltaQueue) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.queues, q)
}

func (q *deltaQueue) offer(d placedDelta) {
	if d.Text == "" || q.only != "" && q.only != d.session {
		return
	}
	select {
	case q.queue <- d:
	default:
		q.dropped.Add(1)
	}
}

// deltaWriter masks and publishes the deltas of one reply.
type deltaWriter struct {
	hub             *deltaHub
	session         string
	after           uint64
	text, reasoning deltaText
}

// maxKeptDeltas is how much of a reply's beginning is kept for a subscriber who comes late.
const maxKeptDeltas = 1 << 20

type deltaText struct {
	secret.Stream
	soFar strings.Builder // written under the hub's read lock, and read under its write lock
}

// deltaWriter must be closed before the reply is recorded.
func (o *Operator) deltaWriter(session string, after uint64) *deltaWriter {
	h, w := &o.deltas, &deltaWriter{hub: &o.deltas, session: session, after: after}
	w.text.Masker, w.reasoning.Masker = o.masker, o.masker
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.writing == nil {
		h.writing = map[string]*deltaWriter{}
	}
	h.writing[session] = w
	return w
}

func (w *deltaWriter) close() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	if w.hub.writing[w.session] == w { // else another has been asked since
		delete(w.hub.writing, w.session)
	}
}

func (w *deltaWriter) part(reasoning bool) *deltaText {
	if reasoning {
		return &w.reasoning
	}
	return &w.text
}

func (w *deltaWriter) write(d Delta) { w.publish(Delta{w.part(d.Reasoning).Add(d.Text), d.Reasoning}) }

// end is for a whole reply only. One that broke off may have done so in the middle of a secret.
func (w *deltaWriter) end() {
	w.publish(Delta{w.reasoning.End(), true})
	w.publish(Delta{w.text.End(), false})
}

func (w *deltaWriter) publish(d Delta) {
	w.hub.mu.RLock()
	defer w.hub.mu.RUnlock()
	if kept := &w.part(d.Reasoning).soFar; kept.Len() < maxKeptDeltas {
		kept.WriteString(d.Text)
	}
	for q := range w.hub.queues {
		q.offer(placedDelta{d, w.session, w.after})
	}
}
