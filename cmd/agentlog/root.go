package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/guardcmd"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/lookcmd"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/recordcmd"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/replaycmd"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/runcmd"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/steercmd"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/upkeepcmd"
)

func init() { cobra.EnableCommandSorting = false }

func rootCommand(env *cli.Env) *cobra.Command {
	var version bool
	root := &cobra.Command{
		Use:   "agentlog",
		Short: "Run LLM agents, steer them, and replay their sessions",
		Long: `agentlog runs an agent and keeps its every action as an event. It replays recorded sessions
to show what another policy would have done to them.

A SOURCE is a log (a file or a postgres:// URL), a transcript file, or a folder searched for both. With none, it is the log.

Exit codes: 0 done; 1 a mismatch, damage, with --check a change, or a run that stopped short; 2 bad usage or
unreadable input; 3 inconclusive; 4 the session waits; 130 interrupted.`,
		Example: `  agentlog init
  agentlog run --agent agent.yaml "Make the tests pass"
  agentlog replay --set budget.turns=20
  agentlog replay ~/.claude/projects --policy claude-code`,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if version {
				return printVersion(env)
			}
			return cmd.Help()
		},
	}
	root.Flags().BoolVar(&version, "version", false, "print the version")
	env.AddGlobalFlags(root)
	addGroup(root, "Run", runcmd.Commands(env))
	addGroup(root, "Record another program", recordcmd.Commands(env))
	addGroup(root, "Steer", steercmd.Commands(env))
	addGroup(root, "Look", lookcmd.Commands(env))
	addGroup(root, "Replay and keep", replaycmd.Commands(env))
	addGroup(root, "Guard other agents", guardcmd.Commands(env))
	addGroup(root, "Look after a log", upkeepcmd.Commands(env))
	root.AddCommand(completionCommand(env))
	root.SetHelpCommand(helpCommand())
	root.SetFlagErrorFunc(cli.UsageError)
	completer{env.Log}.addTo(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// helpCommand replaces cobra's own, which exits with 0 when asked about a command that does not exist.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Describe a command",
		Example: "  agentlog help replay",
		Args:    cli.Args(0, 1, ""),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
			for _, other := range cmd.Root().Commands() {
				if len(args) == 0 && other.IsAvailableCommand() {
					names = append(names, other.Name())
				}
			}
			return cli.OneOf(names...)(cmd, args, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, err := cmd.Root().Find(args)
			if err != nil {
				return cli.UsageError(cmd.Root(), fmt.Errorf("there is no command %.80q", cli.Redact(args[0])))
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}
