package control

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

// These bound the catalog's caches. Beyond them, it reads the log's index and snapshots for each request.
const (
	maxEntries = 100_000
	maxStates  = 64
)

// catalog caches summaries and states, so that a repeated request folds only the new events. It compares each with the
// session's head in the log before it uses it.
type catalog struct {
	log    eventlog.Log
	states *lru.Cache[string, *keptState]

	mu      sync.RWMutex
	entries map[string]*entry
}

// entry is one session in the catalog. It never changes, except that its rows are loaded when totals first need them.
type entry struct {
	projector.Summary
	words   string // the text that a search looks in, in lower case
	damage  error
	tallied atomic.Pointer[tally.Session]
}

type keptState struct {
	sync.Mutex
	state *fold.State
}

func newCatalog(log eventlog.Log) *catalog {
	states := lru.New[string, *keptState](maxStates)
	return &catalog{log: log, states: states, entries: map[string]*entry{}}
}

// with calls use with the session's current state, which use must not keep.
func (c *catalog) with(ctx context.Context, session string, use func(*fold.State)) (err error) {
	kept, ok := c.states.Get(session)
	if !ok {
		kept = new(keptState)
	}
	kept.Lock()
	defer kept.Unlock()
	if kept.state != nil && kept.state.MatchesLog(ctx, c.log) {
		if err = kept.state.CatchUp(ctx, c.log); err == nil {
			err = kept.state.ReadRoot(ctx, c.log)
		}
	} else {
		kept.state, err = fold.Load(ctx, c.log, session)
	}
	if err != nil {
		kept.state = nil
		return err
	}
	c.states.Add(session, kept)
	use(kept.state)
	return nil
}

// streams yields the log's sessions, the newest first. A session whose head cannot be read is yielded as an error, with
// no id.
func (c *catalog) streams(ctx context.Context) iter.Seq2[eventlog.Stream, error] {
	return func(yield func(eventlog.Stream, error) bool) {
		for stream, err := range c.log.Sessions(ctx) {
			if session, isTombstone := strings.CutPrefix(stream.Session, eventlog.TombstonePrefix); isTombstone {
				c.forget(session)
			}
			if !strings.HasPrefix(stream.Session, eventlog.SystemPrefix) && !yield(stream, err) {
				return
			}
		}
	}
}

// forget frees what is kept of a pruned session. None of it would be served, since the log no longer lists the session.
func (c *catalog) forget(session string) {
	c.states.Remove(session)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, session)
}

func (c *catalog) entry(ctx context.Context, stream eventlog.Stream) (e *entry, err error) {
	c.mu.RLock()
	earlier := c.entries[stream.Session]
	c.mu.RUnlock()
	switch e = new(entry); {
	case earlier == nil, earlier.Parent != "" && len(earlier.Pending) > 0: // the user may have spoken to a child's root
		e.Summary, err = projector.Summarize(ctx, c.log, stream)
	case earlier.Head == stream.Head:
		return earlier, nil
	default: // the session is running, so the index is behind and folding is cheaper
		err = c.with(ctx, stream.Session, func(s *fold.State) { e.Summary = (*projector.State)(s).Summary() })
	}
	if errors.Is(err, eventlog.ErrDamaged) {
		e.Session, e.Head, e.damage = stream.Session, stream.Head, err
	} else if err != nil {
		return nil, err
	}
	e.words = wordsOf(&e.Summary)
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier != nil || len(c.entries) < maxEntries {
		c.entries[stream.Session] = e
	}
	return e, nil
}

func wordsOf(s *projector.Summary) string {
	words := slices.AppendSeq([]string{s.Session, s.Goal, s.Agent, s.Model, s.Format, string(s.StopReason)}, maps.Keys(s.Calls))
	for key, value := range s.Labels {
		words = append(words, key+"="+value)
	}
	return strings.ToLower(strings.Join(words, "\n"))
}
