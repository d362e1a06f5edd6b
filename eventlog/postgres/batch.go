package postgres

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
)

const (
	maxBatch      = 512
	maxBatchBytes = 16 << 20
)

// batcher lets the requests that wait at the same time share one statement. There is no timer, so a lone request waits
// for nothing.
type batcher[Request any] struct {
	log   *Log
	queue chan ticket[Request] // unbuffered, so that whatever it has taken is answered
}

type ticket[Request any] struct {
	request Request
	size    int
	done    chan error
}

// newBatcher starts a batcher. Every request in a batch gets the error that serve returns.
func newBatcher[Request any](l *Log, serve func([]Request) error) *batcher[Request] {
	b := &batcher[Request]{l, make(chan ticket[Request])}
	l.running.Go(func() {
		for tickets := b.next(); tickets != nil; tickets = b.next() {
			requests := make([]Request, len(tickets))
			for i, t := range tickets {
				requests[i] = t.request
			}
			err := serve(requests)
			for _, t := range tickets {
				t.done <- err
			}
		}
	})
	return b
}

// next waits for a batch. It returns nil once the log is closed.
func (b *batcher[Request]) next() (tickets []ticket[Request]) {
	select {
	case first := <-b.queue:
		tickets = append(tickets, first)
	case <-b.log.lifetime.Done():
		return nil
	}
	for size := tickets[0].size; len(tickets) < maxBatch && size < maxBatchBytes; {
		select {
		case t := <-b.queue:
			tickets, size = append(tickets, t), size+t.size
		default:
			return tickets
		}
	}
	return tickets
}

// submit waits until a batch has taken the request, and returns the channel on which the answer will come.
func (b *batcher[Request]) submit(ctx context.Context, request Request, size int) (<-chan error, error) {
	if err := b.log.checkOpen(ctx); err != nil {
		return nil, err
	}
	t := ticket[Request]{request, size, make(chan error, 1)}
	select {
	case b.queue <- t:
		return t.done, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-b.log.lifetime.Done():
		return nil, eventlog.ErrClosed
	}
}
