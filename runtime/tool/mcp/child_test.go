//go:build unix

package mcp_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentlog/agentlog/runtime/tool/internal/tooltest"
	"github.com/agentlog/agentlog/runtime/tool/mcp"
)

func (r rig) pid() int { return tooltest.Must(strconv.Atoi(r.call("pid", "{}").Has())) }

func TestAServerInheritsOnlyTheKeysItIsGiven(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "hidden-by-name")
	t.Setenv("OPENAI_API_KEY", "hidden-by-name")
	t.Setenv("GITHUB_TOKEN", "hidden-by-name")
	t.Setenv("GATEWAY", "hidden-by-value")
	server := stdio("plain")
	server.Dir, server.Env, server.Secrets = t.TempDir(), append(server.Env, "OPENAI_API_KEY=given-on-purpose"), []string{"hidden-by-value"}
	if env := connect(t, server).call("env", "{}").Has("OPENAI_API_KEY=[masked secret]", "PWD="+server.Dir); strings.Contains(env, "GITHUB_TOKEN") ||
		strings.Contains(env, "ANTHROPIC_API_KEY") || strings.Contains(env, "GATEWAY") {
		t.Error("the server saw a key")
	}
}

func TestAFailedStartShowsTheEndOfStderr(t *testing.T) {
	_, err := mcp.Connect(t.Context(), stdio("broken"))
	expectError(t, err, false, "exit status 7", "no such database")
	if len(err.Error()) > 5<<10 {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
}

func TestLinesThatAreNoMessagesCountAsStderr(t *testing.T) {
	server := stdio("plain")
	server.Command = []string{"sh", "-c", `echo Listening; echo '{"level":30}'; echo '[1]'; exec "$0"`, server.Command[0]}
	r := connect(t, server)
	r.call("echo", `{"a":1}`).Is(`{"a":1}`)
	r.expectDoubt("die", "Listening", `{"level":30}`)
}

func TestConnectGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := mcp.Connect(ctx, mcp.Server{Command: []string{"sleep", "600"}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestCloseEndsTheWholeGroup(t *testing.T) {
	t.Parallel()
	r := connect(t, stdio("stubborn"))
	pid, child := r.pid(), r.call("spawn", "{}").Has()
	if group := tooltest.Must(syscall.Getpgid(pid)); group != pid {
		t.Errorf("the server %d is in the group %d", pid, group)
	}
	check(r.Close())
	tooltest.AwaitExit(t, strconv.Itoa(pid))
	tooltest.AwaitExit(t, child)
}

func TestADeadServerIsStartedAgainButNotForEver(t *testing.T) {
	t.Parallel()
	r := connect(t, stdio("plain"))
	child := r.call("spawn", "{}").Has() // it holds the server's output open
	r.expectDoubt("die", "exit status 3", "out of memory")
	tooltest.AwaitExit(t, child)

	pid := r.pid()
	check(syscall.Kill(pid, syscall.SIGKILL))
	tooltest.Await(t, "the server to be gone", func() bool { return syscall.Kill(pid, 0) != nil })
	if r.pid() == pid {
		t.Error("a dead server answered")
	}
	for range 4 {
		r.expectDoubt("die")
	}
	r.expectCertain("pid", "not sent", "keeps dying")
}

func TestATimeoutKeepsTheServerUnlessItHasStoppedReading(t *testing.T) {
	t.Parallel()
	server := stdio("plain")
	server.Timeout = 2 * time.Second
	r := connect(t, server)
	pid := r.pid()
	r.expectDoubt("hang", "timed out")
	if r.pid() != pid {
		t.Error("one slow call cost the server its life")
	}

	check(syscall.Kill(pid, syscall.SIGSTOP))
	_, err := r.Call(t.Context(), "echo", `{"a":"`+strings.Repeat("x", 2<<20)+`"}`)
	expectError(t, err, true, "timed out")
	if r.pid() == pid {
		t.Error("a stopped server answered")
	}
}

// Each script reads the first request, and is a server only if that was the older handshake.
func TestAnOlderServerNeedNotAnswerDiscovery(t *testing.T) {
	for name, upset := range map[string]string{
		"silent": `cat >/dev/null`,
		"exits":  `exit 1`,
		"no id":  `echo '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"what"}}'; cat >/dev/null`,
	} {
		t.Run(name, func(t *testing.T) {
			mcp.SetDiscoveryTimeout(t, 200*time.Millisecond)
			server := stdio("plain")
			server.Dir = t.TempDir()
			script := `read -r first; case $first in *server/discover*) echo asked >>marks; ` + upset + `;; *) { printf '%s\n' "$first"; cat; } | "$0";; esac`
			server.Command = []string{"sh", "-c", script, server.Command[0]}
			r := connect(t, server)
			pid := r.pid()
			check(syscall.Kill(-tooltest.Must(syscall.Getpgid(pid)), syscall.SIGKILL))
			tooltest.Await(t, "a new server", func() bool {
				now, err := r.Call(t.Context(), "pid", "{}")
				return err == nil && now != strconv.Itoa(pid)
			})
			if marks := string(tooltest.Must(os.ReadFile(filepath.Join(server.Dir, "marks")))); marks != "asked\n" {
				t.Errorf("over two starts, it was %q", marks)
			}
		})
	}
}
