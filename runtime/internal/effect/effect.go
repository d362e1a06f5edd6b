package effect

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// Effect is code from outside the runtime, ready to run.
type Effect struct {
	// Timeout is when the code's context ends. Zero means never.
	Timeout time.Duration
	// Late, if set, is given what the code returns after it was given up on.
	Late func(eventlog.Input)
	// Panicked, if set, is told of a panic, on the goroutine that had it.
	Panicked func(why any)

	run func(context.Context) eventlog.Input
	// aborted gives the answer when run panics, or is given up on.
	aborted func(why error) eventlog.Input
	// conclusive reports whether an answer holds even though the effect was cancelled. If it is nil, none does.
	conclusive func(eventlog.Input) bool
}

// grace is how long code may go on after its context has ended, before it is given up on.
const grace = 3 * time.Second

var errHung = errors.New("it did not return in time")

// Run is [Effect.Start] with a wait for the answer.
func (e Effect) Run(ctx context.Context) eventlog.Input {
	answers := make(chan eventlog.Input)
	e.Start(ctx, answers)
	return <-answers
}

// Start runs the effect on a goroutine of its own. It sends exactly one answer, even for code that panics, exits its
// goroutine, or never returns. The answer is nil if ctx ended before the effect proved anything.
func (e Effect) Start(ctx context.Context, answers chan<- eventlog.Input) {
	timed, cancel := ctx, func() {}
	if e.Timeout > 0 {
		timed, cancel = context.WithTimeout(ctx, e.Timeout)
	}
	var settled atomic.Bool
	settle := func(answer eventlog.Input) (first bool) {
		if settled.Swap(true) {
			return false
		}
		if cancel(); ctx.Err() != nil && (e.conclusive == nil || !e.conclusive(answer)) {
			answer = nil
		}
		answers <- answer
		return true
	}
	returned := make(chan struct{})
	stopWatching := context.AfterFunc(timed, func() {
		select {
		case <-returned:
		case <-time.After(grace):
			settle(e.aborted(errHung))
		}
	})
	go func() {
		var answer eventlog.Input
		defer func() {
			if why := recover(); answer == nil {
				if e.Panicked != nil {
					e.Panicked(why)
				}
				answer = e.aborted(fmt.Errorf("panic: %v", why))
			}
			stopWatching()
			if close(returned); !settle(answer) && e.Late != nil {
				e.Late(answer)
			}
		}()
		growStack(0)
		answer = e.run(timed)
	}()
}

// growStack has a new goroutine's stack grow at once to what an effect usually needs. Growing now is cheap, whereas
// deep in a call each doubling must copy and adjust every frame.
//
//go:noinline
func growStack(index int) byte {
	var frame [4 << 10]byte
	return frame[index]
}

// ErrorText is an error's text as it is recorded. It is bounded, with room for the output of a failed command.
func ErrorText(err error) string { return fmt.Sprintf("%.100000s", err) }
