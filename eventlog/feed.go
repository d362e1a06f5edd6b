package eventlog

import (
	"context"
	"sync"
)

// feed queues changes for one receiver. It holds at most two for each session: in the round under way, and for the next.
type feed struct {
	mu      sync.Mutex
	round   []Change
	order   []string
	waiting map[string]Change
	offered chan struct{}
}

func newFeed() *feed { return &feed{waiting: map[string]Change{}, offered: make(chan struct{}, 1)} }

// offer never blocks.
func (f *feed) offer(change Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier, waits := f.waiting[change.Session]; waits {
		change.After = earlier.After
	} else {
		f.order = append(f.order, change.Session)
	}
	f.waiting[change.Session] = change
	select {
	case f.offered <- struct{}{}:
	default:
	}
}

func (f *feed) take() (change Change, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.round) == 0 {
		for _, session := range f.order {
			f.round = append(f.round, f.waiting[session])
		}
		f.order = f.order[:0]
		clear(f.waiting)
	}
	if len(f.round) == 0 {
		return Change{}, false
	}
	change, f.round = f.round[0], f.round[1:]
	change.More = len(f.round) > 0
	return change, true
}

// deliver sends the changes on a channel, which closes when ctx ends.
func (f *feed) deliver(ctx context.Context) <-chan Change {
	changes := make(chan Change)
	go func() {
		defer close(changes)
		for ctx.Err() == nil {
			change, ok := f.take()
			to, more := changes, f.offered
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
