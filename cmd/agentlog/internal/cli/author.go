package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/runtime"
)

// AddByFlag gives a command the flag --by, whose value is for [By].
func AddByFlag(cmd *cobra.Command, by *string) {
	cmd.Flags().StringVar(by, "by", "", "record `WHO` asks (default: your user name)")
}

// By names the author of a request or a message: who, or else the user.
func By(who string) runtime.AnyOption { return runtime.By(cmp.Or(who, UserName())) }
