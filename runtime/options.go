package runtime

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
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

// WithSecrets has texts replaced by [eventlog.Masked] before anything is stored or streamed, so the model
// never sees them either. Empty ones are ignored. They are also found when escaped for JSON or a URL, or inside base64.
// A new session whose id holds one is refused.
func WithSecrets(secrets ...string) Option {
	return func(s *settings) { s.Secrets = append(s.Secrets, secrets...) }
}

// OnDemand has a runtime drive only the sessions that it is asked about, and pick up none by itself.
func OnDemand() Option { return func(s *settings) { s.OnDemand = true } }

// Only has a runtime drive a session of its agent's name only if ours says so, as when a log holds sessions from
// elsewhere. ours must be true of the sessions that the runtime starts, and is not asked about children. It must be
// quick, be safe for concurrent use, and keep nothing of the state.
func Only(ours func(*projector.State) bool) Option {
	return func(s *settings) { s.Owns = func(state *fold.State) bool { return ours((*projector.State)(state)) } }
}

// minSecretSize refuses what would be masked all over ordinary text.
const minSecretSize = 4

func settingsOf(options []Option) (settings, error) {
	s := settings{Now: time.Now, Logger: slog.Default(), Owns: func(*fold.State) bool { return true }}
	for _, option := range options {
		option(&s)
	}
	s.Secrets = slices.DeleteFunc(s.Secrets, func(secret string) bool { return secret == "" })
	if slices.ContainsFunc(s.Secrets, func(secret string) bool { return len(secret) < minSecretSize }) {
		return s, eventlog.Invalid(fmt.Errorf("a secret of fewer than %d bytes cannot be masked", minSecretSize))
	}
	return s, nil
}
