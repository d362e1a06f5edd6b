package model_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

const (
	newTurnText = "(Go on with the task.)"
	signedFirst = `{"type":"thinking","thinking":"Hm.","signature":"signed"},`
)

// caller starts a server that takes any request and answers with a call, and returns its URL. Each reply begins with first.
// The latest request is stored in last.
func caller(t *testing.T, first, last *string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		*last = strings.ReplaceAll(string(body), `,"cache_control":{"type":"ephemeral"}`, "")
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"content":[`+*first+`{"type":"tool_use","id":"a","name":"f","input":{}}],"stop_reason":"tool_use"}`)
	})
}

func TestStaleThinkingGoesBackToTheModelsThatTakeIt(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		for name, kept := range map[string]bool{"claude-sonnet-4-5": true, "claude-opus-5": true, "claude-fable-5-1": false, "unknown": false} {
			var last string
			m, request := messages.model(setup{name: name, url: caller(t, new(signedFirst), &last), effort: "high"}), hello()
			turn(t, m, &request)
			request.Prompt, request.Stale = "Another prompt.", len(request.Messages)
			reply := turn(t, m, &request)
			wantIn(t, last, `"thinking":{`)
			if strings.Contains(last, "signed") != kept || strings.Contains(last, newTurnText) || reply.ThinkingOff != "" {
				t.Errorf("%s was sent %s, and thinking is off for %q", name, last, reply.ThinkingOff)
			}
		}
	})
}

func TestThinkingComesBackInATaskThatBeganWithoutIt(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		var first, last string
		m, request := messages.model(setup{name: "claude-sonnet-4-5", url: caller(t, &first, &last), effort: "high"}), hello()
		turn(t, m, &request)
		if turn(t, m, &request).ThinkingOff == "" {
			t.Error("a server turned thinking off, and that went unnoticed")
		}
		before := ""
		for _, first = range []string{signedFirst, "", ""} {
			reply := turn(t, m, &request)
			wantIn(t, last, "budget_tokens")
			if strings.Count(last, newTurnText) != 1 || !strings.HasPrefix(last, strings.TrimSuffix(before, "]}")) || reply.ThinkingOff != "" {
				t.Fatalf("thinking is off for %q in\n%s\nafter\n%s", reply.ThinkingOff, last, before)
			}
			before = last
		}
	})
}

func TestAStricterServerGetsNoThinkingUntilTheNextTask(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		server := modelserver.Start(t, thinker)
		m, request := messages.model(setup{name: "claude-sonnet-4-5", url: server.URL, effort: "high"}), hello()
		turn(t, m, &request)
		request.Prompt, request.Stale = "Another prompt.", len(request.Messages)
		for range 2 {
			wantIn(t, turn(t, m, &request).ThinkingOff, "no longer begins with thinking")
		}
		request.Messages = append(request.Messages, assistant(text("Done.")), user("And now?"))
		if reply := turn(t, m, &request); reply.ThinkingOff != "" || len(server.Requests()) != 6 {
			t.Errorf("after %d requests, thinking is off for %q", len(server.Requests()), reply.ThinkingOff)
		}
		wantIn(t, lastBody(server), "budget_tokens")
	})
}
