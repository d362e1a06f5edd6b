package eventlog

import (
	"context"
	"sync"
)

// Watchers does the work of [Log.Watch] and [Log.Changes] for a backend that tells it of each append. It is safe for concurrent use.
type Watchers struct {
	life context.Context

	mu      sync.Mutex
	watches map[string]map[*watch]struct{}
	feeds   map[*feed]struct{}
}

// NewWatchers returns watchers whose channels all close when life ends.
func NewWatchers(life context.Context) *Watchers {
	return &Watchers{life: life, watches: map[string]map[*watch]struct{}{}, feeds: map[*feed]struct{}{}}
}

// Watch begins with what readHead gives.
func (h *Watchers) Watch(ctx context.Context, session string, readHead func(context.Context, string) (Head, error)) (<-chan Head, error) {
	w := &watch{heads: make(chan Head, 1)}
	h.add(session, w)
	head, err := readHead(ctx, session) // after add, so that no append falls between the two
	if err != nil {
		h.remove(session, w)
		return nil, err
	}
	h.mu.Lock()
	w.offer(head)
	h.mu.Unlock()
	ctx, _ = whileOpen(ctx, h.life)
	context.AfterFunc(ctx, func() { h.remove(session, w) })
	return w.heads, nil
}

// Changes tells of all that is published from now on.
func (h *Watchers) Changes(ctx context.Context) <-chan Change {
	changes := newFeed()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.feeds[changes] = struct{}{}
	ctx, _ = whileOpen(ctx, h.life)
	context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.feeds, changes)
	})
	return changes.deliver(ctx)
}

func (h *Watchers) add(session string, w *watch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watches[session] == nil {
		h.watches[session] = map[*watch]struct{}{}
	}
	h.watches[session][w] = struct{}{}
}

func (h *Watchers) remove(session string, w *watch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.watches[session], w)
	if len(h.watches[session]) == 0 {
		delete(h.watches, session)
	}
	close(w.heads)
}

// Publish never waits for a receiver. The changes of one session must come in their order.
func (h *Watchers) Publish(change Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.watches[change.Session] {
		w.offer(change.Head)
	}
	for feed := range h.feeds {
		feed.offer(change)
	}
}

type watch struct {
	heads chan Head // holds the latest one
	seq   uint64
}

// offer replaces an undelivered head. It never blocks, as long as calls do not overlap.
func (w *watch) offer(head Head) {
	if head.Seq < w.seq {
		return
	}
	w.seq = head.Seq
	select {
	case <-w.heads:
	default:
	}
	w.heads <- head
}
