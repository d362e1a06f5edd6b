package attach

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
	"github.com/agentlog/agentlog/internal/storage/socket"
)

const (
	// With no writer, appends share a turn at the file that lasts writeTurn. Then the file is left alone for
	// writeGap, so a writer that wants to start has several chances within its lockWait.
	writeTurn = 200 * time.Millisecond
	writeGap  = 20 * time.Millisecond
	// routeWait is how long the file may be locked with nobody to talk to, as while a writer starts or stops.
	routeWait = 4 * time.Second
	routePoll = 5 * filelog.LockPoll
	// failureMemory is how long a failure to reach the holder stands, so that many operations do not each wait for it.
	failureMemory = time.Second
	// maxHandOvers bounds how often one operation starts again without getting anywhere.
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

// use runs an operation, again on a new route if the log changes hands under it.
func (a *Log) use(ctx context.Context, need access, operation func(route) error) error {
	for range maxHandOvers {
		if err := a.try(ctx, need, operation); !a.handedOver(err) {
			return err
		}
	}
	return fmt.Errorf("%s: %w: the log keeps changing hands; try again", a.Name, storage.ErrBusy)
}

func (a *Log) handedOver(err error) bool {
	return errors.Is(err, storage.ErrClosed) && a.lifetime.Err() == nil
}

func (a *Log) try(ctx context.Context, need access, operation func(route) error) error {
	r, err := a.route(ctx, need)
	if err != nil {
		return err
	}
	err = operation(r.route)
	if errors.Is(err, storage.ErrClosed) {
		a.dropRoute(r, nil)
	} else if errors.Is(err, socket.ErrSilent) {
		a.dropRoute(r, logrpc.Unreachable(a.Location, r.holder, err))
	}
	return err
}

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
	case time.Since(a.failedAt) < failureMemory:
		return nil, a.failure
	}
	_ = a.closeRoute() // at most a snapshot
	ctx, cancel := storage.WhileOpen(ctx, a.lifetime)
	defer cancel()
	r, err := a.findRoute(ctx, need)
	if errors.Is(err, storage.ErrBusy) {
		a.failure, a.failedAt = err, time.Now()
	}
	a.current.Store(r)
	return r, err
}

// findRoute asks the holder if there is one, and otherwise goes to the file.
func (a *Log) findRoute(ctx context.Context, need access) (*openRoute, error) {
	for range routeWait / routePoll {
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
		select {
		case <-ctx.Done():
			return nil, a.stopped(ctx)
		case <-time.After(routePoll):
		}
	}
	return nil, logrpc.HeldError(a.Location)
}

// stopped says why a context from WhileOpen has ended.
func (a *Log) stopped(ctx context.Context) error {
	if a.lifetime.Err() != nil {
		return filelog.FileError(a.Name, storage.ErrClosed)
	}
	return ctx.Err()
}

func (a *Log) openLocal(need access) (*openRoute, error) {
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

// dropRoute gives up a route, unless that has been done.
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
	if r.allows == forWriting { // after another's turn too, or two importers would leave no gap between them
		a.writerClosedAt = time.Now()
	}
	return err
}
