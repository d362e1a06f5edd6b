package runtime

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
)

// Kill turns on the kill switch of the whole log. Once it returns, no session records the start of a model call or a
// tool that then runs. Each session that has work to do ends as if cancelled, with the reason [eventlog.StopKilled],
// until [Operator.LiftKill].
func (o *Operator) Kill(ctx context.Context, options ...RequestOption) error {
	return o.setKill(ctx, true, options)
}

// LiftKill lets sessions run again. Those that the switch has ended stay so until they are resumed.
func (o *Operator) LiftKill(ctx context.Context, options ...RequestOption) error {
	return o.setKill(ctx, false, options)
}

// Killed returns the event that turned the log's kill switch on, or nil if the switch is off.
func (o *Operator) Killed(ctx context.Context) (*eventlog.KillSwitched, error) {
	return o.recorder.Kill.Read(ctx)
}

func (o *Operator) setKill(ctx context.Context, on bool, options []RequestOption) error {
	author, err := authorOf(options)
	if err != nil {
		return err
	}
	return o.recorder.SetKill(ctx, on, author)
}
