//go:build linux

package leaks_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/team"
	"github.com/agentlog/agentlog/runtime/tool/mcp"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

// background starts an orphan, a job in a group of its own and a plain child, and then leaves a mark.
const background = "(sleep 600 &); set -m; sleep 600 & set +m; sleep 600 & touch begun"

func shellArgs(command string) string { return fmt.Sprintf(`{"command":%q}`, command) }

func TestARuntimeInACommand(t *testing.T) {
	for name, command := range map[string]string{"that heeds SIGTERM": background + "; wait", "that ignores it": "trap '' TERM; " + background + "; wait"} {
		t.Run(name, func(t *testing.T) {
			log, dir := openLog(t), t.TempDir()
			defer nothingOutlives(t)()
			files := must(workspace.Open(dir))
			closeAmidst(t, log, calling("shell", shellArgs(command), files.Tools()...), func(*runtime.Runtime) { awaitFile(t, filepath.Join(dir, "begun")) })
			check(files.Close())
		})
	}
}

func TestEachToolOfAWorkspace(t *testing.T) {
	log := openLog(t)
	defer nothingOutlives(t)()
	files := must(workspace.Open(t.TempDir()))
	script := []runtime.Reply{
		runtimetest.Call("write_file", `{"path":"a/b","content":"one"}`), runtimetest.Call("edit_file", `{"path":"a/b","old_string":"one","new_string":"two"}`),
		runtimetest.Call("read_file", `{"path":"a/b"}`), runtimetest.Call("read_file", `{"path":"a"}`), runtimetest.Call("write_file", `{"path":"a","content":""}`),
		runtimetest.Call("list_files", `{}`), runtimetest.Call("search", `{"pattern":"two"}`),
		runtimetest.Call("shell", shellArgs("exec >&- 2>&-; "+background)), runtimetest.Call("shell", `{"command":"a\u0000"}`), runtimetest.Say("Done."),
	}
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{Name: "a", Policy: allowAll, Tools: files.Tools(), Model: runtimetest.Script(script...)}))
	must(rt.Send(t.Context(), "s", "Begin."))
	check(errors.Join(files.Check(t.Context(), "grep two a/b && test -e begun"), rt.Close(), files.Close()))
}

func TestATeamInACommand(t *testing.T) {
	log, dir, state := openLog(t), t.TempDir(), t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	defer nothingOutlives(t)()
	crew := must(team.Open(log, team.Config{
		Workspace: dir, Policy: allowAll,
		Planner:   runtime.Agent{Model: runtimetest.Script(runtimetest.Call("submit_plan", `{"features":[{"description":"a","criteria":["b"]}]}`))},
		Generator: runtime.Agent{Model: runtimetest.Script(runtimetest.Call("shell", shellArgs(background+"; wait")))},
		Evaluator: runtime.Agent{Model: runtimetest.Script()},
	}))
	closeAmidst(t, log, crew.Agent(), func(*runtime.Runtime) {
		until(t, "the command to begin in the worktree", func() bool {
			return len(must(filepath.Glob(filepath.Join(state, "agentlog/teams/*/work/*/begun")))) > 0
		})
	})
	check(crew.Close())
}

// serveMCPArgument makes the test binary a stdio server.
const serveMCPArgument = "serve-mcp"

// stallingServer has one tool, wait, which leaves a mark in dir and goes on until it is cancelled or the server's life ends.
func stallingServer(life context.Context, dir string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "wait"}, func(ctx context.Context, _ *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, struct{}, error) {
		check(os.WriteFile(filepath.Join(dir, "called"), nil, 0o600))
		select {
		case <-ctx.Done():
		case <-life.Done():
		}
		return nil, struct{}{}, context.Canceled
	})
	return server
}

func serveMCP() {
	_ = stallingServer(context.Background(), ".").Run(context.Background(), &sdk.StdioTransport{}) // it ends with its input
}

// closeInCall closes a client under its call, which is then in doubt.
func closeInCall(t *testing.T, log eventlog.Log, server mcp.Server, dir string) {
	client := must(mcp.Connect(t.Context(), server))
	rt := must(runtime.Open(t.Context(), log, calling("wait", "{}", client.Tools()...)))
	check(rt.Post(t.Context(), "s", "Begin."))
	awaitFile(t, filepath.Join(dir, "called"))
	check(client.Close())
	if result := must(rt.Wait(t.Context(), "s")); len(result.Pending) != 1 {
		t.Errorf("the call was not under way: %+v", result)
	}
	check(rt.Close())
}

func TestAnMCPCommandInACall(t *testing.T) {
	log, dir := openLog(t), t.TempDir()
	defer nothingOutlives(t)()
	command := []string{"bash", "-c", "{ " + background + `; } >/dev/null 2>&1; exec "$@"`, "bash", must(os.Executable()), serveMCPArgument}
	closeInCall(t, log, mcp.Server{Command: command, Dir: dir, Env: []string{"GORACE=atexit_sleep_ms=0"}}, dir)
}

func TestAnMCPConnectionInACall(t *testing.T) {
	log, dir := openLog(t), t.TempDir()
	life, end := context.WithCancel(t.Context())
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return stallingServer(life, dir) }, &sdk.StreamableHTTPOptions{Stateless: true})
	server := httptest.NewServer(handler)
	defer server.Close()
	defer nothingOutlives(t)()
	defer end() // the server's goroutines are in this process too
	closeInCall(t, log, mcp.Server{URL: server.URL}, dir)
}

func TestAnMCPServerThatCannotBeReached(t *testing.T) {
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	defer nothingOutlives(t)()
	for name, server := range map[string]mcp.Server{
		"no program": {Command: []string{filepath.Join(t.TempDir(), "missing")}},
		"an exit":    {Command: []string{"bash", "-c", "exec >&- 2>&-; " + background}, Dir: t.TempDir()},
		"a refusal":  {URL: refusing.URL},
	} {
		_, err := mcp.Connect(t.Context(), server)
		expectError(t, "connecting to "+name, err)
	}
}
