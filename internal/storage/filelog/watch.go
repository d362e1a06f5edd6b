package filelog

import (
	"cmp"
	"context"
	"time"

	"github.com/agentlog/agentlog/internal/storage"
)

// Watch implements [storage.Engine].
func (f *File) Watch(ctx context.Context, session string) (<-chan storage.Head, error) {
	return f.watchers.Watch(ctx, session, f.Head)
}

// Changes implements [storage.Engine].
func (f *File) Changes(ctx context.Context) (<-chan storage.Change, error) {
	if f.lifetime.Err() != nil {
		return nil, FileError(f.Name, storage.ErrClosed)
	}
	return f.watchers.Changes(ctx), nil
}

// Subscribe implements [logrpc.Service].
func (f *File) Subscribe(ctx context.Context, session string, ready func() error, moved func(storage.Stream) error) error {
	if f.snapshot != nil {
		return f.pollUntilStale(ctx, ready)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes, err := f.Changes(ctx)
	if err != nil {
		return err
	}
	v := f.volume()
	if err := ready(); err != nil {
		return err
	}
	for change := range changes {
		if now := f.volume(); now != v {
			if v, err = now, ready(); err != nil {
				return err
			}
		}
		if session != "" && change.Session != session {
			continue
		}
		if err := moved(change.Stream); err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), storage.ErrClosed)
}

// pollUntilStale is Subscribe for a snapshot. No head ever moves in a snapshot: a commit makes it stale instead.
func (f *File) pollUntilStale(ctx context.Context, ready func() error) error {
	const interval = 50 * time.Millisecond
	err := ready()
	for err == nil {
		select {
		case <-ctx.Done():
		case <-f.lifetime.Done():
			return storage.ErrClosed
		case <-time.After(interval):
		}
		err = f.view(ctx, func(*store) error { return nil })
	}
	return err
}
