package transcript_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/agentlog/agentlog/replay/transcript"
)

type attrs map[string]any

// madeSpan starts at the second of its id, and lasts until that of until, or else for a moment.
type madeSpan struct {
	trace, id, parent, until uint64
	scope, failure           string
	with                     attrs
	events                   []attrs // each with its name under the empty key
}

func anyValue(v any) *commonpb.AnyValue {
	switch v := v.(type) {
	case int:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(v)}}
	case float64:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: v}}
	case bool:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: v}}
	case attrs:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_KvlistValue{KvlistValue: &commonpb.KeyValueList{Values: v.pairs()}}}
	case []any:
		list := new(commonpb.ArrayValue)
		for _, item := range v {
			list.Values = append(list.Values, anyValue(item))
		}
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: list}}
	}
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: v.(string)}}
}

func (a attrs) pairs() (pairs []*commonpb.KeyValue) {
	for _, key := range slices.Sorted(maps.Keys(a)) {
		pairs = append(pairs, &commonpb.KeyValue{Key: key, Value: anyValue(a[key])})
	}
	return pairs
}

func (a attrs) and(more attrs) attrs {
	maps.Copy(a, more)
	return a
}

func tracesData(spans []madeSpan) *tracepb.TracesData {
	id := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	resource := new(tracepb.ResourceSpans)
	for _, s := range spans {
		span := &tracepb.Span{
			TraceId: append(id(1), id(s.trace)...), SpanId: id(s.id), Attributes: s.with.pairs(),
			StartTimeUnixNano: s.id * 1e9, EndTimeUnixNano: cmp.Or(s.until, s.id)*1e9 + 1e6,
		}
		if s.parent != 0 {
			span.ParentSpanId = id(s.parent)
		}
		if s.failure != "" {
			span.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: s.failure}
		}
		for _, event := range s.events {
			span.Events = append(span.Events, &tracepb.Span_Event{Name: event[""].(string), Attributes: event.pairs()})
		}
		resource.ScopeSpans = append(resource.ScopeSpans, &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: s.scope}, Spans: []*tracepb.Span{span}})
	}
	return &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{resource}}
}

func asProtobuf(spans []madeSpan) []byte { return must(proto.Marshal(tracesData(spans))) }
func asJSON(spans []madeSpan) []byte     { return must(protojson.Marshal(tracesData(spans))) }

// metered is a request with no content, which takes 10 tokens and gives 1.
func metered() attrs {
	return attrs{"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 1}
}

// asked is a request whose last message is the reply. A message is "ROLE TEXT", "call ID" or "result ID".
func asked(messages ...string) attrs {
	var list []any
	for _, m := range messages {
		role, text, _ := strings.Cut(m, " ")
		part := attrs{"type": "text", "content": text}
		switch role {
		case "call":
			role, part = "assistant", attrs{"type": "tool_call", "id": text, "name": "get", "arguments": attrs{"n": text}}
		case "result":
			role, part = "tool", attrs{"type": "tool_call_response", "id": text, "response": "got " + text}
		}
		list = append(list, attrs{"role": role, "parts": []any{part}})
	}
	return metered().and(attrs{"gen_ai.input.messages": list[:len(list)-1], "gen_ai.output.messages": list[len(list)-1:]})
}

func ran(tool, id string) attrs {
	return attrs{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.id": id}
}

func agentIn(conversation string) attrs {
	return metered().and(attrs{"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": conversation})
}

func turns(n int, notes string) string {
	return fmt.Sprintf("%d turns, %d in, %d out, 0 read, 0 written%s", n, 10*n, n, notes)
}

var madeTraces = map[string]struct {
	spans []madeSpan
	want  []string
}{
	"traces of one conversation, among another's": {[]madeSpan{
		{trace: 3, id: 5, with: attrs{"session.id": "a"}},
		{trace: 3, id: 6, parent: 5, with: asked("user yes", "assistant one", "user yes", "assistant two")},
		{trace: 2, id: 3, with: asked("user yes", "assistant one").and(attrs{"session.id": "b"})},
		{trace: 1, id: 1, with: agentIn("a")},
		{trace: 1, id: 2, parent: 1, with: asked("user yes", "assistant one")},
	}, []string{turns(2, ""), "user: yes", "assistant: one", "user: yes", "assistant: two", turns(1, ""), "user: yes", "assistant: one"}},
	"two runs that are alike, with a trace for each request": {[]madeSpan{
		{trace: 1, id: 1, with: asked("user go", "call a")},
		{trace: 2, id: 2, with: asked("user go", "call a")},
		{trace: 3, id: 3, with: asked("user go", "call a", "result a", "assistant done")},
		{trace: 4, id: 4, with: asked("user go", "call a", "result a", "assistant done")},
	}, slices.Repeat([]string{turns(2, ""), "user: go", `assistant: get{"n":"a"}`, "tool: ok(got a)", "assistant: done"}, 2)},
	"requests with only what is new, and a tool in a trace of its own": {[]madeSpan{
		{trace: 1, id: 1, with: asked("user go", "call a")},
		{trace: 2, id: 2, with: ran("get", "a"), failure: "boom"},
		{trace: 3, id: 3, with: asked("result a", "assistant done")},
	}, []string{turns(2, ""), "user: go", `assistant: get{"n":"a"}`, "tool: error(got a)", "assistant: done"}},
	"a summary in place of the history, and a new system message": {[]madeSpan{
		{id: 1, with: asked("system old", "user go", "call a")},
		{id: 2, with: asked("system old", "user go", "call a", "result a", "call b")},
		{id: 3, with: asked("system new", "user in short", "call b", "result b", "assistant done")},
	}, []string{
		turns(3, ""), "prompt: old", "user: go", `assistant: get{"n":"a"}`, "tool: ok(got a)", `assistant: get{"n":"b"}`, "tool: ok(got b)",
		"system: new", "user: in short", "assistant: done",
	}},
	"history from before the trace is context, and a lost span is a turn": {[]madeSpan{
		{id: 1, with: asked("user hi", "call z", "result z", "user go", "call a")},
		{id: 3, with: asked("user hi", "call z", "result z", "user go", "call a", "result a", "call b", "result b", "assistant done")},
	}, []string{
		"3 turns, 20 in, 2 out, 0 read, 0 written", "user: hi", `assistant: get {"n":"z"}`, "user: got z", "user: go",
		`assistant: get{"n":"a"}`, "tool: ok(got a)", `assistant: get{"n":"b"}`, "tool: ok(got b)", "assistant: done",
	}},
	"a reply that the program rewrote, and one that only the next request has": {[]madeSpan{
		{id: 1, with: asked("user go", "assistant <b>one</b>")},
		{id: 2, with: asked("user go", "assistant one", "user more", "call a").and(attrs{"gen_ai.output.messages": ""})},
		{id: 3, with: asked("user go", "assistant one", "user more", "call a", "result a", "assistant done")},
	}, []string{turns(3, ""), "user: go", "assistant: <b>one</b>", "user: more", `assistant: get{"n":"a"}`, "tool: ok(got a)", "assistant: done"}},
	"a failed request is no turn": {[]madeSpan{
		{id: 1, with: attrs{"gen_ai.operation.name": "chat"}, failure: "429"},
		{id: 2, until: 5, with: asked("user go", "assistant done")},
		{id: 3, parent: 2, with: attrs{"gen_ai.operation.name": "chat"}, failure: "500"},
		{id: 4, parent: 2, with: metered()},
	}, []string{turns(1, ""), "user: go", "assistant: done"}},
	"a model span around several only repeats their total": {[]madeSpan{
		{id: 1, until: 4, with: metered().and(attrs{"gen_ai.usage.input_tokens": 20})},
		{id: 2, parent: 1, with: asked("user go", "call a")},
		{id: 3, parent: 1, with: ran("get", "a")},
		{id: 4, parent: 1, with: asked("user go", "call a", "result a", "assistant done")},
	}, []string{turns(2, ""), "user: go", `assistant: get{"n":"a"}`, "tool: ok(got a)", "assistant: done"}},
	"equal requests side by side are not twins": {[]madeSpan{
		{trace: 1, id: 1, until: 9, with: asked("user go", "assistant done")},
		{trace: 2, id: 2, until: 8, with: asked("user go", "assistant done")},
	}, slices.Repeat([]string{turns(1, ""), "user: go", "assistant: done"}, 2)},
	"a tool with two spans, and one that no reply called": {[]madeSpan{
		{id: 1, with: asked("user go", "call a")},
		{id: 2, until: 3, with: ran("get", "a")},
		{id: 3, parent: 2, scope: "server", with: ran("get", "").and(attrs{"gen_ai.tool.call.result": "one"})},
		{id: 4, with: ran("put", "").and(attrs{"gen_ai.tool.call.arguments": attrs{"force": true, "n": 0.5}}), failure: "boom"},
	}, []string{turns(1, ""), "user: go", `assistant: get{"n":"a"} put{"force":true,"n":0.5}`, "tool: ok(one) error(boom)"}},
	"an agent inside a tool, and one inside an agent": {[]madeSpan{
		{id: 1, until: 9, with: agentIn("top")},
		{id: 2, parent: 1, with: asked("user go", "call a")},
		{id: 3, parent: 1, until: 5, with: ran("get", "a")},
		{id: 4, parent: 3, until: 5, with: agentIn("top")},
		{id: 5, parent: 4, with: asked("user dig", "assistant dug")},
		{id: 6, parent: 1, until: 7, with: agentIn("own")},
		{id: 7, parent: 6, with: asked("user check", "assistant fine")},
		{id: 8, parent: 1, with: asked("user go", "call a", "result a", "assistant done")},
	}, []string{
		turns(2, ", parent of agent-0000000000000003 (by a call: true), parent of own (by a call: false)"),
		"user: go", `assistant: get{"n":"a"}`, "tool: ok(got a)", "assistant: done",
		turns(1, ", child of top"), "user: dig", "assistant: dug", turns(1, ", child of top"), "user: check", "assistant: fine",
	}},
	"agents that take turns under a workflow": {[]madeSpan{
		{id: 1, until: 9, with: agentIn("")},
		{id: 2, parent: 1, with: agentIn("")},
		{id: 3, parent: 2, with: asked("user go", "assistant one")},
		{id: 4, parent: 1, with: agentIn("")},
		{id: 5, parent: 4, with: asked("user go", "assistant one", "assistant two")},
	}, []string{turns(2, ""), "user: go", "assistant: one", "assistant: two"}},
	"no content, and tools with spans": {[]madeSpan{
		{id: 1, with: metered()}, {id: 2, with: ran("get", "")}, {id: 3, with: ran("get", ""), failure: "boom"}, {id: 4, with: metered()},
	}, []string{turns(2, ", content missing"), "assistant: get get", "tool: ok() error(boom)", "assistant: "}},
	"no content, and calls with no spans": {[]madeSpan{
		{id: 1, with: metered().and(attrs{"gen_ai.response.finish_reasons": []any{"tool_calls"}})},
	}, []string{turns(1, ", content missing, hidden calls"), "assistant: "}},
	"no content, and no calls": {[]madeSpan{
		{id: 1, with: metered().and(attrs{"gen_ai.response.finish_reasons": []any{"stop"}})},
	}, []string{turns(1, ", content missing"), "assistant: "}},
	"a reply cut short by a limit": {[]madeSpan{
		{id: 1, with: asked("user go", "call a").and(attrs{"gen_ai.output.messages": `[{"role":"assistant","parts":[{"type":"tool_c`})},
	}, []string{turns(1, ", content missing, hidden calls"), "user: go", "assistant: "}},
	"a reply without its request": {[]madeSpan{{id: 1, with: asked("assistant done")}}, []string{turns(1, ", content missing"), "assistant: done"}},
	"a result that our own span cut short": {[]madeSpan{
		{id: 1, with: asked("user go", "call a[…]").and(attrs{"agentlog.seq": 3})},
		{id: 2, with: asked("result a[…]", "assistant done").and(attrs{"agentlog.seq": 9})},
	}, []string{turns(2, ", content missing"), "user: go", `assistant: get{"n":"a[…]"}`, "tool: ok(got a[…])", "assistant: done"}},
	"our own summary and rejected reply are paid for, and are no turns": {[]madeSpan{
		{id: 1, with: asked("user sum up", "assistant in short").and(attrs{"agentlog.seq": 3, "agentlog.purpose": "summary"})},
		{id: 2, with: asked("user go", "call a").and(attrs{"agentlog.seq": 6, "agentlog.rejected": true})},
		{id: 3, with: asked("user go", "assistant done").and(attrs{"agentlog.seq": 9})},
	}, []string{"1 turns, 30 in, 3 out, 0 read, 0 written", "user: go", "assistant: done"}},
	"masked by OpenInference": {[]madeSpan{{id: 1, with: attrs{
		"openinference.span.kind": "LLM", "llm.token_count.prompt": 10, "llm.token_count.completion": 1,
		"llm.output_messages.0.message.tool_calls.0.tool_call.function.name":      "get",
		"llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": "__REDACTED__",
	}}}, []string{turns(1, ", content missing"), "assistant: get", "tool: unknown(The transcript has n)"}},
	"input that leaves out the cache": {[]madeSpan{
		{id: 1, with: asked("user go", "assistant one").and(attrs{"gen_ai.usage.cache_read_input_tokens": 90})},
		{id: 2, with: asked("user more", "assistant two").and(attrs{"gen_ai.usage.cache_creation_input_tokens": 5, "llm.usage.total_tokens": 16})},
	}, []string{"2 turns, 115 in, 2 out, 90 read, 5 written", "user: go", "assistant: one", "user: more", "assistant: two"}},
	"events with a body, and the oldest events": {[]madeSpan{
		{id: 1, with: metered(), events: []attrs{
			{"": "gen_ai.user.message", "gen_ai.event.content": `{"content":"[1, 2]"}`},
			{"": "gen_ai.choice", "gen_ai.event.content": `{"message":{"tool_calls":[{"id":"a","function":{"name":"get","arguments":"{}"}}]}}`},
		}},
		{id: 2, with: metered(), events: []attrs{
			{"": "gen_ai.content.prompt", "gen_ai.prompt": `[{"role":"tool","tool_call_id":"a","content":"one"}]`},
			{"": "gen_ai.content.completion", "gen_ai.completion": `[{"role":"assistant","content":"done"}]`},
		}},
	}, []string{turns(2, ""), "user: [1, 2]", "assistant: get{}", "tool: ok(one)", "assistant: done"}},
	"indexed messages with Anthropic's blocks": {[]madeSpan{
		{id: 1, with: metered().and(attrs{
			"gen_ai.prompt.2.content": "two", "gen_ai.prompt.10.content": `[{"type":"text","text":"ten"}]`,
			"gen_ai.completion.0.content": `[{"type":"tool_use","id":"a","name":"get","input":{}}]`,
		})},
		{id: 2, with: metered().and(attrs{
			"gen_ai.prompt.0.content": `[{"type":"tool_result","tool_use_id":"a","content":"no","is_error":true}]`, "gen_ai.completion.0.content": "done",
		})},
	}, []string{turns(2, ""), "user: two", "user: ten", "assistant: get{}", "tool: error(no)", "assistant: done"}},
	"spans that are each other's parents": {[]madeSpan{
		{id: 1, parent: 2, with: agentIn("")}, {id: 2, parent: 1, with: asked("user go", "assistant done")},
	}, []string{turns(1, ""), "user: go", "assistant: done"}},
}

func TestSpansAreReadAsSessions(t *testing.T) {
	for name, c := range madeTraces {
		for _, data := range [][]byte{asProtobuf(c.spans), asJSON(c.spans)} {
			if diff := gocmp.Diff(c.want, traced(data)); diff != "" {
				t.Errorf("%s:\n%s", name, diff)
			}
		}
	}
}

// BenchmarkTrace reads 20 conversations of 50 turns, in which each request repeats the history.
func BenchmarkTrace(b *testing.B) {
	var spans []madeSpan
	for trace := range uint64(20) {
		said := []string{"user " + strings.Repeat("go ", 300)}
		for turn := range uint64(50) {
			id := fmt.Sprint(trace, "-", turn)
			said = append(said, "call "+id)
			spans = append(spans, madeSpan{trace: trace, id: 2*turn + 1, with: asked(said...)}, madeSpan{trace: trace, id: 2*turn + 2, with: ran("get", id)})
			said = append(said, "result "+id)
		}
	}
	for name, data := range map[string][]byte{"protobuf": asProtobuf(spans), "json": asJSON(spans)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				must(transcript.Parse(data))
			}
		})
	}
}
