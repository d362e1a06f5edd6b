package steercmd

import (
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
