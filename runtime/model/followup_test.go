package model_test

import (
	gocmp "cmp"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/runtime"
)

// node is a message, a block or an item of any API's request.
type node struct {
	Type             string         `json:"type"`
	Role             string         `json:"role"`
	Text             string         `json:"text"`
	Content          nodes          `json:"content"`
	Output           nodes          `json:"output"`
	Phase            string         `json:"phase"`
	ID               string         `json:"id"`
	CallID           string         `json:"call_id"`
	ToolUseID        string         `json:"tool_use_id"`
	ToolCallID       string         `json:"tool_call_id"`
	Name             string         `json:"name"`
	Input            jsontext.Value `json:"input"`
	Args             string         `json:"arguments"`
	Function         *node          `json:"function"`
	Calls            nodes          `json:"tool_calls"`
	Thinking         string         `json:"thinking"`
	Signature        string         `json:"signature"`
	Data             string         `json:"data"`
	Encrypted        string         `json:"encrypted_content"`
	Reasoning        string         `json:"reasoning"`
	ReasoningContent string         `json:"reasoning_content"`
	Details          jsontext.Value `json:"reasoning_details"`
	Extra            jsontext.Value `json:"extra_content"`
	Source           struct {
		Type string `json:"media_type"`
		Data []byte `json:"data"`
	} `json:"source"`
}

type nodes []node

func (n *nodes) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]node)(n))
	}
	*n = nodes{{Type: "text"}}
	return json.Unmarshal(data, &(*n)[0].Text)
}

// step is a unit of a request's meaning, in no API's form. The prompt is left out.
type step struct {
	Role                 eventlog.Role
	Kind, ID, Name, Text string
	State                string
	Content              eventlog.Content
}

func meaning(t *testing.T, request string) (steps []step) {
	var body struct {
		Messages nodes `json:"messages"`
		Input    nodes `json:"input"`
	}
	must(t, json.Unmarshal([]byte(request), &body))
	for _, n := range append(body.Messages, body.Input...) {
		if n.Role != "system" && n.Role != "developer" {
			steps = append(steps, n.steps(node{Role: "assistant"})...)
		}
	}
	return steps
}

func (n node) steps(parent node) (steps []step) {
	s := step{Role: eventlog.Role(parent.Role), Kind: n.Type, ID: gocmp.Or(n.CallID, n.ToolUseID, n.ToolCallID, n.ID)}
	switch {
	case n.Role == "tool", n.Type == "tool_result", n.Type == "function_call_output":
		s.Role, s.Kind = eventlog.RoleTool, "result"
		for _, part := range append(n.Content, n.Output...) {
			b := text(part.Text)
			if part.Source.Data != nil {
				b.Media = &eventlog.Media{Type: part.Source.Type, Data: part.Source.Data}
			}
			s.Content = append(s.Content, b)
		}
	case n.Role != "":
		s = step{Role: eventlog.RoleAssistant, Kind: "reasoning", Text: gocmp.Or(n.Reasoning, n.ReasoningContent), State: canonical(string(n.Details) + string(n.Extra))}
		if s.Text+s.State != "" {
			steps = append(steps, s)
		}
		for _, child := range append(n.Content, n.Calls...) {
			steps = append(steps, child.steps(n)...)
		}
		return steps
	case n.Function != nil:
		s.Kind, s.Name, s.Text = "call", n.Function.Name, n.Function.Args
	case n.Type == "tool_use", n.Type == "function_call":
		s.Kind, s.Name, s.Text = "call", n.Name, n.Args+canonical(string(n.Input))
	case n.Type == "thinking", n.Type == "redacted_thinking", n.Type == "reasoning":
		s.Kind, s.ID, s.Text, s.State = "reasoning", "", n.Thinking, n.Signature+n.Data+n.Encrypted
	case strings.HasSuffix(n.Type, "text"):
		if n.Text == "" {
			return nil
		}
		s.Kind, s.Text, s.State = "text", n.Text, parent.Phase
	default: // a server tool's call or result
		s.Name, s.Text = n.Name, canonical(string(n.Input))
		for _, found := range n.Content {
			s.State += found.Encrypted
		}
	}
	return []step{s}
}

// rebuild makes the history that a recorded request stands for, with our own reading of the replies in it.
// It also returns how many of those it used.
func rebuild(steps []step, replies []runtime.Reply) (history []eventlog.Message, used int) {
	var open []string // our ids for the calls that await results
	for len(steps) > 0 {
		n := slices.IndexFunc(steps, func(s step) bool { return s.Role != steps[0].Role })
		if n < 0 {
			n = len(steps)
		}
		m := message(steps[0].Role)
		for _, s := range steps[:n] {
			switch s.Kind {
			case "text":
				m.Content = append(m.Content, text(s.Text))
			case "call":
				m.Content = append(m.Content, call("", s.ID, s.Name, s.Text))
			case "result":
				m.Content, open = append(m.Content, result(open[0], eventlog.OutcomeOK, s.Content...)), open[1:]
			}
		}
		sameTool := func(a, b eventlog.ToolCall) bool { return a.Tool == b.Tool }
		if m.Role == eventlog.RoleAssistant && used < len(replies) && slices.EqualFunc(m.Content.Calls(), replies[used].Content.Calls(), sameTool) {
			m.Content = replies[used].Content // otherwise the recorded client made this turn up
			used++
		}
		for i, b := range m.Content {
			if b.Call != nil {
				b.Call.ID = idgen.Call("s", len(history), i+1)
				open = append(open, b.Call.ID)
			}
		}
		history, steps = append(history, m), steps[n:]
	}
	return history, used
}

// departures do to our request what a recorded client did to the reply that it was sending back.
var departures = map[string]func(ours, theirs []step) []step{
	// It left out the reply's text.
	"TestAnthropicComputerUse__claude-sonnet-4__computer_use_streaming.yaml": func(ours, _ []step) []step {
		return slices.Delete(ours, 1, 2)
	},
	// It left out the encrypted reasoning.
	"TestOpenAIResponsesWithSummaryThinking__openai-o4-mini__thinking-streaming.yaml": func(ours, _ []step) []step {
		return slices.Delete(ours, 1, 2)
	},
	// It left out the thought signature, and like us made up an id for the call.
	"test_openai__test_compatible_api_with_tool_calls_without_id.yaml": func(ours, theirs []step) []step {
		if ours[2].ID != "" && ours[2].ID == ours[3].ID {
			ours[2].ID, ours[3].ID = theirs[1].ID, theirs[1].ID
		}
		return slices.Delete(ours, 1, 2)
	},
	// Its quotation marks were straightened.
	"test_openai_responses__test_openai_responses_phase_streamed_on_part_start.yaml": func(ours, _ []step) []step {
		ours[2].Text = strings.NewReplacer("’", "'", "“", `"`, "”", `"`).Replace(ours[2].Text)
		return ours
	},
}

func TestFollowUpsMeanWhatTheRecordedOnesDo(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		compared := 0
		for _, file := range recordings(t) {
			compared += compareFollowUps(t, file)
		}
		t.Logf("compared %d follow-ups", compared)
		if compared == 0 {
			t.Error("found no follow-up to compare")
		}
	})
}

// compareFollowUps compares each later request of a recording with the one that an adapter makes, and counts them.
func compareFollowUps(t *testing.T, file string) (compared int) {
	exchanges := load(t, file)
	var replies []runtime.Reply
	for i := 1; i < len(exchanges) && exchanges[i].request != ""; i++ {
		reply, err := play(t, apiOf(file), exchanges[i-1])
		if err != nil {
			break
		}
		replies = append(replies, reply)
		theirs := meaning(t, exchanges[i].request)
		history, used := rebuild(theirs, replies)
		if !slices.ContainsFunc(theirs, func(s step) bool { return s.Role == eventlog.RoleAssistant }) {
			break // the same question, asked again
		}
		compared++
		t.Run(fmt.Sprint(file, "/", i), func(t *testing.T) {
			if used != len(replies) {
				t.Fatalf("found %d of %d replies in the recorded request", used, len(replies))
			}
			ours := meaning(t, sent(t, apiOf(file), asking(history...), exchanges[i]))
			if depart := departures[path.Base(file)]; depart != nil {
				ours = depart(ours, theirs)
			}
			if diff := cmp.Diff(theirs, ours); diff != "" {
				t.Errorf("(-recorded +ours)\n%s", diff)
			}
		})
	}
	return compared
}

// sent is the body that an adapter makes of a request.
func sent(t *testing.T, a api, request runtime.Request, answer exchange) string {
	bodies := make(chan string, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet { // the adapter asks for the model's window
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		answer.ServeHTTP(w, r)
	})
	_, err := a.model(setup{url: url}).Reply(t.Context(), request, ignore)
	must(t, err)
	return <-bodies
}
