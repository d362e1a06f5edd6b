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

// sendLiveText sends the replies that this process is writing, until the client goes away.
func (s server) sendLiveText(ctx context.Context, sendPart func([]byte) error) error {
	source, ok := s.Service.(livetext.Source)
	if !ok {
		return errors.ErrUnsupported
	}
	reader := source.LiveText().Tap(func(string) bool { return true })
	defer reader.Close()
	for ; ; time.Sleep(liveGap) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-reader.Ready():
		}
		for _, message := range livetext.Encode(reader.Take(), liveMessageSize) {
			if err := sendPart(append(successReply(), message...)); err != nil {
				return err
			}
		}
	}
}

// CopyLiveText puts the replies that the holder is writing on a board. It returns only with an error, which is an
// ErrTooNew if the holder's release has no live text.
func (cl *Client) CopyLiveText(ctx context.Context, to *livetext.Board) error {
	return cl.call(ctx, request{op: opLiveText}, func(c *cursor) error {
		for _, piece := range livetext.Decode(c.Data) {
			to.Put(nil, piece)
		}
		return nil
	})
}
