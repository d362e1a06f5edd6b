package cli

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/runtime"
)

// AddUnmaskedFlag gives a command that records messages or results the flag --allow-unmasked.
func (e *Env) AddUnmaskedFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&e.allowUnmasked, "allow-unmasked", false,
		"take text for a service's agent, although the agent's own secrets cannot be masked in it here")
}

// Masking returns the options of an operator that masks secrets, and obeys --allow-unmasked.
func (e *Env) Masking(secrets []string) []runtime.Option {
	options := []runtime.Option{runtime.WithSecrets(secrets...), runtime.WithSecrets(e.Log.Secrets()...)}
	if e.allowUnmasked {
		options = append(options, runtime.AllowUnmasked())
	}
	return options
}
