package attach

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
	"github.com/agentlog/agentlog/internal/storage/socket"
)

const (
	// When no process has the log open, appends share a turn at the file that lasts writeTurn. The file is then left
	// alone for writeGap, so that a process which is waiting to open it gets several chances.
	writeTurn = 200 * time.Millisecond
	writeGap  = 20 * time.Millisecond
	// routeWait is how long the file may be locked with no socket to talk to, as it is while a writer starts or stops.
	routeWait = 4 * time.Second
	routePoll = 5 * filelog.LockPoll
	// A hand-over takes a few milliseconds, so the first tries follow each other closely.
	quickPolls, quickPoll = 100, time.Millisecond
	// failureMemory is how long a failure to reach the holder is remembered, so that a series of operations does not
	// wait for it again and again.
	failureMemory = time.Second
	// maxHandOvers bounds how often one operation is repeated without making progress.
	maxHandOvers = 200
)

// route is one way to reach the log: its file, or the socket of the process that has it open. A route lasts until the
// log changes hands. After that its methods return ErrClosed, and the operation may be repeated on the next route.
type route interface {
	logrpc.Service
	Close() error
}

// access is what an operation needs from a route. A route for writing also serves for reading.
type access int

const (
	forReading access = iota
	forWriting
)

// openRoute is the route in use.
type openRoute struct {
	route
	allows  access
	holder  socket.Holder // of a remote route
	turnEnd *time.Timer   // set during a turn at writing the file
}

// use runs an operation on the current route, and repeats it on a new route if the log changes hands meanwhile.
func (a *Log) use(ctx context.Context, need access, operation func(route) error) error {
	for range maxHandOvers {
		err := a.try(ctx, need, operation)
		for a.shared != nil && a.shared.waitsFor(ctx, err) {
			err = a.try(ctx, need, operation)
		}
		if !a.handedOver(err) {
			return err
		}
	}
	return fmt.Errorf("%s: %w: the log keeps changing hands; try again", a.Name, storage.ErrBusy)
}

func (a *Log) handedOver(err error) bool {
	return errors.Is(err, storage.ErrClosed) && a.lifetime.Err() == nil
}

// unreachableError is an ErrBusy that comes from failing to reach the holder, and not from the operation.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

func (a *Log) try(ctx context.Context, need access, operation func(route) error) error {
	r, err := a.route(ctx, need)
	if errors.Is(err, storage.ErrBusy) {
		return unreachableError{err}
	} else if err != nil {
		return err
	}
	err = operation(r.route)
	if errors.Is(err, storage.ErrClosed) {
		a.dropRoute(r, nil)
	} else if errors.Is(err, socket.ErrSilent) {
		a.dropRoute(r, logrpc.Unreachable(a.Location, r.holder, err))
		return unreachableError{err}
	}
	return err
}

// route returns the current route if it allows the access that is needed, and otherwise opens a new one.
func (a *Log) route(ctx context.Context, need access) (*openRoute, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r := a.current.Load(); r != nil && r.allows >= need {
		return r, nil
	}
	select {
	case a.routing <- struct{}{}:
		defer func() { <-a.routing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch r := a.current.Load(); {
	case a.lifetime.Err() != nil:
		return nil, filelog.FileError(a.Name, storage.ErrClosed)
	case r != nil && r.allows >= need:
		return r, nil
	case a.shared != nil && a.shared.whyLost() != nil:
		return nil, a.shared.whyLost()
	case time.Since(a.failedAt) < failureMemory:
		return nil, a.failure
	}
	_ = a.closeRoute() // it can only be a read-only snapshot
	ctx, cancel := storage.WhileOpen(ctx, a.lifetime)
	defer cancel()
	r, err := a.findRoute(ctx, need)
	if err == nil && a.shared != nil {
		if err = a.shared.checkSame(ctx, r); err != nil {
			_, r = r.Close(), nil // nothing has been written through it
		}
	}
	if errors.Is(err, storage.ErrBusy) {
		a.failure, a.failedAt = err, time.Now()
	}
	a.current.Store(r)
	return r, err
}

// findRoute connects to the process that has the log open, and opens the file itself if there is none.
func (a *Log) findRoute(ctx context.Context, need access) (*openRoute, error) {
	for try := range quickPolls + int(routeWait/routePoll) {
		pause := routePoll
		if try < quickPolls {
			pause = quickPoll
		}
		client, holder, err := logrpc.Dial(ctx, a.Location)
		switch {
		case err == nil:
			r, err := logrpc.NewClient(a.Location, client)
			if err != nil {
				return nil, err
			}
			return &openRoute{route: r, allows: forWriting, holder: holder}, nil
		case errors.Is(err, socket.ErrSilent):
			return nil, logrpc.Unreachable(a.Location, holder, err)
		}
		if r, err := a.openLocal(need); !errors.Is(err, storage.ErrBusy) && !errors.Is(err, storage.ErrClosed) {
			return r, err
		}
		if sleep.For(ctx, pause) != nil {
			return nil, a.stopped(ctx)
		}
	}
	return nil, logrpc.HeldError(a.Location)
}

// stopped returns the reason why a context from [storage.WhileOpen] has ended.
func (a *Log) stopped(ctx context.Context) error {
	if a.lifetime.Err() != nil {
		return filelog.FileError(a.Name, storage.ErrClosed)
	}
	return ctx.Err()
}

func (a *Log) openLocal(need access) (*openRoute, error) {
	if a.shared != nil {
		return a.shared.hold()
	}
	if need == forReading {
		f, err := filelog.OpenSnapshot(a.Location)
		if err != nil {
			return nil, err
		}
		return &openRoute{route: &localRoute{File: f}, allows: forReading}, nil
	}
	if time.Since(a.writerClosedAt) < writeGap {
		return nil, storage.ErrBusy
	}
	f, err := filelog.OpenForTurn(a.Location)
	if err != nil {
		return nil, err
	}
	r := &openRoute{route: &localRoute{File: f}, allows: forWriting}
	r.turnEnd = time.AfterFunc(writeTurn, func() { a.dropRoute(r, nil) })
	return r, nil
}

// dropRoute closes a route if it is still the current one, and remembers the failure, if any.
func (a *Log) dropRoute(r *openRoute, failure error) {
	a.routing <- struct{}{}
	defer func() { <-a.routing }()
	if a.current.Load() != r {
		return
	}
	_ = a.closeRoute() // its appends are durable already
	if failure != nil {
		a.failure, a.failedAt = failure, time.Now()
	}
}

func (a *Log) closeRoute() error {
	r := a.current.Swap(nil)
	if r == nil {
		return nil
	}
	if r.turnEnd != nil {
		r.turnEnd.Stop()
	}
	err := r.Close()
	if r.allows == forWriting { // also for a remote route, or two importers would leave no gap between their turns
		a.writerClosedAt = time.Now()
	}
	return err
}
