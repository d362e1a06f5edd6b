package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
)

// These bound the sessions that are in memory. One that has left is read from the log again if a request names it, or
// goes on from its last reply.
const (
	maxSessions = 1000
	maxBytes    = 256 << 20 // of their events
	maxEvicted  = 50_000    // the keys by which sessions that have left are found
	maxIdle     = time.Hour
)

// maxTries is how often an append is made before it gives up on a session that others keep appending to.
const maxTries = 8

func (j *Journal) find(id string) *session {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.sessions[id]
}

// admit adds a session to those in memory. The journal's lock is held.
func (j *Journal) admit(s *session) {
	s.loaded, s.used, j.sessions[s.id] = j.tick(), time.Now(), s
	if j.families[s.root] == nil {
		j.families[s.root] = &family{charges: map[string]eventlog.Charge{}}
	}
	if j.families[s.root].inMemory++; j.sweeper == nil && !j.closed {
		j.sweeper = time.AfterFunc(maxIdle/10, j.sweep)
	}
}

// publish lets later requests see what a session has stored. The journal's lock is held.
func (j *Journal) publish(s *session) {
	d := s.draft
	s.history, s.dialogue, s.answered, s.size = d.history, d.history.dialogue(), d.answered, d.bytes
	s.open, s.overBudget = d.state.Phase() == fold.PhaseActing, d.state.StopReason().Budget()
	if f := j.families[s.root]; f != nil && j.limits != nil {
		f.charges[s.id] = d.state.Charged()
	}
}

// write stores the events that step writes. If someone else has appended first, it reads the session again and calls
// step again.
func (j *Journal) write(ctx context.Context, s *session, step func(*draft) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range maxTries {
		if err = j.writeOnce(ctx, s, step); err == nil {
			return nil
		}
		if s.draft = nil; !errors.Is(err, eventlog.ErrConflict) && !errors.Is(err, eventlog.ErrPruned) {
			break
		}
	}
	return fmt.Errorf("record session %s: %w", s.id, err)
}

func (j *Journal) writeOnce(ctx context.Context, s *session, step func(*draft) error) error {
	if s.draft == nil {
		if err := j.reload(ctx, s); err != nil {
			return err
		}
	}
	if s.draft.asking = nil; j.config.OneBudget {
		s.draft.counted = usageOf(s.draft.state)
	}
	if err := step(s.draft); err != nil {
		return err
	}
	events, err := s.draft.store(ctx, j.log)
	if err != nil || events == nil {
		return err
	}
	for _, e := range events {
		j.cost.observe(s.id, e)
	}
	j.listed.PeekOrAdd(s.id, struct{}{})
	j.mu.Lock()
	defer j.mu.Unlock()
	j.publish(s)
	j.settle(s.draft)
	return nil
}

// reload reads a session again. If it has been pruned, the conversation goes on under another id.
func (j *Journal) reload(ctx context.Context, s *session) error {
	id, err := firstVariant(s.id, func(id string) error {
		d, known, err := load(ctx, j.log, id)
		if err == nil {
			j.mu.Lock()
			defer j.mu.Unlock()
			s.draft, s.replies = d, known
		}
		return err
	})
	if err != nil || id == s.id {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.sessions[s.id] == s {
		delete(j.sessions, s.id)
		j.sessions[id] = s
	}
	s.id = id
	return nil
}

// sweep ends the sessions that have been idle for long.
func (j *Journal) sweep() {
	err := j.evict(context.Background())
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failed, j.sweeper = cmp.Or(j.failed, err), nil; len(j.sessions) > 0 && !j.closed {
		j.sweeper = time.AfterFunc(maxIdle/10, j.sweep)
	}
}

// evict ends the sessions that are idle or that there is no room for, and takes them out of memory.
func (j *Journal) evict(ctx context.Context) (err error) {
	for _, s := range j.takeSurplus() {
		j.mu.Lock()
		interruption := j.interruption
		j.mu.Unlock()
		err = errors.Join(err, j.write(ctx, s, func(d *draft) error {
			d.end(interruption)
			return nil
		}))
	}
	return err
}

// takeSurplus takes sessions out of memory, those that were used least recently first.
func (j *Journal) takeSurplus() (taken []*session) {
	j.mu.Lock()
	defer j.mu.Unlock()
	bytes, anyIdle, idleBefore := 0, false, time.Now().Add(-maxIdle)
	for _, s := range j.sessions {
		bytes, anyIdle = bytes+s.size, anyIdle || s.used.Before(idleBefore)
	}
	isFull := func(sessions, room int) bool { return j.closed || len(j.sessions) > sessions || bytes > room }
	if !anyIdle && !isFull(maxSessions, maxBytes) {
		return nil
	}
	byUse := func(a, b *session) int { return cmp.Or(a.used.Compare(b.used), cmp.Compare(a.loaded, b.loaded)) }
	for _, s := range sorting.Collect(maps.Values(j.sessions), byUse) {
		isIdle := s.used.Before(idleBefore) && !j.hasWorkingChild(s, idleBefore)
		// It makes some room to spare, so that the sessions are not sorted for every request.
		if s.busy || !isFull(maxSessions*9/10, maxBytes*9/10) && !isIdle {
			continue
		}
		delete(j.sessions, s.id)
		if j.families[s.root].inMemory--; j.families[s.root].inMemory == 0 {
			delete(j.families, s.root)
		}
		if last := s.replies.last; s.replies.count > 0 {
			j.evicted.Add(s.name.key().then(cmp.Or(last.ids, last.key)), s.id)
		}
		if id := s.replies.lastID; id != "" {
			j.evicted.Add(s.name.key().then(keyOf(id)), s.id)
		}
		taken, bytes = append(taken, s), bytes-s.size
	}
	return taken
}

// hasWorkingChild reports whether a session is idle only because it waits for a subagent.
func (j *Journal) hasWorkingChild(parent *session, since time.Time) bool {
	if !parent.open {
		return false
	}
	for _, s := range j.sessions {
		if s.parent == parent.id && (s.busy || s.open || s.used.After(since)) {
			return true
		}
	}
	return false
}

// Interrupt says that the program did not finish, and why. The sessions that are still open will end as cancelled.
func (j *Journal) Interrupt(why string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.interruption = why
}

// Close ends the sessions that are still open. One that awaits a response ends when it has that.
func (j *Journal) Close(ctx context.Context) error {
	j.mu.Lock()
	if j.closed = true; j.sweeper != nil {
		j.sweeper.Stop()
	}
	failed := j.failed
	j.mu.Unlock()
	j.cost.close()
	return errors.Join(failed, j.evict(ctx))
}
