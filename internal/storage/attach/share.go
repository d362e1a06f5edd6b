package attach

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
	"github.com/agentlog/agentlog/internal/storage/socket"
)

// checkInterval is how often a shared log asks whether its file is still there. That also makes an idle process take the
// file over once its holder has gone.
const checkInterval = time.Second

// Shared is a [Log] for a process that writes beside others, and may drive sessions. eventlog.Share documents its
// behaviour.
//
// It differs in its routes: when no process has the file, it takes the file and keeps it until Close, and serves the
// others. Its leases do not depend on the route, so they outlast every hand-over.
type Shared struct {
	*Log
	host     filelog.Host
	latest   atomic.Pointer[storage.Stream] // this process's latest append to a session
	identity *string                        // of the log, once a route has been opened; guarded by Log.routing
	onWait   atomic.Pointer[func(error)]
	told     atomic.Bool // onWait knows of the present wait

	feed        feed
	sendingText sync.Once

	lost     chan struct{}
	loseOnce sync.Once
	lostErr  error // may be read once lost is closed
}

var _ storage.Engine = (*Shared)(nil)

// Share opens the log at path beside any other processes, and creates it if there is no such file. filter and closing
// are as for [filelog.Open].
func Share(path string, filter logrpc.AppendFilter, closing storage.ClosingEvent) (*Shared, error) {
	if err := filelog.CreateEmpty(path); err != nil {
		return nil, err
	}
	s := &Shared{Log: newLog(path, filter), lost: make(chan struct{})}
	if err := procmark.CheckOutside(s.Path); err != nil {
		return nil, err
	}
	s.shared, s.host = s, filelog.Host{Filter: filter, Closing: closing, Leases: s.leases, Live: &s.live.board}
	_ = s.leases.Join() // Lease reports a failure, if it matters
	if err := s.connect(); err != nil {
		return nil, err
	}
	if file := s.current.Load().file(); file != nil {
		s.warning = file.Warning()
	}
	go s.monitor()
	return s, nil
}

// Close passes the file on, if this process has it, and releases its leases. It fails if the file has been lost.
func (s *Shared) Close() error {
	if err := s.Log.Close(); err != nil {
		return err
	}
	return s.whyLost()
}

// Lease implements [storage.Engine].
func (s *Shared) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	if err := s.leases.Join(); err != nil && s.current.Load().file() == nil && s.lifetime.Err() == nil {
		return nil, nil, err
	}
	s.sendingText.Do(func() { go s.sendLiveText() })
	return s.leases.Lease(ctx, s.lifetime, session)
}

// Append implements [storage.Engine]. For an append that needs a lease and has none, it takes one meanwhile.
func (s *Shared) Append(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	if err := storage.CheckAppend(ctx, session, after, records); err != nil || len(records) == 0 {
		return err
	}
	leased := s.leases.Holds(session)
	if !leased && s.filter(session, after, records) != nil {
		_, release, err := s.Lease(ctx, session)
		if err != nil {
			return err
		}
		defer release()
		leased = true
	}
	last := storage.Stream{Session: session, Head: records[len(records)-1].Head}
	err := s.appendOnce(ctx, last, func(r route) error {
		if leased {
			return r.AppendLeased(ctx, session, after, records)
		}
		return r.Append(ctx, session, after, records)
	})
	if err == nil && !strings.HasPrefix(session, storage.SystemPrefix) {
		s.latest.Store(&last)
	}
	return err
}

// appendOnce sends an append that ends at last, and sends it again if its reply is lost. That stores nothing twice,
// since the append names the head that it follows. If it then conflicts, the session shows who got there first.
func (s *Shared) appendOnce(ctx context.Context, last storage.Stream, send func(route) error) error {
	unsure := false
	err := s.use(ctx, forWriting, func(r route) error {
		err := send(r)
		switch {
		case errors.Is(err, socket.ErrSilent):
			unsure = true
		case errors.Is(err, socket.ErrLost):
			unsure = true
			return storage.ErrClosed
		case unsure && errors.Is(err, storage.ErrConflict):
			if found, readErr := passedThrough(ctx, r, last); readErr != nil {
				return readErr
			} else if found {
				return s.sync()
			}
		}
		return err
	})
	if unsure && err != nil && !errors.Is(err, storage.ErrConflict) && !errors.Is(err, socket.ErrSilent) {
		return fmt.Errorf("the append to session %s may or may not have been stored: %w", last.Session, err)
	}
	return err
}

// passedThrough reports whether a session has, or has had, a head.
func passedThrough(ctx context.Context, r route, at storage.Stream) (found bool, err error) {
	err = r.ReadPages(ctx, at.Session, at.Head.Seq-1, func(page storage.RecordPage) bool {
		for _, record := range page.Records {
			if record.Seq == at.Head.Seq {
				found = record.Head == at.Head
				return false
			}
		}
		return true
	})
	if errors.Is(err, storage.ErrNotFound) {
		return false, nil
	}
	return found, err
}

// sync makes the file durable. A holder that was killed may have written a commit and not synced it.
func (s *Shared) sync() error {
	file, err := os.Open(s.Path)
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	return filelog.FileError(s.Name, err)
}

// NoteHighWaterMark is [filelog.File.NoteHighWaterMark]. The holder does it, so that the mark never goes back.
func (s *Shared) NoteHighWaterMark() {
	if latest := s.latest.Load(); latest != nil {
		// A log works without the mark, and the next append meets the same failure.
		_ = s.use(s.lifetime, forWriting, func(r route) error { return r.NoteAppend(s.lifetime, *latest) })
	}
}

// OnWait has tell called whenever operations begin to wait for a holder that does not answer.
func (s *Shared) OnWait(tell func(why error)) { s.onWait.Store(&tell) }

// waitsFor reports whether an operation is to be tried again after a failure to reach the holder. A process that drives
// sessions waits, since giving up would lose the results of its calls in flight.
func (s *Shared) waitsFor(ctx context.Context, failure error) bool {
	if _, unreachable := errors.AsType[unreachableError](failure); !unreachable || !s.leases.Active() {
		if failure == nil && s.told.Load() {
			s.told.Store(false)
		}
		return false
	}
	if tell := s.onWait.Load(); tell != nil && !s.told.Swap(true) {
		(*tell)(failure)
	}
	select {
	case <-ctx.Done():
		return false
	case <-s.lifetime.Done():
		return false
	case <-time.After(retryInterval):
		return true
	}
}

// hold takes the file, if no other process has it.
func (s *Shared) hold() (*openRoute, error) {
	f, err := filelog.Hold(s.Location, s.host)
	if errors.Is(err, fs.ErrNotExist) && s.identity != nil {
		return nil, s.loseTo("removed or moved away")
	} else if err != nil {
		return nil, err
	}
	return &openRoute{route: &localRoute{File: f}, allows: forWriting}, nil
}
