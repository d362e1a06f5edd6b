package logrpc

import (
	"context"
	"errors"
	"time"

	"github.com/agentlog/agentlog/internal/livetext"
)

const (
	// liveGap lets one message take in many deltas.
	liveGap         = 20 * time.Millisecond
	liveMessageSize = 256 << 10
)

// sendLiveText sends the replies that are being written, until the client goes away.
func (s server) sendLiveText(ctx context.Context, sendPart func([]byte) error) error {
	source, ok := s.Service.(livetext.Source)
	if !ok {
		return errors.ErrUnsupported
	}
	return tapLiveText(ctx, source.LiveText(), func(message []byte) error { return sendPart(append(successReply(), message...)) })
}

// tapLiveText sends the replies that are being written on a board. It returns only with an error.
func tapLiveText(ctx context.Context, board *livetext.Board, send func(message []byte) error) error {
	reader := board.Tap(func(string) bool { return true })
	defer reader.Close()
	for ; ; time.Sleep(liveGap) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-reader.Ready():
		}
		for _, message := range livetext.Encode(reader.Take(), liveMessageSize) {
			if err := send(message); err != nil {
				return err
			}
		}
	}
}

// CopyLiveText puts the replies that the holder is writing on a board. It returns only with an error, which is an
// ErrTooNew if the holder's release has no live text. It leaves out the sessions that are the caller's own.
func (cl *Client) CopyLiveText(ctx context.Context, to *livetext.Board, own func(session string) bool) error {
	return cl.call(ctx, request{op: opLiveText}, func(c *cursor) error {
		for _, piece := range livetext.Decode(c.Data) {
			if piece.Ends || !own(piece.Session) {
				to.Put(nil, piece)
			}
		}
		return nil
	})
}
