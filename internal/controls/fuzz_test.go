package controls_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/runtime/policy"
)

// whole uses many of the spellings that a file may have.
const whole = `
default: ask
effects: {read: [get_*], idempotent: put_*}
rules:
  - name: no-push
    tool: Bash
    when: runs(command, "git push")
    then: deny
    message: "No \U0001F6AB"
budget: {turns: 040, tool_calls: 0, tokens: 1_000_000, cost_usd: 2.5, time: 30m, warn_at: 0.8}
prices: {gpt-4.1*: {input: 2, output: 0}}
drift:
  repeat: {count: 3, then: [remind, stop]}
`

// sections are short, so that a change to one often leaves it valid.
var sections = []string{
	`rules: [{name: r, tool: "pu?", when: 'calls.exists(c, c.ok && c.args.n >= args.n) || count("g*") > turn', then: deny, message: m}]`,
	`rules: [{name: r, when: 'runs_only(command, ["ls"]) && paths[0].matches("^a") && usage.tokens / 2 > args.?n.orValue(1)', then: stop}]`,
	"rules:\n- &r {name: r, when: now - duration('1h') < now && labels.a == last_user_message, then: ask}\napproval: {timeout: 1s}",
	"budget: {turns: 9, turns_per_message: 8, tokens: 9000, time: 9s, model_calls: 9, tool_calls: 7, warn_at: 0.5}",
	"budget: {cost_usd: 0.02}\nprices: {'*': {input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}}",
	"drift: {exempt: [x], repeat: {count: 2, then: [remind, replan, block, rollback, compact, reset, pause]}}",
	"drift: {cycle: {count: 2, then: block}, failures: {count: 2, then: [remind, reset]}, stall: {turns: 2, then: [replan, stop]}}",
	"drift: {scope: {tools: [get, put], write_paths: [a], time: 9s, then: block}, review: {every: 2, then: [replan, pause]}}",
	"context: {window: 3000, reserve: 500, compact_at: 0.6, strategy: summarize, keep: 0.3, clip: 200}",
	"context: {window: 2000, strategy: drop}\nretry: {attempts: 3, within: 2m, breaker: {failures: 2, cooldown: 3s}}",
	"context: {window: 2500, strategy: reset}\nchildren: {depth: 3, sessions: 20}\nmemory: {recall: 5}",
	"system: {sessions: 5, model_calls: 8, rates: {'*': {requests: 5, tokens: 4000, per: 1m}}, cost: {usd: 1, per: 24h}, wait: 1m}",
}

// FuzzParse requires that a policy which is accepted can be edited and run, and is the same once a session has stored it.
func FuzzParse(f *testing.F) {
	f.Add(whole)
	f.Add(mustParse(f, whole).String())
	f.Add(policy.Shipped())
	for _, section := range sections {
		f.Add("default: allow\n" + section)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := controls.Parse([]byte(text))
		if err != nil {
			return
		}
		again, err := controls.Parse([]byte(p.String()))
		if err != nil || again.String() != p.String() {
			t.Fatalf("the stored form %s reads back as %v, %v", p, again, err)
		}
		if diff := cmp.Diff(decisionsUnder(t, p), decisionsUnder(t, again)); diff != "" {
			t.Errorf("the stored form %s decides otherwise (-file +stored):\n%s", p, diff)
		}
		for _, control := range p.Controls() {
			if without, err := p.With(controls.Without(control)); err == nil && slices.Contains(without.Controls(), control) {
				t.Errorf("%s is still there in %s", control, without)
			}
		}
	})
}

func TestTheFuzzersSeedsAreValid(t *testing.T) {
	for _, section := range sections {
		if made := decisionsUnder(t, mustParse(t, "default: allow\n"+section)); len(made) < 4 {
			t.Errorf("under %s, a session comes only to %q", section, made)
		}
	}
}

// decisionsUnder takes a scripted session through some turns, and fails if the runtime's decisions do not fold or do not end.
func decisionsUnder(t *testing.T, p *controls.Policy) (made []string) {
	const inputs, maxDecisions = 20, 1000
	s := &session{T: t, state: fold.New("s"), now: 1e15}
	s.apply(&eventlog.Started{Setup: eventlog.Setup{Model: "scripted", Tools: []eventlog.ToolDef{{Name: "get"}, {Name: "put"}}}},
		&eventlog.Claimed{Rules: decide.RulesVersion})
	due := []eventlog.Body{&eventlog.UserSpoke{Content: eventlog.Text("Yes.")}}
	for n := 0; n < inputs && len(due) > 0; n++ {
		s.now += 1e6
		s.apply(due[0])
		due = due[1:]
		for next := decide.Next(s.state, p); len(next) > 0; next = decide.Next(s.state, p) {
			for _, decision := range next {
				s.apply(decision)
				made, due = append(made, fmt.Sprintf("%s %+v", decision.Kind(), rulingOf(decision))), append(due, scriptedAnswers(decision)...)
			}
			if len(made) > maxDecisions {
				t.Fatalf("the decisions do not end: %q", made[len(made)-8:])
			}
		}
	}
	return made
}

func rulingOf(decision eventlog.Decision) *eventlog.Ruled {
	ruling, _ := decision.(*eventlog.Ruled)
	return ruling
}

// scriptedAnswers go round in circles and fail now and then, so that every control has something to say.
func scriptedAnswers(decision eventlog.Decision) []eventlog.Body {
	switch d := decision.(type) {
	case *eventlog.ModelAsked:
		call := eventlog.ToolCall{Tool: []string{"get", "put", "put"}[d.Request%3], Args: `{"n":1,"command":"ls","path":"a/b"}`}
		content := append(eventlog.Text("So far."), eventlog.Block{Call: &call})
		return []eventlog.Body{&eventlog.ModelReplied{Request: d.Request, Model: "scripted", Content: content, Usage: &eventlog.Usage{Input: 400 * int64(d.Request), Output: 50}}}
	case *eventlog.CallStarted:
		outcome := eventlog.OutcomeOK
		if d.Call > idgen.Call("s", 4, 1) {
			outcome = eventlog.OutcomeError
		}
		return []eventlog.Body{&eventlog.ToolReturned{Call: d.Call, Outcome: outcome, Content: eventlog.Text(fmt.Sprintf("%01500d", 0))}}
	}
	return nil
}

// FuzzWhen requires that a condition gives the same answer each time, as a replay needs, and that its negation gives the
// opposite. If one of the two cannot be evaluated, both hold the call.
func FuzzWhen(f *testing.F) {
	for _, condition := range []string{
		`runs(command, ["git push", "rm -rf"]) || runs_only(command, ["ls"])`, `args.n * 2 + 1 > usage.tokens / turn`, `paths.exists(p, p.matches("^a/"))`,
		`calls.all(c, c.ok && c.result.id == args.?id.orValue(7))`, `called("g*") && count("get") < 2`, `last_user_message.lowerAscii().split(",")[0] in ["yes"]`,
		`now - duration("1h") < timestamp("2026-03-01T12:00:00Z") ? labels.tier == tool : has(args.path)`,
		`args.map(k, k)[0] == "n"`, `{"a": 1, "b": 2, "c": 3}.filter(k, true)[0] == "a"`, `calls[0].result.map(k, k)[0] == "id"`,
	} {
		f.Add(condition, `{"n":1.5,"id":7,"command":"ls | cat","path":"a/../b"}`)
		f.Add(condition, `{"cmd":["sh","-c","git push"],"files":[{"path":"a/b"}],"patch":"*** Begin Patch\n*** Add File: c"}`)
	}
	opposite := map[string]string{"allow": "deny", "deny": "allow", "ask": "ask"}
	f.Fuzz(func(t *testing.T, condition, args string) {
		const repeats = 8
		verdict := verdictWhen(t, condition, args)
		if verdict == "" {
			return
		}
		for range repeats {
			if again := verdictWhen(t, condition, args); again != verdict {
				t.Fatalf("it gives %s, and then %s", verdict, again)
			}
		}
		if negated := verdictWhen(t, "!("+condition+"\n)", args); negated != "" && negated != opposite[verdict] {
			t.Errorf("it gives %s, and its negation %s", verdict, negated)
		}
	})
}

// verdictWhen is empty for a condition that is refused.
func verdictWhen(t *testing.T, condition, args string) string {
	if _, err := controls.Parse([]byte(denyWhen(condition))); err != nil {
		return ""
	}
	s := newSession(t, denyWhen(condition))
	s.turn(`get {"id":7} -> {"id":7,"state":"open","lines":[1,2]}`)
	return s.turn("probe " + args)
}

func TestAMapsKeysAreTakenInOrder(t *testing.T) {
	for _, condition := range []string{
		`args.map(k, k) == ["a", "b", "c", "d", "e", "f"]`, `args.map(k, k > "c", args[k]) == [4, 5, 6]`, `args.filter(k, k != "a")[0] == "b"`,
		`calls[0].result.map(k, k) == ["id", "lines", "state"]`, `{3: 0, 1: 0, 2: 0}.map(k, k + 1) == [2, 3, 4]`, `labels.all(k, k.startsWith("t"))`,
		`[3, 1, 2].map(n, n) == [3, 1, 2]`, `args.exists_one(k, args[k] == 6)`, `{}.map(k, k) == []`,
	} {
		if got := verdictWhen(t, condition, `{"f":6,"c":3,"a":1,"e":5,"b":2,"d":4}`); got != "deny" {
			t.Errorf("%s gives %q", condition, got)
		}
	}
}
