package shell_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell"
)

var (
	allowed, _   = shell.ParsePatterns("ls", "cat", "git status", "git push")
	forbidden, _ = shell.ParsePatterns("git push")
)

// FuzzCommand holds the analysis against an interpreter that runs nothing, and against itself in other surroundings.
func FuzzCommand(f *testing.F) {
	for _, command := range []string{
		"ls -l *.go | cat && git push", `if ls; then "git" pu\sh; fi 2>&1`, "(ls {a,b}; { cat <f; }) >/dev/null", "cat <<'E'\n$(rm x)\nE\nls # a \\\nls",
		`bash -lc 'sh -c "git push"'`, `env timeout 5 $'\x67it' status`, "! time command git {push,a} || ls <<<a", "ls $(git push) `rm x` >out",
		`echo "git push" | sudo -u a sh`, `find . -exec git -C a push \;`, "for a in b; do eval git push; done",
	} {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		pushes, harmless, err := judge(command)
		if err != nil {
			return
		}
		if harmless {
			var did deeds
			did.interpret(t.Context(), command)
			if len(did.other) > 0 || did.pushed && !pushes {
				t.Errorf("it passes runs_only, and runs is %v, but it pushes (%v) and does %q", pushes, did.pushed, did.other)
			}
		}
		if seen, passes, err := judge("git push\nrm x\n" + command); err == nil && (!seen || passes) {
			t.Errorf("it hides the lines before it: runs is %v, and runs_only %v", seen, passes)
		}
		if quoted, err := syntax.Quote(command, syntax.LangPOSIX); err == nil && !strings.HasPrefix(command, "-") {
			if seen, passes, err := judge("sh -c " + quoted); err == nil && (pushes && !seen || passes && !harmless) {
				t.Errorf("runs and runs_only are %v and %v, but under sh -c, %v and %v", pushes, harmless, seen, passes)
			}
		}
	})
}

func judge(command string) (runs, runsOnly bool, err error) {
	script, err := shell.Parse(command)
	if err == nil {
		runs, err = script.Runs(forbidden)
		runsOnly = script.RunsOnly(allowed, func(string) bool { return false })
	}
	return runs, runsOnly, err
}

// deeds are what a command would have done.
type deeds struct {
	mu     sync.Mutex // the parts of a pipeline run at once
	pushed bool
	other  []string
}

func (d *deeds) note(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.other = append(d.other, fmt.Sprintf(format, args...))
}

// interpret takes both sides of each && and if. No program is started, and every file is the null device.
func (d *deeds) interpret(ctx context.Context, command string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		d.note("parse: %v", err)
		return
	}
	for node := range syntax.Preorder(file) {
		if stmt, ok := node.(*syntax.Stmt); ok {
			stmt.Background = false // or it would outlast the run
		}
	}
	for _, status := range []string{"true", "false"} {
		runner, err := interp.New(interp.Env(expand.ListEnviron()), interp.OpenHandler(d.open),
			interp.ReadDirHandler2(func(context.Context, string) ([]fs.DirEntry, error) { return nil, nil }),
			interp.CallHandler(func(ctx context.Context, argv []string) ([]string, error) {
				d.call(ctx, argv)
				return []string{status}, nil
			}))
		if err != nil {
			panic(err)
		}
		_ = runner.Run(ctx, file) // the error is its exit status
	}
}

func (d *deeds) call(ctx context.Context, argv []string) {
	switch name := path.Base(argv[0]); {
	case argv[0] == "ls", argv[0] == "cat", len(argv) > 1 && argv[0] == "git" && argv[1] == "status":
	case len(argv) > 1 && argv[0] == "git" && argv[1] == "push":
		d.mu.Lock()
		defer d.mu.Unlock()
		d.pushed = true
	case len(argv) > 1 && slices.Contains([]string{"builtin", "command", "env", "exec", "nice", "time"}, name):
		d.call(ctx, argv[1:])
	case len(argv) > 2 && name == "timeout":
		d.call(ctx, argv[2:])
	case len(argv) == 3 && strings.HasSuffix(name, "sh") && strings.Contains(argv[1], "c"):
		d.interpret(ctx, argv[2])
	default:
		d.note("run %q", argv)
	}
}

func (d *deeds) open(_ context.Context, name string, flag int, _ os.FileMode) (io.ReadWriteCloser, error) {
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 && name != "/dev/null" {
		d.note("write %q", name)
	}
	return os.OpenFile(os.DevNull, os.O_RDWR, 0)
}
