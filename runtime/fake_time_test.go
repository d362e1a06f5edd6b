package runtime_test

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// inFakeTime runs a test on synctest's clock. The rig has no server and no file log, since a socket's listener would keep
// that clock from moving. Its session must replay exactly, and backtest unchanged.
func inFakeTime(t *testing.T, rules string, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		log := &memoryLog{watchers: storage.NewWatchers(t.Context()), records: map[string][]eventlog.Record{}}
		test(&rig{T: t, log: log, live: true, agent: runtime.Agent{Name: "a", Policy: policy.MustParse(rules)}})
		events := eventlog.Events(log.Read(t.Context(), "s", 0))
		if result := replay.Exact("s", events); result.Verdict != replay.Unchanged {
			t.Errorf("it does not replay exactly: %+v", result)
		}
		if result := replay.Backtest("s", events, replay.Edited()); result.Verdict == replay.Changed {
			t.Errorf("its own policy would change it: %+v", result.Findings)
		}
	})
}

// memoryLog serves one runtime at a time, and caches nothing.
type memoryLog struct {
	watchers *storage.Watchers
	mu       sync.Mutex
	records  map[string][]eventlog.Record
}

func headOf(records []eventlog.Record) eventlog.Head {
	if len(records) == 0 {
		return eventlog.Head{}
	}
	return records[len(records)-1].Head
}

func (l *memoryLog) all() map[string][]eventlog.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.records)
}

func (l *memoryLog) Append(_ context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if headOf(l.records[session]) != after {
		return eventlog.ErrConflict
	}
	for _, r := range records {
		l.records[session] = append(l.records[session], eventlog.Record{Head: r.Head, Data: bytes.Clone(r.Data)})
	}
	l.watchers.Publish(eventlog.Change{Stream: eventlog.Stream{Session: session, Head: headOf(l.records[session])}, After: after.Seq})
	return nil
}

func (l *memoryLog) Read(_ context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	return func(yield func(eventlog.Record, error) bool) {
		records := l.all()[session]
		if len(records) == 0 {
			yield(eventlog.Record{}, eventlog.ErrNotFound)
		}
		for _, r := range records[min(after, uint64(len(records))):] {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func (l *memoryLog) Head(_ context.Context, session string) (eventlog.Head, error) {
	return headOf(l.all()[session]), nil
}

func (l *memoryLog) Sessions(context.Context) iter.Seq2[eventlog.Stream, error] {
	return func(yield func(eventlog.Stream, error) bool) {
		all := l.all()
		for _, session := range slices.Sorted(maps.Keys(all)) {
			if !yield(eventlog.Stream{Session: session, Head: headOf(all[session])}, nil) {
				return
			}
		}
	}
}

func (l *memoryLog) Watch(ctx context.Context, session string) (<-chan eventlog.Head, error) {
	return l.watchers.Watch(ctx, session, l.Head)
}

func (l *memoryLog) Changes(ctx context.Context) (<-chan eventlog.Change, error) {
	return l.watchers.Changes(ctx), nil
}

func (l *memoryLog) Lease(ctx context.Context, _ string) (context.Context, func(), error) {
	held, release := context.WithCancel(ctx)
	return held, release, nil
}

func (l *memoryLog) Cache() eventlog.Cache                       { return l }
func (l *memoryLog) Get(context.Context, string, string) []byte  { return nil }
func (l *memoryLog) Put(context.Context, string, string, []byte) {}
