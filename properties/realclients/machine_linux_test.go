package realclients

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds each run of a program. It is long, so that a busy machine fails no test.
const patience = 5 * time.Minute

// machine stands for one user's computer: a home, a project folder, a temporary folder and a few variables.
type machine struct {
	t             *testing.T
	home, project string
	// env is the whole environment of each program. Of two entries with one name, the later counts.
	env []string
}

func newMachine(t *testing.T) *machine {
	root := must(os.MkdirTemp("", "machine")) // TestMain removes it, once no client's helper process can write there
	m := &machine{t: t, home: filepath.Join(root, "home"), project: filepath.Join(root, "project")}
	temporary := filepath.Join(root, "tmp")
	for _, dir := range []string{m.home, m.project, temporary} {
		check(os.Mkdir(dir, 0o700))
	}
	m.env = []string{
		"HOME=" + m.home, "TMPDIR=" + temporary, "PATH=" + filepath.Dir(agentlog) + ":" + os.Getenv("PATH"),
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "OPENAI_AGENTS_DISABLE_TRACING=1",
	}
	return m
}

// write makes a file, with the folders above it.
func (m *machine) write(path, text string) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(text), 0o600))
}

// outcome is how a program ended.
type outcome struct {
	stdout, stderr string
	code           int
}

// command makes the command for a program in the project folder. When ctx ends, all its processes are killed.
func (m *machine) command(ctx context.Context, command ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = m.project, m.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second // a process that the program leaves behind may keep its output open
	return cmd
}

// start starts a program, and returns the function that waits for its end.
func (m *machine) start(command ...string) (wait func() outcome) {
	ctx, cancel := context.WithTimeout(m.t.Context(), patience)
	var stdout, stderr strings.Builder
	cmd := m.command(ctx, command...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	check(cmd.Start())
	return func() outcome {
		m.t.Helper()
		defer cancel()
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() < 0 {
			m.t.Fatalf("%q: %v\n%s%s", command, errors.Join(err, ctx.Err()), &stdout, &stderr)
		}
		return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

func (m *machine) run(command ...string) outcome {
	m.t.Helper()
	return m.start(command...)()
}

// succeed runs a program that must exit with 0, and returns its output.
func (m *machine) succeed(command ...string) string {
	m.t.Helper()
	got := m.run(command...)
	if got.code != 0 {
		m.t.Fatalf("%q exited with %d:\n%s%s", command, got.code, got.stdout, got.stderr)
	}
	return got.stdout
}
