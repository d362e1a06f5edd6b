package drift_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestDifferencesAreSortedAndProseAndOrderAreNone(t *testing.T) {
	s := newShop(t).record("s", allowAll, script(
		together(call("look", `{"n":1,"at":"x"}`), call("look", `{"n":2}`)), call("look", "{}"), call("pay", `{"n":1,"at":"9:00"}`), call("pay", `{"n":2}`), say("Done."), say("Bye."),
	), "go", "thanks")
	options := drift.Options{Model: script(
		together(say("Let me see."), call("look", `{"n":2.0}`), call("look", `{"at":"x", "n":1}`)), call("pay", "{}"), call("pay", `{"n":1,"at":"9:01"}`), say("No."), call("look", "{}"), say("Farewell."),
	)}
	report := s.replay(options)
	equal(t, "findings", findings(report), []string{"2 other_tool pay write", "3 other_arguments pay write [at]", "4 answers pay write", "5 acts look"})
	equal(t, "steps, differing, writes and noise", fmt.Sprint(report.Summary.Steps, report.Summary.StepsDiffering, report.Summary.WritesDiffering, report.Summary.Noise), "6 4 3 <nil>")
	equal(t, "verdicts", []replay.Verdict{report.Summary.Verdict(0.5), report.Summary.Verdict(0.7)}, []replay.Verdict{replay.Changed, replay.Unchanged})
	options.Ignore = []string{"pay:at"}
	equal(t, "with an argument ignored", s.replay(options).Summary.StepsDiffering, 3)
}

func TestTheRecordedDefinitionsAreUsedAndAChangedOneIsNamed(t *testing.T) {
	thought := runtime.Reply{Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: "hm"}, Opaque: &eventlog.Opaque{Provider: "p", Data: "signed"}}}}
	model := script(together(thought, call("look", "{}")), say("Done."))
	s := newShop(t).record("s", allowAll, model, "go")
	var candidate, baseline runtime.Request
	options := drift.Options{Concurrency: 1, Model: seeing(model, func(r runtime.Request) { candidate = r }), Baseline: seeing(model, func(r runtime.Request) { baseline = r })}
	equal(t, "changes", len(s.replay(options).Summary.Changes), 0)
	equal(t, "prompt, tools, and the reply without its reasoning", fmt.Sprint(candidate.Prompt, len(candidate.Tools), len(candidate.Messages[1].Content)), "Be kind.2 1")

	options.Prompt, options.Tools = new("Be brief."), []eventlog.ToolDef{{Name: "look", Description: "Looks.", Schema: `{"type":"object"}`}, {Name: "ask"}}
	equal(t, "changes", fmt.Sprint(s.replay(options).Summary.Changes), "[{the prompt has changed 1} {the schema of look has changed 1} {the tool pay is gone 1} {the tool ask is new 1}]")
	equal(t, "prompts and tools", fmt.Sprint(candidate.Prompt, candidate.Tools[1].Name, baseline.Prompt, baseline.Tools[1].Name), "Be brief.askBe kind.pay")
}

func TestMissingSchemasAreRefusedBeforeAnyCall(t *testing.T) {
	file := filepath.Join(t.TempDir(), "chat.jsonl")
	must(0, os.WriteFile(file, []byte(`{"messages":[{"role":"user","content":"hi"},{"role":"assistant","content":"Hello."}]}
{"messages":[{"role":"user","content":"go"},{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"look","arguments":"{}"}}]},{"role":"tool","tool_call_id":"1","content":"A"}]}`), 0o600))
	calls := 0
	options := drift.Options{Model: seeing(script(say("Hello.")), func(runtime.Request) { calls++ })}
	for _, options.Tools = range [][]eventlog.ToolDef{nil, {{Name: "pay"}}} {
		if _, _, err := drift.Run(t.Context(), must(source.Find(t.Context(), file)), options); !errors.Is(err, drift.ErrNoSchemas) || calls > 0 {
			t.Errorf("got %v after %d calls", err, calls)
		}
	}
	options.Tools = []eventlog.ToolDef{{Name: "look"}}
	report, _, err := drift.Run(t.Context(), must(source.Find(t.Context(), file)), options)
	equal(t, "findings", findings(must(report, err)), []string{"1 answers look write"})
}

// tenSteps is a session whose every call is expected to cost a dollar.
func tenSteps(t *testing.T) (*shop, runtime.Model) {
	model := runtimetest.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		return runtimetest.Using(1000, 0, map[bool]runtime.Reply{true: say("Done."), false: call("look", "{}")}[r.Turn == 10]), nil
	})
	return newShop(t).record("s", allowAll+"\nprices: {scripted: {input: 1000, output: 0}}", model, "go"), model
}

func TestCapsHoldAndKeptAnswersAreNotPaidForTwice(t *testing.T) {
	s, model := tenSteps(t)
	calls, file := 0, filepath.Join(t.TempDir(), "answers")
	run := func(scope string, options drift.Options) string {
		options.Model, options.Answers = seeing(model, func(runtime.Request) { calls++ }), must(drift.OpenAnswers(file, scope))
		defer options.Answers.Close()
		plan, _, err := drift.Estimate(t.Context(), s.set(), options)
		sum := s.replay(options).Summary
		return fmt.Sprint("planned ", must(plan, err).Calls, " $", *plan.CostUSD, ", made ", calls, " $", *sum.Spent.CostUSD, ", ", sum.StepsInconclusive, " open, ", sum.Verdict(0))
	}
	equal(t, "a cap on calls", run("", drift.Options{MaxCalls: 3}), "planned 10 $10, made 3 $3, 7 open, inconclusive")
	torn := must(os.OpenFile(file, os.O_APPEND|os.O_WRONLY, 0))
	must(torn.WriteString("\n" + `{"scope":"`))
	must(0, torn.Close())
	equal(t, "a cap on cost", run("", drift.Options{MaxCost: eventlog.USD(4.5)}), "planned 7 $7, made 7 $4, 3 open, inconclusive")
	equal(t, "the rest", run("", drift.Options{}), "planned 3 $3, made 10 $3, 0 open, unchanged")
	equal(t, "a further sample", run("", drift.Options{Samples: 2}), "planned 10 $10, made 20 $10, 0 open, unchanged")
	equal(t, "another server", run("elsewhere", drift.Options{}), "planned 10 $10, made 30 $10, 0 open, unchanged")

	_, _, err := drift.Run(t.Context(), s.set(), drift.Options{Model: model, MaxCost: 1, Policy: replay.Under(policy.MustParse(allowAll))})
	equal(t, "a cap without prices is refused", errors.Is(err, policy.ErrNoPrice), true)
	must(0, os.WriteFile(file, []byte("my notes"), 0o600))
	_, err = drift.OpenAnswers(file, "")
	equal(t, "another kind of file is refused, and left alone", fmt.Sprint(err != nil, string(must(os.ReadFile(file)))), "truemy notes")
}

func TestCallsInFlightAreBounded(t *testing.T) {
	s, model := tenSteps(t)
	var inFlight, arrived atomic.Int32
	full := make(chan struct{})
	s.replay(drift.Options{Concurrency: 3, Samples: 2, Model: runtimetest.ModelFunc(func(ctx context.Context, r runtime.Request) (runtime.Reply, error) {
		defer inFlight.Add(-1)
		if inFlight.Add(1) > 3 {
			t.Error("more than three are in flight")
		}
		if arrived.Add(1) == 3 {
			close(full)
		}
		<-full
		return model.Reply(ctx, r, func(runtime.Delta) {})
	})})
}

func TestAFailedCallIsInconclusiveAndNoDrift(t *testing.T) {
	s, model := tenSteps(t)
	failing := func(fault eventlog.Fault, fails func(turn, attempt int) bool) string {
		attempts := map[int]int{}
		sum := s.replay(drift.Options{Concurrency: 1, RetryWithin: time.Second, Model: runtimetest.ModelFunc(func(ctx context.Context, r runtime.Request) (runtime.Reply, error) {
			if attempts[r.Turn]++; !fails(r.Turn, attempts[r.Turn]) {
				return model.Reply(ctx, r, func(runtime.Delta) {})
			}
			if fault == "" {
				return runtime.Reply{Content: eventlog.Text("I will n"), Finish: eventlog.FinishLength}, nil
			}
			return runtime.Reply{}, &runtime.ModelError{Fault: fault, Err: errors.New("no")}
		})}).Summary
		return fmt.Sprint(sum.Spent.Calls, " calls, ", sum.StepsDiffering, " differ, ", sum.StepsInconclusive, " open, ", sum.Verdict(0))
	}
	equal(t, "a fault that passes", failing(eventlog.FaultTransient, func(turn, attempt int) bool { return turn == 2 && attempt == 1 }), "11 calls, 0 differ, 0 open, unchanged")
	equal(t, "one that lasts", failing(eventlog.FaultTransient, func(turn, _ int) bool { return turn == 2 }), "12 calls, 0 differ, 1 open, inconclusive")
	equal(t, "a reply that is cut off", failing("", func(turn, _ int) bool { return turn == 2 }), "10 calls, 0 differ, 1 open, inconclusive")
	equal(t, "a wrong key", failing(eventlog.FaultAuth, func(int, int) bool { return true }), "1 calls, 0 differ, 10 open, inconclusive")
}
