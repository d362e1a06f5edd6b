package operator

import (
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// askOfGuarded makes a request of a guarded session. Another program drives that, so it takes only the requests that its
// hook can carry out.
func askOfGuarded(s *fold.State, ask InputFunc) ([]eventlog.Event, error) {
	events, err := ask(s)
	if err != nil {
		return nil, err
	}
	for _, e := range events {
		switch b := e.Body.(type) {
		case *eventlog.Amended:
		case *eventlog.ApprovalGiven:
			if s.AsksInClient() {
				return nil, Guarded(s, "which asks about the call in its own prompt; answer it there")
			} else if b.Args != "" {
				return nil, Guarded(s, "which runs a call only with the model's arguments")
			}
		default:
			return nil, Guarded(s, "and takes only approve, deny and amend from here")
		}
	}
	return events, nil
}

// Guarded is the [ErrNotOurs] of a guarded session.
func Guarded(s *fold.State, why string) error {
	return fmt.Errorf("%w: %s runs in %s, %s", ErrNotOurs, s.Session(), s.Started().Origin.Format, why)
}
