package postgres

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
)

const (
	maxBatch      = 512
	maxBatchBytes = 16 << 20
)

// batcher has the requests that wait at the same time share one statement. There is no timer: a lone request waits for nothing.
type batcher[Request any] struct {
	log   *Log
	queue chan ticket[Request] // unbuffered, so that whatever it has taken is answered
}

type ticket[Request any] struct {
	request Request
	size    int
	done    chan error
}

// newBatcher gives each request of a batch the error that serve returns.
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

// next is nil once the log is closed.
func (b *batcher[Request]) next() (tickets []ticket[Request]) {
	select {
	case first := <-b.queue:
		tickets = append(tickets, first)
	case <-b.log.life.Done():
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

// submit returns where the answer will come, once a batch has taken the request.
func (b *batcher[Request]) submit(ctx context.Context, request Request, size int) (<-chan error, error) {
	if err := b.log.open(ctx); err != nil {
		return nil, err
	}
	t := ticket[Request]{request, size, make(chan error, 1)}
	select {
	case b.queue <- t:
		return t.done, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-b.log.life.Done():
		return nil, eventlog.ErrClosed
	}
}
