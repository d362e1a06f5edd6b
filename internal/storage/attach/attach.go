// Package attach uses a log file beside other processes. A [Log] is the engine behind eventlog.Attach, and a [Shared]
// the one behind eventlog.Share.
//
// Every operation runs on a route, which is the socket of the process that has the log open or, if there is none, the
// file itself. When the log changes hands, the route ends and the operation is repeated on a new one. Start at
// [Log.use] in route.go.
package attach

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/lease"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
)

// putWindow is how long after an append the cache still accepts values.
const putWindow = time.Second

// Log reaches a log file whether or not another process has it open. eventlog.Attached documents its behaviour.
type Log struct {
	storage.Location
	filter     logrpc.AppendFilter
	leases     *lease.Table
	shared     *Shared // nil unless the log is part of one
	warning    error
	live       live
	appendedAt atomic.Pointer[time.Time]

	lifetime context.Context // ends on Close
	end      context.CancelFunc

	current        atomic.Pointer[openRoute]
	routing        chan struct{} // a lock that can time out; it guards changes of current, and the fields below
	writerClosedAt time.Time     // when a route that could write was last closed
	failure        error
	failedAt       time.Time

	closeOnce func() error
}

var _ storage.Engine = (*Log)(nil)

// Open reaches the existing log at path, whether or not another process has it open.
// It never creates a log, and until its first append it changes nothing. filter checks its appends to the sessions that
// another process drives.
func Open(path string, filter logrpc.AppendFilter) (*Log, error) {
	a := newLog(path, filter)
	if err := a.connect(); err != nil {
		return nil, err
	}
	return a, nil
}

func newLog(path string, filter logrpc.AppendFilter) *Log {
	a := &Log{Location: storage.Locate(path), filter: filter, routing: make(chan struct{}, 1)}
	a.leases = lease.NewTable(a.Location)
	a.lifetime, a.end = context.WithCancel(context.Background())
	a.live.board.Demand = a.demandLiveText
	a.closeOnce = sync.OnceValue(a.shutDown)
	return a
}

// connect opens the first route, and closes the log if it cannot.
func (a *Log) connect() error {
	err := a.use(a.lifetime, forReading, func(r route) error {
		err := r.CheckMeta(a.lifetime)
		if errors.Is(err, storage.ErrDamaged) {
			a.warning, err = err, nil
		}
		return err
	})
	if err != nil {
		return errors.Join(err, a.Close())
	}
	return nil
}

// Leases implements [lease.Source].
func (a *Log) Leases() *lease.Table { return a.leases }

// Close ends watches, and lets go of the file or the socket.
func (a *Log) Close() error { return a.closeOnce() }

func (a *Log) shutDown() error {
	defer a.leases.Close()
	a.end()
	a.routing <- struct{}{}
	defer func() { <-a.routing }()
	return a.closeRoute()
}

// Warning is non-nil if the file may lack its last commit, as after a power cut.
func (a *Log) Warning() error { return a.warning }

// Check is [filelog.File.Check]. If a process has the log open, that process runs it.
func (a *Log) Check(ctx context.Context) error {
	return a.use(ctx, forReading, func(r route) error { return r.Check(ctx) })
}

// Append implements [storage.Engine]. It never repeats an append that may have been stored.
func (a *Log) Append(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	if err := storage.CheckAppend(ctx, session, after, records); err != nil || len(records) == 0 {
		return err
	}
	if err := procmark.CheckOutside(a.Path); err != nil {
		return err
	}
	if a.leases.Elsewhere(session) { // its driver may be between two holders, with nobody to refuse the append
		if err := a.filter(session, after, records); err != nil {
			return err
		}
	}
	err := a.use(ctx, forWriting, func(r route) error { return r.Append(ctx, session, after, records) })
	if err == nil {
		a.appendedAt.Store(new(time.Now()))
	}
	return err
}

// Erase implements [storage.Eraser]. The process that has the log open does the work. If there is none, Erase lets go of
// the file, so that the caller can rewrite it, and returns an ErrBusy.
func (a *Log) Erase(ctx context.Context, replacements []storage.Replacement) error {
	if err := procmark.CheckOutside(a.Path); err != nil {
		return err
	}
	err := a.use(ctx, forReading, func(r route) error { return r.Erase(ctx, replacements) })
	if r := a.current.Load(); r != nil && a.shared == nil && errors.Is(err, storage.ErrBusy) {
		a.dropRoute(r, nil)
	}
	return err
}

// Identity implements [storage.Engine].
func (a *Log) Identity(ctx context.Context) (string, error) {
	return a.IdentityWith(ctx, attachedCache{a}.get)
}

// Head implements [storage.Engine].
func (a *Log) Head(ctx context.Context, session string) (head storage.Head, err error) {
	err = a.use(ctx, forReading, func(r route) (err error) {
		head, err = r.Head(ctx, session)
		return err
	})
	if err != nil {
		return storage.Head{}, err
	}
	return head, nil
}

// Heads implements [storage.Engine].
func (a *Log) Heads(ctx context.Context) (streams []storage.Stream, err error) {
	err = a.use(ctx, forReading, func(r route) (err error) {
		streams, err = r.Heads(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return streams, nil
}

// Sessions implements [storage.Engine].
func (a *Log) Sessions(ctx context.Context) iter.Seq2[storage.Stream, error] {
	return storage.ListSessions(a.Name, func(from uint64) (page []storage.ListedStream, next uint64, err error) {
		err = a.use(ctx, forReading, func(r route) (err error) {
			page, next, err = r.ListPage(ctx, from)
			return err
		})
		return page, next, err
	})
}

// Lease implements [storage.Engine]. It always returns ErrBusy.
func (a *Log) Lease(_ context.Context, session string) (context.Context, func(), error) {
	return nil, nil, fmt.Errorf("session %s is %w: only a process that has opened or shared the log may drive it", session, storage.ErrBusy)
}

// Cache implements [storage.Engine]. So that reading alone writes nothing, a log that is not shared keeps only what is
// put just after an append.
func (a *Log) Cache() storage.Cache { return attachedCache{a} }

type attachedCache struct{ log *Log }

func (c attachedCache) Get(ctx context.Context, name, session string) []byte {
	value, _ := c.get(ctx, name, session) // an error is a miss
	return value
}

func (c attachedCache) get(ctx context.Context, name, session string) (value []byte, err error) {
	err = c.log.use(ctx, forReading, func(r route) (err error) {
		value, err = r.CacheGet(ctx, name, session)
		return err
	})
	return value, err
}

func (c attachedCache) Put(ctx context.Context, name, session string, value []byte) {
	if at := c.log.appendedAt.Load(); c.log.shared != nil || at != nil && time.Since(*at) < putWindow {
		// A cache may lose a value.
		_ = c.log.use(ctx, forWriting, func(r route) error { return r.CachePut(ctx, name, session, value) })
	}
}
