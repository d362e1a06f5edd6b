// Command agentlog runs LLM agents, steers them, and replays and inspects their sessions.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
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
	root := a.rootCommand()
	a.restrictOutput(root)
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
