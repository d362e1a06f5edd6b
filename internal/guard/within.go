package guard

import (
	"context"
	"fmt"
	"sync/atomic"
)

// Outcome is what handling an event came to. Event is empty if the input did not name one.
type Outcome struct {
	Event  string
	Answer Answer
	Err    error
}

// Within runs the handling of one event, which calls named as soon as it knows the event's name. A client lets a call
// run if its hook hangs, so Within returns an error as soon as ctx ends, and leaves the work behind. A panic is an error too.
func Within(ctx context.Context, work func(named func(event string)) (Answer, error)) Outcome {
	var event atomic.Value
	event.Store("")
	done := make(chan Outcome, 1)
	go func() {
		var got Outcome
		defer func() {
			if cause := recover(); cause != nil {
				got.Err = fmt.Errorf("panic: %v", cause)
			}
			done <- got
		}()
		got.Answer, got.Err = work(func(name string) { event.Store(name) })
	}()
	var got Outcome
	select {
	case got = <-done:
	case <-ctx.Done():
		got.Err = context.Cause(ctx)
	}
	got.Event = event.Load().(string)
	return got
}
