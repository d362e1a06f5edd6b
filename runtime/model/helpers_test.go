// These tests put all three APIs through the same cases, each with the public adapter and with the client that has no SDK.
// Every model in them is recorded or scripted.
package model_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// TestMain keeps the developer's own keys and endpoints out of the tests.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "ANTHROPIC_") || strings.HasPrefix(name, "OPENAI_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

// api is named as its folder of recordings is.
type api string

const (
	messages  api = "anthropic-messages"
	chat      api = "openai-chat"
	responses api = "openai-responses"
)

var apis = []api{messages, chat, responses}

// inMemory answers a request without a socket.
type inMemory func(*http.Request) io.Reader

func (f inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(f(r)), Request: r}, nil
}

// reading is a model whose server sends what body returns.
func (a api) reading(body func() io.Reader) model {
	return a.model(setup{url: "http://127.0.0.1", transport: inMemory(func(*http.Request) io.Reader { return body() })})
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func hello() runtime.Request { return asking(user("Hello")) }

func asking(history ...eventlog.Message) runtime.Request {
	return runtime.Request{Session: "s", Turn: 1, Messages: history}
}

func ignore(runtime.Delta) {}

func modelError(t *testing.T, err error) *runtime.ModelError {
	t.Helper()
	classed, ok := errors.AsType[*runtime.ModelError](err)
	if !ok {
		t.Fatalf("got the error %v, want a ModelError", err)
	}
	return classed
}

func message(role eventlog.Role, blocks ...eventlog.Block) eventlog.Message {
	return eventlog.Message{Role: role, Content: blocks}
}

func user(words string) eventlog.Message { return message(eventlog.RoleUser, eventlog.Text(words)...) }

func assistant(blocks ...eventlog.Block) eventlog.Message {
	return message(eventlog.RoleAssistant, blocks...)
}

func results(blocks ...eventlog.Block) eventlog.Message { return message(eventlog.RoleTool, blocks...) }

func text(words string) eventlog.Block { return eventlog.Block{Text: words} }

func thought(words string) eventlog.Block {
	return eventlog.Block{Reasoning: &eventlog.Reasoning{Text: words}}
}

func call(id, providerID, tool, args string) eventlog.Block {
	return eventlog.Block{Call: &eventlog.ToolCall{ID: id, ProviderID: providerID, Tool: tool, Args: args}}
}

func result(id string, outcome eventlog.Outcome, blocks ...eventlog.Block) eventlog.Block {
	return eventlog.Block{Result: &eventlog.ToolResult{Call: id, Outcome: outcome, Content: blocks}}
}

func saying(blocks ...eventlog.Block) runtime.Reply { return runtime.Reply{Content: blocks} }

// turn asks a model, and adds its reply and a result for each call to the request, as the runtime would.
func turn(t *testing.T, m model, request *runtime.Request) runtime.Reply {
	t.Helper()
	reply, err := m.Reply(t.Context(), *request, ignore)
	if err != nil {
		t.Fatalf("turn %d: %v", request.Turn, err)
	}
	addTurn(request, reply)
	return reply
}

func addTurn(request *runtime.Request, reply runtime.Reply) {
	var answers []eventlog.Block
	for _, b := range reply.Content {
		if b.Call != nil {
			b.Call.ID = idgen.Call(request.Session, request.Turn, len(answers)+1)
			answers = append(answers, result(b.Call.ID, eventlog.OutcomeOK, text("done")))
		}
	}
	request.Turn++
	request.Messages = append(slices.Clip(request.Messages), assistant(reply.Content...))
	if len(answers) > 0 {
		request.Messages = append(request.Messages, results(answers...))
	}
}

func wantIn(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%s is missing from:\n%s", want, got)
		}
	}
}

func wantNotIn(t *testing.T, got string, unwanted ...string) {
	t.Helper()
	for _, s := range unwanted {
		if strings.Contains(got, s) {
			t.Errorf("%s should not be in:\n%s", s, got)
		}
	}
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
