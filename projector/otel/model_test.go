package otel_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// served is a model that tells its provider and its settings. All such have one name.
type served struct {
	runtime.Model
	provider eventlog.Provider
	settings eventlog.Settings
}

func (served) Name() string                  { return "claude" }
func (s served) Provider() eventlog.Provider { return s.provider }
func (s served) Settings() eventlog.Settings { return s.settings }

func TestSpansNameTheProviderThatWasAsked(t *testing.T) {
	log := newLog(t)
	main := runtimetest.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		if r.Turn == 1 {
			return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Err: errors.New("overloaded")}
		}
		return using(1, 0, say("Done.")), nil
	})
	rt := open(t, log, runtime.Agent{
		Policy: policy.MustParse("default: allow\nretry: {attempts: 1}"), Tools: []runtime.Tool{tool("get", "ok", nil)},
		Model: served{
			main, eventlog.Provider{Name: "anthropic", Host: "a.example", Port: 443, Streams: true},
			eventlog.Settings{Temperature: "0", MaxTokens: 900},
		},
		Fallback: served{script(using(10, 0, calls("get", "{}"))), eventlog.Provider{Name: "aws.bedrock"}, eventlog.Settings{TopP: "0.5"}},
	})
	must(rt.Send(t.Context(), "s", "Go"))
	s := newSink(otel.Config{}).exportLog(log)
	same(t, "spans", s.outline("gen_ai.provider.name", "agentlog.provider_inferred", "server.address", "server.port", "gen_ai.request.stream",
		"gen_ai.request.max_tokens", "gen_ai.request.temperature", "gen_ai.request.top_p"), `
invoke_agent shop name=anthropic +retried
  chat claude type=passing name=anthropic address=a.example port=443 stream=true max_tokens=900 temperature=0
  chat claude name=aws.bedrock top_p=0.5
  execute_tool get
  chat claude name=anthropic address=a.example port=443 stream=true max_tokens=900 temperature=0`)
	same(t, "tokens", s.sums("gen_ai.client.token.usage", "gen_ai.provider.name"), map[string]float64{"anthropic": 1, "aws.bedrock": 10})
}

func TestSpansHaveTheOtherSettingsAndTheLimitThatHeld(t *testing.T) {
	log, lowered := newLog(t), say("Done.")
	lowered.MaxOutput = 4096
	rt := open(t, log, runtime.Agent{
		Policy: policy.MustParse("default: allow"),
		Model:  served{script(lowered), eventlog.Provider{Name: "anthropic"}, eventlog.Settings{ToolChoice: "none", Effort: "low", ThinkingBudget: 2000, MaxTokens: 9000, Stop: `["END"]`}},
	})
	must(rt.Send(t.Context(), "s", "Go"))
	same(t, "spans", newSink(otel.Config{}).exportLog(log).outline("gen_ai.request.max_tokens", "agentlog.tool_choice", "agentlog.effort", "agentlog.thinking_budget", "gen_ai.request.stop_sequences"), `
invoke_agent shop
  chat claude max_tokens=4096 tool_choice=none effort=low thinking_budget=2000 stop_sequences=["END"]`)
}

func TestAProviderThatIsNotRecordedIsInferredFromTheModelsName(t *testing.T) {
	for name, want := range map[string]string{
		"claude-opus-4-7": "anthropic", "us.anthropic.claude-sonnet-4-5-20250929-v1:0": "aws.bedrock", "claude-sonnet-4-5@20250929": "gcp.vertex_ai",
		"gpt-5-codex": "openai", "o3": "openai", "azure/gpt-4o": "azure.ai.openai", "gemini-2.5-pro": "gcp.gen_ai",
		"gpt-oss:20b": "_OTHER", "ollama/gpt-4o": "_OTHER", "": "_OTHER",
	} {
		for _, imported := range []bool{false, true} {
			events := chatter(1)
			if start := events[0].Body.(*eventlog.Started); imported { // a transcript may name the model only in its replies
				start.Origin, events[3].Body.(*eventlog.ModelReplied).Model = &eventlog.Origin{Format: "atif"}, name
			} else {
				start.Model = name
			}
			s := newSink(otel.Config{})
			must(s.Export(t.Context(), "s", each(events)))
			got := s.outline("gen_ai.provider.name", "agentlog.provider_inferred")
			if strings.Count(got, "name="+want+" provider_inferred=true") != 2 {
				t.Errorf("%q, imported %t: got %s, want %s", name, imported, got, want)
			}
		}
	}
}

func TestATurnThatGoesBackFromTheFallbackIsTheFirstProvidersAgain(t *testing.T) {
	bodies := []eventlog.Body{&eventlog.Started{Agent: "shop", Setup: eventlog.Setup{
		Model: "m", Provider: eventlog.Provider{Name: "first"}, Fallback: "m", FallbackProvider: eventlog.Provider{Name: "second"},
	}}}
	for n, retried := range []*eventlog.Retried{{Fallback: true}, {}, {Back: true}, {}} {
		bodies = append(bodies, &eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: n + 1, Model: "m"}, &eventlog.ModelFailed{Request: n + 1}, retried)
	}
	s := newSink(otel.Config{})
	must(s.Export(t.Context(), "s", each(written(bodies...))))
	same(t, "requests", s.sums("agentlog.model.calls", "gen_ai.provider.name"), map[string]float64{"first": 2, "second": 2})
}
