package steercmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/runtime"
)

// authorFlags say who makes a request, and why.
type authorFlags struct{ by, why string }

func (f *authorFlags) addTo(cmd *cobra.Command) {
	cli.AddByFlag(cmd, &f.by)
	cmd.Flags().StringVar(&f.why, "why", "", "record the `REASON`")
}

func (f *authorFlags) options() []runtime.RequestOption {
	return []runtime.RequestOption{cli.By(f.by), runtime.Because(f.why)}
}

// withoutWhy adds to the refusal of a reason that the request was refused with it, and how to get it through.
func withoutWhy(err error, request string) error {
	if errors.Is(err, runtime.ErrSecretsUnknown) {
		return fmt.Errorf("%w. Your %s was not recorded either, and it works without --why", err, request)
	}
	return err
}
