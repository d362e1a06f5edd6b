package model_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// twoCalls has arguments that are streamed in several pieces.
var twoCalls = runtime.Reply{
	Content: eventlog.Content{thought("Hm."), text("Héllo"), call("", "", "f", `{"path":"/tmp/a b"}`), call("", "", "f", `{"n":[12,34]}`)},
	Usage:   &eventlog.Usage{Input: 30, Output: 7, CacheRead: 10},
}

// unusual holds scripted bodies with what the scripted server does not send.
var unusual = map[api][]string{
	messages: {
		`{"content":[{"type":"text","text":"a","citations":[{}]},{"type":"redacted_thinking","data":"x"},{"type":"tool_use","id":"a","name":"f","input":{}}],"stop_reason":"tool_use"}`,
		`data: {"type":"content_block_start","content_block":{"type":"server_tool_use","input":{}}}
data: {"type":"content_block_delta","delta":{"partial_json":"{}","citation":{},"more":1}}
data: {"type":"content_block_stop"}
data: {"type":"message_delta","delta":{"stop_reason":"pause_turn"}}
data: {"type":"message_stop"}
event: error
data: {"error":{"type":"overloaded_error","message":"m"}}`,
	},
	chat: {
		`{"choices":[{"message":{"content":[{"text":"a"}],"tool_calls":[{"id":"a","function":{"name":"f","arguments":{}},"extra_content":{}}]},"finish_reason":"stop"}]}`,
		`data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":"s","id":1}]}}]}
data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.summary","summary":"b"}],"extra_content":{}}}]}
data: {"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":"{}"}}]}}]}
data: [DONE]
error: {"code":429,"message":"m"}`,
	},
	responses: {
		`{"status":"completed","output":[{"type":"reasoning","id":"r","content":[{"text":"a"}]},{"type":"web_search_call","id":"w"},` +
			`{"type":"message","phase":"p","content":[{"text":"a"}]},{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}]}`,
		`data: {"type":"response.failed","response":{"error":{"code":"server_error"}}}`,
	},
}

// FuzzStream gives each client an arbitrary body. It also drops, repeats and moves the body's lines, and swaps its
// values, which keeps the JSON valid.
func FuzzStream(f *testing.F) {
	servers := make([]*playback, 2*len(apis))
	for i := range servers {
		a, newModel := apis[i%len(apis)], api.sdkModel
		if i >= len(apis) {
			newModel = api.httpModel
		}
		servers[i] = a.playback(newModel)
		for _, finish := range []eventlog.Finish{eventlog.FinishComplete, eventlog.FinishLength, eventlog.FinishRefusal} {
			f.Add(uint8(i), a.streamOf(f, runtime.Reply{Content: twoCalls.Content, Usage: twoCalls.Usage, Finish: finish}), []byte{}, []byte{})
		}
		for _, body := range unusual[a] {
			f.Add(uint8(i), []byte(body), []byte{}, []byte{})
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, body, moves, swaps []byte) {
		server, body := servers[int(which)%len(servers)], swap(shuffle(body, moves), swaps)
		whole := server.play(t, hello(), bytes.NewReader(body))
		if diff := cmp.Diff(whole, server.play(t, hello(), iotest.OneByteReader(bytes.NewReader(body)))); diff != "" {
			t.Errorf("the reply depends on how its bytes came (-whole +one by one):\n%s", diff)
		}
		if u := whole.Reply.Usage; u != nil && min(u.Input, u.Output, u.CacheRead, u.CacheWrite) < 0 {
			t.Errorf("the usage is %+v, which would give a budget back", *u)
		}
		if whole.Failure == "" {
			server.checkReply(t, whole.Reply)
		} else if len(whole.Reply.Content) > 0 {
			t.Errorf("a reply that failed has content: %+v", whole)
		}
		if t.Failed() {
			t.Logf("from %q", body)
		}
	})
}

// shuffle drops or copies a line for every two bytes of moves.
func shuffle(body, moves []byte) []byte {
	const maxMoves = 16
	lines := bytes.SplitAfter(body, []byte("\n"))
	for n := 0; n < maxMoves && len(moves) >= 2 && len(lines) > 0; n, moves = n+1, moves[2:] {
		if from, to := int(moves[0])%len(lines), int(moves[1]); to%2 == 0 {
			lines = slices.Delete(lines, from, from+1)
		} else {
			lines = slices.Insert(lines, to/2%len(lines), lines[from])
		}
	}
	return bytes.Join(lines, nil)
}

var (
	flatValue = regexp.MustCompile(`":("(?:[^"\\]|\\.)*"|-?\d+|null|true|false|\{[^{}\n]*\}|\[[^][\n]*\])`)
	oddValues = []string{`null`, `""`, `[]`, `{}`, `[null]`, `0`, `1`, `-1`, `9223372036854775807`, `"\ud800"`, `"null"`, `"[]"`}
)

// swap puts an odd value, or another of the body's, in place of one for every two bytes of swaps.
func swap(body, swaps []byte) []byte {
	const maxSwaps = 4
	for n := 0; n < maxSwaps && len(swaps) >= 2; n, swaps = n+1, swaps[2:] {
		places, values := flatValue.FindAllSubmatchIndex(body, -1), slices.Clone(oddValues)
		if len(places) == 0 {
			break
		}
		for _, place := range places {
			values = append(values, string(body[place[2]:place[3]]))
		}
		old := places[int(swaps[0])%len(places)]
		body = slices.Concat(body[:old[2]], []byte(values[int(swaps[1])%len(values)]), body[old[3]:])
	}
	return body
}

// streamOf is what the scripted server sends for a reply.
func (a api) streamOf(t testing.TB, reply runtime.Reply) []byte {
	var copied copying
	m := a.model(setup{url: modelserver.Start(t, modelserver.Replies(reply)).URL, transport: &copied})
	if _, err := m.Reply(t.Context(), hello(), ignore); err != nil {
		t.Fatal(err)
	}
	return copied.body
}

type copying struct{ body []byte }

func (c *copying) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.body, err = io.ReadAll(response.Body)
	copied := *response
	copied.Body = io.NopCloser(bytes.NewReader(c.body))
	return &copied, err
}

// playback is an adapter whose server is in memory.
type playback struct {
	model model
	body  io.Reader
	sent  []byte
}

func (a api) playback(newModel func(api, setup) model) *playback {
	p := new(playback)
	p.model = newModel(a, setup{name: "scripted", url: "http://127.0.0.1", transport: inMemory(func(r *http.Request) io.Reader {
		p.sent, _ = io.ReadAll(r.Body) // it is in memory
		return p.body
	})})
	return p
}

// outcome is all that a caller learns of an exchange.
type outcome struct {
	Reply   runtime.Reply
	Deltas  []runtime.Delta
	Failure string
}

func (p *playback) play(t *testing.T, request runtime.Request, body io.Reader) (h outcome) {
	var err error
	p.body, p.sent = body, nil
	h.Reply, err = p.model.Reply(t.Context(), request, func(d runtime.Delta) { h.Deltas = append(h.Deltas, d) })
	if err != nil {
		h.Failure = fmt.Sprintf("%s: %v", modelError(t, err).Fault, err)
	}
	return h
}

func (p *playback) checkReply(t *testing.T, reply runtime.Reply) {
	finished := reply.Finish == eventlog.FinishComplete || reply.Finish == eventlog.FinishPaused
	for _, args := range argumentsRun(t, reply) {
		var object map[string]json.RawMessage
		if err := json.Unmarshal([]byte(args), &object); err != nil || object == nil || !finished {
			t.Errorf("a call runs with %q, in a reply that ended with %q", args, reply.Finish)
		}
	}
	for _, c := range reply.Content.Calls() {
		if !finished && !json.Valid([]byte(c.Args)) {
			t.Errorf("a call that was cut off at %q is kept", c.Args)
		}
	}
	// One that could not be sent back would fail every later turn of its session.
	next := hello()
	addTurn(&next, reply)
	if h := p.play(t, next, new(bytes.Reader)); !json.Valid(p.sent) {
		t.Errorf("the reply is sent back as %q (%s)", p.sent, h.Failure)
	}
}

var allowAll = policy.MustParse("default: allow")

// argumentsRun has the runtime decide on a reply, and returns the arguments of the calls that it starts.
func argumentsRun(t *testing.T, reply runtime.Reply) (ran []string) {
	calls := len(reply.Content.Calls())
	if calls == 0 || calls > fold.MaxCalls {
		return nil
	}
	s := projector.New("s")
	inputs := []eventlog.Body{
		&eventlog.Started{Setup: eventlog.Setup{Tools: []eventlog.ToolDef{{Name: "f"}}}}, &eventlog.Claimed{Rules: runtime.RulesVersion},
		&eventlog.UserSpoke{Content: eventlog.Text("Hello")}, &eventlog.ModelReplied{Request: 1, Content: reply.Content, Finish: reply.Finish},
	}
	for ; len(inputs) > 0; inputs = inputs[1:] {
		for due := inputs[:1:1]; len(due) > 0; due = due[1:] {
			if err := s.Apply(eventlog.Event{Head: eventlog.Head{Seq: s.Head().Seq + 1}, At: 1, Body: due[0]}); err != nil {
				t.Fatal(err)
			}
			if started, ok := due[0].(*eventlog.CallStarted); ok {
				ran = append(ran, folded(s).Call(started.Call).Args)
				inputs = append(inputs, &eventlog.ToolReturned{Call: started.Call, Outcome: eventlog.OutcomeOK})
			}
			if len(due) == 1 {
				for _, decision := range decide.Next(folded(s), (*controls.Policy)(allowAll)) {
					due = append(due, decision)
				}
			}
		}
	}
	return ran
}
