package runtime

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Result is where a session stands when it has nothing more to do by itself.
// A session that stopped or failed is a Result, not an error: check Status.
type Result struct {
	Status projector.Status
	// StopReason is empty while the session waits or is paused.
	// Detail is what a control, a person or the model's error said.
	StopReason eventlog.StopReason
	Detail     string
	// Text is the model's answer, if its answer is what ended the work. While calls wait, it is the interim reply to the
	// user's latest message, if the agent makes those; if one could not be made, Detail says why.
	Text string
	// Value is the arguments, as JSON text, of the call to a tool that [Submits] or [Stops], if that ended it.
	Value   string
	Pending []projector.Pending
	// Turns and Spend are those of the whole session so far, without its children: see [projector.Descendants].
	Turns int
	Spend projector.Spend
}

// Send adds a user message to a session, which it starts if the id is new, and waits until the session has answered,
// stopped, or must wait for a person. A message sent during a turn reaches the model in the next.
//
// When ctx ends, the wait stops and the session goes on. The message may have been recorded by then, so send it with
// [Once] to be able to retry. If another runtime is driving the session, the error is an [eventlog.ErrBusy]; a worker
// of package cluster waits for that runtime instead.
func (rt *Runtime) Send(ctx context.Context, session, text string, options ...SendOption) (Result, error) {
	m, err := rt.newMessage(text, options)
	if err != nil {
		return Result{}, err
	}
	result, err := rt.pool.Send(ctx, session, m)
	return Result(result), err
}

// Post is [Runtime.Send] without the wait: it returns once the message is durable, whoever drives the session.
func (rt *Runtime) Post(ctx context.Context, session, text string, options ...SendOption) error {
	m, err := rt.newMessage(text, options)
	if err != nil {
		return err
	}
	return rt.pool.Post(ctx, session, m)
}

// Post adds a user message to a session that has started. The model gets it in its next turn.
func (o *Operator) Post(ctx context.Context, session, text string, options ...SendOption) error {
	m, err := o.newMessage(text, options)
	if err != nil {
		return err
	}
	return o.recorder.Record(ctx, session, m.Continue)
}

// Wait drives a session if it has work to do, and returns where it then stands.
func (rt *Runtime) Wait(ctx context.Context, session string) (Result, error) {
	result, err := rt.pool.Wait(ctx, session)
	return Result(result), err
}
