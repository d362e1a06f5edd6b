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
	r := &running{Effect: e, ctx: ctx, timed: ctx, cancel: func() {}, answers: answers}
	if e.Timeout > 0 {
		r.timed, r.cancel = context.WithTimeout(ctx, e.Timeout)
	}
	r.stopWatching = context.AfterFunc(r.timed, r.giveUpLater)
	go r.perform()
}

// running is an effect that has started.
type running struct {
	Effect
	ctx          context.Context
	timed        context.Context // ctx with the timeout
	cancel       func()          // of timed
	stopWatching func() bool     // keeps giveUpLater from being called
	answers      chan<- eventlog.Input
	settled      atomic.Bool
}

func (r *running) perform() {
	var answer eventlog.Input
	defer func() {
		if why := recover(); answer == nil {
			if r.Panicked != nil {
				r.Panicked(why)
			}
			answer = r.aborted(fmt.Errorf("panic: %v", why))
		}
		r.stopWatching()
		if !r.settle(answer) && r.Late != nil {
			r.Late(answer)
		}
	}()
	growStack(0)
	answer = r.run(r.timed)
}

// giveUpLater answers for the code, unless that returns within the grace.
func (r *running) giveUpLater() { time.AfterFunc(grace, func() { r.settle(r.aborted(errHung)) }) }

// settle sends an answer, unless one has been sent.
func (r *running) settle(answer eventlog.Input) (first bool) {
	if r.settled.Swap(true) {
		return false
	}
	if r.cancel(); r.ctx.Err() != nil && (r.conclusive == nil || !r.conclusive(answer)) {
		answer = nil
	}
	r.answers <- answer
	return true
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
