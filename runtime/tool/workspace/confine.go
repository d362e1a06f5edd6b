package workspace

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/sandbox"
)

func refusalNote(mayAsk bool) string {
	const why = "Nobody approved this command, so it ran in a sandbox, which may be what refused it. There it writes only in the " +
		"workspace, in $TMPDIR and in build caches, and cannot read credentials. "
	if mayAsk {
		return why + `If it must do more, call shell again with "unconfined": true, which asks a person for approval.`
	}
	return why + "A person can list more paths under sandbox in the agent file."
}

// Sandbox says how the commands that no person has approved are confined here.
func (w *Workspace) Sandbox() eventlog.Sandbox {
	switch {
	case w.noSandbox:
		return eventlog.SandboxOff
	case !sandbox.Available():
		return eventlog.SandboxUnavailable
	}
	return eventlog.SandboxLandlock
}

func (w *Workspace) confines() bool { return w.Sandbox() == eventlog.SandboxLandlock }

// holdUnconfined is the shell's validator. It holds a command that asks to run unconfined until a person approves it.
func (w *Workspace) holdUnconfined(_ context.Context, _ runtime.Call, args shellArgs) error {
	if args.Unconfined {
		return runtime.Hold("The model asks to run it outside the sandbox.")
	}
	return nil
}

func (w *Workspace) startConfined(ctx context.Context, cmd *exec.Cmd) error {
	temp, err := w.temp.make()
	if err != nil {
		return fmt.Errorf("it has no temporary folder: %w", err)
	}
	// An SSH agent signs with the user's keys. Java takes its temporary folder from no variable of its own.
	cmd.Env = slices.DeleteFunc(cmd.Env, func(pair string) bool {
		return strings.HasPrefix(pair, "SSH_AUTH_SOCK=") && !slices.Contains(w.env, pair)
	})
	cmd.Env = append(cmd.Env, "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp,
		"JAVA_TOOL_OPTIONS="+strings.TrimSpace(os.Getenv("JAVA_TOOL_OPTIONS")+" -Djava.io.tmpdir="+temp))
	settings, err := w.sandbox.PackageSettings(temp)
	if err != nil {
		return err
	}
	cmd.Env = append(settings, cmd.Env...) // of two with one name, the later counts
	return w.sandbox.Start(cmd, temp, logFile(ctx))
}

// Only the confined program learns that Landlock refused it something, so these patterns match how programs report
// that.
var (
	refusal = regexp.MustCompile(`(?i)permission denied|operation not permitted|cross-device link|access (is )?denied|\bE(ACCES|PERM)\b`)
	// errorLine is narrower, since a command that succeeds may only be showing a file that has those words.
	errorLine = regexp.MustCompile(`(?im)(: |\] )(permission denied|operation not permitted)($|[,:] )`)
)

// mayHaveBeenRefused reports whether the sandbox may be why a command failed. That includes a command that discarded
// its error output.
func mayHaveBeenRefused(line, output string, err error) bool {
	if err == nil {
		return errorLine.MatchString(output)
	}
	return refusal.MatchString(output) || output == "" && strings.Contains(line, "/dev/null")
}

// tempFolder is the temporary folder of confined commands. The system's folder is shared, and may hold anyone's files.
type tempFolder struct {
	mu   sync.Mutex
	path string
}

// make returns the folder, and makes a new one if there is none or it has been cleared away.
func (t *tempFolder) make() (path string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if info, statErr := os.Lstat(t.path); statErr != nil || !info.IsDir() {
		t.path, err = os.MkdirTemp("", "agentlog-")
	}
	return t.path, err
}

func (t *tempFolder) remove() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = os.RemoveAll(t.path) // the system clears whatever a command has made read-only
}
