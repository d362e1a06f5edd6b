package eventlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/internal/procmark"
)

// putWindow is how long after an append its cached values are still written.
const putWindow = time.Second

// Attached is a [Log] for a process that drives no sessions. While another process has the log open, it goes
// through that process's socket. While none has, it uses the file, and never keeps one from opening it.
// Writers may come and go at any time, also in the middle of an iteration or a watch.
//
// If the process that has the log open does not answer, an operation fails within seconds with [ErrBusy].
type Attached struct {
	place
	warning    error
	appendedAt atomic.Pointer[time.Time]

	life context.Context // ends on Close
	end  context.CancelFunc

	current  atomic.Pointer[openRoute]
	routing  chan struct{} // a lock, held to change current and to use the fields below
	leftAt   time.Time     // when a route that could write was last closed
	failure  error
	failedAt time.Time

	closeOnce func() error
}

var _ Log = (*Attached)(nil)

// Attach reaches the existing log at path, whether or not another process has it open.
// It never creates a log, and until its first append it changes nothing.
func Attach(path string) (*Attached, error) {
	a := &Attached{place: locate(path), routing: make(chan struct{}, 1)}
	a.life, a.end = context.WithCancel(context.Background())
	a.closeOnce = sync.OnceValue(a.shutDown)
	err := a.use(a.life, forReading, func(r route) error {
		err := r.warning(a.life)
		if errors.Is(err, ErrDamaged) {
			a.warning, err = err, nil
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// Close ends watches, and lets go of the file or the socket.
func (a *Attached) Close() error { return a.closeOnce() }

func (a *Attached) shutDown() error {
	a.end()
	a.routing <- struct{}{}
	defer func() { <-a.routing }()
	return a.closeRoute()
}

// Warning is non-nil if the file may lack its last commit, as after a power cut.
func (a *Attached) Warning() error { return a.warning }

// Check is [File.Check], run by the process that has the log open if there is one.
func (a *Attached) Check(ctx context.Context) error {
	return a.use(ctx, forReading, func(r route) error { return r.Check(ctx) })
}

// Append implements [Log]. While a process that may drive sessions has the log open, a [Decision] is refused with
// [ErrBusy], unless it is observed or the append starts a new session. An append is never repeated if it may
// have been stored.
func (a *Attached) Append(ctx context.Context, session string, after Head, records []Record) error {
	if err := CheckAppend(ctx, session, after, records); err != nil || len(records) == 0 {
		return err
	}
	if err := procmark.CheckOutside(a.resolved); err != nil {
		return err
	}
	err := a.use(ctx, forWriting, func(r route) error { return r.Append(ctx, session, after, records) })
	if err == nil {
		a.appendedAt.Store(new(time.Now()))
	}
	return err
}

// Head implements [Log].
func (a *Attached) Head(ctx context.Context, session string) (head Head, err error) {
	err = a.use(ctx, forReading, func(r route) (err error) {
		head, err = r.Head(ctx, session)
		return err
	})
	if err != nil {
		return Head{}, err
	}
	return head, nil
}

// Heads is [File.Heads].
func (a *Attached) Heads(ctx context.Context) (streams []Stream, err error) {
	err = a.use(ctx, forReading, func(r route) (err error) {
		streams, err = r.Heads(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return streams, nil
}

// Sessions implements [Log].
func (a *Attached) Sessions(ctx context.Context) iter.Seq2[Stream, error] {
	return listSessions(a.path, func(from uint64) (page []entry, next uint64, err error) {
		err = a.use(ctx, forReading, func(r route) (err error) {
			page, next, err = r.listPage(ctx, from)
			return err
		})
		return page, next, err
	})
}

// Lease implements [Log]. It always returns [ErrBusy].
func (a *Attached) Lease(_ context.Context, session string) (context.Context, func(), error) {
	return nil, nil, fmt.Errorf("session %s is %w: only a process that has opened the log may drive it", session, ErrBusy)
}

// Cache implements [Log]. So that reading alone writes nothing, it keeps only what is put just after an append.
func (a *Attached) Cache() Cache { return attachedCache{a} }

type attachedCache struct{ log *Attached }

func (c attachedCache) Get(ctx context.Context, name, session string) (value []byte) {
	_ = c.log.use(ctx, forReading, func(r route) (err error) { // an error is a miss
		value, err = r.cacheGet(ctx, name, session)
		return err
	})
	return value
}

func (c attachedCache) Put(ctx context.Context, name, session string, value []byte) {
	if at := c.log.appendedAt.Load(); at != nil && time.Since(*at) < putWindow {
		_ = c.log.use(ctx, forWriting, func(r route) error { return r.cachePut(ctx, name, session, value) }) // it may be lost
	}
}
