// Command agentlog replays, imports and inspects the sessions of LLM agents.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

// exitCode is an error that has been reported already.
type exitCode int

const (
	exitFound        exitCode = 1 // a mismatch, damage, or with --check, a change
	exitBadInput     exitCode = 2
	exitInconclusive exitCode = 3
	exitInterrupted  exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	os.Exit(int(run(ctx, os.Args[1:], os.Stdout, os.Stderr)))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) exitCode {
	a := &app{stdout: stdout, stderr: stderr}
	root := &cobra.Command{
		Use:   "agentlog",
		Short: "Replay, import and inspect the sessions of LLM agents",
		Long: `agentlog keeps every action of an agent as an event, and replays recorded sessions
to show what another policy would have done to them.

A SOURCE is a log, a transcript file, or a folder searched for both. With none, it is the log.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.addFlags(root)
	root.AddCommand(a.replayCommand(), a.importCommand(), a.exportCommand(), a.listCommand(),
		a.statsCommand(), a.showCommand(), a.labelCommand(), a.verifyCommand())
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

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// needs is an argument check that says what is missing.
func needs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usageError(cmd, errors.New(cmd.Name()+" needs "+what))
		}
		return nil
	}
}

func (a *app) complain(err error) {
	p := new(screen.Page)
	p.Line(screen.Bad("agentlog: "), screen.Plain(strings.Join(strings.FieldsFunc(err.Error(), func(r rune) bool { return r == '\n' || r == '\t' }), " ")))
	_ = p.Print(a.stderr) // there is nowhere left to report to
}
