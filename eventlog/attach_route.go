package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog/internal/socket"
)

const (
	// With no writer, appends share a turn at the file that lasts writeTurn. Then the file is left alone for
	// writeGap, so a writer that wants to start has several chances within its lockWait.
	writeTurn = 200 * time.Millisecond
	writeGap  = 20 * time.Millisecond
	// routeWait is how long the file may be locked with nobody to talk to, as while a writer starts or stops.
	routeWait = 4 * time.Second
	routePoll = 5 * lockPoll
	// routeRest is how long a failure to reach the holder stands, so that many operations do not each wait for it.
	routeRest = time.Second
	// maxHandOvers bounds how often one operation starts again without getting anywhere.
	maxHandOvers = 200
)

// route is a way to a log that lasts until the log changes hands. From then on its methods
// return [ErrClosed], which means that they may be repeated on the next route.
type route interface {
	Head(ctx context.Context, session string) (Head, error)
	Heads(ctx context.Context) ([]Stream, error)
	Append(ctx context.Context, session string, after Head, records []Record) error
	Check(ctx context.Context) error
	Close() error
	readPages(ctx context.Context, session string, after uint64, each func(recordPage) bool) error
	listPage(ctx context.Context, from uint64) (page []entry, next uint64, err error)
	subscribe(ctx context.Context, session string, ready func() error, moved func(Stream) error) error
	cacheGet(ctx context.Context, name, session string) ([]byte, error)
	cachePut(ctx context.Context, name, session string, value []byte) error
	warning(ctx context.Context) error
}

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
func (a *Attached) use(ctx context.Context, need access, operation func(route) error) error {
	for range maxHandOvers {
		if err := a.try(ctx, need, operation); !a.handedOver(err) {
			return err
		}
	}
	return fmt.Errorf("%s: %w: the log keeps changing hands; try again", a.path, ErrBusy)
}

func (a *Attached) handedOver(err error) bool {
	return errors.Is(err, ErrClosed) && a.life.Err() == nil
}

func (a *Attached) try(ctx context.Context, need access, operation func(route) error) error {
	r, err := a.route(ctx, need)
	if err != nil {
		return err
	}
	err = operation(r.route)
	if errors.Is(err, ErrClosed) {
		a.leave(r, nil)
	} else if errors.Is(err, socket.ErrSilent) {
		a.leave(r, a.unreachable(r.holder, err))
	}
	return err
}

func (a *Attached) route(ctx context.Context, need access) (*openRoute, error) {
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
	case a.life.Err() != nil:
		return nil, fileError(a.path, ErrClosed)
	case r != nil && r.allows >= need:
		return r, nil
	case time.Since(a.failedAt) < routeRest:
		return nil, a.failure
	}
	_ = a.closeRoute() // at most a snapshot
	ctx, cancel := whileOpen(ctx, a.life)
	defer cancel()
	r, err := a.findRoute(ctx, need)
	if errors.Is(err, ErrBusy) {
		a.failure, a.failedAt = err, time.Now()
	}
	a.current.Store(r)
	return r, err
}

// findRoute asks the holder if there is one, and otherwise goes to the file.
func (a *Attached) findRoute(ctx context.Context, need access) (*openRoute, error) {
	for range routeWait / routePoll {
		client, holder, err := a.dial(ctx)
		switch {
		case err == nil:
			r, err := newRemoteRoute(a.place, client)
			if err != nil {
				return nil, err
			}
			return &openRoute{route: r, allows: forWriting, holder: holder}, nil
		case errors.Is(err, socket.ErrSilent):
			return nil, a.unreachable(holder, err)
		}
		if r, err := a.openLocal(need); !errors.Is(err, ErrBusy) && !errors.Is(err, ErrClosed) {
			return r, err
		}
		select {
		case <-ctx.Done():
			return nil, a.stopped(ctx)
		case <-time.After(routePoll):
		}
	}
	return nil, a.heldError()
}

// stopped says why a context from whileOpen has ended.
func (a *Attached) stopped(ctx context.Context) error {
	if a.life.Err() != nil {
		return fileError(a.path, ErrClosed)
	}
	return ctx.Err()
}

func (a *Attached) openLocal(need access) (*openRoute, error) {
	if need == forReading {
		f, err := openSnapshot(a.place)
		if err != nil {
			return nil, err
		}
		return &openRoute{route: &localRoute{File: f}, allows: forReading}, nil
	}
	if time.Since(a.leftAt) < writeGap {
		return nil, ErrBusy
	}
	f, err := openWriter(a.place, toPass, admitAll)
	if err != nil {
		return nil, err
	}
	r := &openRoute{route: &localRoute{File: f}, allows: forWriting}
	r.turnEnd = time.AfterFunc(writeTurn, func() { a.leave(r, nil) })
	return r, nil
}

// leave gives up a route, unless that has been done.
func (a *Attached) leave(r *openRoute, failure error) {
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

func (a *Attached) closeRoute() error {
	r := a.current.Swap(nil)
	if r == nil {
		return nil
	}
	if r.turnEnd != nil {
		r.turnEnd.Stop()
	}
	err := r.Close()
	if r.allows == forWriting { // after another's turn too, or two importers would leave no gap between them
		a.leftAt = time.Now()
	}
	return err
}
