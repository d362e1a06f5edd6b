// Command agentlog runs LLM agents, steers them, and replays and inspects their sessions.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
)

// exitCode is an error that has been reported already.
type exitCode int

const (
	exitFound        exitCode = 1 // a mismatch, damage, with --check a change, or a run that stopped short
	exitBadInput     exitCode = 2
	exitInconclusive exitCode = 3
	exitWaiting      exitCode = 4
	exitInterrupted  exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	os.Exit(int(run(ctx, os.Args[1:], os.Stdout, os.Stderr)))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) exitCode {
	a := &app{stdout: stdout, stderr: stderr, urls: map[string]string{}}
	defer a.opened.close() //nolint:errcheck // they were only read
	root := &cobra.Command{
		Use:   "agentlog",
		Short: "Run LLM agents, steer them, and replay their sessions",
		Long: `agentlog runs an agent and keeps its every action as an event. It replays recorded sessions
to show what another policy would have done to them.

A SOURCE is a log (a file or a postgres:// URL), a transcript file, or a folder searched for both. With none, it is the log.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.addFlags(root)
	cobra.EnableCommandSorting = false
	addGroup(root, "Run", a.initCommand(), a.runCommand(), a.teamCommand(), a.resumeCommand(), a.forkCommand(), a.workerCommand())
	addGroup(root, "Steer", a.sendCommand(), a.approveCommand(), a.denyCommand(), a.resolveCommand(),
		a.pauseCommand(), a.cancelCommand(), a.amendCommand(), a.strikeCommand(), a.confirmCommand(), a.refuteCommand(), a.killCommand())
	addGroup(root, "Look", a.serveCommand(), a.listCommand(), a.showCommand(), a.explainCommand(), a.diffCommand(), a.tailCommand(), a.statsCommand(), a.labelCommand(), a.memoryCommand())
	addGroup(root, "Replay and keep", a.replayCommand(), a.compareCommand(), a.importCommand(), a.exportCommand(), a.otelCommand())
	addGroup(root, "Look after a log", a.verifyCommand(), a.backupCommand(), a.pruneCommand(), a.rebuildCommand(), a.salvageCommand())
	root.SetFlagErrorFunc(usageError)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if code, reported := errors.AsType[exitCode](err); reported || err == nil {
		return code
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	a.complain(err)
	return exitBadInput
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
