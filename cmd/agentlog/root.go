package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func init() { cobra.EnableCommandSorting = false }

func (a *app) rootCommand() *cobra.Command {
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
				return a.printVersion()
			}
			return cmd.Help()
		},
	}
	root.Flags().BoolVar(&version, "version", false, "print the version")
	a.addFlags(root)
	addGroup(root, "Run", a.initCommand(), a.policiesCommand(), a.runCommand(), a.teamCommand(), a.resumeCommand(), a.forkCommand(), a.workerCommand())
	addGroup(root, "Steer", a.sendCommand(), a.approveCommand(), a.denyCommand(), a.resolveCommand(),
		a.pauseCommand(), a.cancelCommand(), a.amendCommand(), a.strikeCommand(), a.confirmCommand(), a.refuteCommand(), a.reviewCommand(), a.killCommand())
	addGroup(root, "Look", a.serveCommand(), a.listCommand(), a.showCommand(), a.explainCommand(), a.diffCommand(), a.tailCommand(), a.statsCommand(), a.labelCommand(), a.memoryCommand())
	addGroup(root, "Replay and keep", a.replayCommand(), a.compareCommand(), a.importCommand(), a.exportCommand(), a.otelCommand())
	addGroup(root, "Look after a log", a.whereCommand(), a.verifyCommand(), a.backupCommand(), a.pruneCommand(),
		a.rebuildCommand(), a.salvageCommand(), a.migrateCommand())
	root.AddCommand(a.completionCommand())
	root.SetHelpCommand(helpCommand())
	root.SetFlagErrorFunc(usageError)
	a.addCompletions(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// helpCommand takes the place of cobra's, which exits with 0 for a command that does not exist.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Describe a command",
		Example: "  agentlog help replay",
		Args:    operands(0, 1, ""),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
			for _, other := range cmd.Root().Commands() {
				if len(args) == 0 && other.IsAvailableCommand() {
					names = append(names, other.Name())
				}
			}
			return oneOf(names...)(cmd, args, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, err := cmd.Root().Find(args)
			if err != nil {
				return usageError(cmd.Root(), fmt.Errorf("there is no command %.80q", shownAs(args[0])))
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}
