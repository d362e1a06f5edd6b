package operator

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// InputFunc makes the inputs of a request for a session's state, or refuses the request. It is called again if the
// session moves on before they are stored.
type InputFunc func(*fold.State) ([]eventlog.Event, error)

// Always is the request whose inputs do not depend on the state.
func Always(events ...eventlog.Event) InputFunc {
	return func(*fold.State) ([]eventlog.Event, error) { return events, nil }
}

// NoInput is the request that records nothing, and fails if the session does not exist.
func NoInput(s *fold.State) ([]eventlog.Event, error) {
	if s.Head().Seq == 0 {
		return nil, fmt.Errorf("session %s: %w", s.Session(), eventlog.ErrNotFound)
	}
	return nil, nil
}

// CheckSessionID refuses an id that is not valid, or that names one of the log's own streams.
func CheckSessionID(session string) error {
	if strings.HasPrefix(session, eventlog.SystemPrefix) {
		return eventlog.Invalid(fmt.Errorf("session id %q: those that begin with %s are the log's own", session, eventlog.SystemPrefix))
	}
	return eventlog.CheckSessionID(session)
}
