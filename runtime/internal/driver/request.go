package driver

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// request is how a caller's goroutine has a driver record an input.
type request struct {
	input    operator.InputFunc
	stored   chan error // is sent one value, once the input is durable or has failed
	listener *listener  // if the input is a message
	resumes  bool       // see driver.resuming
	tries    int        // how many drivers have failed to pick the session up before this one
}

func newRequest(input operator.InputFunc) request {
	return request{input: input, stored: make(chan error, 1)}
}

// offer hands the driver a request. It reports false if the driver finishes or ctx ends first.
func (d *driver) offer(ctx context.Context, req request) bool {
	select {
	case d.requests <- req:
		return true
	case <-d.done:
	case <-ctx.Done():
	}
	return false
}

// await returns the answer to l's message as soon as there is one, and otherwise where the session comes to rest.
func (d *driver) await(ctx context.Context, l *listener) (Result, error) {
	select {
	case <-l.answered:
	case <-ctx.Done():
		return Result{}, ctx.Err()
	case <-d.done:
	}
	select {
	case <-l.answered:
		return l.result, l.err
	default:
		return d.result, d.err
	}
}

// listener waits for the answer to the first user message at or after a sequence number.
type listener struct {
	from     uint64
	answered chan struct{} // once it is closed, the fields below are set
	result   Result
	err      error
}

// answerListeners gives each sender whose message has been answered its result.
func (d *driver) answerListeners() {
	d.listeners = slices.DeleteFunc(d.listeners, func(l *listener) bool {
		var end *fold.RunEnd
		if end, l.err = d.pool.runEndAfter(d.storage, d.session, d.runEnds, l.from); end != nil {
			l.result = resultAt(end)
		} else if l.err == nil {
			return false
		}
		close(l.answered)
		return true
	})
}

// runEndAfter returns the end of the run that answers the message at from, or nil if that is yet to come. It looks in runEnds,
// which are the session's latest, and reads the log only for an older one.
func (p *Pool) runEndAfter(ctx context.Context, session string, runEnds fold.RunEnds, from uint64) (*fold.RunEnd, error) {
	end, tooOld := runEnds.Answering(from)
	if tooOld {
		return fold.RunEndAfter(session, eventlog.Events(p.log.Read(ctx, session, 0)), from)
	}
	return end, nil
}
