package runtime

import (
	"errors"

	"github.com/agentlog/agentlog/eventlog"
)

// reach tells a server that has gone away, which is worth waiting for, from one that was never there, as after a mistyped URL.
// It takes the outcome of a call, and returns an error that is [ModelError.Unreachable] only in the second case.
// A server was there if the session has had a reply, or if the runtime has heard from that model in any session.
func (rt *Runtime) reach(model string, hadReply bool, err error) error {
	classed, ok := errors.AsType[*ModelError](err)
	if !ok || !classed.Unreachable {
		if err == nil || ok {
			rt.reached.Store(model, true)
		}
		return err
	}
	if _, heard := rt.reached.Load(model); heard || hadReply {
		return &ModelError{Fault: eventlog.FaultPassing, RetryAfter: classed.RetryAfter, Err: err}
	}
	return err
}

// hadReply goes by what the session has spent, which a fork does not inherit: it may well have been given another server.
func (d *driver) hadReply() bool {
	spend := d.state.Spend()
	return spend.Usage != nil || spend.Unmetered > 0
}
