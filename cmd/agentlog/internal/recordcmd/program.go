package recordcmd

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/internal/procmark"
)

// The variables from which the providers' SDKs take their base URLs.
const (
	anthropicVariable = "ANTHROPIC_BASE_URL"
	openAIVariable    = "OPENAI_BASE_URL"
	// oldOpenAIVariable is read by LangChain and LiteLLM, which prefer it or fall back to it.
	oldOpenAIVariable = "OPENAI_API_BASE"
)

// The exit codes that a shell gives in the same cases.
const (
	exitCannotRun cli.ExitCode = 126
	exitNotFound  cli.ExitCode = 127
	exitSignalled cli.ExitCode = 128 // plus the signal's number
)

// baseVariables returns the NAME=VALUE pairs that point a program at two base URLs on one listener.
func baseVariables(anthropic, openAI string) []string {
	pairs := []string{anthropicVariable + "=" + anthropic, openAIVariable + "=" + openAI}
	if os.Getenv(oldOpenAIVariable) != "" {
		pairs = append(pairs, oldOpenAIVariable+"="+openAI)
	}
	proxied := slices.ContainsFunc([]string{"http_proxy", "https_proxy", "all_proxy"}, func(name string) bool {
		return os.Getenv(name) != "" || os.Getenv(strings.ToUpper(name)) != ""
	})
	listener, err := url.Parse(anthropic)
	if !proxied || err != nil {
		return pairs
	}
	// Most clients would send even a request for loopback to the proxy. They differ in which spelling they read.
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		if hosts := cmp.Or(os.Getenv(name), os.Getenv("NO_PROXY"), os.Getenv("no_proxy")); hosts != "*" {
			pairs = append(pairs, name+"="+strings.TrimPrefix(hosts+","+listener.Hostname(), ","))
		}
	}
	return pairs
}

// program is another program, which runs on agentlog's own terminal, input and output.
type program struct {
	args []string
	// variables are NAME=VALUE pairs, which are added to the environment.
	variables []string
	// origin marks the program's processes, if it is not zero.
	origin procmark.Origin
}

// run waits for the program, passes signals on to it, and returns its exit code. If the program cannot be started, run
// says so and returns a shell's code for that. An interrupt is the program's to handle, so ctx does not stop it.
func (p program) run(ctx context.Context, out *cli.Output) (code cli.ExitCode, started bool) {
	args := withCodexSetting(p.args, p.variables)
	cmd := exec.CommandContext(context.WithoutCancel(ctx), args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, out.Stdout, out.Stderr
	cmd.Env = slices.Concat(os.Environ(), p.variables, p.origin.Variables())

	// The signals stay caught after the program has ended, so that a late one does not cut short what is being stored.
	signals := make(chan os.Signal, len(passedSignals))
	for _, passed := range passedSignals {
		if !signal.Ignored(passed) { // Under nohup, the program must inherit that a signal is ignored.
			signal.Notify(signals, passed)
		}
	}
	if err := cmd.Start(); err != nil {
		out.PrintError(err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return exitNotFound, false
		}
		return exitCannotRun, false
	}
	p.origin.Stamp(cmd.Process.Pid)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case received := <-signals:
			if !isFromTerminal(received) {
				_ = cmd.Process.Signal(received) // This fails only if the program has just ended.
			}
		case err := <-ended:
			if cmd.ProcessState == nil { // The system could not say how the program ended.
				out.PrintError(err)
				return cli.ExitBadInput, true
			}
			if status, known := cmd.ProcessState.Sys().(syscall.WaitStatus); known && status.Signaled() {
				return exitSignalled + cli.ExitCode(status.Signal()), true
			}
			return cli.ExitCode(cmd.ProcessState.ExitCode()), true
		}
	}
}
