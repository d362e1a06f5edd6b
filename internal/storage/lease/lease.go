// Package lease says which process drives each session of a log file.
//
// A lease is a kernel lock on a range of an empty file beside the log. So it does not depend on which process has the
// log's file open, it lasts while its process is suspended, and it ends the moment that process dies. lockfile.go has
// the layout of the locks.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/agentlog/agentlog/internal/storage"
)

// Table is the leases of one open log. It is safe for concurrent use.
type Table struct {
	at storage.Location

	mu     sync.Mutex
	file   *lockFile // nil until Join has succeeded
	err    error     // why there will be no file
	leases map[string]context.Context
	locks  map[slot]*heldLock
}

type heldLock struct {
	kind lockKind
	uses int // how many leases, reservations and announcements need it
}

// Source is a storage engine that has a table.
type Source interface{ Leases() *Table }

// Of returns the table of a log, or nil if the log is not in a file.
func Of(log any) *Table {
	if source, ok := storage.EngineOf(log).(Source); ok {
		return source.Leases()
	}
	return nil
}

// NewTable touches no file.
func NewTable(at storage.Location) *Table {
	return &Table{at: at, leases: map[string]context.Context{}, locks: map[slot]*heldLock{}}
}

// LogPath returns the resolved path of the log.
func (t *Table) LogPath() string { return t.at.Path }

// Join opens the lock file, which also tells others that the log is in use. If that fails, as in a read-only folder,
// leases are kept in memory only. Then they are good only while this process has the log's file to itself.
func (t *Table) Join() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.join()
}

func (t *Table) join() error {
	if t.file == nil && t.err == nil {
		if t.file, t.err = joinLockFile(t.at.Path); t.err != nil {
			t.err = fmt.Errorf("%s: several processes cannot drive sessions in this log: %w", t.at.Name, t.err)
		}
	}
	return t.err
}

// Repair makes the lock file again, with this table's locks, if someone has removed it.
func (t *Table) Repair() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file == nil || t.file.atItsPath() {
		return
	}
	fresh, err := joinLockFile(t.at.Path)
	if err != nil { // the log has gone too, as its next append will say
		return
	}
	for s, held := range t.locks {
		_ = fresh.lock(s, held.kind) // if another driver has the session by now, its claim conflicts with the next append
	}
	_, t.file = t.file.Close(), fresh
}

// Close releases every lock.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file != nil {
		t.file.leave()
	}
	t.file, t.err = nil, storage.ErrClosed
}

// Lease implements eventlog.Log.Lease for a log that is open until lifetime ends.
func (t *Table) Lease(ctx, lifetime context.Context, session string) (context.Context, func(), error) {
	if lifetime.Err() != nil {
		return nil, nil, fmt.Errorf("%s: %w", t.at.Name, storage.ErrClosed)
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holds(session) {
		return nil, nil, fmt.Errorf("session %s is %w: another driver has it", session, storage.ErrBusy)
	}
	if err := t.lockSession(session); err != nil {
		return nil, nil, err
	}
	held, cancel := storage.WhileOpen(ctx, lifetime)
	t.leases[session] = held
	release := sync.OnceFunc(func() {
		cancel()
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.leases[session] == held {
			delete(t.leases, session)
		}
		t.unlock(sessionSlot(session))
	})
	context.AfterFunc(held, release)
	return held, release, nil
}

// Reserve keeps other processes from leasing a session until Close. This process can still lease it.
func (t *Table) Reserve(session string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lockSession(session)
}

func (t *Table) lockSession(session string) error {
	err := t.lock(sessionSlot(session), exclusive)
	if !errors.Is(err, errLocked) {
		return err
	}
	driver := "another process"
	if pid, _ := t.file.holder(sessionSlot(session)); pid > 0 {
		driver = fmt.Sprintf("process %d", pid)
	}
	return fmt.Errorf("session %s is %w: %s drives it", session, storage.ErrBusy, driver)
}

// Announce tells other processes, until ctx ends, that this one takes up an agent's sessions by itself.
func (t *Table) Announce(ctx context.Context, agent string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.lock(agentSlot(agent), shared); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.unlock(agentSlot(agent))
	})
	return nil
}

func (t *Table) lock(s slot, kind lockKind) error {
	if t.locks[s] == nil {
		if t.join() == nil {
			if err := t.file.lock(s, kind); err != nil {
				return err
			}
		}
		t.locks[s] = &heldLock{kind: kind}
	}
	t.locks[s].uses++
	return nil
}

func (t *Table) unlock(s slot) {
	if t.locks[s].uses--; t.locks[s].uses > 0 {
		return
	}
	if delete(t.locks, s); t.file != nil {
		_ = t.file.lock(s, unlocked) // failing that, the lock goes with Close
	}
}

// Holds reports whether a session is leased from this table.
func (t *Table) Holds(session string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.holds(session)
}

func (t *Table) holds(session string) bool {
	held := t.leases[session]
	return held != nil && held.Err() == nil
}

// Active reports whether this table has any lease, reservation or announcement.
func (t *Table) Active() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.locks) > 0
}

// Elsewhere reports whether another table has leased or reserved a session.
func (t *Table) Elsewhere(session string) bool { return t.lockedByOther(sessionSlot(session)) }

// Served reports whether another table has announced an agent.
func (t *Table) Served(agent string) bool { return t.lockedByOther(agentSlot(agent)) }

// OthersJoined reports whether another table has joined, and is still open.
func (t *Table) OthersJoined() bool { return t.lockedByOther(presence) }

// lockedByOther creates no lock file.
func (t *Table) lockedByOther(s slot) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	file := t.file
	if file == nil {
		var err error
		if file, err = peekLockFile(t.at.Path); err != nil {
			return false
		}
		defer file.Close()
	}
	_, locked := file.holder(s)
	return locked
}
