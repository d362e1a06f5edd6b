// Package memory is a long-term memory that is kept in the log, in a stream of its own.
//
// It finds memos by the words that they share with a query, and knows nothing of their meaning.
package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// StreamPrefix begins the id of each memory's stream. Its name follows.
const StreamPrefix = eventlog.SystemPrefix + "memory:"

const (
	// maxMemos bounds one tenant's memos, which are held in memory and searched at each recall.
	maxMemos     = 50_000
	maxConflicts = 256
)

// ErrNoMemo means that the memory has no memo with an id.
var ErrNoMemo = errors.New("no such memo")

// Store is a [runtime.Memory]. Any number of them, in any processes, may share a name in one log.
type Store struct {
	log    eventlog.Log
	stream string
	label  string

	mu    sync.Mutex
	head  eventlog.Head
	memos map[string][]indexed // by tenant, oldest first
	known map[string]string    // the tenant by id, including memos that are forgotten or erased
}

var _ runtime.Memory = (*Store)(nil)

// Option configures a [Store].
type Option func(*Store)

// PerLabel keeps sessions apart by a label, such as their customer: each recalls only what was written under the same value.
// For a session that lacks the label, remembering and recalling fail.
func PerLabel(key string) Option { return func(s *Store) { s.label = key } }

// InLog returns the memory with a name. A session recalls only what was written under its own label
// [projector.LabelTenant], and sessions that have none share theirs. [PerLabel] divides them further.
func InLog(log eventlog.Log, name string, options ...Option) *Store {
	s := &Store{log: log, stream: StreamPrefix + name, memos: map[string][]indexed{}, known: map[string]string{}}
	for _, option := range options {
		option(s)
	}
	return s
}

// Remember implements [runtime.Memory]. A text that is there already is not stored again.
func (s *Store) Remember(ctx context.Context, memo eventlog.Memo) error {
	if memo.ID == "" || memo.Text == "" {
		return eventlog.Invalid(errors.New("a memo needs an id and a text"))
	}
	if err := s.checkLabels(memo.Labels); err != nil {
		return err
	}
	return s.append(ctx, func() (eventlog.Input, error) {
		same := func(m indexed) bool { return m.Text == memo.Text && s.visible(&m, memo.Labels) }
		memos := s.memos[memo.Labels[projector.LabelTenant]]
		switch _, known := s.known[memo.ID]; {
		case known || slices.ContainsFunc(memos, same):
			return nil, nil
		case len(memos) >= maxMemos:
			return nil, fmt.Errorf("the memory is full, with %d memos", maxMemos)
		}
		return &eventlog.Remembered{Memo: memo}, nil
	})
}

// Forget keeps a memo from being recalled. The next prune of the log erases its text.
func (s *Store) Forget(ctx context.Context, id string) error {
	return s.append(ctx, func() (eventlog.Input, error) {
		switch tenant, known := s.known[id]; {
		case !known:
			return nil, fmt.Errorf("%w: %.80q", ErrNoMemo, id)
		case slices.ContainsFunc(s.memos[tenant], func(m indexed) bool { return m.ID == id }):
			return &eventlog.Forgot{ID: id}, nil
		}
		return nil, nil
	})
}

// Recall implements [runtime.Memory].
func (s *Store) Recall(ctx context.Context, query runtime.Query) ([]eventlog.Memo, error) {
	if err := s.checkLabels(query.Labels); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	var visible []*indexed
	memos := s.memos[query.Labels[projector.LabelTenant]]
	for i := range memos {
		if s.visible(&memos[i], query.Labels) {
			visible = append(visible, &memos[i])
		}
	}
	return search(visible, query.Text, query.Limit), nil
}

// All returns every memo that has not been forgotten, oldest first, whatever its labels.
func (s *Store) All(ctx context.Context) (all []eventlog.Memo, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	memos := slices.Concat(slices.Collect(maps.Values(s.memos))...)
	sorting.Func(memos, func(a, b indexed) int { return cmp.Compare(a.seq, b.seq) })
	for i := range memos {
		all = append(all, memos[i].copied())
	}
	return all, nil
}

func (s *Store) checkLabels(labels map[string]string) error {
	if s.label != "" && labels[s.label] == "" {
		return eventlog.Invalid(fmt.Errorf("the memory is kept by the label %q, which the session lacks", s.label))
	}
	return nil
}

func (s *Store) visible(m *indexed, labels map[string]string) bool {
	return s.label == "" || m.Labels[s.label] == labels[s.label]
}

// append stores the event that next returns for the memory's current state. If another writer appends first, it calls
// next again.
func (s *Store) append(ctx context.Context, next func() (eventlog.Input, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range maxConflicts {
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		body, err := next()
		if body == nil {
			return err
		}
		now := eventlog.At(time.Now())
		events := []eventlog.Event{{At: now, Body: body}}
		if s.head.Seq == 0 {
			events = slices.Insert(events, 0, eventlog.Event{At: now, Body: &eventlog.Started{}})
		}
		switch _, err := eventlog.Append(ctx, s.log, s.stream, s.head, events...); {
		case err == nil:
			return nil
		case !errors.Is(err, eventlog.ErrConflict):
			return fmt.Errorf("%w: %w", runtime.ErrInDoubt, err)
		}
	}
	return fmt.Errorf("%s: %w, %d times in a row", s.stream, eventlog.ErrConflict, maxConflicts)
}

// errErased means that a prune has rewritten events which the store has read already.
var errErased = errors.New("memos were erased")

// catchUp reads the stream again from its start after a prune. A read that a prune overtakes sees a broken chain, so
// damage is believed only when it is seen several times in a row.
func (s *Store) catchUp(ctx context.Context) error {
	if err := eventlog.CheckSessionID(s.stream); err != nil {
		return fmt.Errorf("the memory's name cannot be used: %w", err)
	}
	const maxRereads = 8
	err := s.readOn(ctx)
	for i := 0; i < maxRereads && (errors.Is(err, errErased) || errors.Is(err, eventlog.ErrDamaged)); i++ {
		s.head, s.memos, s.known = eventlog.Head{}, map[string][]indexed{}, map[string]string{}
		err = s.readOn(ctx)
	}
	return err
}

func (s *Store) readOn(ctx context.Context) error {
	fromStart := s.head.Seq == 0
	for e, err := range eventlog.Events(s.log.Read(ctx, s.stream, s.head.Seq)) {
		switch {
		case errors.Is(err, eventlog.ErrNotFound):
			return nil
		case err != nil:
			return err
		case e.Needs > eventlog.ReaderVersion:
			return fmt.Errorf("%s %w", s.stream, eventlog.ErrTooNew)
		}
		switch b := e.Body.(type) {
		case *eventlog.Pruned:
			if !fromStart {
				return errErased
			}
		case *eventlog.Remembered:
			tenant := b.Labels[projector.LabelTenant]
			s.memos[tenant], s.known[b.ID] = append(s.memos[tenant], index(b.Memo, e.Seq)), tenant
		case *eventlog.Forgot:
			tenant := s.known[b.ID]
			if s.known[b.ID] = tenant; b.Erased == nil {
				s.memos[tenant] = slices.DeleteFunc(s.memos[tenant], func(m indexed) bool { return m.ID == b.ID })
			}
		}
		s.head = e.Head
	}
	return nil
}
