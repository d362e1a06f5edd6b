package runtime

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// noticeCopy has the log see whether it is a copy. It does that once, before the operator first writes.
func (o *Operator) noticeCopy(ctx context.Context) error {
	if o.noticed.Load() {
		return nil
	}
	err := eventlog.NoticeCopy(ctx, o.log)
	o.noticed.Store(err == nil)
	return err
}

// appendToCopy is [Operator.appendOnce] for a session that may be a copy. If the request records anything, the copy's
// arrival is appended first, and the error is an [eventlog.ErrConflict] so that the request is made again after it.
func (o *Operator) appendToCopy(ctx context.Context, s *fold.State, input inputFunc) error {
	if err := s.ReadMark(ctx, o.log); err != nil {
		return err
	}
	arrival := s.Arrival()
	if arrival == nil {
		return o.appendOnce(ctx, s, marking(input))
	}
	events, err := onceArrived(input)(s)
	switch {
	case err != nil || len(events) == 0:
		return err
	case !slices.ContainsFunc(events, isNoLabel):
		return o.appendOnce(ctx, s, input)
	}
	if err := o.appendOnce(ctx, s, always(eventlog.Event{Body: arrival})); err != nil {
		return err
	}
	return eventlog.ErrConflict
}

func isNoLabel(e eventlog.Event) bool {
	_, labels := e.Body.(*eventlog.Labelled)
	return !labels
}

// onceArrived makes a request of a copy as that will be after its arrival, when it is paused and has no approvals.
func onceArrived(input inputFunc) inputFunc {
	return func(s *fold.State) ([]eventlog.Event, error) {
		arrived, err := s.Arrived()
		if err != nil {
			return nil, err
		}
		return input(arrived)
	}
}

// marking has a session that starts record the log's mark, which says that the sessions before it are copies.
func marking(input inputFunc) inputFunc {
	return func(s *fold.State) ([]eventlog.Event, error) {
		events, err := input(s)
		if len(events) > 0 {
			if start, starts := events[0].Body.(*eventlog.Started); starts {
				start.Mark = s.Mark()
			}
		}
		return events, err
	}
}

// witness leaves evidence of the writes that are about to start, outside the log's content.
func (d *driver) witness(made []eventlog.Decision) {
	if slices.ContainsFunc(made, func(decision eventlog.Decision) bool {
		started, starts := decision.(*eventlog.CallStarted)
		return starts && started.Effect != eventlog.EffectRead
	}) {
		eventlog.Witness(d.rt.log)
	}
}
