package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/tool/internal/tooltest"
	"github.com/agentlog/agentlog/runtime/tool/mcp"
)

// roleVariable makes the test binary a stdio server.
const roleVariable = "AGENTLOG_TEST_MCP_ROLE"

var check = tooltest.Check

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		goleak.VerifyTestMain(m)
	case "broken":
		fmt.Fprintln(os.Stderr, strings.Repeat("noise\n", 10_000)+"no such database")
		os.Exit(7)
	case "stubborn":
		_ = newServer().Run(context.Background(), &sdk.StdioTransport{})
		time.Sleep(time.Hour)
	default:
		_ = newServer().Run(context.Background(), &sdk.StdioTransport{})
	}
}

func stdio(role string) mcp.Server {
	return mcp.Server{Command: []string{tooltest.Must(os.Executable())}, Env: []string{roleVariable + "=" + role, "GORACE=atexit_sleep_ms=0"}}
}

func text(s string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: s}}}
}

func addTool(server *sdk.Server, name string, run func(ctx context.Context, args json.RawMessage) *sdk.CallToolResult) {
	tool := &sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
	server.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if result := run(ctx, request.Params.Arguments); result != nil {
			return result, nil
		}
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no such order"}
	})
}

func newServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 2})
	add := func(name string, run func() *sdk.CallToolResult) {
		addTool(server, name, func(context.Context, json.RawMessage) *sdk.CallToolResult { return run() })
	}
	addTool(server, "echo", func(_ context.Context, args json.RawMessage) *sdk.CallToolResult {
		return &sdk.CallToolResult{StructuredContent: args}
	})
	addTool(server, "hang", func(ctx context.Context, _ json.RawMessage) *sdk.CallToolResult {
		<-ctx.Done()
		return text("late")
	})
	add("fail", func() *sdk.CallToolResult {
		return &sdk.CallToolResult{IsError: true, Content: text("out of stock").Content}
	})
	add("refuse", func() *sdk.CallToolResult { return nil })
	add("env", func() *sdk.CallToolResult { return text(strings.Join(os.Environ(), "\n")) })
	add("pid", func() *sdk.CallToolResult { return text(fmt.Sprint(os.Getpid())) })
	add("spawn", func() *sdk.CallToolResult {
		sleeper := exec.CommandContext(context.Background(), "sleep", "600")
		sleeper.Stdout = os.Stdout
		check(sleeper.Start())
		return text(fmt.Sprint(sleeper.Process.Pid))
	})
	add("die", func() *sdk.CallToolResult {
		fmt.Fprintln(os.Stderr, "out of memory")
		os.Exit(3)
		return nil
	})
	return server
}

func handler(server *sdk.Server, options sdk.StreamableHTTPOptions) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &options)
}

// serve returns the URL of a loopback server.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// scripted serves the protocol with sessions, but answers tools/list and tools/call as no SDK would.
func scripted(t *testing.T, list string, call func(w http.ResponseWriter, r *http.Request, answer func(result string))) mcp.Server {
	return mcp.Server{URL: serve(t, scriptedHandler(list, call))}
}

func scriptedHandler(list string, call func(w http.ResponseWriter, r *http.Request, answer func(result string))) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.NewDecoder(r.Body).Decode(&request)
		answer := func(result string) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result)
		}
		switch request.Method {
		case "server/discover":
			w.WriteHeader(http.StatusBadRequest)
		case "initialize":
			w.Header().Set("Mcp-Session-Id", "one")
			answer(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"scripted"}}`)
		case "tools/list":
			answer(list)
		case "tools/call":
			call(w, r, answer)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

const oneTool = `{"tools":[{"name":"t"}]}`

func answering(result string) func(http.ResponseWriter, *http.Request, func(string)) {
	return func(_ http.ResponseWriter, _ *http.Request, answer func(string)) { answer(result) }
}

type rig struct {
	*testing.T
	*mcp.Client
}

func connect(t *testing.T, server mcp.Server) rig {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the client outlives it
	client, err := mcp.Connect(ctx, server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(client.Close()) })
	return rig{t, client}
}

func (r rig) call(tool, args string) tooltest.Result {
	return tooltest.Call(r.T, r.Tools(), tool, args)
}

func (r rig) expectDoubt(tool string, parts ...string) {
	r.Helper()
	_, err := r.Call(r.Context(), tool, "{}")
	expectError(r.T, err, true, parts...)
}

func (r rig) expectCertain(tool string, parts ...string) {
	r.Helper()
	_, err := r.Call(r.Context(), tool, "{}")
	expectError(r.T, err, false, parts...)
}

func expectError(t *testing.T, err error, inDoubt bool, parts ...string) {
	t.Helper()
	if err == nil || errors.Is(err, runtime.ErrInDoubt) != inDoubt {
		t.Fatalf("got %v, want an error for which being in doubt is %v", err, inDoubt)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%.500q lacks %q", err, part)
		}
	}
}
