package logtest

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage"
)

// Memory returns an empty log that is kept in memory, for tests that need many logs or quick ones. It uses no file and
// no timer, and needs no closing. It is no [eventlog.Upkeep], and cannot be pruned or reached from another process.
func Memory() eventlog.Log {
	return &memoryLog{
		watchers: storage.NewWatchers(context.Background()),
		records:  map[string][]eventlog.Record{},
		leases:   map[string]context.Context{},
	}
}

type memoryLog struct {
	watchers *storage.Watchers
	cache    memoryCache

	mu       sync.Mutex
	sessions []string // the oldest first, without the log's own streams
	records  map[string][]eventlog.Record
	leases   map[string]context.Context // a lease is free once its context has ended
}

func (m *memoryLog) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	if err := eventlog.CheckAppend(ctx, session, after, records); err != nil || len(records) == 0 {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.head(session) != after {
		return fmt.Errorf("append to session %s after event %d: %w", session, after.Seq, eventlog.ErrConflict)
	}
	if after.Seq == 0 && !strings.HasPrefix(session, eventlog.SystemPrefix) {
		m.sessions = append(m.sessions, session)
	}
	for _, r := range records {
		m.records[session] = append(m.records[session], copyOf(r))
	}
	m.watchers.Publish(eventlog.Change{Stream: eventlog.Stream{Session: session, Head: m.head(session)}, After: after.Seq})
	return nil
}

// copyOf keeps a caller from changing what is stored, as a file would.
func copyOf(r eventlog.Record) eventlog.Record {
	return eventlog.Record{Head: r.Head, Data: bytes.Clone(r.Data)}
}

func (m *memoryLog) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	return func(yield func(eventlog.Record, error) bool) {
		m.mu.Lock()
		records := m.records[session]
		m.mu.Unlock()
		if len(records) == 0 && ctx.Err() == nil {
			yield(eventlog.Record{}, fmt.Errorf("session %s: %w", session, eventlog.ErrNotFound))
			return
		}
		for i := after; i < uint64(len(records)) && ctx.Err() == nil; i++ {
			if !yield(copyOf(records[i]), nil) {
				return
			}
		}
		if err := ctx.Err(); err != nil {
			yield(eventlog.Record{}, err)
		}
	}
}

func (m *memoryLog) Head(ctx context.Context, session string) (eventlog.Head, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.head(session), ctx.Err()
}

// head needs m.mu to be held.
func (m *memoryLog) head(session string) eventlog.Head {
	if records := m.records[session]; len(records) > 0 {
		return records[len(records)-1].Head
	}
	return eventlog.Head{}
}

func (m *memoryLog) Sessions(ctx context.Context) iter.Seq2[eventlog.Stream, error] {
	return func(yield func(eventlog.Stream, error) bool) {
		m.mu.Lock()
		sessions := m.sessions
		m.mu.Unlock()
		for _, session := range slices.Backward(sessions) {
			head, err := m.Head(ctx, session)
			if !yield(eventlog.Stream{Session: session, Head: head}, err) || err != nil {
				return
			}
		}
	}
}

func (m *memoryLog) Watch(ctx context.Context, session string) (<-chan eventlog.Head, error) {
	return m.watchers.Watch(ctx, session, m.Head)
}

func (m *memoryLog) Changes(ctx context.Context) (<-chan eventlog.Change, error) {
	return m.watchers.Changes(ctx), nil
}

func (m *memoryLog) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if other := m.leases[session]; other != nil && other.Err() == nil {
		return nil, nil, fmt.Errorf("session %s is %w", session, eventlog.ErrBusy)
	}
	held, release := context.WithCancel(ctx)
	m.leases[session] = held
	return held, release, nil
}

func (m *memoryLog) Cache() eventlog.Cache { return &m.cache }

type memoryCache struct{ values sync.Map }

func (c *memoryCache) Get(_ context.Context, name, session string) []byte {
	stored, _ := c.values.Load([2]string{name, session})
	value, _ := stored.([]byte)
	return value
}

func (c *memoryCache) Put(_ context.Context, name, session string, value []byte) {
	c.values.Store([2]string{name, session}, value)
}
