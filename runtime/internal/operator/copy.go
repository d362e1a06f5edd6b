package operator

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/fold"
)

// A session that was restored or imported is a copy, and a copy does nothing until a person here says so. So the first
// append to one is its amendment: an amendment that pauses it and withdraws its approvals.

// NoticeCopy has the log check whether it is a copy, which must happen before the first write. Later calls do nothing.
func (r *Recorder) NoticeCopy(ctx context.Context) error {
	if r.copyChecked.Load() {
		return nil
	}
	err := copymark.Detect(ctx, r.Log)
	r.copyChecked.Store(err == nil)
	return err
}

// tryAppend is appendEvents for a session that may be a copy. If the request to a copy records more than labels, it
// appends the amendment instead, and returns an [eventlog.ErrConflict] so that the request is made again after that.
func (r *Recorder) tryAppend(ctx context.Context, s *fold.State, input InputFunc) error {
	if err := s.ReadCopyMark(ctx, r.Log); err != nil {
		return err
	}
	amendment := s.CopyAmendment()
	if amendment == nil {
		return r.appendEvents(ctx, s, WithMark(input))
	}
	events, err := AfterCopyAmendment(input)(s)
	switch {
	case err != nil || len(events) == 0:
		return err
	case !slices.ContainsFunc(events, isNoLabel):
		return r.appendEvents(ctx, s, input)
	}
	if err := r.appendEvents(ctx, s, Always(eventlog.Event{Body: amendment})); err != nil {
		return err
	}
	return eventlog.ErrConflict
}

func isNoLabel(e eventlog.Event) bool {
	_, labels := e.Body.(*eventlog.Labelled)
	return !labels
}

// AfterCopyAmendment shows a request the state that a copied session will have once the amendment that pauses it is
// stored. Any other state is shown as it is.
func AfterCopyAmendment(input InputFunc) InputFunc {
	return func(s *fold.State) ([]eventlog.Event, error) {
		amended, err := s.AfterCopyAmendment()
		if err != nil {
			return nil, err
		}
		return input(amended)
	}
}

// WithMark records the log's copy mark in a new session, so that the session is not taken for one of those that were
// copied.
func WithMark(input InputFunc) InputFunc {
	return func(s *fold.State) ([]eventlog.Event, error) {
		events, err := input(s)
		if len(events) > 0 {
			if start, starts := events[0].Body.(*eventlog.Started); starts {
				start.Mark = s.CopyMark()
			}
		}
		return events, err
	}
}
