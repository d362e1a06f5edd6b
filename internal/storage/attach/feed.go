package attach

import (
	"context"
	"sync"

	"github.com/agentlog/agentlog/internal/storage"
)

// feed serves all the watches of a shared log from one subscription, since a process may drive thousands of sessions
// and the holder takes only so many connections. It starts with the first watch.
type feed struct {
	mu       sync.Mutex
	watchers *storage.Watchers
	running  context.Context // ends with the subscription
}

// Watch implements [storage.Engine].
func (s *Shared) Watch(ctx context.Context, session string) (<-chan storage.Head, error) {
	watchers, err := s.watchers(ctx)
	if err != nil {
		return nil, err
	}
	return watchers.Watch(ctx, session, s.Head)
}

// Changes implements [storage.Engine].
func (s *Shared) Changes(ctx context.Context) (<-chan storage.Change, error) {
	watchers, err := s.watchers(ctx)
	if err != nil {
		return nil, err
	}
	return watchers.Changes(ctx), nil
}

func (s *Shared) watchers(ctx context.Context) (*storage.Watchers, error) {
	f := &s.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.running != nil && f.running.Err() == nil {
		return f.watchers, nil
	}
	running, end := context.WithCancel(s.lifetime)
	defer context.AfterFunc(ctx, end)() // the caller's context bounds only the start
	watchers := storage.NewWatchers(running)
	if err := s.followChanges(running, watchers.Publish, end); err != nil {
		return nil, err
	}
	f.watchers, f.running = watchers, running
	return watchers, nil
}
