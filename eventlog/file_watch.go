package eventlog

import (
	"cmp"
	"context"
	"fmt"
	"sync"
)

// leases can live in memory because one process writes the file.
type leases struct {
	mu   sync.Mutex
	held map[string]context.Context
}

// Watch implements [Log].
func (f *File) Watch(ctx context.Context, session string) (<-chan Head, error) {
	return f.watchers.Watch(ctx, session, f.Head)
}

// Changes implements [Log].
func (f *File) Changes(ctx context.Context) (<-chan Change, error) {
	if f.life.Err() != nil {
		return nil, fileError(f.path, ErrClosed)
	}
	return f.watchers.Changes(ctx), nil
}

// subscribe calls ready once no append can be missed, and then moved for the appends to a session,
// or to any if session is empty. It returns only with an error.
func (f *File) subscribe(ctx context.Context, session string, ready func() error, moved func(Stream) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes, err := f.Changes(ctx)
	if err != nil {
		return err
	}
	if err := ready(); err != nil {
		return err
	}
	for change := range changes {
		if session != "" && change.Session != session {
			continue
		}
		if err := moved(change.Stream); err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), ErrClosed)
}

// Lease implements [Log].
func (f *File) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	if f.life.Err() != nil {
		return nil, nil, fileError(f.path, ErrClosed)
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	h := &f.leases
	h.mu.Lock()
	defer h.mu.Unlock()
	if holder := h.held[session]; holder != nil && holder.Err() == nil {
		return nil, nil, fmt.Errorf("session %s is %w: another driver has it", session, ErrBusy)
	}
	if h.held == nil {
		h.held = map[string]context.Context{}
	}
	held, release := whileOpen(ctx, f.life)
	h.held[session] = held
	context.AfterFunc(held, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.held[session] == held {
			delete(h.held, session)
		}
	})
	return held, release, nil
}

// whileOpen returns a context that ends with ctx or with a log's life.
func whileOpen(ctx, life context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(life, func() { cancel(ErrClosed) })
	context.AfterFunc(ctx, func() { stop() })
	return ctx, func() { cancel(nil) }
}
