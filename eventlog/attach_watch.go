package eventlog

import (
	"context"
	"errors"
	"os"
	"time"
)

// errReplaced ends a watch, since what it would tell does not follow from what it has told.
var errReplaced = errors.New("the log was replaced")

// Watch implements [Log]. The channel also closes if the log is replaced, or if the file can no longer be read,
// and then Head says why.
func (a *Attached) Watch(ctx context.Context, session string) (<-chan Head, error) {
	w, started := &watch{heads: make(chan Head, 1)}, false
	moved := func(s Stream) {
		if s.Session == session && (!started || s.Head.Seq > w.seq) {
			started = true
			w.offer(s.Head)
		}
	}
	catchUp := func(ctx context.Context) error {
		head, err := a.Head(ctx, session)
		switch {
		case err != nil:
			return err
		case head.Seq < w.seq:
			return errReplaced
		}
		moved(Stream{session, head})
		return nil
	}
	if err := a.follow(ctx, follower{session, catchUp, moved, func() { close(w.heads) }}); err != nil {
		return nil, err
	}
	return w.heads, nil
}

// Changes implements [Log]. It keeps the length of every session, to tell what happened between two writers.
// The channel closes when that of [Attached.Watch] would.
func (a *Attached) Changes(ctx context.Context) (<-chan Change, error) {
	changes, lengths, started := newFeed(), map[string]uint64{}, false
	moved := func(s Stream) {
		if after := lengths[s.Session]; s.Head.Seq > after {
			lengths[s.Session] = s.Head.Seq
			if started {
				changes.offer(Change{Stream: s, After: after})
			}
		}
	}
	catchUp := func(ctx context.Context) error {
		for stream, err := range a.Sessions(ctx) {
			switch {
			case errors.Is(err, ErrDamaged): // a bad head costs no other session
			case err != nil:
				return err
			case stream.Head.Seq < lengths[stream.Session]:
				return errReplaced
			default:
				moved(stream)
			}
		}
		started = true
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	if err := a.follow(ctx, follower{"", catchUp, moved, cancel}); err != nil {
		return nil, err
	}
	return changes.deliver(ctx), nil
}

// follower hears of appends, from one goroutine.
type follower struct {
	session string // or empty for all
	// catchUp finds what was appended while there was no subscription. It runs each time one begins.
	catchUp func(context.Context) error
	moved   func(Stream)
	ended   func()
}

// follow subscribes on one route after another. It returns once the follower has first caught up.
func (a *Attached) follow(ctx context.Context, f follower) error {
	followed, err := os.Stat(a.resolved)
	if err != nil {
		return fileError(a.path, err)
	}
	ctx, cancel := whileOpen(ctx, a.life)
	first := make(chan error, 1)
	go func() {
		defer f.ended()
		defer cancel()
		started := false
		ready := func() error {
			if now, _ := os.Stat(a.resolved); !os.SameFile(now, followed) {
				return fileError(a.path, errReplaced)
			}
			err := f.catchUp(ctx)
			if err == nil && !started {
				started = true
				first <- nil
			}
			return err
		}
		moved := func(s Stream) error {
			f.moved(s)
			return ctx.Err()
		}
		for {
			err := a.use(ctx, forReading, func(r route) error { return r.subscribe(ctx, f.session, ready, moved) })
			if !started {
				first <- err
			}
			if !started || !errors.Is(err, ErrBusy) { // a holder that is busy or suspended is waited for
				return
			}
			select {
			case <-ctx.Done():
			case <-time.After(changePoll):
			}
		}
	}()
	err = <-first
	if err != nil && a.life.Err() != nil {
		return fileError(a.path, ErrClosed)
	}
	return err
}
