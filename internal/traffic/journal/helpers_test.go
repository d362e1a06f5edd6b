package journal_test

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
)

var apis = []traffic.API{traffic.Messages, traffic.Chat, traffic.Responses}

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(v any) []byte { return must(json.Marshal(v, json.Deterministic(true))) }

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// decoded returns a body in a form that is equal for equal JSON. Any other body stays a text.
func decoded(body []byte) (v any) {
	if stdjson.Unmarshal(body, &v) != nil {
		return string(body)
	}
	return v
}

// step is a user's message, or a reply. A reply with a call id calls the tool "run" with the text, and has a result.
type step struct {
	user, text, call, result string
}

func user(text string) step { return step{user: text} }
func says(text string) step { return step{text: text} }
func calls(text string) step {
	return step{text: text, call: "call_0123456789abcdef_" + strings.ReplaceAll(text, " ", "_"), result: "did " + text}
}

// chat is a program's side of a conversation.
type chat struct {
	api               traffic.API
	session, agent    string
	prompt, model     string
	steps             []step
	more              object // further members of each request
	noTools, isClaude bool
}

func (c *chat) add(steps ...step) *chat {
	c.steps = append(slices.Clip(c.steps), steps...)
	return c
}

// with returns a copy of the chat that has another history.
func (c chat) with(steps ...step) *chat {
	c.steps = steps
	return &c
}

func (c *chat) replyItems(s step) []any {
	args := object{"cmd": s.text}
	switch {
	case c.api == traffic.Messages && s.call != "":
		return []any{object{"type": "tool_use", "id": s.call, "name": "run", "input": args}}
	case c.api == traffic.Messages:
		return []any{object{"type": "text", "text": s.text}}
	case c.api == traffic.Responses && s.call != "":
		return []any{object{"type": "function_call", "call_id": s.call, "name": "run", "arguments": string(encode(args))}}
	case c.api == traffic.Responses:
		return []any{object{"type": "message", "role": "assistant", "content": []any{object{"type": "output_text", "text": s.text}}}}
	case s.call != "":
		call := object{"id": s.call, "type": "function", "function": object{"name": "run", "arguments": string(encode(args))}}
		return []any{object{"role": "assistant", "content": nil, "tool_calls": []any{call}}}
	}
	return []any{object{"role": "assistant", "content": s.text}}
}

// messages writes the history. For Anthropic's API, the last block has a mark for the cache, which so moves.
func (c *chat) messages() (all []any) {
	var last object
	for _, s := range c.steps {
		switch {
		case s.user != "" && c.api == traffic.Messages:
			last = object{"type": "text", "text": s.user}
			all = append(all, object{"role": "user", "content": []any{last}})
		case s.user != "":
			all = append(all, object{"role": "user", "content": s.user})
		case c.api == traffic.Messages:
			all = append(all, object{"role": "assistant", "content": c.replyItems(s)})
		default:
			all = append(all, c.replyItems(s)...)
		}
		switch {
		case s.call == "":
		case c.api == traffic.Messages:
			last = object{"type": "tool_result", "tool_use_id": s.call, "content": s.result}
			all = append(all, object{"role": "user", "content": []any{last}})
		case c.api == traffic.Chat:
			all = append(all, object{"role": "tool", "tool_call_id": s.call, "content": s.result})
		default:
			all = append(all, object{"type": "function_call_output", "call_id": s.call, "output": s.result})
		}
	}
	if last != nil {
		last["cache_control"] = object{"type": "ephemeral"}
	}
	return all
}

func (c *chat) tools() []any {
	tool := object{"name": "run", "description": "Runs a command, and returns all that it has printed."}
	schema := object{"type": "object", "properties": object{"cmd": object{"type": "string"}}}
	switch {
	case c.noTools:
		return []any{}
	case c.api == traffic.Messages:
		tool["input_schema"] = schema
		return []any{tool}
	case c.api == traffic.Chat:
		tool["parameters"] = schema
		return []any{object{"type": "function", "function": tool}}
	}
	tool["type"], tool["parameters"] = "function", schema
	return []any{tool}
}

func (c *chat) request() traffic.Request {
	prompt := cmp.Or(c.prompt, "You help.")
	body := object{"model": cmp.Or(c.model, "claude-sonnet-4-5"), "tools": c.tools(), "x_unknown": object{"n": []any{1.5, nil}}}
	switch c.api {
	case traffic.Messages:
		if body["system"], body["messages"] = prompt, c.messages(); c.isClaude {
			billing := fmt.Sprint("x-anthropic-billing-header: hash=", len(c.steps))
			body["system"] = []any{object{"type": "text", "text": billing}, object{"type": "text", "text": prompt}}
		}
	case traffic.Chat:
		body["messages"] = append([]any{object{"role": "system", "content": prompt}}, c.messages()...)
	default:
		body["instructions"], body["input"] = prompt, c.messages()
	}
	maps.Copy(body, c.more)
	return traffic.Request{API: c.api, Body: encode(body), Session: c.session, Subagent: c.agent}
}

// response is a reply that used 100 tokens of input and 10 of output.
func (c *chat) response(id string, s step) traffic.Response {
	body := object{"id": id, "model": "served", "usage": object{"input_tokens": 100, "output_tokens": 10}}
	switch c.api {
	case traffic.Messages:
		thinking := object{"type": "thinking", "thinking": "Hm.", "signature": "signed " + id} // The chat never sends it back.
		body["role"], body["content"] = "assistant", append([]any{thinking}, c.replyItems(s)...)
	case traffic.Chat:
		body["choices"] = []any{object{"index": 0, "message": c.replyItems(s)[0], "finish_reason": "stop"}}
		body["usage"] = object{"prompt_tokens": 100, "completion_tokens": 10}
	default:
		body["output"], body["instructions"], body["tools"] = c.replyItems(s), cmp.Or(c.prompt, "You help."), c.tools()
	}
	return traffic.Response{Status: http.StatusOK, Body: encode(body)}
}

// said lists the texts of the history in the form of [textsOf].
func (c *chat) said() (texts []string) {
	for _, s := range c.steps {
		if s.call != "" {
			texts = append(texts, string(encode(object{"cmd": s.text})), s.result)
		} else {
			texts = append(texts, s.user+s.text)
		}
	}
	return texts
}

// textsOf lists the texts, arguments and results of messages. It fails if a result is not for the call before it.
func textsOf(t testing.TB, messages []eventlog.Message) (texts []string) {
	t.Helper()
	var call string
	for _, m := range messages {
		for _, b := range m.Content {
			switch {
			case b.Call != nil:
				texts, call = append(texts, b.Call.Args), b.Call.ID
			case b.Result != nil:
				equal(t, "the call of a result", b.Result.Call, call)
				texts = append(texts, b.Result.Content.Text())
			case b.Text != "":
				texts = append(texts, b.Text)
			}
		}
	}
	return texts
}

var overloaded = traffic.Response{Status: 529, Body: []byte(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)}

// rig is a journal with its log, and all that has been given to it.
type rig struct {
	*journal.Journal
	t    testing.TB
	log  eventlog.Log
	now  eventlog.Time
	sent map[eventlog.Time]*sent // by the time of the request
}

type sent struct {
	traffic.Exchange
	said []string // nil if the history is not to be checked
}

func newRig(t testing.TB, config journal.Config) *rig {
	r := &rig{t: t, log: logtest.Memory(), now: 1_800_000_000_000_000, sent: map[eventlog.Time]*sent{}}
	r.restart(config)
	return r
}

// restart stands for a later process. It leaves the earlier journal as a crash would.
func (r *rig) restart(config journal.Config) { r.Journal = journal.New(r.log, config) }

func (r *rig) tick() eventlog.Time {
	r.now += 1000
	return r.now
}

// beginRequest returns the function that finishes the request.
func (r *rig) beginRequest(request traffic.Request, said []string) (finish func(traffic.Response), _ error) {
	request.At = r.tick()
	pending, err := r.Begin(r.t.Context(), request)
	if err != nil {
		return nil, err
	}
	return func(response traffic.Response) {
		r.t.Helper()
		response.At = r.tick()
		r.sent[request.At] = &sent{traffic.Exchange{Request: request, Response: response}, said}
		equal(r.t, "the error of Finish", pending.Finish(r.t.Context(), response), nil)
	}, nil
}

func (r *rig) begin(c *chat) func(traffic.Response) {
	r.t.Helper()
	finish, err := r.beginRequest(c.request(), c.said())
	equal(r.t, "the error of Begin", err, nil)
	return finish
}

func (r *rig) reply(c *chat, s step) traffic.Response {
	return c.response(fmt.Sprint("resp_0123456789_", r.now), s)
}

// ask records a request and its reply for each of the steps, which join the chat's history.
func (r *rig) ask(c *chat, replies ...step) *chat {
	r.t.Helper()
	for _, s := range replies {
		r.begin(c)(r.reply(c, s))
		c.add(s)
	}
	return c
}

// recorded is a session as the log has it.
type recorded struct {
	*fold.State
	events    []eventlog.Event
	exchanges []traffic.Exchange
	contexts  [][]eventlog.Message // of each request
}

func eventsOf[B eventlog.Body](s *recorded) (bodies []B) {
	for _, e := range s.events {
		if b, ok := e.Body.(B); ok {
			bodies = append(bodies, b)
		}
	}
	return bodies
}

// sessions reads the log's sessions, the oldest first.
func (r *rig) sessions() (all []*recorded) {
	r.t.Helper()
	for stream, err := range r.log.Sessions(r.t.Context()) {
		equal(r.t, "the error of Sessions", err, nil)
		if strings.HasPrefix(stream.Session, eventlog.SystemPrefix) {
			continue
		}
		events := eventlog.Events(r.log.Read(r.t.Context(), stream.Session, 0))
		s := &recorded{State: fold.New(stream.Session), exchanges: must(journal.Exchanges(events))}
		for e, err := range events {
			equal(r.t, "the error of the fold", cmp.Or(err, s.Apply(e)), nil)
			if s.events = append(s.events, e); e.Body.Kind() == "model_asked" {
				messages, _ := s.Context()
				s.contexts = append(s.contexts, messages)
			}
		}
		all = slices.Insert(all, 0, s)
	}
	return all
}

// finish closes the journal. It checks that the log has each answered request once, with its response and its history,
// and that the sessions have these numbers of turns.
func (r *rig) finish(turns ...int) []*recorded {
	r.t.Helper()
	equal(r.t, "the error of Close", r.Close(r.t.Context()), nil)
	left := map[eventlog.Time]*sent{}
	for _, s := range r.sent {
		left[s.Response.At] = s
	}
	all, got := r.sessions(), []int(nil)
	for _, s := range all {
		got = append(got, s.Counts().Turns)
		checkResults(r.t, s)
		for i, e := range s.exchanges {
			want := left[e.Response.At]
			if delete(left, e.Response.At); want == nil {
				equal(r.t, "an exchange that was never finished", e.Response.Broken, "no response was recorded")
				continue
			}
			equal(r.t, "the request", decoded(e.Request.Body), decoded(want.Request.Body))
			equal(r.t, "the response", decoded(e.Response.Body), decoded(want.Response.Body))
			equal(r.t, "the rest of the exchange", []any{e.Request.API, e.Request.Session, e.Response.Status, e.Response.Broken},
				[]any{want.Request.API, want.Request.Session, want.Response.Status, want.Response.Broken})
			if want.said != nil {
				equal(r.t, "the history", textsOf(r.t, s.contexts[i]), want.said)
			}
		}
	}
	equal(r.t, "the exchanges that are missing", len(left), 0)
	if turns != nil {
		equal(r.t, "the turns of each session", got, turns)
	}
	return all
}

// checkResults checks that no call of a [chat] was given the result of another.
func checkResults(t testing.TB, s *recorded) {
	t.Helper()
	var calls []eventlog.ToolCall
	for _, e := range s.events {
		switch b := e.Body.(type) {
		case *eventlog.ModelReplied:
			calls = b.Content.Calls()
		case *eventlog.ToolReturned:
			if did, ok := strings.CutPrefix(b.Content.Text(), "did "); ok {
				equal(t, "the call of a result", calls[0].Args, string(encode(object{"cmd": did})))
			}
		}
	}
}

func eachAPI(t *testing.T, test func(t *testing.T, r *rig, c *chat)) {
	for _, api := range apis {
		for _, session := range []string{"", "s1"} {
			t.Run(string(api)+"/"+session, func(t *testing.T) {
				test(t, newRig(t, journal.Config{}), &chat{api: api, session: session, steps: []step{user("Tidy the notes.")}})
			})
		}
	}
}
