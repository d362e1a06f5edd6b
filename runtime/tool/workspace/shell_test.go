//go:build unix

package workspace_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/runtime/tool/internal/tooltest"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

func TestShell(t *testing.T) {
	r := newRig(t, nil)
	r.shell("pwd; echo err >&2; echo out").Is(r.dir + "\nerr\nout\n")
	r.shell("cat").Is("[The command succeeded, with no output.]")
	r.shell("echo why; exit 3").Fails("exit status 3\nwhy\n")
	r.shell("kill -9 $$").Fails("signal: killed")
	r.shell("-x").Fails("not found")
	r.shell(": </dev/tty").Fails("/dev/tty")
	r.shell(" ").Fails("empty")
	r.shell("a\x00").Fails("not started")
}

func TestCheck(t *testing.T) {
	r := newRig(t, files{"there": ""})
	if err := r.Check(t.Context(), "test -f there"); err != nil {
		t.Error(err)
	}
	if err := r.Check(t.Context(), "echo 2 tests failed; exit 1"); err == nil || err.Error() != "exit status 1\n2 tests failed\n" {
		t.Errorf("got %q", err)
	}
}

func TestLongOutputKeepsWholeLinesFromBothEnds(t *testing.T) {
	text := newRig(t, nil).shell("seq -f 'line-%06g' 200000").Has("line-000001\n", "line-200000\n")
	if form := regexp.MustCompile(`^(line-\d{6}\n)+\[\d+ bytes are left out.*file.*\]\n(line-\d{6}\n)+$`); len(text) > 33<<10 || !form.MatchString(text) {
		t.Errorf("got %d bytes, with %q in the middle", len(text), text[len(text)/2-100:len(text)/2+100])
	}
}

func TestACutNeverSplitsASecret(t *testing.T) {
	const secret = "sk-0123456789-abcdefghij"
	r := newRig(t, files{"f": strings.Repeat(secret, 10_000)}, workspace.Secrets(secret))
	for _, result := range []tooltest.Result{r.shell("cat f"), r.read("f"), r.call("search", args{"pattern": "j$"})} {
		if rest := strings.ReplaceAll(result.Has(secret), secret, ""); strings.Contains(rest, "sk-") || strings.Contains(rest, "hij") {
			t.Errorf("part of the secret is in %q", rest)
		}
	}
}

func TestCommandsInheritNoKeys(t *testing.T) {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "GOOGLE_API_KEY", "AGENTLOG_TOKEN",
		"AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "PGPASSWORD"} {
		t.Setenv(name, "hidden-by-name")
	}
	t.Setenv("GATEWAY", "https://user:hidden-by-value@gateway")
	t.Setenv("PLACEHOLDER", "e")
	t.Setenv("OPENAI_BASE_URL", "kept")
	t.Setenv("BLANK", "")
	r := newRig(t, nil, workspace.Secrets("hidden-by-value", "e", ""))
	r.shell("env >seen") // what the model is shown is masked anyway
	env := r.content("seen")
	if !strings.Contains(env, "OPENAI_BASE_URL=kept") || !strings.Contains(env, "BLANK=") || !strings.Contains(env, "PATH=") {
		t.Error("the command lacks an ordinary variable")
	}
	if strings.Contains(env, "hidden-by") || strings.Contains(env, "PLACEHOLDER") {
		t.Error("the command saw a key")
	}
}

// stubborn starts a child that ignores SIGTERM, and notes its id in the file pid.
const stubborn = "trap '' TERM; sleep 600 & echo $! >new; mv new pid; "

func TestATimeoutIsAnOrdinaryErrorAndEndsTheGroup(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, workspace.ShellTimeout(2*time.Second))
	r.shell(stubborn+"echo so far; wait").Fails("timed out after 2s", "so far")
	tooltest.AwaitExit(t, r.content("pid"))
}

func TestCancellingEndsTheGroup(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- r.Check(ctx, stubborn+"wait") }()
	tooltest.Await(t, "the command to start", func() bool {
		_, err := os.Stat(r.path("pid"))
		return err == nil
	})
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	tooltest.AwaitExit(t, r.content("pid"))
}

func TestBackgroundChildrenEndWithTheCommand(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.shell(stubborn + "echo started").Is("started\n[What the command left running in the background was ended.]")
	tooltest.AwaitExit(t, r.content("pid"))
}

func TestChildrenInGroupsOfTheirOwnEndToo(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, workspace.ShellTimeout(2*time.Second))
	const apart = "set -m; " + stubborn // job control gives each job a group, as timeout gives itself one
	r.shell(apart).Has("was ended")
	tooltest.AwaitExit(t, r.content("pid"))
	r.shell(apart + "wait").Fails("timed out")
	tooltest.AwaitExit(t, r.content("pid"))
}
