package modelserver_test

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// post sends a body with more members than those that every request has.
func post(t *testing.T, server *modelserver.Server, path, members string) (request modelserver.Request, status int, body string) {
	t.Helper()
	if path == "messages" && !strings.Contains(members, `"max_tokens"`) {
		members = `"max_tokens":9,` + members
	}
	if !strings.Contains(members, `"model"`) {
		members = `"model":"scripted",` + members
	}
	return postBody(t, server, path, `{"stream":true,`+members+`}`)
}

func postBody(t *testing.T, server *modelserver.Server, path, sent string) (request modelserver.Request, status int, body string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1/"+path, strings.NewReader(sent))
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	requests := server.Requests()
	return requests[len(requests)-1], response.StatusCode, string(data)
}

func turns(contents ...string) string {
	messages := make([]string, len(contents))
	for i, content := range contents {
		messages[i] = `{"role":"` + []string{"user", "assistant"}[i%2] + `","content":[` + content + `]}`
	}
	return `"messages":[` + strings.Join(messages, ",") + `]`
}

const hi = `{"type":"text","text":"hi"}`

func TestRejections(t *testing.T) {
	const (
		use      = `{"type":"tool_use","id":"a","name":"f","input":{}}`
		result   = `{"type":"tool_result","tool_use_id":"a"}`
		user     = `{"role":"user","content":"hi"}`
		calls    = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`
		answer   = `{"role":"tool","tool_call_id":"a","content":"x"}`
		function = `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`
		chat     = "chat/completions"
	)
	cases := []struct{ path, members, want string }{
		{"messages", turns(hi, use, result+","+hi), ""},
		{"messages", turns(hi, use, hi+","+result), "no result"},
		{"messages", turns(hi, use, result+","+result), "no open call"},
		{"messages", turns(hi, use, result, use, result), "not unique"},
		{"messages", turns(hi, strings.Replace(use, `"a"`, `"f.a:0"`, 1), result), "does not match"},
		{"messages", turns(hi, strings.Replace(use, `{}`, `[]`, 1), result), "not an object"},
		{"messages", turns(`{"type":"text","text":""}`), "non-whitespace"},
		{"messages", turns(hi, "", hi), "empty"},
		{"messages", turns(hi, hi), "prefill"},
		{"messages", turns(hi, `{"type":"thinking","thinking":"x","signature":"made up"},`+hi, hi), "signature"},
		{"messages", turns(hi, `{"type":"reasoning"}`, hi), "not allowed"},
		{"messages", `"tools":[{"name":"f","input_schema":{"type":"string"}}],` + turns(hi), "object"},
		{"messages", `"tools":[{"name":"f.g","input_schema":{"type":"object"}}],` + turns(hi), "does not match"},
		{"messages", `"model":"claude-haiku-4-5",` + turns(hi, hi), ""},
		{"messages", `"model":"claude-haiku-4-5","thinking":{"type":"adaptive"},` + turns(hi), "adaptive thinking is not supported"},
		{"messages", `"model":"claude-sonnet-4-5","output_config":{"effort":"low"},` + turns(hi), "does not support the effort parameter"},
		{"messages", `"model":"claude-sonnet-4-6","output_config":{"effort":"xhigh"},` + turns(hi), "effort level"},
		{"messages", `"model":"claude-opus-4-7","max_tokens":4000,"thinking":{"type":"enabled","budget_tokens":2000},` + turns(hi), "not supported"},
		{"messages", `"model":"claude-3-5-haiku-latest","max_tokens":8192,` + turns(hi), ""},
		{"messages", `"model":"claude-3-5-haiku-latest","max_tokens":8193,` + turns(hi), "8193 > 8192"},
		{"messages", `"model":"claude-opus-5","temperature":0,` + turns(hi), "not supported"},
		{"messages", `"model":"claude-haiku-4-5","temperature":0,"top_p":0.5,` + turns(hi), "both"},
		{"messages", `"model":"claude-opus-4-6","temperature":0,"thinking":{"type":"adaptive"},` + turns(hi), "when thinking"},
		{"messages", `"model":"claude-opus-5-5","tool_choice":{"type":"any"},` + turns(hi), "not supported"},
		{"messages", `"max_tokens":4000,"thinking":{"type":"enabled","budget_tokens":2000},"tool_choice":{"type":"any"},` + turns(hi), "forces"},
		{"messages", `"thinking":{"type":"enabled","budget_tokens":2000},` + turns(hi), "above the thinking budget"},
		{"messages", `"temperature":1.5,` + turns(hi), "from 0 to 1"},
		{"messages", `"tool_choice":{"type":"tool","name":"f"},` + turns(hi), "not among the tools"},
		{"messages", `"tool_choice":"auto",` + turns(hi), "malformed"},
		{"messages", `"reasoning_effort":"low",` + turns(hi), "unknown"},
		{chat, `"temperature":1.5,` + turns(hi), ""},
		{chat, `"temperature":"hot",` + turns(hi), "malformed"},
		{chat, `"max_output_tokens":9,` + turns(hi), "unknown"},
		{chat, `"model":"gpt-4o","max_completion_tokens":20000,` + turns(hi), "at most 16384"},
		{chat, `"tool_choice":"any",` + turns(hi), "must be auto"},
		{"responses", `"tool_choice":{"type":"function","name":"f"},"input":"hi"`, "not among the tools"},
		{"responses", `"max_tokens":9,"input":"hi"`, "unknown"},
		{chat, `"messages":[` + user + "," + calls + "," + answer + `]`, ""},
		{chat, `"messages":[` + user + "," + calls + "," + user + "," + answer + `]`, "no result"},
		{chat, `"messages":[` + strings.Replace(calls, `"a"`, `"`+strings.Repeat("a", 41)+`"`, 1) + `]`, "does not match"},
		{chat, `"model":"deepseek","messages":[` + user + "," + calls + "," + answer + `]`, "reasoning_content"},
		{chat, `"model":"gemini-3","messages":[` + user + "," + calls + "," + answer + `]`, "thought_signature"},
		{chat, turns(hi, `{"type":"thinking"}`, hi), "not allowed"},
		{"responses", `"input":[` + user + "," + function + `,{"type":"function_call_output","call_id":"a","output":""}]`, ""},
		{"responses", `"input":[` + user + "," + function + `]`, "no result"},
		{"responses", `"input":[{"type":"reasoning","summary":[]},` + user + `]`, "following item"},
		{"responses", `"input":[{"type":"reasoning","summary":[],"encrypted_content":"made up"},` + function + `]`, "issued here"},
		{"responses", `"input":[{"type":"thinking","signature":"x"}]`, "unknown"},
	}
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{} })
	for i, c := range cases {
		request, status, _ := post(t, server, c.path, c.members)
		if request.N != i+1 || !strings.Contains(request.Rejected, c.want) || (status == http.StatusBadRequest) != (c.want != "") {
			t.Errorf("%s: request %d got %d, %q; want %q", c.members, request.N, status, request.Rejected, c.want)
		}
	}
}

func TestASignatureCoversWhatCameBefore(t *testing.T) {
	reply := runtime.Reply{Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: "hm"}}, {Text: "hi"}}}
	server := modelserver.Start(t, modelserver.Replies(reply, reply, reply, reply))
	history := []string{hi}
	for turn := 1; turn <= 3; turn++ {
		request, _, body := post(t, server, "messages", turns(history...))
		if request.Turn != turn || request.Rejected != "" {
			t.Fatalf("turn %d: got %+v", turn, request)
		}
		signature := regexp.MustCompile(`"signature":"[^"]+"`).FindString(body)
		history = append(history, `{"type":"thinking","thinking":"hm",`+signature+`},`+hi, hi)
	}
	whole := turns(history...)
	for name, c := range map[string]struct {
		members string
		valid   bool
	}{
		"unchanged":        {whole, true},
		"oldest dropped":   {turns(hi, hi, hi, history[3], hi, history[5], hi), true},
		"a gap":            {turns(hi, history[1], hi, hi, hi, history[5], hi), false},
		"another message":  {strings.Replace(whole, `"hi"`, `"ho"`, 1), false},
		"another thought":  {strings.Replace(whole, `"hm"`, `"ha"`, 1), false},
		"another prompt":   {`"system":[` + hi + `],` + whole, false},
		"another tool set": {`"tools":[{"name":"f","input_schema":{"type":"object"}}],` + whole, false},
	} {
		if request, _, _ := post(t, server, "messages", c.members); (request.Rejected == "") != c.valid {
			t.Errorf("%s: rejected as %q", name, request.Rejected)
		}
	}
}

func TestAGetIsNotFoundAndUsesUpNothing(t *testing.T) {
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
		t.Error("the script was asked")
		return modelserver.Answer{}
	})
	for _, path := range []string{"/v1/models", "/api/ps", "/v1/messages"} {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusNotFound || len(server.Requests()) > 0 {
			t.Errorf("%s got %d, and the server has %d requests", path, response.StatusCode, len(server.Requests()))
		}
	}
}
