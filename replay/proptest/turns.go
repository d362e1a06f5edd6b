package proptest

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A call does not wait for its turn for ever, since the call whose turn it is may be waiting for it. That is to be
// expected if one tool stands at a marked point, where it may hold a lock, and another tool's code makes no progress.
const (
	patience        = 2 * time.Second
	patienceAtPoint = 100 * time.Millisecond
)

// place names a call.
type place struct{ session, call string }

// turns has concurrent calls run one at a time, so that a case goes the same way every time. They run in the order in
// which they started, unless one gives way. A call's turn lasts until its result is stored.
type turns struct {
	mu      sync.Mutex
	started map[string][]string // by session; the first has the turn
	parents map[string]place    // by child session
	inTools int                 // how many tools are running their own code
	frozen  bool                // nobody has the turn
	changed chan struct{}       // closed and replaced at each change
}

func newTurns() *turns {
	return &turns{started: map[string][]string{}, parents: map[string]place{}, changed: make(chan struct{})}
}

func (t *turns) edit(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	close(t.changed)
	t.changed = make(chan struct{})
}

// start puts a call last. child is the session that does its work, if its tool is an agent.
func (t *turns) start(p place, child string) {
	t.edit(func() {
		t.remove(p)
		if t.started[p.session] = append(t.started[p.session], p.call); child != "" {
			t.parents[child] = p
		}
	})
}

func (t *turns) finish(p place) { t.edit(func() { t.remove(p) }) }

// freeze gives nobody the turn until thaw. Calls may start meanwhile, but their tools do not begin.
func (t *turns) freeze() { t.edit(func() { t.frozen = true }) }
func (t *turns) thaw()   { t.edit(func() { t.frozen = false }) }

// forget is for a crash, which ends all calls.
func (t *turns) forget() {
	t.edit(func() {
		clear(t.started)
		t.frozen = false
	})
}

func (t *turns) remove(p place) {
	t.started[p.session] = slices.DeleteFunc(t.started[p.session], func(call string) bool { return call == p.call })
}

// giveWay puts a call last. If it runs alone in its session, the nearest call of an ancestor that does not is put last.
func (t *turns) giveWay(p place) (gave bool) {
	t.edit(func() {
		for known := true; known && !gave; p, known = t.parents[p.session] {
			if gave = len(t.started[p.session]) > 1 && t.started[p.session][0] == p.call; gave {
				t.started[p.session] = append(t.started[p.session][1:], p.call)
			}
		}
	})
	return gave
}

// enter counts a tool whose own code begins or goes on, and leave one whose code ends or waits for its turn.
func (t *turns) enter() { t.edit(func() { t.inTools++ }) }
func (t *turns) leave() { t.edit(func() { t.inTools-- }) }

// await returns when it is the turn of a call and of those that it works for, or when nothing has moved for too long.
// A model's place has no call. atPoint is set for a tool that has begun.
func (t *turns) await(ctx context.Context, p place, atPoint bool) {
	for {
		ready, toolRuns, changed := t.hasTurn(p)
		if ready {
			return
		}
		limit := patience
		if atPoint && toolRuns {
			limit = patienceAtPoint
		}
		select {
		case <-changed:
		case <-time.After(limit):
			return
		case <-ctx.Done():
			return
		}
	}
}

// awaitThaw waits for nobody's turn, but only for the end of a freeze.
func (t *turns) awaitThaw(ctx context.Context) { t.await(ctx, place{}, false) }

func (t *turns) hasTurn(p place) (ready, toolRuns bool, changed <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for known := true; known; p, known = t.parents[p.session] {
		if t.frozen || slices.Index(t.started[p.session], p.call) > 0 {
			return false, t.inTools > 0, t.changed
		}
	}
	return true, false, nil
}
