package subscribe

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentlog/agentlog/internal/livetext"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Delta is a piece of a reply that is still being written.
type Delta struct {
	Text      string
	Reasoning bool
}

// sessionDelta is a delta with its place: after is the sequence number at which its session asked for the reply.
type sessionDelta struct {
	Delta
	session string
	after   uint64
	offset  int // how many bytes of the reply's text, or of its reasoning, come before it
}

// Hub hands deltas to subscribers, and never waits for one.
type Hub struct {
	mu     sync.RWMutex
	queues map[string][]*deltaQueue // by session, with those for all sessions under ""
	// writing has the replies under way, by session.
	writing map[string]*Writer
	// board is the log's, which carries deltas to and from other processes. It is nil if the log has none.
	board *livetext.Board
}

// NewHub returns a hub with no subscribers.
func NewHub() *Hub {
	return &Hub{queues: map[string][]*deltaQueue{}, writing: map[string]*Writer{}}
}

// Relay has the hub exchange deltas with the others that use a log. Call it before the hub is used.
func (h *Hub) Relay(log any) *Hub {
	h.board = livetext.Of(log)
	return h
}

// join adds a subscriber. One that follows a single session first gets what has been written so far of its reply.
func (h *Hub) join(session string) *deltaQueue {
	q := &deltaQueue{session: session, ready: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.queues[session] = append(h.queues[session], q)
	if w := h.writing[session]; w != nil {
		q.offer(sessionDelta{Delta{w.reasoning.sent.String(), true}, session, w.after, 0})
		q.offer(sessionDelta{Delta{w.text.sent.String(), false}, session, w.after, 0})
	}
	return q
}

func (h *Hub) leave(q *deltaQueue) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.queues[q.session] = slices.DeleteFunc(h.queues[q.session], func(other *deltaQueue) bool { return other == q }); len(h.queues[q.session]) == 0 {
		delete(h.queues, q.session)
	}
}

// Writer masks and publishes the deltas of one reply.
type Writer struct {
	hub             *Hub
	session         string
	after           uint64
	text, reasoning maskedText
	closed          bool // under the hub's lock
}

// maxKeptDeltas is how much of a reply's beginning is kept for a subscriber who comes late.
const maxKeptDeltas = 1 << 20

// maskedText is the text or the reasoning of a reply. Each is masked as a stream of its own.
type maskedText struct {
	secret.Stream
	sent   strings.Builder // written under the hub's read lock, and read under its write lock
	length atomic.Int64    // of all that has been published
}

// NewWriter begins the reply that a session asked for at a sequence number. Close the writer before the reply is
// recorded.
func (h *Hub) NewWriter(session string, after uint64, masker *secret.Masker) *Writer {
	w := &Writer{hub: h, session: session, after: after}
	w.text.Masker, w.reasoning.Masker = masker, masker
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writing[session] = w
	return w
}

// Close makes the hub forget the reply. It may be called more than once.
func (w *Writer) Close() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	if w.closed = true; w.hub.board != nil {
		w.hub.board.Put(w.hub, livetext.Piece{Session: w.session, After: w.after, Ends: true})
	}
	if w.hub.writing[w.session] == w { // otherwise the session has asked for another reply since
		delete(w.hub.writing, w.session)
	}
}

func (w *Writer) part(reasoning bool) *maskedText {
	if reasoning {
		return &w.reasoning
	}
	return &w.text
}

// Write publishes a delta, but holds back an end that may be the start of a secret.
func (w *Writer) Write(d Delta) { w.publish(Delta{w.part(d.Reasoning).Add(d.Text), d.Reasoning}) }

// End publishes what was held back. Call it only for a complete reply: one that broke off may end in the middle of a
// secret.
func (w *Writer) End() {
	w.publish(Delta{w.reasoning.End(), true})
	w.publish(Delta{w.text.End(), false})
}

func (w *Writer) publish(d Delta) {
	if d.Text == "" {
		return
	}
	w.hub.mu.RLock()
	defer w.hub.mu.RUnlock()
	part := w.part(d.Reasoning)
	placed := sessionDelta{d, w.session, w.after, int(part.length.Add(int64(len(d.Text)))) - len(d.Text)}
	if part.sent.Len() < maxKeptDeltas {
		part.sent.WriteString(d.Text)
	}
	if w.hub.board != nil && !w.closed { // a model that was cancelled may write on
		w.hub.board.Put(w.hub, livetext.Piece{Session: w.session, After: w.after, Reasoning: d.Reasoning, Offset: placed.offset, Text: d.Text})
	}
	for _, session := range []string{w.session, ""} {
		for _, q := range w.hub.queues[session] {
			q.offer(placed)
		}
	}
}
