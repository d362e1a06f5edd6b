package cli

import (
	"sync"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime"
)

// AddUnmaskedFlag gives a command that records a person's text the flag --allow-unmasked.
func (e *Env) AddUnmaskedFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&e.allowUnmasked, "allow-unmasked", false,
		"take text for a service's agent, although the agent's own secrets cannot be masked in it here")
}

// Masking returns the options of an operator that masks secrets, and obeys --allow-unmasked. The operator warns
// once if it leaves a reason out.
func (e *Env) Masking(secrets []string) []runtime.Option {
	options := []runtime.Option{runtime.WithSecrets(secrets...), runtime.WithSecrets(e.Log.Secrets()...)}
	warn := sync.OnceFunc(func() {
		e.Warn("agentlog: the reason is left out, since an agent has secrets that only its own service can mask. " +
			"To have a reason kept, give it through that service, or add --allow-unmasked if it holds none of them.")
	})
	options = append(options, func(s *runtimeext.Settings) { s.OnReasonLeftOut = warn })
	if e.allowUnmasked {
		options = append(options, runtime.AllowUnmasked())
	}
	return options
}
