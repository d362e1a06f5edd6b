package guardcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/guard"
	"github.com/agentlog/agentlog/internal/guard/protect"
	"github.com/agentlog/agentlog/internal/guard/setup"
	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/userdir"
)

type hookCommand struct {
	env    *cli.Env
	policy string
	allow  bool
	wait   time.Duration
}

// newHookCommand returns the command that a client runs. A client takes exit code 2 as an objection to whatever it was
// about to do, and that includes ending its run. So even a usage error is answered in the form that the event needs.
func newHookCommand(env *cli.Env) *cobra.Command {
	c := &hookCommand{env: env}
	cmd := &cobra.Command{
		Use:    "hook claude-code|codex",
		Short:  "Judge one event of Claude Code or Codex, which is read from the standard input",
		Hidden: true,
		Long: `hook is what guard install has a client run. It records the event in the log, and prints the client's answer.
If it fails, a tool call is denied, and nothing else is held up.`,
		Example:           "  agentlog guard hook claude-code --policy coding.yaml",
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil }, // The log depends on the input.
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd, args, nil) },
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return c.run(cmd, cmd.Flags().Args(), err) })
	cmd.Flags().StringVar(&c.policy, "policy", "", "enforce the policy in this `FILE`, or a built-in one")
	cmd.Flags().BoolVar(&c.allow, "allow", false, "in Claude Code, run what the policy allows without the client's own prompt")
	cmd.Flags().DurationVar(&c.wait, "wait", guard.MaxWait, "in Codex, how long a call waits for approve or deny")
	return cmd
}

func (c *hookCommand) run(cmd *cobra.Command, args []string, usageErr error) error {
	client := ""
	if len(args) == 1 && (args[0] == clients.ClaudeCode || args[0] == clients.Codex) {
		client = args[0]
	}
	got := c.inTime(cli.UntilSignalled(cmd.Context()), cmd.InOrStdin(), client, cmp.Or(usageErr, c.check(client)))
	if got.Err != nil && got.Event == "" { // It may be a call, which both clients refuse on this exit code.
		return got.Err
	} else if got.Err != nil {
		got.Answer = guard.Failure(got.Event, redacted(got.Err))
	}
	if got.Answer.Decision != "" && client != "" {
		setup.NoteFailure(client, redacted(got.Err))
	}
	if message := got.Answer.OnTerminal(client, got.Event); message != "" {
		tellTerminal(message)
	}
	if message := got.Answer.OnExit(client, got.Event); message != "" {
		_, _ = fmt.Fprintln(c.env.Stderr, screen.Clean(message))
		return cli.ExitFound
	}
	if text := got.Answer.Encode(client, got.Event, c.allow); text != nil {
		if _, err := c.env.Stdout.Write(text); err != nil && got.Answer.Decision != "" {
			return err
		}
	}
	return nil
}

// redactedError is an error whose text has no password.
type redactedError struct{ cause error }

func (e redactedError) Error() string { return cli.Redact(e.cause.Error()) }
func (e redactedError) Unwrap() error { return e.cause }

func redacted(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{err}
}

func (c *hookCommand) check(client string) error {
	switch {
	case client == "":
		return errors.New("guard hook needs a client: claude-code or codex")
	case c.policy == "":
		return errors.New("guard hook needs --policy")
	case c.wait <= 0 || c.wait > guard.MaxWait:
		return fmt.Errorf("--wait must be more than 0, and at most %v", guard.MaxWait)
	case c.allow && !clients.Of(client).HookCanAsk:
		return errors.New("--allow works only in claude-code")
	}
	return nil
}

// inTime reads and handles the event, and returns before the client's own timeout whatever becomes of that work.
func (c *hookCommand) inTime(ctx context.Context, stdin io.Reader, client string, usageErr error) guard.Outcome {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(guard.Deadline, func() { cancel(errors.New("it ran out of time")) })
	defer deadline.Stop()
	waiting := func(message string) {
		deadline.Reset(c.wait + guard.Deadline/2)
		tellTerminal(message)
	}
	return guard.Within(ctx, func(named func(event string)) (guard.Answer, error) {
		data, readErr := io.ReadAll(io.LimitReader(stdin, guard.MaxInput+1))
		in, err := guard.ParseInput(data)
		named(in.Event)
		if err := cmp.Or(usageErr, readErr, err); err != nil || !slices.Contains(setup.Events(client), in.Event) {
			return guard.Answer{}, err
		}
		return c.handle(ctx, client, in, waiting)
	})
}

func (c *hookCommand) handle(ctx context.Context, client string, in *guard.Input, waiting func(string)) (guard.Answer, error) {
	cli.TuneGC()
	setup.NoteFired(client, in.Session)
	state, err := userdir.State()
	if err != nil {
		return guard.Answer{}, err
	}
	home, err := homeOf(filepath.Join(state, "guard", "sessions"), client, in)
	if err != nil {
		return guard.Answer{}, err
	}
	// The agent may have changed folder. The default log and relative paths are those of the folder where it began.
	_ = os.Chdir(home.Folder) // If that is gone, the client's own folder is the best guess.
	ref, policy, notice, err := enforcedPolicy(setup.PolicyFor(client, c.policy, home.Folder))
	if err != nil {
		return guard.Answer{}, err
	}
	if err := c.env.Log.Choose(); err != nil {
		return guard.Answer{}, err
	}
	log, err := c.env.Log.Share(ctx)
	if err != nil {
		return guard.Answer{}, fmt.Errorf("open the log: %w", err)
	}
	defer log.Close()
	logName := c.env.Log.Name
	if abs, err := filepath.Abs(logName); err == nil && !c.env.Log.IsDatabase() {
		logName = abs
	}
	g := &guard.Guard{
		Client: client, Policy: policy, Log: log, Folder: home.Folder, Spending: spendingFolder(state), Wait: c.wait,
		SeenFile: home.seenFile,
		Secrets:  slices.Concat(agentfile.EnvironmentKeys(), c.env.Log.Secrets(), credential.InFiles(home.Credentials)),
		Protect:  protect.Guard{Policy: ref, Log: logName}.Check, Notify: waiting, Now: time.Now, Sleep: sleep.For,
		Command: func(name string, operands []string, flags ...string) string {
			return view.CommandLine(name, operands, append(flags, "--log", logName)...)
		},
	}
	answer, err := g.Handle(ctx, in)
	if notice != "" && in.IsPrompt() {
		answer.ForUser = append(answer.ForUser, notice)
	}
	return answer, err
}

func spendingFolder(state string) string { return filepath.Join(state, "guard", "spending") }

// tellTerminal writes to the client's terminal, if it has one. Codex shows nothing that a hook prints until that ends.
func tellTerminal(message string) {
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = fmt.Fprintf(terminal, "\r\n%s\r\n", screen.Clean(message))
		_ = terminal.Close()
	}
}
