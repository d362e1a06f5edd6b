package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/internal/sorting"
)

var completionScripts = map[string]func(root *cobra.Command, to io.Writer) error{
	"bash":       func(root *cobra.Command, to io.Writer) error { return root.GenBashCompletionV2(to, true) },
	"zsh":        (*cobra.Command).GenZshCompletion,
	"fish":       func(root *cobra.Command, to io.Writer) error { return root.GenFishCompletion(to, true) },
	"powershell": (*cobra.Command).GenPowerShellCompletionWithDesc,
}

type completionDocument struct {
	Script string `json:"script"`
}

func completionCommand(env *cli.Env) *cobra.Command {
	const shells = "bash, zsh, fish or powershell"
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a script by which " + shells + " completes commands, flags and ids",
		Long:  "Load the script in the shell's start-up file. bash needs its package bash-completion, and zsh needs compinit.",
		Example: `  source <(agentlog completion bash)
  agentlog completion zsh > "${fpath[1]}/_agentlog"
  agentlog completion fish > ~/.config/fish/completions/agentlog.fish`,
		Args:      cli.Args(1, 1, shells),
		ValidArgs: sorting.Keys(completionScripts),
		RunE: func(cmd *cobra.Command, args []string) error {
			write := completionScripts[args[0]]
			if write == nil {
				return cli.UsageError(cmd, fmt.Errorf("the shell is %s, not %.40q", shells, cli.Redact(args[0])))
			}
			if !env.JSON {
				return write(cmd.Root(), env.Stdout)
			}
			var script strings.Builder
			if err := write(cmd.Root(), &script); err != nil {
				return err
			}
			return screen.PrintJSON(env.Stdout, completionDocument{script.String()})
		},
	}
}
