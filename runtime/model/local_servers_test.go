package model_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// These are the ways in which llama.cpp and Ollama give a bad reply as a good one. properties/realservers shows each
// with the real server.

// localServer answers every request for a reply with one text and usage, and other paths by their handlers.
func localServer(t *testing.T, a api, usage eventlog.Usage, paths map[string]http.HandlerFunc) model {
	stream := a.streamOf(t, runtime.Reply{Content: eventlog.Text("Hi"), Usage: &usage})
	return a.model(setup{name: "small", url: serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "local")
		switch handler := paths[r.URL.Path]; {
		case handler != nil:
			handler(w, r)
		case r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/v1/"):
			_, _ = w.Write(stream)
		default:
			http.NotFound(w, r)
		}
	})})
}

func offer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

var (
	llamaCppModels = offer(`{"data":[{"id":"a.gguf","meta":{"n_ctx":1024}}]}`)
	listingTool    = eventlog.ToolDef{Name: "ls", Schema: `{"type":"object"}`}
)

func TestACompletedResponseThatUsedUpItsLimitWasCutOff(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		const body = `{"status":"completed","usage":{"input_tokens":9,"output_tokens":20},
		"output":[{"type":"function_call","status":"completed","call_id":"a","name":"f","arguments":"{\"color\": \"re"}]}`
		for _, c := range []struct {
			url   string
			limit int
			cut   bool
		}{
			{"http://127.0.0.1", 20, true},
			{"http://127.0.0.1", 21, false},
			{"http://127.0.0.1", 19, false}, // This server ignores the limit.
			{"http://127.0.0.1", 0, false},
			{"https://api.openai.com", 20, false},
		} {
			transport := inMemory(func(*http.Request) io.Reader { return strings.NewReader(body) })
			reply, err := responses.model(setup{url: c.url, key: "none", maxTokens: c.limit, transport: transport}).Reply(t.Context(), hello(), ignore)
			if err != nil || (reply.Finish == eventlog.FinishLength) != c.cut || (len(reply.Content.Calls()) == 0) != c.cut {
				t.Errorf("%+v: got %+v and the error %v", c, reply, err)
			}
		}
	})
}

func TestAReplyThatFillsTheWindowOfLlamaCppIsTooLong(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		paths := map[string]http.HandlerFunc{"/v1/models": llamaCppModels}
		request := hello()
		turn(t, localServer(t, a, eventlog.Usage{Input: 1000, Output: 23}, paths), &request)
		reply, err := localServer(t, a, eventlog.Usage{Input: 1000, Output: 24}, paths).Reply(t.Context(), hello(), ignore)
		if got := modelError(t, err); got.Fault != eventlog.FaultTooLong || got.Window != 1024 || reply.Usage == nil {
			t.Errorf("got %+v, with the usage %+v", got, reply.Usage)
		}
	})
}

func TestToolsThatLlamaCppLeavesOutFailTheRequest(t *testing.T) {
	const noTools = `{"chat_template_caps":{"supports_tools":false,"supports_tool_calls":false}}`
	withTool := hello()
	withTool.Tools = []eventlog.ToolDef{listingTool}
	eachAPI(t, func(t *testing.T, a api) {
		for _, mended := range []string{
			`{"chat_template_caps":{"supports_tools":true,"supports_tool_calls":true}}`,
			`{"chat_template_caps":{"supports_tools":false,"supports_tool_calls":true}}`,
			`{"chat_template_caps":{"supports_tools":false,"supports_tool_calls":false},"chat_template_tool_use":"{{ tools }}"}`,
			`{}`,
		} {
			var props atomic.Value
			props.Store(noTools)
			m := localServer(t, a, eventlog.Usage{Input: 9, Output: 1}, map[string]http.HandlerFunc{
				"/v1/models": llamaCppModels, "/props": func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, props.Load()) },
			})
			turn(t, m, new(hello()))
			_, err := m.Reply(t.Context(), withTool, ignore)
			if got := modelError(t, err); got.Fault != eventlog.FaultRequest || !strings.Contains(got.Error(), "--chat-template-file") {
				t.Errorf("got %+v", got)
			}
			props.Store(mended)
			if _, err := m.Reply(t.Context(), withTool, ignore); err != nil {
				t.Errorf("with %s: %v", mended, err)
			}
		}
	})
}

// renderWithin answers as Ollama does when it is asked only for the prompt. Each byte of a message is a token.
func renderWithin(t *testing.T, window int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			RenderOnly bool `json:"_debug_render_only"`
			Messages   []struct {
				Content string
				Calls   []struct {
					Function struct{ Arguments map[string]string }
				} `json:"tool_calls"`
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || !asked.RenderOnly {
			t.Errorf("Ollama was asked for %+v: %v", asked, err)
		}
		var kept []string
		for _, m := range asked.Messages {
			kept = append(kept, fmt.Sprint(m))
			for len(kept) > 1 && len(strings.Join(kept, "")) > window {
				kept = kept[1:]
			}
		}
		_, _ = fmt.Fprintf(w, `{"_debug_info":{"rendered_template":%q}}`, strings.Join(kept, ""))
	}
}

func TestOllamaIsAskedWhetherItDroppedMessagesThatSeemToFit(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, c := range []struct {
			args, result int // in digits
			renders, cut bool
		}{{400, 400, true, false}, {400, 700, true, true}, {700, 400, true, true}, {400, 700, false, false}} {
			paths := map[string]http.HandlerFunc{"/api/ps": offer(`{"models":[{"name":"small","context_length":1024}]}`)}
			if c.renders {
				paths["/api/chat"] = renderWithin(t, 1024)
			}
			request := asking(user("Add them up."),
				assistant(call("1", "a", "ls", `{"dir":"`+strings.Repeat("7", c.args)+`"}`), call("2", "b", "ls", "not JSON")),
				results(result("1", eventlog.OutcomeOK, text(strings.Repeat("7", c.result))), result("2", eventlog.OutcomeOK)))
			request.Tools = []eventlog.ToolDef{listingTool}
			_, err := localServer(t, a, eventlog.Usage{Input: 800, Output: 1}, paths).Reply(t.Context(), request, ignore)
			if (err != nil) != c.cut || c.cut && modelError(t, err).Fault != eventlog.FaultTooLong {
				t.Errorf("%+v: got the error %v", c, err)
			}
		}
	})
}
