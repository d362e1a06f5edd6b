package storage

import (
	"context"
	"sync"
)

// ChangeQueue queues changes for one receiver, and merges those of the same session. It holds at most two for each
// session: one in the round that is being delivered, and one for the next round.
type ChangeQueue struct {
	mu      sync.Mutex
	round   []Change
	order   []string
	waiting map[string]Change
	offered chan struct{}
}

// NewChangeQueue returns an empty queue.
func NewChangeQueue() *ChangeQueue {
	return &ChangeQueue{waiting: map[string]Change{}, offered: make(chan struct{}, 1)}
}

// Offer adds changes, which will be in the same round. It never blocks.
func (q *ChangeQueue) Offer(changes ...Change) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, change := range changes {
		if earlier, waits := q.waiting[change.Session]; waits {
			change.After = earlier.After
		} else {
			q.order = append(q.order, change.Session)
		}
		q.waiting[change.Session] = change
	}
	select {
	case q.offered <- struct{}{}:
	default:
	}
}

// take returns the next change. When a round is over, it makes the next one from all the changes that are waiting.
func (q *ChangeQueue) take() (change Change, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.round) == 0 {
		for _, session := range q.order {
			q.round = append(q.round, q.waiting[session])
		}
		q.order = q.order[:0]
		clear(q.waiting)
	}
	if len(q.round) == 0 {
		return Change{}, false
	}
	change, q.round = q.round[0], q.round[1:]
	change.More = len(q.round) > 0
	return change, true
}

// Deliver sends the changes on a channel, which closes when ctx ends.
func (q *ChangeQueue) Deliver(ctx context.Context) <-chan Change {
	changes := make(chan Change)
	go func() {
		defer close(changes)
		for ctx.Err() == nil {
			change, ok := q.take()
			to, more := changes, q.offered
			if ok {
				more = nil
			} else {
				to = nil
			}
			select {
			case to <- change:
			case <-more:
			case <-ctx.Done():
			}
		}
	}()
	return changes
}
