// Package guardcmd has the command "guard", with which Claude Code and Codex enforce a policy.
//
// A person runs install, uninstall and status, which change and read the client's settings. The client runs hook.
package guardcmd

import (
	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

// Commands returns the group's commands, in the order of the help.
func Commands(env *cli.Env) []*cobra.Command {
	guard := &cobra.Command{
		Use:   "guard",
		Short: "Have Claude Code or Codex enforce a policy",
		Long: `guard adds a hook to Claude Code or Codex, which judges each tool call by a policy before it runs. It can deny
a call, stop a loop and cap what is spent. What the policy allows still goes to the client's own checks.`,
		Example: "  agentlog guard install claude-code\n  agentlog guard status",
		Args:    cli.Args(0, 0, ""),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	guard.AddCommand(newInstallCommand(env), newUninstallCommand(env), newStatusCommand(env), newHookCommand(env))
	return []*cobra.Command{guard}
}
