package attach

import (
	"context"
	"errors"
	"sync"

	"github.com/agentlog/agentlog/internal/livetext"
	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
)

// live copies the holder's live text while anybody listens, on one connection for all subscribers.
type live struct {
	board livetext.Board

	mu        sync.Mutex
	listeners int
	stop      context.CancelFunc
	stopped   chan struct{} // closed once the latest copying has ended
}

// LiveText implements [livetext.Source].
func (a *Log) LiveText() *livetext.Board { return &a.live.board }

func (a *Log) demandLiveText(string) (release func()) {
	l := &a.live
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listeners++; l.listeners == 1 {
		ctx, stop := context.WithCancel(a.lifetime)
		earlier, stopped := l.stopped, make(chan struct{})
		l.stop, l.stopped = stop, stopped
		go func() {
			defer close(stopped)
			if earlier != nil { // it clears the board as it ends
				<-earlier
			}
			a.copyLiveText(ctx)
		}()
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.listeners--; l.listeners == 0 {
			l.stop()
		}
	}
}

// copyLiveText follows one holder after another. It never opens a route: the subscriber's watch does that, and also
// reports the errors.
func (a *Log) copyLiveText(ctx context.Context) {
	var older *openRoute // to a holder whose release has no live text
	for ctx.Err() == nil {
		if r := a.current.Load(); r != nil && r != older {
			if client, remote := r.route.(*logrpc.Client); remote {
				if errors.Is(client.CopyLiveText(ctx, &a.live.board, a.leases.Holds), storage.ErrTooNew) {
					older = r
				}
				a.live.board.Forget("")
			}
		}
		_ = sleep.For(ctx, retryInterval)
	}
}

// sendLiveText gives one holder after another the replies that this process is writing, until the log is closed.
func (s *Shared) sendLiveText() {
	for s.lifetime.Err() == nil {
		r := s.current.Load()
		if r != nil && r.file() != nil { // this process is the holder from now on, and serves its own board
			return
		}
		if r != nil {
			_ = r.route.(*logrpc.Client).SendLiveText(s.lifetime, &s.live.board) // live text may be lost
		}
		_ = sleep.For(s.lifetime, retryInterval)
	}
}
