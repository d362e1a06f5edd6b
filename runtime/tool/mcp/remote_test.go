package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentlog/agentlog/runtime/tool/mcp"
)

func TestASessionForgottenWithStatus400IsStartedAgain(t *testing.T) {
	server := newServer()
	var forgotten sync.Map
	inner := handler(server, sdk.StreamableHTTPOptions{})
	r := connect(t, mcp.Server{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, gone := forgotten.Load(r.Header.Get("Mcp-Session-Id")); gone && r.Method == http.MethodPost {
			http.Error(w, "no valid session", http.StatusBadRequest)
			return
		}
		inner.ServeHTTP(w, r)
	}))})
	for session := range server.Sessions() {
		forgotten.Store(session.ID(), true)
	}
	r.call("echo", `{"a":1}`).Is(`{"a":1}`)
}

func TestARefusedCallSparesThoseInFlight(t *testing.T) {
	for _, status := range []int{400, 403, 404, 413} { // 404 retires the link
		var calls atomic.Int64
		begun, refused := make(chan struct{}), make(chan struct{})
		r := connect(t, scripted(t, oneTool, func(w http.ResponseWriter, _ *http.Request, answer func(string)) {
			if calls.Add(1) > 1 {
				http.Error(w, "not today", status)
				return
			}
			close(begun)
			<-refused
			answer(`{"content":[{"type":"text","text":"refunded"}]}`)
		}))
		slow := make(chan string, 1)
		go func() { slow <- fmt.Sprint(r.Call(t.Context(), "t", "{}")) }()
		<-begun
		_, err := r.Call(t.Context(), "t", "{}")
		close(refused)
		expectError(t, err, false, "not today")
		if got := <-slow; got != "refunded<nil>" {
			t.Errorf("beside a %d, got %s", status, got)
		}
	}
}

func TestTokensInTheURLAreNotShown(t *testing.T) {
	var calls atomic.Int64
	server := scripted(t, oneTool, func(w http.ResponseWriter, r *http.Request, _ func(string)) {
		if calls.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "cannot POST "+r.URL.Path+" with "+r.URL.Query().Get("key"), http.StatusForbidden)
	})
	server.URL += "/short/made-up-token/mcp?key=made-up-value"
	r := connect(t, server)
	if _, err := r.Call(t.Context(), "t", "{}"); err == nil || strings.Contains(err.Error(), "short") {
		t.Errorf("got %v", err)
	}
	r.expectCertain("t", "cannot POST /short/[masked]/mcp with [masked]")
}

func TestAnUnknownTypeOfResultIsInDoubt(t *testing.T) {
	connect(t, scripted(t, oneTool, answering(`{"resultType":"task","status":"working"}`))).expectDoubt("t", `"task"`)
}

// A server may hang up on a call that takes long, and expects to be asked for the rest.
func TestAStreamThatTheServerClosesIsReadOn(t *testing.T) {
	var calls atomic.Int64
	server := newServer()
	server.AddTool(&sdk.Tool{Name: "slow", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			calls.Add(1)
			request.Extra.CloseSSEStream(sdk.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
			return text("done"), nil
		})
	r := connect(t, mcp.Server{URL: serve(t, handler(server, sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)}))})
	if r.call("slow", "{}").Is("done"); calls.Load() != 1 {
		t.Errorf("the tool ran %d times", calls.Load())
	}
}

func TestARefusalToReadOnDoesNotSayThatTheCallWasRefused(t *testing.T) {
	var calls atomic.Int64
	inner := scriptedHandler(oneTool, func(w http.ResponseWriter, _ *http.Request, _ func(string)) {
		calls.Add(1)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprint(w, "id: 1\nretry: 1\ndata:\n\n")
	})
	r := connect(t, mcp.Server{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.NotFound(w, r)
			return
		}
		inner.ServeHTTP(w, r)
	}))})
	if r.expectDoubt("t"); calls.Load() != 1 {
		t.Errorf("the call was sent %d times", calls.Load())
	}
}
