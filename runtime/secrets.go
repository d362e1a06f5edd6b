package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime/internal/operator"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// WithSecrets has texts replaced by [eventlog.Masked] before anything is stored or streamed, so the model
// never sees them either. Empty ones are ignored. They are also found when escaped for JSON or a URL, or inside base64.
// A new session whose id holds one is refused.
func WithSecrets(secrets ...string) Option {
	return func(s *settings) { s.Secrets = append(s.Secrets, secrets...) }
}

// ErrSecretsUnknown refuses text for a session whose agent has [Agent.Secrets], in a process that does not have that
// agent. That is text for the model, a label, or a new condition or message for a rule. Any other request is recorded
// there without its reason. The error is also an [eventlog.ErrInvalid]. Make the request in the agent's own runtime, or
// see [AllowUnmasked].
var ErrSecretsUnknown = operator.ErrSecretsUnknown

func init() {
	runtimeext.RefusesText = func(ctx context.Context, o any, s *fold.State) bool {
		return o.(*Operator).recorder.RefusesText(ctx, s)
	}
}

// AllowUnmasked lets an operator record the text that it would refuse with [ErrSecretsUnknown], and the reasons that
// it would leave out. It still masks only the secrets that it is given.
func AllowUnmasked() Option { return func(s *settings) { s.AllowUnmasked = true } }

// AddSecrets is [WithSecrets] for secrets that are fetched later, such as a key that has been rotated. What has been
// stored already stays as it is. The latest 1,024 are kept, until the process ends.
func (o *Operator) AddSecrets(secrets ...string) error { return addSecrets(o.recorder.Masker, secrets) }

// AddSecrets is [Operator.AddSecrets] for a tool, a hook or a model that has just fetched a secret. ctx is the one that
// the code was given. If the session has a tenant, the secrets are masked in that tenant's sessions, and otherwise in
// all.
func AddSecrets(ctx context.Context, secrets ...string) error {
	masker := secret.MaskerOf(ctx)
	if masker == nil {
		return eventlog.Invalid(errors.New("AddSecrets needs the context that a runtime gave to a tool, a hook or a model"))
	}
	return addSecrets(masker, secrets)
}

func addSecrets(masker *secret.Masker, secrets []string) error {
	secrets, err := checkSecrets(secrets)
	if err == nil {
		masker.Add(secrets...)
	}
	return err
}

// minSecretSize refuses what would be masked all over ordinary text.
const minSecretSize = 4

// checkSecrets returns the secrets that are not empty.
func checkSecrets(secrets []string) ([]string, error) {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return s == "" })
	if slices.ContainsFunc(secrets, func(s string) bool { return len(s) < minSecretSize }) {
		return nil, eventlog.Invalid(fmt.Errorf("a secret of fewer than %d bytes cannot be masked", minSecretSize))
	}
	return secrets, nil
}
