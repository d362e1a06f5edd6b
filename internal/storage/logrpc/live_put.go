package logrpc

import (
	"context"
	"errors"
	"sync"

	"github.com/agentlog/agentlog/internal/livetext"
)

// SendLiveText gives the holder the replies that are being written on a board, so that it can pass them on to any
// subscriber. It returns only with an error.
func (cl *Client) SendLiveText(ctx context.Context, from *livetext.Board) error {
	return tapLiveText(ctx, from, func(message []byte) error {
		return cl.call(ctx, request{op: opPutLiveText, value: message}, nil)
	})
}

// receivedText is the writer, on the holder's board, of the replies that other processes are writing.
type receivedText struct {
	mu sync.Mutex
	// open has a function for each unfinished reply, by session, that stops watching its latest connection.
	open map[string]func() bool
}

// putLiveText puts pieces on the holder's board. ctx is that of their connection, and a reply ends with it at the
// latest, so a process that dies leaves none behind.
func (s server) putLiveText(ctx context.Context, message []byte) error {
	source, ok := s.Service.(livetext.Source)
	if !ok {
		return errors.ErrUnsupported
	}
	r, board := s.received, source.LiveText()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, piece := range livetext.Decode(message) {
		board.Put(r, piece)
		if stop := r.open[piece.Session]; stop != nil {
			stop()
			delete(r.open, piece.Session)
		}
		if !piece.Ends {
			end := livetext.Piece{Session: piece.Session, After: piece.After, Ends: true}
			r.open[piece.Session] = context.AfterFunc(ctx, func() { board.Put(r, end) })
		}
	}
	return nil
}
