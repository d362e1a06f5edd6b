package runtime

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Option configures a [Runtime] or an [Operator].
type Option func(*settings)

type settings struct {
	now        func() time.Time
	logger     *slog.Logger
	secrets    []string
	onDemand   bool
	dispatched bool
	ours       func(*fold.State) bool
	limits     *controls.Policy
}

// WithClock sets where the times of events come from. The default is [time.Now].
func WithClock(now func() time.Time) Option { return func(s *settings) { s.now = now } }

// WithLogger sets where to report what no caller waits for. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// WithSecrets has texts replaced by [eventlog.Masked] before anything is stored or streamed, so the model
// never sees them either. Empty ones are ignored. They are also found when escaped for JSON or a URL, or inside base64.
// A new session whose id holds one is refused.
func WithSecrets(secrets ...string) Option {
	return func(s *settings) { s.secrets = append(s.secrets, secrets...) }
}

// OnDemand has a runtime drive only the sessions that it is asked about, and pick up none by itself.
func OnDemand() Option { return func(s *settings) { s.onDemand = true } }

// Dispatched is for one of several runtimes that share a log, and that a queue hands sessions to, as package cluster does. It drives
// only what [Runtime.Drive] is called for. [Runtime.Send] and [Runtime.Wait] wait for whichever runtime does the work.
func Dispatched() Option { return func(s *settings) { s.onDemand, s.dispatched = true, true } }

// Only has a runtime take a session of its agent's name for its own only if ours says so, as when a log holds sessions
// from elsewhere. ours must hold for those that the runtime starts, and is not asked about children.
// It must be quick, safe for concurrent use, and keep nothing of the state.
func Only(ours func(*fold.State) bool) Option { return func(s *settings) { s.ours = ours } }

// LimitsFrom has a runtime take its system limits, and whether the agent gets read_output, from a policy other than the
// agent's. It is for a program that drives a single session, so that the session's amendments count for those too.
func LimitsFrom(p *policy.Policy) Option {
	return func(s *settings) { s.limits = (*controls.Policy)(p) }
}

// minSecretSize refuses what would be masked all over ordinary text.
const minSecretSize = 4

func settingsOf(options []Option) (settings, error) {
	s := settings{now: time.Now, logger: slog.Default(), ours: func(*fold.State) bool { return true }}
	for _, option := range options {
		option(&s)
	}
	s.secrets = slices.DeleteFunc(s.secrets, func(secret string) bool { return secret == "" })
	if slices.ContainsFunc(s.secrets, func(secret string) bool { return len(secret) < minSecretSize }) {
		return s, eventlog.Invalid(fmt.Errorf("a secret of fewer than %d bytes cannot be masked", minSecretSize))
	}
	return s, nil
}
