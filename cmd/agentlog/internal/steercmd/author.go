package steercmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/runtime"
)

// authorFlags say who makes a request, and why.
type authorFlags struct{ by, why string }

func (f *authorFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.by, "by", "", "record `WHO` asks (default: your user name)")
	cmd.Flags().StringVar(&f.why, "why", "", "record the `REASON`")
}

func (f *authorFlags) options() []runtime.RequestOption {
	return []runtime.RequestOption{runtime.By(cmp.Or(f.by, cli.UserName())), runtime.Because(f.why)}
}
