package otel_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const inputTokens = "gen_ai.usage.input_tokens"

type sums = map[string]float64

func TestEveryCallHasOneSpanWithItsOutcome(t *testing.T) {
	log, ctx := newLog(t), t.Context()
	rt := open(t, log, runtime.Agent{
		Policy: policy.MustParse("{default: allow, rules: [{name: never, tool: erase, then: deny}, {name: big, tool: [refund, cancel], then: ask}]}"),
		Tools: []runtime.Tool{
			tool("get", "ok", nil, runtime.Read), tool("ship", "", errors.New("no lorry")), tool("erase", "", nil),
			tool("refund", "ok", nil), tool("cancel", "ok", nil), tool("hooked", "ok", nil),
		},
		Hooks: runtime.Hooks{BeforeTool: func(_ context.Context, c runtime.Call) error {
			return map[string]error{"hooked": errors.New("not today")}[c.Tool]
		}},
		Model: script(runtimetest.Together(calls("get", "{}"), calls("ship", "{}"), calls("erase", "{}"), calls("made_up", "{}"), calls("hooked", "{}")),
			calls("refund", "{}"), calls("cancel", "{}"), say("Done.")),
	})
	held := must(rt.Send(ctx, "s", "Go"))
	waiting := newSink(otel.Config{}).exportLog(log)
	check(rt.Approve(ctx, "s", held.Pending[0].Call))
	check(rt.Deny(ctx, "s", must(rt.Wait(ctx, "s")).Pending[0].Call))
	must(rt.Wait(ctx, "s"))

	s := newSink(otel.Config{}).exportLog(log)
	same(t, "the spans", s.outline("agentlog.outcome", "agentlog.verdict"), `
invoke_agent shop +checked
  chat scripted
  execute_tool erase outcome=not_run verdict=deny +ruled
  execute_tool outcome=not_run +call_closed
  execute_tool get outcome=ok verdict=allow
  execute_tool ship type=tool_error outcome=error verdict=allow
  execute_tool hooked outcome=not_run verdict=allow +call_closed
  chat scripted
  execute_tool refund outcome=ok verdict=ask +ruled +approval_given +call_started
  chat scripted
  execute_tool cancel outcome=refused verdict=ask +ruled +approval_given +call_closed
  chat scripted`)
	same(t, "the outcomes", s.sums("agentlog.tool.calls", "gen_ai.tool.name", "agentlog.outcome"),
		sums{"get ok": 1, "ship error": 1, "erase not_run": 1, "_OTHER not_run": 1, "hooked not_run": 1, "refund ok": 1, "cancel refused": 1})
	same(t, "the rulings", s.sums("agentlog.rulings", "agentlog.control", "agentlog.verdict"),
		sums{"effects.read allow": 1, "default allow": 2, "rules.never deny": 1, "hooks.before_tool deny": 1, "rules.big ask": 2})
	same(t, "the stops", s.sums("agentlog.stops", "agentlog.stop_reason"), sums{"final_answer": 1})

	var unfinished []string
	for _, span := range waiting.spans.GetSpans() {
		if value(span.Attributes, "agentlog.unfinished") != "" {
			unfinished = append(unfinished, span.Name)
		}
	}
	same(t, "what was unfinished while it waited", unfinished, []string{"execute_tool refund", "invoke_agent shop"})
	same(t, "the stops while it waited", waiting.sums("agentlog.stops"), sums{})
}

func TestEachRequestToAModelHasItsSpan(t *testing.T) {
	log, ctx := newLog(t), t.Context()
	var asked atomic.Int32
	rt := open(t, log, runtime.Agent{
		Policy: policy.MustParse("{default: allow, retry: {attempts: 2}, prices: {scripted: {input: 1000000, output: 0}}}"),
		Hooks: runtime.Hooks{BeforeCommit: func(_ context.Context, _ runtime.Request, r runtime.Reply) error {
			return map[string]error{"Rude.": errors.New("be kind")}[r.Content.Text()]
		}},
		Model: runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
			switch asked.Add(1) {
			case 1:
				return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Err: errors.New("overloaded")}
			case 2:
				return using(1, 1, say("Rude.")), nil
			case 3:
				return using(2, 1, say("Kind.")), nil
			case 4:
				return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultAuth, Err: errors.New("bad key")}
			}
			return say("Unmetered."), nil
		}),
	})
	must(rt.Send(ctx, "s", "One"))
	must(rt.Send(ctx, "s", "Two"))
	check(rt.Resume(ctx, "s"))
	must(rt.Wait(ctx, "s"))

	s := newSink(otel.Config{}).exportLog(log)
	same(t, "the spans", s.outline(inputTokens, "agentlog.cost_usd", "agentlog.rejected"), `
invoke_agent shop input_tokens=3 cost_usd=3 +retried +checked +reply_rejected
  chat scripted type=passing
  chat scripted input_tokens=1 cost_usd=1 rejected=true
  chat scripted input_tokens=2 cost_usd=2
invoke_agent shop type=model_auth
  chat scripted type=auth
invoke_agent shop
  chat scripted`)
	same(t, "the requests", s.sums("agentlog.model.calls", "error.type"), sums{"": 3, "passing": 1, "auth": 1})
	same(t, "the tokens", s.sums("gen_ai.client.token.usage", "gen_ai.token.type"), sums{"input": 3, "output": 2})
	same(t, "the cost", s.sums("agentlog.cost"), sums{"": 3})
	for _, span := range s.spans.GetSpans() {
		same(t, span.Name+" has failed", span.Status.Code == codes.Error, value(span.Attributes, "error.type") != "")
		same(t, span.Name+" is a client's", span.SpanKind == trace.SpanKindClient, span.Name == "chat scripted")
	}
}

func TestAnErrandIsAChatWithAPurpose(t *testing.T) {
	s := newSink(otel.Config{})
	must(s.Export(t.Context(), "s", each(written(
		&eventlog.Started{Agent: "shop"}, &eventlog.AuxCallBegan{Purpose: eventlog.PurposeSummary}, &eventlog.ModelAsked{Request: 1, Model: "small"},
		&eventlog.ModelReplied{Request: 1}, &eventlog.Compacted{Method: eventlog.MethodSummarize},
		&eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 2, Model: "large"}, &eventlog.Ended{Reason: eventlog.StopCancelled},
		&eventlog.ModelReplied{Request: 2, Usage: &eventlog.Usage{Input: 7}},
	))))
	same(t, "the spans", s.outline("agentlog.purpose", "agentlog.turn"), `
invoke_agent shop +compacted
  chat small purpose=summary
  chat large type=cancelled turn=1`)
	same(t, "the tokens of a reply that came too late", s.sums("gen_ai.client.token.usage"), sums{"": 7})
}

func TestACrashMakesNoDurationUp(t *testing.T) {
	s := newSink(otel.Config{})
	both := runtimetest.Together(calls("get", "{}"), calls("pay", "{}")).Content
	must(s.Export(t.Context(), "s", each(written(
		&eventlog.Started{Agent: "shop", Setup: eventlog.Setup{Tools: []eventlog.ToolDef{{Name: "get"}, {Name: "pay"}}}},
		&eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 1}, &eventlog.Claimed{},
		&eventlog.ModelAsked{Request: 2}, &eventlog.ModelReplied{Request: 2, Content: both, Usage: &eventlog.Usage{Input: 5}}, &eventlog.ReplyCommitted{Calls: []string{"a", "b"}},
		&eventlog.CallStarted{Call: "a"}, &eventlog.Claimed{}, &eventlog.CallStarted{Call: "a"}, &eventlog.ToolReturned{Call: "a", Outcome: eventlog.OutcomeOK},
		&eventlog.CallStarted{Call: "b"}, &eventlog.Claimed{}, &eventlog.CallDoubted{Call: "b"}, &eventlog.CallDoubted{Call: "b"},
		&eventlog.ToolReturned{Call: "b", Outcome: eventlog.OutcomeOK}, // too late to count
		&eventlog.DoubtResolved{Call: "b", Outcome: eventlog.OutcomeUnknown}, &eventlog.CallClosed{Call: "b", Outcome: eventlog.OutcomeUnknown},
		&eventlog.TurnEnded{}, &eventlog.Ended{Reason: eventlog.StopTurns},
	))))
	same(t, "the spans", s.outline("agentlog.duration_unknown", "agentlog.starts", inputTokens), `
invoke_agent shop type=budget_turns
  chat type=interrupted duration_unknown=true
  chat input_tokens=5
  execute_tool get starts=2 +claimed +call_started
  execute_tool pay type=outcome_unknown starts=1 +claimed +call_doubted +call_doubted +doubt_resolved +call_closed`)
	same(t, "the durations", s.sums("gen_ai.client.operation.duration", "gen_ai.operation.name", "gen_ai.tool.name"), sums{"chat": 1, "execute_tool get": 1})
	same(t, "the doubts", s.sums("agentlog.tool.doubts", "gen_ai.tool.name"), sums{"pay": 1})
}

// tree is a program that twice asks one child, which first asks its own.
func tree() runtime.Agent {
	scout := &runtime.Agent{Name: "scout", Model: script(using(1, 0, say("Found.")))}
	worker := &runtime.Agent{
		Name: "worker", Tools: []runtime.Tool{runtime.Child("scout", "Finds", scout)},
		Model: script(using(10, 0, calls("scout", `{"task":"Look"}`)), using(10, 0, say("One.")), using(10, 0, say("Two."))),
	}
	brief := func(context.Context, runtime.Call, order) (runtime.Brief, error) {
		return runtime.Brief{Text: "Work"}, nil
	}
	return runtime.Agent{
		Name: "lead", Tools: []runtime.Tool{runtime.ChildFunc("work", "Works", worker, brief, runtime.Thread("id"))},
		Model: runtime.Program("plan", func(_ context.Context, r runtime.Request) (eventlog.Content, error) {
			if r.Turn > 2 {
				return eventlog.Text("Done."), nil
			}
			return calls("work", `{"id":"1"}`).Content, nil
		}),
	}
}

func TestChildrenStandUnderTheirCallsAndAProgramAsksNoModel(t *testing.T) {
	log := newLog(t)
	must(open(t, log, tree()).Send(t.Context(), "s", "Go"))
	s := newSink(otel.Config{}).exportLog(log)
	same(t, "the spans", s.outline("agentlog.program", inputTokens), `
invoke_agent lead program=true
  execute_tool work
    invoke_agent worker input_tokens=20
      chat scripted input_tokens=10
      execute_tool scout
        invoke_agent scout input_tokens=1
          chat scripted input_tokens=1
      chat scripted input_tokens=10
  execute_tool work
    invoke_agent worker input_tokens=10
      chat scripted input_tokens=10`)
	same(t, "the requests", s.sums("agentlog.model.calls", "gen_ai.agent.name"), sums{"worker": 3, "scout": 1})
}

func TestAForkTellsOnlyOfItsOwnWork(t *testing.T) {
	log, ctx := newLog(t), t.Context()
	scout := &runtime.Agent{Name: "scout", Model: script(using(100, 0, say("Found.")))}
	rt := open(t, log, runtime.Agent{
		Tools: []runtime.Tool{tool("get", "ok", nil), runtime.Child("scout", "Finds", scout)},
		Model: script(using(1, 0, calls("get", "{}")), using(10, 0, calls("scout", `{"task":"Look"}`)), using(10, 0, say("Done."))),
	})
	must(rt.Send(ctx, "a", "Go"))
	check(rt.Fork(ctx, "a", 1, "b"))
	must(rt.Wait(ctx, "b"))
	s := newSink(otel.Config{}).exportLog(log)
	const fromTurn2 = `
  chat scripted input_tokens=10
  execute_tool scout
    invoke_agent scout input_tokens=100
      chat scripted input_tokens=100
  chat scripted input_tokens=10`
	same(t, "the spans", s.outline("agentlog.fork_of", inputTokens), `
invoke_agent shop input_tokens=21
  chat scripted input_tokens=1
  execute_tool get`+fromTurn2+`
invoke_agent shop fork_of=a input_tokens=20`+fromTurn2)
	same(t, "the tokens", s.sums("gen_ai.client.token.usage"), sums{"": 241})
}

func TestIDsNeverChange(t *testing.T) {
	s, later := newSink(otel.Config{}), chatter(1)
	later[0].At++
	must(s.Export(t.Context(), "s", each(chatter(1))))
	must(s.Export(t.Context(), "s", each(later)))
	spans := s.spans.GetSpans()
	chat := spans[0]
	same(t, "the ids", []string{chat.SpanContext.TraceID().String(), chat.SpanContext.SpanID().String(), chat.Parent.SpanID().String()},
		[]string{"42f792a4e34ec9ae57df48487e24c343", "3ac7038aa74a4b0e", "eb398d99d26321c1"})
	same(t, "the times", []int64{chat.StartTime.Unix(), chat.EndTime.Unix()}, []int64{3, 4})
	if spans[2].SpanContext.TraceID() == chat.SpanContext.TraceID() {
		t.Error("another session of the same name shares the trace")
	}
}
