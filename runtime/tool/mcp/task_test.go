package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/runtime/tool/mcp"
)

const (
	runsTasks = `{"tools":{},"tasks":{"cancel":{},"requests":{"tools":{"call":{}}}}}`
	taskTools = `{"tools":[{"name":"must","execution":{"taskSupport":"required"}},{"name":"may","execution":{"taskSupport":"optional"}}]}`
	report    = `"result":{"content":[{"type":"text","text":"the report"}]}`
	// lose stands for an answer that never comes.
	lose = "lose"
)

func state(status string) string {
	return fmt.Sprintf(`"result":{"taskId":"t1","status":%q,"statusMessage":"it is %[1]s","pollInterval":1}`, status)
}

func refusal(message string) string {
	return fmt.Sprintf(`"error":{"code":-32602,"message":%q}`, message)
}

// taskServer speaks version 2025-11-25. It answers the questions about its task from a script, whose last entry repeats.
type taskServer struct {
	capabilities string
	script       []string

	mu    sync.Mutex
	asked []string
}

func (s *taskServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name, TaskID string
			Arguments    struct{ Topic string }
			Task         *struct{ TTL int }
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	s.mu.Lock()
	defer s.mu.Unlock()
	var answer string
	switch p := request.Params; request.Method {
	case "server/discover":
		w.WriteHeader(http.StatusBadRequest)
		return
	case "initialize":
		answer = `"result":{"protocolVersion":"2025-11-25","serverInfo":{"name":"tasks"},"capabilities":` + s.capabilities + `}`
	case "tools/list":
		answer = `"result":` + taskTools
	case "tools/call":
		s.asked = append(s.asked, "call")
		switch {
		case p.Name == "may" && p.Task == nil:
			answer = report
		case p.Name == "must" && p.Task != nil && p.Task.TTL > 0 && p.Arguments.Topic == "tea":
			answer = `"result":{"task":{"taskId":"t1","status":"working","pollInterval":1}}`
		default:
			answer = refusal("no such call")
		}
	case "tasks/get", "tasks/result", "tasks/cancel":
		s.asked = append(s.asked, strings.TrimPrefix(request.Method, "tasks/"))
		if answer = s.script[0]; p.TaskID != "t1" {
			answer = refusal("no such task")
		}
		s.script = s.script[min(1, len(s.script)-1):]
	default:
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if answer == lose {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, answer)
}

func (s *taskServer) questions() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

const tea = `{"topic":"tea"}`

func TestAToolThatRequiresATaskIsRunAsOne(t *testing.T) {
	server := &taskServer{capabilities: runsTasks, script: []string{state("working"), state("completed"), report}}
	r := connect(t, mcp.Server{URL: serve(t, server)})
	r.call("must", tea).Is("the report")
	r.call("may", tea).Is("the report")
	r.call("must", "{}").Fails("no such call")
	if got := fmt.Sprint(server.questions()); got != "[call get get result call call]" {
		t.Errorf("the server was asked %s", got)
	}
}

func TestHowATaskEnds(t *testing.T) {
	const toolError = `"result":{"isError":true,"content":[{"type":"text","text":"out of tea"}]}`
	for name, c := range map[string]struct {
		script       []string
		asked, fails string
		inDoubt      bool
	}{
		"answers are lost":    {script: []string{lose, state("completed"), lose, report}, asked: "get get result result"},
		"it wants input":      {script: []string{state("input_required"), report}, asked: "get result"},
		"the tool fails":      {[]string{state("failed"), toolError}, "get result", "out of tea", false},
		"it fails by itself":  {[]string{state("failed"), refusal("no result")}, "get result", "it is failed", false},
		"it is cancelled":     {[]string{state("cancelled")}, "get", "it is cancelled", true},
		"it is forgotten":     {[]string{refusal("no such task")}, "get cancel", "no such task", true},
		"its result is gone":  {[]string{state("completed"), refusal("expired")}, "get result", `"completed"`, true},
		"the server is gone":  {[]string{lose}, "get get get get cancel", `"working"`, true},
		"its state is absurd": {[]string{`"result":{"status":7}`}, "get cancel", "cannot be read", true},
	} {
		t.Run(name, func(t *testing.T) {
			server := &taskServer{capabilities: runsTasks, script: c.script}
			got, err := connect(t, mcp.Server{URL: serve(t, server)}).CallAsTask(t.Context(), "must", tea)
			if c.fails != "" {
				expectError(t, err, c.inDoubt, c.fails)
			} else if err != nil || got != "the report" {
				t.Errorf("got %q and %v", got, err)
			}
			if got := strings.Join(server.questions(), " "); got != "call "+c.asked {
				t.Errorf("the server was asked: %s", got)
			}
		})
	}
}

func TestATaskThatOutlastsItsCallIsCancelledAndInDoubt(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		server := &taskServer{capabilities: runsTasks, script: []string{state("working")}}
		timeout, why := time.Second, "timed out"
		if stopped {
			timeout, why = time.Hour, "context canceled"
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		r := connect(t, mcp.Server{Timeout: timeout, URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if server.ServeHTTP(w, r); stopped && slices.Contains(server.questions(), "get") {
				stop()
			}
		}))})
		_, err := r.CallAsTask(ctx, "must", tea)
		expectError(t, err, true, why)
		if asked := server.questions(); !slices.Contains(asked, "cancel") {
			t.Errorf("the server was asked %s", asked)
		}
	}
}

func TestAToolThatCannotBeRunAsATaskIsNotOffered(t *testing.T) {
	var warnings bytes.Buffer
	defer log.SetOutput(log.Writer()) // slog.SetDefault changes it
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&warnings, nil)))
	tools := connect(t, mcp.Server{URL: serve(t, &taskServer{capabilities: `{"tools":{}}`})}).Tools()
	if len(tools) != 1 || tools[0].Def().Name != "may" {
		t.Errorf("%d tools are offered", len(tools))
	}
	if got := warnings.String(); !strings.Contains(got, `\"must\" is not offered`) || !strings.Contains(got, "does not say that it runs tasks") {
		t.Errorf("the warning is %s", got)
	}
}
