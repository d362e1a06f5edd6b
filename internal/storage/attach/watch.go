package attach

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
)

// retryInterval is how long a subscriber waits before it tries a busy holder again.
const retryInterval = 50 * time.Millisecond

// errReplaced ends a watch when the file is replaced, since the new file's heads do not continue the old one's.
var errReplaced = errors.New("the log was replaced")

// Watch implements [storage.Engine]. The channel also closes if the log is replaced, or if the file can no longer be
// read, and then Head says why.
func (a *Log) Watch(ctx context.Context, session string) (<-chan storage.Head, error) {
	w, started := storage.NewLatestHead(), false
	moved := func(s storage.Stream) {
		if s.Session == session && (!started || s.Head.Seq > w.Seq()) {
			started = true
			w.Offer(s.Head)
		}
	}
	catchUp := func(ctx context.Context) error {
		head, err := a.Head(ctx, session)
		switch {
		case err != nil:
			return err
		case head.Seq < w.Seq():
			return errReplaced
		}
		moved(storage.Stream{Session: session, Head: head})
		return nil
	}
	if err := a.follow(ctx, subscriber{session, catchUp, moved, w.Close}); err != nil {
		return nil, err
	}
	return w.Heads(), nil
}

// Changes implements [storage.Engine]. The channel closes when that of [Log.Watch] would.
func (a *Log) Changes(ctx context.Context) (<-chan storage.Change, error) {
	changes := storage.NewChangeQueue()
	ctx, cancel := context.WithCancel(ctx)
	if err := a.followChanges(ctx, changes.Offer, cancel); err != nil {
		return nil, err
	}
	return changes.Deliver(ctx), nil
}

// followChanges publishes every append from now on. It remembers the length of every session, so that it can also
// publish those that were made between two subscriptions. Their order is unknown, so they come as one round.
func (a *Log) followChanges(ctx context.Context, publish func(...storage.Change), ended func()) error {
	lengths, started := map[string]uint64{}, false
	var round []storage.Change
	note := func(s storage.Stream) {
		if after := lengths[s.Session]; s.Head.Seq > after {
			lengths[s.Session] = s.Head.Seq
			if started {
				round = append(round, storage.Change{Stream: s, After: after})
			}
		}
	}
	endRound := func() {
		publish(round...)
		round = nil
	}
	catchUp := func(ctx context.Context) error {
		for stream, err := range a.Sessions(ctx) {
			switch {
			case errors.Is(err, storage.ErrDamaged): // one damaged head must not hide the other sessions
			case err != nil:
				return err
			case stream.Head.Seq < lengths[stream.Session]:
				return errReplaced
			default:
				note(stream)
			}
		}
		started = true
		endRound()
		return nil
	}
	return a.follow(ctx, subscriber{"", catchUp, func(s storage.Stream) { note(s); endRound() }, ended})
}

// subscriber holds the callbacks of a watch. They are all called from one goroutine.
type subscriber struct {
	session string // or empty for all
	// catchUp finds what was appended while there was no subscription. It runs each time one begins.
	catchUp func(context.Context) error
	moved   func(storage.Stream)
	ended   func()
}

// follow subscribes on one route after another, in the background. It returns once the subscriber has first caught up.
func (a *Log) follow(ctx context.Context, f subscriber) error {
	followed, err := os.Stat(a.Path)
	if err != nil {
		return filelog.FileError(a.Name, err)
	}
	ctx, cancel := storage.WhileOpen(ctx, a.lifetime)
	first := make(chan error, 1)
	go func() {
		defer f.ended()
		defer cancel()
		started := false
		subscribed := false // on the present route, whose holder says ready again when it has erased from the file
		ready := func() error {
			now, _ := os.Stat(a.Path)
			if a.shared == nil && !subscribed && !os.SameFile(now, followed) { // a shared log checks each route itself
				return filelog.FileError(a.Name, errReplaced)
			}
			followed, subscribed = now, true
			err := f.catchUp(ctx)
			if err == nil && !started {
				started = true
				first <- nil
			}
			return err
		}
		moved := func(s storage.Stream) error {
			f.moved(s)
			return ctx.Err()
		}
		for {
			err := a.use(ctx, forReading, func(r route) error {
				subscribed = false
				return r.Subscribe(ctx, f.session, ready, moved)
			})
			if !started {
				first <- err
			}
			if !started || !errors.Is(err, storage.ErrBusy) { // only a busy or suspended holder is waited for
				return
			}
			_ = sleep.For(ctx, retryInterval)
		}
	}()
	err = <-first
	if err != nil && a.lifetime.Err() != nil {
		return filelog.FileError(a.Name, storage.ErrClosed)
	}
	return err
}
