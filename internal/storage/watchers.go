package storage

import (
	"context"
	"maps"
	"strings"
	"sync"
)

// Change says that a session has gained the events from After+1 up to Head.
type Change struct {
	Stream
	After uint64
	// More is set if more changes of the same round follow. A receiver that has had a whole round knows of everything
	// that was stored before any change in that round.
	More bool
}

// Watchers implements Watch and Changes for a backend that publishes each append to it. It is safe for concurrent use.
type Watchers struct {
	lifetime context.Context

	mu      sync.Mutex
	watches map[string]map[*LatestHead]struct{}
	queues  map[*ChangeQueue]struct{}
}

// NewWatchers returns watchers whose channels all close when lifetime ends.
func NewWatchers(lifetime context.Context) *Watchers {
	return &Watchers{lifetime: lifetime, watches: map[string]map[*LatestHead]struct{}{}, queues: map[*ChangeQueue]struct{}{}}
}

// Watch delivers the head that readHead returns, and then each later head of the session.
func (ws *Watchers) Watch(ctx context.Context, session string, readHead func(context.Context, string) (Head, error)) (<-chan Head, error) {
	w := NewLatestHead()
	ws.add(session, w)
	head, err := readHead(ctx, session) // after add, so that no append falls between the two
	if err != nil {
		ws.remove(session, w)
		return nil, err
	}
	ws.mu.Lock()
	w.Offer(head)
	ws.mu.Unlock()
	ctx, _ = WhileOpen(ctx, ws.lifetime)
	context.AfterFunc(ctx, func() { ws.remove(session, w) })
	return w.heads, nil
}

// Changes delivers every change that is published from now on.
func (ws *Watchers) Changes(ctx context.Context) <-chan Change {
	changes := NewChangeQueue()
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.queues[changes] = struct{}{}
	ctx, _ = WhileOpen(ctx, ws.lifetime)
	context.AfterFunc(ctx, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		delete(ws.queues, changes)
	})
	return changes.Deliver(ctx)
}

func (ws *Watchers) add(session string, w *LatestHead) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.watches[session] == nil {
		ws.watches[session] = map[*LatestHead]struct{}{}
	}
	ws.watches[session][w] = struct{}{}
}

func (ws *Watchers) remove(session string, w *LatestHead) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.watches[session], w)
	if len(ws.watches[session]) == 0 {
		delete(ws.watches, session)
	}
	w.Close()
}

// Publish passes changes to the receivers, and never waits for one. The changes of one session must be published in
// order. A tombstone ends the watches of its session, whose head will never move again.
func (ws *Watchers) Publish(changes ...Change) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, change := range changes {
		for w := range ws.watches[change.Session] {
			w.Offer(change.Head)
		}
		if strings.HasPrefix(change.Session, TombstonePrefix) {
			for w := range ws.watches[BuriedSession(change.Session, maps.Keys(ws.watches))] {
				w.Close()
			}
		}
	}
	for queue := range ws.queues {
		queue.Offer(changes...)
	}
}

// WhileOpen returns a context that ends with ctx or, with the cause [ErrClosed], when a log's lifetime ends.
func WhileOpen(ctx, lifetime context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(lifetime, func() { cancel(ErrClosed) })
	context.AfterFunc(ctx, func() { stop() })
	return ctx, func() { cancel(nil) }
}
