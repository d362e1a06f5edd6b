package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// effect is other people's code to run: a model call, a tool or a check.
type effect struct {
	timeout time.Duration // zero for none
	run     func(context.Context) eventlog.Input
	// broke gives the answer when run panics, or is given up on.
	broke func(why error) eventlog.Input
	// counts reports whether an answer means anything although the effect was cancelled. If nil, none does.
	counts func(eventlog.Input) bool
	// late, if set, is given what run returns after it was given up on.
	late func(eventlog.Input)
}

// grace is how long code may go on after its context has ended, before it is given up on.
const grace = 3 * time.Second

var errHung = errors.New("it did not return in time")

// answer runs the effect, and waits for it.
func (e effect) answer(ctx context.Context) eventlog.Input {
	answers := make(chan eventlog.Input)
	e.start(ctx, answers)
	return <-answers
}

// start sends one answer, even for code that panics, exits its goroutine, or never returns.
// It is nil if the effect was cancelled and proved nothing.
func (e effect) start(ctx context.Context, answers chan<- eventlog.Input) {
	timed, cancel := ctx, func() {}
	if e.timeout > 0 {
		timed, cancel = context.WithTimeout(ctx, e.timeout)
	}
	var settled atomic.Bool
	settle := func(answer eventlog.Input) (first bool) {
		if settled.Swap(true) {
			return false
		}
		if cancel(); ctx.Err() != nil && (e.counts == nil || !e.counts(answer)) {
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
			settle(e.broke(errHung))
		}
	})
	go func() {
		var answer eventlog.Input
		defer func() {
			if why := recover(); answer == nil {
				answer = e.broke(fmt.Errorf("panic: %v", why))
			}
			stopWatching()
			if close(returned); !settle(answer) && e.late != nil {
				e.late(answer)
			}
		}()
		answer = e.run(timed)
	}()
}

// effects runs a driver's effects, each on a goroutine of its own.
type effects struct {
	held context.Context // while the driver may go on
	// driving is that of the children, which a stop does not cut off: they are to end by it themselves.
	driving    context.Context
	letGo      context.CancelFunc
	children   map[string]*driver
	dismissing []string        // the calls whose children have been told to end
	failure    error           // of a child's driver
	ctx        context.Context // of the effects that the session still waits for
	cancel     context.CancelFunc
	answers    chan eventlog.Input
	inFlight   int
	unstored   []eventlog.Input // the answers that have been collected and are not yet in the log
}

// answerBuffer lets the answers that come during one commit share the next.
const answerBuffer = 8

func (e *effects) open(held context.Context) {
	e.held, e.answers = held, make(chan eventlog.Input, answerBuffer)
	e.driving, e.letGo = context.WithCancel(held)
	e.ctx, e.cancel = context.WithCancel(held)
}

func (e *effects) start(do effect) {
	e.inFlight++
	do.start(e.ctx, e.answers)
}

// abandon cancels the effects in flight, and lets new ones start. What the old ones still achieve is collected.
func (e *effects) abandon() {
	e.cancel()
	e.ctx, e.cancel = context.WithCancel(e.held)
}

// collect takes an answer and those that are ready behind it, so that they share a commit.
func (e *effects) collect(answer eventlog.Input) {
	for {
		e.inFlight--
		e.keep(answer)
		if len(e.answers) == 0 {
			return
		}
		answer = <-e.answers
	}
}

func (e *effects) keep(answer eventlog.Input) {
	switch child, ofChild := answer.(*childAnswer); {
	case answer == nil:
	case !ofChild:
		e.unstored = append(e.unstored, answer)
	case child.err != nil:
		e.failure = child.err
	case child.result == nil:
		e.unstored = append(e.unstored, child.ChildReported)
	default:
		e.unstored = append(e.unstored, child.ChildReported, child.result)
	}
}

// adopt counts a child's driver as an effect in flight, and returns the one that its session had before, if any.
func (e *effects) adopt(child *driver) (earlier *driver) {
	if e.children == nil {
		e.children = map[string]*driver{}
	}
	e.inFlight++
	earlier, e.children[child.session] = e.children[child.session], child
	return earlier
}

// nudgeChildren has them look at their ancestors, and forgets those that have retired.
func (e *effects) nudgeChildren() {
	for session, child := range e.children {
		select {
		case <-child.done:
			delete(e.children, session)
		default:
			child.nudge()
		}
	}
}

func (e *effects) cancelAndWait() {
	e.letGo()
	e.cancel()
	for e.inFlight > 0 {
		e.collect(<-e.answers)
	}
}
