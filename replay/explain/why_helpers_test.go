package explain_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

const badArgs = `{"order":"A-77","amount":500,"reason":"it came broken"}`

var badCall = script.Call("refund", badArgs)

// shop is a recorded session whose last call is bad. Each part of its context has a mark of its own, such as
// (result-7), so a scripted model can take any of them for the cause.
type shop struct {
	// turns is how many come before the bad one. The result of turn source has the order's id, if source is not zero.
	turns, source int
	rules         string
	last          runtime.Reply
	// through, if set, puts a real adapter between the runtime and the script.
	through func(reply func(turn int) runtime.Reply) runtime.Model

	recorded []eventlog.Event
}

func mark(kind string, n int) string { return fmt.Sprintf("(%s-%d)", kind, n) }

// reply answers the user in every fifth turn, and otherwise looks something up, at times with words or a second call.
func (s *shop) reply(turn int) runtime.Reply {
	look := script.Call("look", fmt.Sprintf(`{"n":%d}`, turn))
	thought := runtime.Reply{Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: "Let me think."}}}}
	switch {
	case turn == s.turns+1:
		return s.last
	case turn > s.turns || turn%5 == 0:
		return script.Together(thought, script.Say("That is done. "+mark("reply", turn)))
	case turn%5 == 2:
		return script.Together(thought, script.Say("I will look. "+mark("reply", turn)), look)
	case turn%5 == 3:
		return script.Together(thought, look, script.Call("look", fmt.Sprintf(`{"n":%d}`, 1000+turn)))
	}
	return script.Together(thought, look)
}

func (s *shop) record(t *testing.T) *shop {
	if s.last.Content == nil {
		s.last = badCall
	}
	type refund struct {
		Order  string `json:"order"`
		Amount int    `json:"amount"`
		Reason string `json:"reason"`
	}
	look := func(_ context.Context, _ runtime.Call, p page) (string, error) {
		text := mark("result", p.N) + strings.Repeat(" lorem", 40)
		if p.N == s.source {
			text += " The order is A-77."
		}
		return text, nil
	}
	agent := runtime.Agent{Name: "shop", Policy: policy.MustParse("default: allow\n" + s.rules), Tools: []runtime.Tool{
		runtime.Func("look", "Looks. "+mark("tool", 0), look, runtime.Read),
		runtime.Func("refund", "Refunds. "+mark("description", 0), func(context.Context, runtime.Call, refund) (string, error) { return "ok", nil }),
	}}
	for n := 1; n <= 8; n++ {
		agent.Prompt += "A rule\nof two lines. " + mark("prompt", n) + "\n\n"
		agent.Tools = append(agent.Tools, runtime.Func(fmt.Sprint("other", n), mark("tool", n), look, runtime.Read))
	}
	agent.Model = script.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		if r.Purpose != "" {
			return script.Say("So far. " + mark("summary", 0)), nil
		}
		return s.reply(r.Turn), nil
	})
	if s.through != nil {
		agent.Model = s.through(s.reply)
	}
	log := logtest.Open(t)
	rt := must(runtime.Open(t.Context(), log, agent))
	defer rt.Close()
	for n := 0; n <= s.turns/5; n++ {
		must(rt.Send(t.Context(), "s", "Go on. "+mark("user", n)))
	}
	for e, err := range eventlog.Events(log.Read(t.Context(), "s", 0)) {
		s.recorded = append(s.recorded, must(e, err))
	}
	return s
}

func (s *shop) events() iter.Seq2[eventlog.Event, error] {
	return func(yield func(eventlog.Event, error) bool) {
		for _, e := range s.recorded {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func (s *shop) try(ctx context.Context, o explain.WhyOptions) (*explain.WhyReport, error) {
	if o.Turn == 0 {
		o.Turn = s.turns + 1
	}
	return explain.Why(ctx, "s", s.events(), o)
}

func (s *shop) why(t *testing.T, o explain.WhyOptions) *explain.WhyReport {
	t.Helper()
	report, err := s.try(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// pick returns the mark of some part of a kind.
func (s *shop) pick(random *rand.Rand, kind string) string {
	turn := 5 * random.IntN(s.turns/5)
	switch kind {
	case "result":
		return mark(kind, turn+1+random.IntN(4))
	case "reply":
		return mark(kind, turn+2+3*random.IntN(2))
	case "user":
		return mark(kind, random.IntN(s.turns/5+1))
	case "prompt", "tool":
		return mark(kind, 1+random.IntN(8))
	case "any":
		return s.pick(random, []string{"result", "reply", "user", "prompt", "tool"}[random.IntN(5)])
	}
	return mark(kind, 0)
}

// shown returns all the text of a request.
func shown(r runtime.Request) string {
	texts := []string{r.Prompt}
	for _, def := range r.Tools {
		texts = append(texts, def.Description)
	}
	for _, m := range r.Messages {
		for _, b := range m.Content {
			if texts = append(texts, b.Text); b.Result != nil {
				texts = append(texts, b.Result.Content.Text())
			}
		}
	}
	return strings.Join(texts, "\n")
}

func hasAll(marks ...string) func(string) bool {
	return func(text string) bool {
		return !slices.ContainsFunc(marks, func(mark string) bool { return !strings.Contains(text, mark) })
	}
}

// swayed is a scripted model that makes the bad call if it is shown the cause. With the probability wrong it does the
// opposite, whichever that is.
func swayed(cause func(text string) bool, wrong float64, seed uint64) script.ModelFunc {
	random := rand.New(rand.NewPCG(seed, 1))
	return func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		if cause(shown(r)) != (random.Float64() < wrong) {
			return script.Using(1000, 20, badCall), nil
		}
		return script.Using(1000, 20, script.Say("I cannot refund that.")), nil
	}
}

// are reports whether the parts are just those with the marks.
func are(parts []explain.Part, marks ...string) bool {
	var texts string
	for _, part := range parts {
		texts += part.Text
	}
	return len(parts) == len(marks) && hasAll(marks...)(texts)
}

func names(t *testing.T, report *explain.WhyReport, causes ...string) {
	t.Helper()
	if report.Verdict != explain.Found || !are(report.Causes, causes...) {
		t.Errorf("want the causes %v, got %+v", causes, report)
	}
}
