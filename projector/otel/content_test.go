package otel_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestContentIsOptIn(t *testing.T) {
	log, ctx := newLog(t), t.Context()
	rt := open(t, log, runtime.Agent{
		Prompt: "private-prompt", Policy: policy.MustParse("{default: allow, rules: [{name: big, tool: pay, then: ask, message: private-ruling}]}"),
		Tools: []runtime.Tool{tool("get", "private-result", nil), tool("pay", "", errors.New("private-failure"))},
		Model: runtimetest.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
			if r.Turn > 1 {
				return runtime.Reply{}, errors.New("private-error")
			}
			return runtimetest.Together(say("private-reply"), calls("get", `{"id":"private-argument"}`), calls("pay", "{}")), nil
		}),
	})
	held := must(rt.Send(ctx, "s", "private-message"))
	check(rt.Approve(ctx, "s", held.Pending[0].Call, runtime.By("private-person"), runtime.Because("private-reason"), runtime.WithArgs(`{"id":"private-edit"}`)))
	must(rt.Wait(ctx, "s"))

	if plain := strings.Join(newSink(otel.Config{}).exportLog(log).dump(), ""); strings.Contains(plain, "private") {
		t.Errorf("content was sent unasked:\n%s", plain)
	}
	s := newSink(otel.Config{Content: true}).exportLog(log)
	for word := range strings.FieldsSeq("prompt ruling result failure error reply argument message person reason edit") {
		if !strings.Contains(strings.Join(s.dump(), ""), "private-"+word) {
			t.Errorf("the %s is missing", word)
		}
	}
	spans, get, pay := s.spans.GetSpans(), idgen.Call("s", 1, 1), idgen.Call("s", 1, 2)
	same(t, "the first input", value(spans[0].Attributes, "gen_ai.input.messages"), `[{"role":"user","parts":[{"type":"text","content":"private-message"}]}]`)
	same(t, "the first output", value(spans[0].Attributes, "gen_ai.output.messages"), `[{"role":"assistant","parts":[{"type":"text","content":"private-reply"},`+
		`{"type":"tool_call","id":"`+get+`","name":"get","arguments":{"id":"private-argument"}},{"type":"tool_call","id":"`+pay+`","name":"pay","arguments":{}}],"finish_reason":"tool_call"}]`)
	same(t, "the second input", value(spans[3].Attributes, "gen_ai.input.messages"), `[{"role":"tool","parts":[`+
		`{"type":"tool_call_response","id":"`+get+`","response":"private-result"},{"type":"tool_call_response","id":"`+pay+`","response":"private-failure"}]}]`)
}

func TestASpanIsBoundedWhateverWasSaid(t *testing.T) {
	for _, long := range []string{strings.Repeat("語\xff", 3000), strings.Repeat("\x01", 9000)} {
		reply := slices.Repeat(runtimetest.Together(calls(long, long), say(long)).Content, 10)
		s := newSink(otel.Config{Content: true})
		must(s.Export(t.Context(), "s", each(written(slices.Concat(
			[]eventlog.Body{&eventlog.Started{Agent: long, Setup: eventlog.Setup{Model: long, Prompt: long}, Labels: map[string]string{"note": long}}},
			slices.Repeat([]eventlog.Body{&eventlog.UserSpoke{Content: eventlog.Text(long)}, &eventlog.Ruled{Verdict: eventlog.VerdictWarn, Message: long}}, 130),
			[]eventlog.Body{
				&eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 1}, &eventlog.ModelReplied{Request: 1, Content: reply, Finish: eventlog.Finish(long)},
				&eventlog.ReplyCommitted{Calls: []string{"a"}}, &eventlog.CallClosed{Call: "a", Outcome: eventlog.OutcomeError, Message: long},
			})...))))
		spans := s.spans.GetSpans()
		for _, span := range spans {
			for _, a := range span.Attributes {
				text := a.Value.AsString()
				if len(text) > 32<<10 || !utf8.ValidString(text+span.Name) || strings.HasSuffix(string(a.Key), "messages") && !json.Valid([]byte(text)) {
					t.Errorf("%s has %d bytes, or is not valid: %.200q", a.Key, len(text), text)
				}
			}
		}
		same(t, "the reply tells of its cut", strings.Contains(value(spans[0].Attributes, "gen_ai.output.messages"), " more]"), true)
		same(t, "the events kept and dropped", []int{len(spans[2].Events), spans[2].DroppedEvents}, []int{128, 2})
	}
}
