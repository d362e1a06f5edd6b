package runtime

import (
	"log/slog"
	"time"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
)

// Option configures a [Runtime] or an [Operator].
type Option func(*settings)

// settings are defined in package runtimeext, so that it can have options too.
type settings = runtimeext.Settings

// WithClock sets where the times of events come from. The default is [time.Now].
func WithClock(now func() time.Time) Option { return func(s *settings) { s.Now = now } }

// WithLogger sets where to report the errors that no caller waits for. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.Logger = logger } }

// OnDemand has a runtime drive only the sessions that it is asked about, and pick up none by itself.
func OnDemand() Option { return func(s *settings) { s.OnDemand = true } }

// Only has a runtime drive a session of its agent's name only if ours says so, as when a log holds sessions from
// elsewhere. ours must be true of the sessions that the runtime starts, and is not asked about children. It must be
// quick, be safe for concurrent use, and keep nothing of the state.
func Only(ours func(*projector.State) bool) Option {
	return func(s *settings) { s.Owns = func(state *fold.State) bool { return ours((*projector.State)(state)) } }
}

func settingsOf(options []Option) (settings, error) {
	s := settings{Now: time.Now, Logger: slog.Default(), Owns: func(*fold.State) bool { return true }}
	for _, option := range options {
		option(&s)
	}
	var err error
	s.Secrets, err = checkSecrets(s.Secrets)
	return s, err
}
