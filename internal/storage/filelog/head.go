package filelog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/internal/storage"
)

// headCache remembers the head of the system stream that was asked for last, because every session reads the kill
// switch's head after each commit.
type headCache struct {
	mu sync.Mutex // held during the read too, so that a stale head is never cached after a later commit
	storage.Stream
}

// Head implements [storage.Engine].
func (f *File) Head(ctx context.Context, session string) (storage.Head, error) {
	if f.snapshot != nil || !strings.HasPrefix(session, storage.SystemPrefix) || ctx.Err() != nil || f.lifetime.Err() != nil {
		return f.readHead(ctx, session)
	}
	f.systemHead.mu.Lock()
	defer f.systemHead.mu.Unlock()
	if f.systemHead.Session != session {
		head, err := f.readHead(ctx, session)
		if err != nil {
			return storage.Head{}, err
		}
		f.systemHead.Stream = storage.Stream{Session: session, Head: head}
	}
	return f.systemHead.Head, nil
}

func (f *File) readHead(ctx context.Context, session string) (storage.Head, error) {
	var e entry
	err := f.view(ctx, func(s *store) (err error) {
		e, err = s.find(session)
		return err
	})
	return e.Head, unlessPruned(err)
}

// forget clears the cache if a commit has touched its stream.
func (m *headCache) forget(committed []*appendRequest) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(committed, func(req *appendRequest) bool { return req.session == m.Session }) {
		m.Stream = storage.Stream{}
	}
}

func (m *headCache) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Stream = storage.Stream{}
}

// unlessPruned drops an ErrPruned, because Head treats a pruned session as one with no events.
func unlessPruned(err error) error {
	if errors.Is(err, storage.ErrPruned) {
		return nil
	}
	return err
}
