package realservers

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
)

// api is named as on the command line.
type api string

const (
	chat      api = "openai-chat"
	responses api = "openai"
	messages  api = "anthropic"
)

// eachAPI runs a test over one API after another, so that each has the server to itself.
func eachAPI(t *testing.T, test func(*testing.T, api)) {
	for _, a := range []api{chat, responses, messages} {
		t.Run(string(a), func(t *testing.T) { test(t, a) })
	}
}

func (s *server) model(a api, maxTokens int) runtime.Model {
	switch a {
	case chat:
		return openai.Chat(modelName, openai.BaseURL(s.url), openai.MaxTokens(maxTokens))
	case responses:
		return openai.Responses(modelName, openai.BaseURL(s.url), openai.MaxTokens(maxTokens))
	}
	return anthropic.New(modelName, anthropic.BaseURL(s.url), anthropic.MaxTokens(maxTokens))
}

// example is a task, the call that it asks for, and that call's result.
type example struct{ task, tool, args, result string }

// showing is a prompt of made-up turns, in the form of the templates. So small a model cannot follow a description of
// a tool, and Ollama has no way to force a call. But the model does go on with a pattern.
func showing(examples ...example) string {
	turns := []string{"Use the tools."}
	for _, e := range examples {
		turns = append(turns,
			"user\n"+e.task, fmt.Sprintf("assistant\n"+`<tool_call>{"name": %q, "arguments": %s}</tool_call>`, e.tool, e.args),
			"tool\n"+e.result, "assistant\nDone.")
	}
	return strings.Join(turns, "<|im_end|>\n<|im_start|>")
}

// drill shows one example twice. The model then gives each token of the same reply a probability of over 0.9, so no
// processor's rounding can change it.
func (e example) drill() string { return showing(e, e) }

var painting = example{"Paint it red.", "paint", `{"color": "red"}`, "ok"}

type paintArgs struct {
	Color string `json:"color"`
}

func paintTool(result string) runtime.Tool {
	return runtime.Func("paint", "Paints it", func(context.Context, runtime.Call, paintArgs) (string, error) { return result, nil })
}

// filler is a text of exactly so many of the model's tokens.
func filler(tokens int) string { return strings.Repeat(" red", tokens) }

func asking(text string) runtime.Request {
	return runtime.Request{Session: "s", Turn: 1, Messages: []eventlog.Message{{Role: eventlog.RoleUser, Content: eventlog.Text(text)}}}
}

// ask requires a reply that tells its usage.
func ask(t *testing.T, model runtime.Model, request runtime.Request) runtime.Reply {
	t.Helper()
	reply, err := model.Reply(t.Context(), request, func(runtime.Delta) {})
	if err != nil || reply.Usage == nil {
		t.Fatalf("got %+v and the error %v", reply, err)
	}
	return reply
}

// session is the one session of a new log, which must verify and replay exactly when the test ends.
type session struct {
	t   *testing.T
	log eventlog.Log
	rt  *runtime.Runtime
}

func newSession(t *testing.T, agent runtime.Agent) *session {
	log := must(eventlog.Open(filepath.Join(t.TempDir(), "log")))
	agent.Name = "agent"
	rt := must(runtime.Open(t.Context(), log, agent))
	t.Cleanup(func() {
		defer log.Close()
		check(rt.Close())
		reports, _, err := replay.Run(context.Background(), source.FromLog(log, "log"), replay.Options{})
		if err != nil || reports[0].Summary.Sessions != 1 || reports[0].Summary.Unchanged != 1 {
			t.Errorf("the session does not replay exactly: %+v, %v", reports, err)
		}
	})
	return &session{t, log, rt}
}

func (s *session) send(text string) runtime.Result {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	result, err := s.rt.Send(ctx, "s", text)
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

// recorded returns the events of one kind in the session "s".
func recorded[T eventlog.Body](t *testing.T, log eventlog.Log) (bodies []T) {
	for event, err := range eventlog.Events(log.Read(t.Context(), "s", 0)) {
		check(err)
		if body, ok := event.Body.(T); ok {
			bodies = append(bodies, body)
		}
	}
	return bodies
}
