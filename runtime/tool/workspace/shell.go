package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/process"
	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

const (
	maxShellOutput = 32 << 10
	// shellMargin leaves time to end a command before the runtime's own timeout would put the call in doubt.
	shellMargin = 10 * time.Second

	shellDescription = "Run a shell command in the workspace, and show its output and errors. Each call is a new shell, " +
		"with no input and no terminal. It is ended after %v. Background processes are ended when the command returns, " +
		"so start a server and use it in one command. Unless a person approves the command, it may be confined: it then " +
		"writes only in the workspace, in $TMPDIR (not /tmp) and in build caches, and cannot read the user's credentials."
)

type shellArgs struct {
	Command    string `json:"command" jsonschema:"The command line"`
	Unconfined bool   `json:"unconfined,omitempty" jsonschema:"Ask a person to approve running it outside the sandbox. Use this only after the sandbox has refused it"`
}

// command is a command line to run, and how.
type command struct {
	line string
	env  []string
	// approved is set if a person has approved it. It then has all the rights of this process.
	approved bool
	// mayAsk is set if the model can ask for approval, which it cannot do for a check.
	mayAsk bool
}

func (w *Workspace) shell(ctx context.Context, call runtime.Call, args shellArgs) (string, error) {
	output, err := w.run(ctx, command{line: args.Command, approved: call.Approved, mayAsk: true})
	if output == "" {
		output = clip.Note("", "The command succeeded, with no output.")
	}
	return output, err
}

// Check runs a command exactly as the shell tool runs one that nobody has approved, since a check usually runs code that
// the model has written. It returns nil if the command exits with 0, and otherwise an error with the exit status and the
// output. If ctx ended it, the error wraps ctx's. env adds variables, as NAME=VALUE.
func (w *Workspace) Check(ctx context.Context, line string, env ...string) error {
	_, err := w.run(ctx, command{line: line, env: env})
	return err
}

// CheckFor is [Workspace.Check] for a tool of your own whose call shows the command. If a person has approved the call,
// the command is not confined.
func (w *Workspace) CheckFor(ctx context.Context, call runtime.Call, line string) error {
	_, err := w.run(ctx, command{line: line, approved: call.Approved})
	return err
}

func (w *Workspace) run(ctx context.Context, c command) (string, error) {
	if strings.TrimSpace(c.line) == "" {
		return "", errors.New("the command is empty")
	}
	if procmark.Of(ctx).Call == "" { // a check is no call, but its processes must be found too
		ctx = procmark.WithCall(ctx, rand.Text())
	}
	controls := w.controlFiles()
	changedControls, err := controlfile.Watch(controls, procmark.Of(ctx).Call)
	if err != nil && slices.ContainsFunc(controls, w.contains) {
		changedControls()
		return "", fmt.Errorf("%w, since a change to the policy or agent file would go unnoticed: %w", process.ErrNotStarted, err)
	}
	output, err := w.execute(ctx, c)
	for _, file := range changedControls() {
		output = clip.Note(output, "%s", controlfile.Note(file))
	}
	if err != nil && output != "" {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return output, err
}

func (w *Workspace) contains(path string) bool { return holds(w.realDir, realpath.Of(path)) }

// execute returns the command's output with its secrets masked, also if the command fails.
func (w *Workspace) execute(ctx context.Context, c command) (output string, err error) {
	limited, cancel := context.WithTimeout(ctx, w.shellTimeout)
	defer cancel()
	cmd := process.Command(limited, w.dir, w.secrets, shellProgram(), "-c", "--", c.line)
	cmd.Env = slices.Concat(cmd.Env, w.env, c.env)
	start, confined := (*exec.Cmd).Start, !c.approved && w.confines()
	if confined {
		start = func(cmd *exec.Cmd) error { return w.startConfined(ctx, cmd) }
	}
	buffer := &clip.Buffer{Limit: maxShellOutput, Secrets: w.wholeSecrets()}
	leftovers, err := process.RunShell(limited, cmd, start, buffer)
	if errors.Is(err, process.ErrNotStarted) {
		return "", err
	}

	w.findSecrets() // the command may have written new ones
	output = w.found.mask(buffer.Text("To see them, send the output to a file, and read or search that."))
	if !c.approved {
		output = withoutPrivateKeys(output)
	}
	if confined && mayHaveBeenRefused(c.line, output, err) {
		output = clip.Note(output, "%s", refusalNote(c.mayAsk))
	}
	if note := withheldNote(cmd.Env, c.line, output, err != nil); note != "" {
		output = clip.Note(output, "%s", note)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("the command was ended: %w", ctx.Err())
	case err != nil && limited.Err() != nil:
		err = fmt.Errorf("the command timed out after %v and was ended; it may have done part of its work", w.shellTimeout)
	case leftovers:
		output = clip.Note(output, "What the command left running in the background was ended.")
	}
	return output, err
}

// shellProgram prefers bash, which is what models write.
func shellProgram() string {
	if _, err := exec.LookPath("bash"); err == nil {
		return "bash"
	}
	return "sh"
}
