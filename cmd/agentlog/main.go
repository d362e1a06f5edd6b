// Command agentlog runs LLM agents, steers them, and replays and inspects their sessions.
//
// This package only assembles the commands; root.go lists them. Each group of `agentlog --help` is a package under
// internal/: runcmd, steercmd, lookcmd, replaycmd and upkeepcmd. What all commands share is in internal/cli, whose
// overview says how to add one.
//
// The tests here run the built binary as a user would, and check the manual against it.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // A second interrupt then ends the process at once.
	os.Exit(int(run(ctx, os.Args[1:], os.Stdout, os.Stderr)))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) cli.ExitCode {
	env := cli.NewEnv(stdout, stderr)
	defer env.Sources.Close()
	root := rootCommand(env)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if code, reported := errors.AsType[cli.ExitCode](err); reported || err == nil {
		return code
	}
	if ctx.Err() != nil {
		return cli.ExitInterrupted
	}
	env.PrintError(err)
	return cli.ExitBadInput
}
