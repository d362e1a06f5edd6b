package subscribe

import (
	"sync"
	"sync/atomic"
)

// maxQueuedDeltas is how far a subscriber may fall behind before it misses deltas.
const maxQueuedDeltas = 4096

// deltaQueue holds the deltas that one subscriber has yet to read. It takes no room while it is empty, since a service
// may have thousands of idle subscribers.
type deltaQueue struct {
	session string        // empty for all sessions
	ready   chan struct{} // has a value if there may be deltas to take
	dropped atomic.Int64

	mu     sync.Mutex
	deltas []sessionDelta
}

func (q *deltaQueue) offer(d sessionDelta) {
	if d.Text == "" {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.deltas) == maxQueuedDeltas {
		q.dropped.Add(1)
		return
	}
	q.deltas = append(q.deltas, d)
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *deltaQueue) take() (deltas []sessionDelta) {
	q.mu.Lock()
	defer q.mu.Unlock()
	deltas, q.deltas = q.deltas, nil
	return deltas
}
