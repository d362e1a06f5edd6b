package attach

import (
	"context"
	"sync"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
)

// localRoute reaches a log through its file, which is a read-only snapshot, or open for one short turn of writing, or
// held by a shared log.
type localRoute struct {
	*filelog.File
	appending sync.RWMutex
}

// Append delays the end of the turn until it returns. Otherwise an append that takes long to compress would never
// finish.
func (r *localRoute) Append(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	r.appending.RLock()
	defer r.appending.RUnlock()
	return r.File.Append(ctx, session, after, records)
}

// file returns the file behind a local route, and nil for a remote route or none.
func (r *openRoute) file() *filelog.File {
	if r != nil {
		if local, ok := r.route.(*localRoute); ok {
			return local.File
		}
	}
	return nil
}

// Close waits for the appends that are under way.
func (r *localRoute) Close() error {
	r.appending.Lock()
	defer r.appending.Unlock()
	return r.File.Close()
}
