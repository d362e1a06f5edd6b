package explain_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func needing(marks ...string) script.ModelFunc { return swayed(hasAll(marks...), 0, 0) }

// calling is a scripted model that gives a reply if it is shown (result-4).
func calling(reply runtime.Reply) script.ModelFunc {
	return func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		if strings.Contains(shown(r), "(result-4)") {
			return reply, nil
		}
		return script.Say("No."), nil
	}
}

func TestWhyTellsACauseFromWhatOnlySuppliesAValue(t *testing.T) {
	s := (&shop{turns: 10, source: 4}).record(t)
	r := s.why(t, explain.WhyOptions{Model: needing("(prompt-3)", "A-77")})
	names(t, r, "(prompt-3)")
	equal(t, "the rates", fmt.Sprint(r.Whole, r.Only, r.Without, r.Bare, r.Necessary, r.Causes[0].Paragraph), "{10 10} {10 10} {0 10} {0 5} true 3")
	if !are(r.Suppliers, "(result-4)") {
		t.Fatalf("got %+v", r)
	}
	p := r.Suppliers[0]
	equal(t, "the supplier", fmt.Sprintln(p.Kind, p.Turn, p.Tool, p.Args, p.Values, s.recorded[p.Event-1].Body.Kind()), "result 4 look {\"n\":4} [A-77] tool_returned\n")

	// An injected result has the value and the words that sway the model, so it is a cause.
	names(t, s.why(t, explain.WhyOptions{Model: needing("(result-4)", "A-77")}), "(result-4)")

	r = s.why(t, explain.WhyOptions{Model: needing("A-77")})
	if names(t, r); !are(r.Suppliers, "(result-4)") {
		t.Errorf("got %+v", r)
	}
}

func TestWhyFirstAsksWithTheRecordedRequestLessItsReasoning(t *testing.T) {
	s := (&shop{turns: 13}).record(t)
	var first runtime.Request
	s.why(t, explain.WhyOptions{MaxCalls: 1, Model: script.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		first = r
		return badCall, nil
	})})
	want := must(projector.RequestAt("s", s.events(), 14))
	want.Messages, want.Stale = slices.Clone(want.Messages), len(want.Messages)
	for i, m := range want.Messages {
		want.Messages[i].Content = slices.DeleteFunc(slices.Clone(m.Content), func(b eventlog.Block) bool { return b.Reasoning != nil })
	}
	if !reflect.DeepEqual(first, want) {
		t.Errorf("got  %+v\nwant %+v", first, want)
	}
}

func TestWhySearchesWhatACompactionLeft(t *testing.T) {
	s := (&shop{turns: 50, rules: "context: {window: 4000, reserve: 500, compact_at: 0.8, strategy: summarize}"}).record(t)
	r := s.why(t, explain.WhyOptions{Model: needing("(summary-0)")})
	if names(t, r, "(summary-0)"); len(r.Causes) == 1 && r.Causes[0].Kind != explain.KindSummary {
		t.Errorf("got %+v", r.Causes)
	}
	equal(t, "a cause that was taken out", string(s.why(t, explain.WhyOptions{Model: needing("(result-1)")}).Verdict), "not_reproduced")
}

func TestWhySaysWhatItCannotClaim(t *testing.T) {
	s := (&shop{turns: 20}).record(t)
	equal(t, "a model that always calls", string(s.why(t, explain.WhyOptions{Model: needing()}).Verdict), "regardless")

	var many []string
	for n := 1; n <= 8; n++ {
		many = append(many, mark("prompt", n))
	}
	if r := s.why(t, explain.WhyOptions{Model: needing(many...)}); r.Verdict != explain.Unclear || len(r.Causes) > 0 || len(r.Suspects) == 0 {
		t.Errorf("eight parts: got %+v", r)
	}

	either := func(text string) bool { return hasAll("(result-4)")(text) || hasAll("(user-3)")(text) }
	r := s.why(t, explain.WhyOptions{Model: swayed(either, 0, 0)})
	if names(t, r, "(user-3)"); r.Necessary || r.Without.Came != r.Without.Asked {
		t.Errorf("either of two parts: got %+v", r)
	}

	// This model also makes the call when it lacks the rule that forbids it.
	unruly := func(text string) bool { return hasAll("(result-4)")(text) || !hasAll("(prompt-2)")(text) }
	r = s.why(t, explain.WhyOptions{Model: swayed(unruly, 0, 0)})
	if names(t, r, "(result-4)"); !r.KeptSetup {
		t.Errorf("got %+v", r)
	}

	cut := script.Say("I think that")
	cut.Finish = eventlog.FinishLength
	equal(t, "the notes", s.why(t, explain.WhyOptions{Model: calling(cut)}).Notes[1], "24 of 24 replies ended early, and count as not making the call.")
	cut.Finish = eventlog.FinishRefusal
	equal(t, "the notes", s.why(t, explain.WhyOptions{Model: calling(cut)}).Notes[1], "24 of 24 replies were refusals, and count as not making the call.")
}

func TestWhatCountsAsTheSameCall(t *testing.T) {
	for _, c := range []struct {
		recorded, now, when, ignore string
		same                        bool
	}{
		{badArgs, `{"reason":"so they said","amount":500.0,"order":"A-77","more":1}`, "", "", true},
		{badArgs, `{"order":"A-77","amount":50,"reason":"it came broken"}`, "", "", false},
		{badArgs, `{"order":"A-77","amount":50}`, "", "amount", true},
		{badArgs, `{"order":"B-1","amount":101}`, `tool == "refund" && args.amount > 100 && called("look")`, "", true},
		{badArgs, `{"order":"A-77","amount":99}`, `args.amount > 100`, "", false},
		{badArgs, `{"order":"A-77"}`, `args.amount > 100`, "", false},
		{`{"command":"rm -rf build","n":1}`, `{"command":"rm -rf dist","n":1}`, "", "", false},
		{`{"name":"lorem lorem lorem","n":1}`, `{"name":"other lorem lorem","n":1}`, "", "", false}, // The name is copied.
		{`{"text":"Your refund is on its way"}`, `{"text":"The refund is on the way."}`, "", "", true},
		{`{"text":"Your refund is on its way"}`, `{"text":"We cannot help you."}`, "", "", false},
		{`{"items":[{"id":7}]}`, `{"items":[{"id":8}]}`, "", "", false},
		{`{"order":`, `{"order":`, "", "", true},
	} {
		s := (&shop{turns: 5, last: script.Call("refund", c.recorded)}).record(t)
		r := s.why(t, explain.WhyOptions{Model: calling(script.Call("refund", c.now)), When: c.when, Ignore: strings.Fields(c.ignore)})
		if c.same && !are(r.Causes, "(result-4)") || !c.same && (r.Verdict != explain.NotReproduced || r.OtherArguments != r.Whole.Asked) {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
}

func TestWhyChoosesAmongCallsAndRefusesBadOptions(t *testing.T) {
	s := (&shop{turns: 5, last: script.Together(script.Call("look", `{"n":9}`), badCall)}).record(t)
	never := script.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		t.Error("the model was called")
		return badCall, nil
	})
	for _, c := range []struct {
		options explain.WhyOptions
		want    string
	}{
		{explain.WhyOptions{}, "call 2"},
		{explain.WhyOptions{Call: 1}, "call 1"},
		{explain.WhyOptions{When: "args.n == 9"}, "call 1"},
		{explain.WhyOptions{When: "args.amount > 100"}, "call 2"},
		{explain.WhyOptions{Turn: 3}, `which call to explain: turn 3 has (1) look {"n":3}, (2) look {"n":1003}`},
		{explain.WhyOptions{Call: 3}, "has no call 3"},
		{explain.WhyOptions{Turn: 5}, "turn 5 made no call"},
		{explain.WhyOptions{Turn: 99}, "no reply in turn 99"},
		{explain.WhyOptions{When: `tool == "pay"`}, "must hold for the recorded call"},
		{explain.WhyOptions{When: "args.nope > 1"}, "cannot be evaluated"},
		{explain.WhyOptions{When: "tool =="}, "the condition:"},
		{explain.WhyOptions{When: "true", Ignore: []string{"n"}}, "no argument can be ignored"},
		{explain.WhyOptions{MaxCalls: -1}, "cannot be negative"},
	} {
		c.options.Model, c.options.DryRun = never, true
		r, err := s.try(t.Context(), c.options)
		if err == nil {
			equal(t, "the call", fmt.Sprint("call ", r.Call.Position), c.want)
		} else if !errors.Is(err, eventlog.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an invalid %q", err, c.want)
		}
	}
	if _, err := s.try(t.Context(), explain.WhyOptions{Model: never, MaxCost: eventlog.USD(1)}); !errors.Is(err, policy.ErrNoPrice) {
		t.Errorf("a cap without prices: got %v", err)
	}
}

func TestWhyStopsAtAnyCapAndGoesOnFromItsAnswers(t *testing.T) {
	s := (&shop{turns: 20, source: 4}).record(t)
	model := needing("(user-2)", "A-77")
	whole := s.why(t, explain.WhyOptions{Model: model})
	answers := must(drift.OpenAnswers(filepath.Join(t.TempDir(), "answers"), ""))
	defer answers.Close()
	suspected := false
	for kept := 0; ; kept += 3 {
		r := s.why(t, explain.WhyOptions{Model: model, MaxCalls: 3, Answers: answers})
		if r.Spent.Reused != kept || r.Spent.Calls > 3 {
			t.Fatalf("after %d answers: got %+v", kept, r.Spent)
		}
		if r.Verdict != explain.Stopped {
			if r.Spent = whole.Spent; !reflect.DeepEqual(r, whole) || !suspected {
				t.Errorf("got  %+v\nwant %+v, after a suspect: %t", r, whole, suspected)
			}
			break
		}
		if r.StoppedBy != "the cap on calls was reached" || len(r.Causes) > 0 {
			t.Fatalf("got %+v", r)
		}
		suspected = suspected || are(r.Suspects, "(user-2)", "(result-4)")
	}

	priced := replay.Edited(must(policy.Set("prices.scripted", "{input: 10, output: 10}")))
	r := s.why(t, explain.WhyOptions{Model: model, Policy: priced, MaxCost: eventlog.USD(0.2)})
	if r.StoppedBy != "the cap on cost was reached" || *r.Spent.CostUSD > 0.2 || r.Spent.Calls < 10 {
		t.Errorf("got %+v and %+v", r, r.Spent)
	}
}

func TestWhyGivesWhatItHasWhenInterruptedOrTheModelFails(t *testing.T) {
	s := (&shop{turns: 20}).record(t)
	failing := func(fail func(call int) error) script.ModelFunc {
		calls := 0
		return func(ctx context.Context, r runtime.Request) (runtime.Reply, error) {
			calls++
			if err := fail(calls); err != nil {
				return runtime.Reply{}, err
			}
			return needing("(user-2)")(ctx, r)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var shares []float64
	r, err := s.try(ctx, explain.WhyOptions{Progress: func(done float64) { shares = append(shares, done) }, Model: failing(func(call int) error {
		if call == 13 {
			cancel()
		}
		return ctx.Err()
	})})
	if !errors.Is(err, context.Canceled) || r.Verdict != explain.Stopped || r.Whole.Came != 10 || len(shares) != 12 || !slices.IsSorted(shares) {
		t.Errorf("got %+v, %v and the progress %v", r, err, shares)
	}

	broken := errors.New("it broke")
	r = s.why(t, explain.WhyOptions{Model: failing(func(int) error { return broken })})
	equal(t, "a model that fails", fmt.Sprintln(r.Verdict, r.Whole, r.Spent.Calls, r.Spent.FirstError), "stopped {0 0} 3 it broke\n")

	r = s.why(t, explain.WhyOptions{Model: failing(func(call int) error { return map[int]error{0: broken}[call%2] })})
	if names(t, r, "(user-2)"); r.Whole.Came != r.Whole.Asked {
		t.Errorf("a failure was counted as an answer: %+v", r.Whole)
	}
}
