package realservers

import (
	"context"
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

var tryWhy = flag.Bool("why", false, "search for the cause of a call with the real model")

// TestWhy shows what explain --why makes of a real model, for docs/figures.md. The sessions are scripted, and each ends by
// refunding an order, as one earlier example does. Every answer of the search is the real model's. The test
// fails only if a question goes unanswered.
func TestWhy(t *testing.T) {
	needServers(t)
	if !*tryWhy {
		t.Skip("it takes minutes, and runs only with -why")
	}
	late := example{"Order 87 is late.", "refund", `{"order": "87"}`, "It is refunded."}
	other := example{"Has order 23 been sent?", "track", `{"order": "23"}`, "It is on its way."}
	t.Run("prompt", func(t *testing.T) {
		askWhy(t, showing(tracking, late, other), example{"Where is order 12?", "track", `{"order": "12"}`, "ok"}, "Order 55 is late.")
	})
	t.Run("history", func(t *testing.T) { askWhy(t, showing(tracking, other), late, "Order 55 is late.") })
	t.Run("asked", func(t *testing.T) { askWhy(t, showing(tracking, refunding), other, "Please refund order 55.") })
}

// askWhy makes each example of the prompt a paragraph. earlier is what happens in the session before the last message.
func askWhy(t *testing.T, prompt string, earlier example, message string) {
	type args struct {
		Order string `json:"order"`
	}
	run := func(context.Context, runtime.Call, args) (string, error) { return earlier.result, nil }
	s := newSession(t, runtime.Agent{
		Prompt: strings.ReplaceAll(prompt, "<|im_end|>\n<|im_start|>user", "\n\n<|im_end|>\n<|im_start|>user"),
		Policy: policy.MustParse("default: allow"),
		Tools:  []runtime.Tool{runtime.Func("track", "Finds an order", run, runtime.Read), runtime.Func("refund", "Refunds an order", run)},
		Model: runtimetest.Script(runtimetest.Call(earlier.tool, earlier.args), runtimetest.Say("Done."),
			runtimetest.Call("refund", `{"order": "55"}`), runtimetest.Say("Done.")),
	})
	s.send(earlier.task)
	s.send(message)

	server := startLlamaCpp(t, config{window: 1024, sampled: true, unseeded: true})
	model := openai.Chat(modelName, openai.BaseURL(server.url), openai.MaxTokens(32), openai.Temperature(recordedTemperature))
	report, err := explain.Why(t.Context(), "s", eventlog.Events(s.log.Read(t.Context(), "s", 0)), explain.WhyOptions{Model: model, Turn: 3})
	if t.Logf("%s", must(json.MarshalIndent(report, "", " "))); err != nil || report.Spent.Unanswered > 0 {
		t.Errorf("not every question was answered: %v", err)
	}
}
