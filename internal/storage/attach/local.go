package attach

import (
	"context"
	"sync"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
)

// localRoute reaches a log through its file: a snapshot of it, or a turn at writing it.
type localRoute struct {
	*filelog.File
	appending sync.RWMutex
}

// Append keeps the turn from ending, or an append that takes long to compress would never be made.
func (r *localRoute) Append(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	r.appending.RLock()
	defer r.appending.RUnlock()
	return r.File.Append(ctx, session, after, records)
}

func (r *localRoute) Close() error {
	r.appending.Lock()
	defer r.appending.Unlock()
	return r.File.Close()
}
