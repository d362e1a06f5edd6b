package driver

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// effects tracks a driver's effects and children while they run, and collects their answers.
type effects struct {
	active context.Context // ends when the driver must stop

	// ctx is that of the effects that the session still waits for. It is replaced when the session ends.
	ctx    context.Context
	cancel context.CancelFunc

	answers  chan eventlog.Input
	inFlight int
	unstored []eventlog.Input // the answers that have been collected and are not yet in the log

	// childCtx is that of the children. The session's end does not cancel it, since each child must record its own end.
	childCtx       context.Context
	cancelChildren context.CancelFunc
	children       map[string]*driver
	dismissing     []string // the calls whose children have been told to end
	failure        error    // of a child's driver
}

// answerBuffer lets the answers that come during one commit share the next.
const answerBuffer = 8

func (e *effects) open(active context.Context) {
	e.active, e.answers = active, make(chan eventlog.Input, answerBuffer)
	e.childCtx, e.cancelChildren = context.WithCancel(active)
	e.ctx, e.cancel = context.WithCancel(active)
}

func (e *effects) start(run effect.Effect, masker *secret.Masker) {
	e.inFlight++
	run.Start(secret.WithMasker(e.ctx, masker), e.answers)
}

// abandon cancels the effects in flight, and lets new ones start. What the old ones still achieve is collected.
func (e *effects) abandon() {
	e.cancel()
	e.ctx, e.cancel = context.WithCancel(e.active)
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

// addChild counts a child's driver as an effect in flight, and returns the driver that its session had before, if any.
func (e *effects) addChild(child *driver) (earlier *driver) {
	if e.children == nil {
		e.children = map[string]*driver{}
	}
	e.inFlight++
	earlier, e.children[child.session] = e.children[child.session], child
	return earlier
}

// nudgeChildren has the children read their ancestors again, and forgets those that have finished.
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
	e.cancelChildren()
	e.cancel()
	for e.inFlight > 0 {
		e.collect(<-e.answers)
	}
}
