package policy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// session folds turns under a policy, and notes what its controls say.
type session struct {
	*testing.T
	policy *policy.Policy
	state  *projector.State
	now    eventlog.Time
	usage  *eventlog.Usage
	last   controls.Judgement
}

func newSession(t *testing.T, rules string) *session {
	s := &session{T: t, policy: policy.MustParse(rules), state: projector.New("s")}
	s.now, s.usage = eventlog.At(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)), &eventlog.Usage{Input: 1000, Output: 100, CacheRead: 400}
	s.apply(&eventlog.Started{Labels: map[string]string{"tier": "gold"}, Setup: eventlog.Setup{Model: "vendor/big-1", Tools: []eventlog.ToolDef{
		{Name: "get_and_burn", Effect: eventlog.EffectWrite}, {Name: "look", Effect: eventlog.EffectRead},
	}}})
	s.say("Yes, do it.")
	return s
}

func (s *session) apply(bodies ...eventlog.Body) {
	for _, body := range bodies {
		if err := s.state.Apply(eventlog.Event{Head: eventlog.Head{Seq: s.state.Head().Seq + 1}, At: s.now, Body: body}); err != nil {
			s.Fatal(err)
		}
	}
}

func (s *session) say(text string) { s.apply(&eventlog.UserSpoke{Content: eventlog.Text(text)}) }

func (s *session) rule(j controls.Judgement) (verdicts []string) {
	s.last = j
	for _, r := range append(j.Advice, j.Ruling) {
		if r != nil {
			s.apply(r)
			verdicts = append(verdicts, string(r.Verdict))
		}
	}
	return verdicts
}

// turn makes calls, each "tool args -> result", and returns the verdicts. A held call is refused.
func (s *session) turn(calls ...string) string {
	verdicts := s.rule((*controls.Policy)(s.policy).AtTurn(folded(s.state), folded(s.state).Tally()))
	if folded(s.state).StopRuling() != nil {
		return strings.Join(verdicts, " ")
	}
	n := s.state.Turn()
	reply, commit, results := &eventlog.ModelReplied{Request: n, Usage: s.usage}, new(eventlog.ReplyCommitted), map[string]string{}
	for i, text := range calls {
		id := eventlog.CallID("s", n, i+1)
		text, results[id], _ = strings.Cut(text, " -> ")
		tool, args, _ := strings.Cut(text, " ")
		reply.Content, commit.Calls = append(reply.Content, eventlog.Block{Call: &eventlog.ToolCall{Tool: tool, Args: args}}), append(commit.Calls, id)
	}
	s.apply(&eventlog.TurnBegan{Turn: n}, &eventlog.ModelAsked{Request: n})
	if s.now != 0 {
		s.now += 1e6
	}
	s.apply(reply, commit)
	for _, id := range commit.Calls {
		verdicts = append(verdicts, s.rule((*controls.Policy)(s.policy).AtCall(folded(s.state), folded(s.state).Tally(), folded(s.state).Call(id)))...)
	}
	for _, c := range folded(s.state).Batch() {
		outcome := map[bool]eventlog.Outcome{true: eventlog.OutcomeError, false: eventlog.OutcomeOK}[results[c.ID] == "error"]
		if c.Stage == fold.StageAllowed {
			s.apply(&eventlog.CallStarted{Call: c.ID}, &eventlog.ToolReturned{Call: c.ID, Outcome: outcome, Content: eventlog.Text(results[c.ID])})
		} else if c.Stage != fold.StageClosed {
			s.apply(&eventlog.CallClosed{Call: c.ID, Outcome: eventlog.OutcomeRefused})
		}
	}
	s.apply(&eventlog.TurnEnded{})
	return strings.Join(verdicts, " ")
}

func (s *session) expect(want string, calls ...string) {
	s.Helper()
	if got := s.turn(calls...); got != want {
		s.Errorf("turn %d %q: got %q, want %q (%+v)", s.state.Counts().Turns, calls, got, want, s.last.Ruling)
	}
}

func denyWhen(condition string) string {
	quoted, _ := json.Marshal(condition)
	return fmt.Sprintf("default: allow\nrules: [{name: r, tool: probe*, when: %s, then: deny}]", quoted)
}

func TestTheFirstRuleWinsAndReadsNeedNone(t *testing.T) {
	s := newSession(t, `
default: deny
effects: {read: [get_*]}
rules:
  - {name: small, tool: refund, when: args.usd < 10, then: allow}
  - {name: other, tool: [refund, "mcp_*"], then: ask}
  - {name: secret, when: '"/etc/shadow" in paths', then: deny}
`)
	s.expect("allow ask ask", `refund {"usd":5}`, `refund {"usd":50}`, `mcp_a/b {}`)
	s.expect("allow allow deny deny deny", `look {}`, `get_user {}`, `get_and_burn {}`, `burn {}`, `look {"path":"/tmp/../etc/shadow"}`)
}

func TestConditionsSeeTheSession(t *testing.T) {
	const probe = `probe {"usd":9.5,"n":2,"id":9007199254740993,"cmd":["ls","a b"],"file_path":"./x","files":[{"path":"y"},"z/"],"none":null}`
	for want, conditions := range map[string][]string{
		"deny": {
			`tool == "probe" && turn == 3 && labels.tier == "gold"`, `last_user_message.matches("(?i)\\byes\\b")`,
			`args.usd * args.n + 1 == 20 && args.n == 2 && args.n / 4 > 0.4 && args.usd > 9 && 7 / 2 == 3`,
			`args.id == 9007199254740993 && args.id != 9007199254740992`, `!has(args.other) && args.?other.orValue(1) == 1 && args.none == null`,
			`usage.input_tokens == 3000 && usage.tokens == 3300 && usage.cache_read_tokens == 1200 && usage.model_calls == 3 && usage.tool_calls == 4`,
			`now == timestamp("2026-03-01T12:00:03Z") && now - duration("1h") < now`, `command == "ls 'a b'"`, `paths == ["y", "z", "x"]`,
			`called("get") && !called("sibling") && count("get") == 2 && count("*") == 3 && count("none") == 0`,
			`calls.map(c, c.turn) == [1, 1, 2] && calls[0].args.id == 7 && calls[0].result.paid && calls[0].ok`,
			`!calls[1].ok && calls[2].result == "plain" && dyn(calls[2]).tool == "put" && size(calls + calls) == 6`,
			`calls.filter(c, c.tool == "get")[1].result.lowerAscii() == "error"`,
		},
		"ask": {`args.missing > 1`, `args.usd.startsWith("9")`, `args.usd`, `labels.none == ""`, `calls[9].ok`, `runs(command, labels.tier.substring(0, 0))`, `usage.cost_usd > 1`},
	} {
		for _, condition := range conditions {
			s := newSession(t, denyWhen(condition))
			s.turn(`get {"id":7} -> {"paid":true}`, `get {} -> error`)
			s.turn(`put {} -> plain`)
			if got := s.turn(`sibling {}`, probe); got != "allow "+want {
				t.Errorf("%s: got %s, want %s (%s)", condition, got, want, s.last.Ruling.Message)
			}
		}
	}
}

func TestWhatIsNotRecordedIsALackAndNeverAPass(t *testing.T) {
	for rules, want := range map[string]string{
		denyWhen("usage.tokens > 5"):                       "ask",
		denyWhen("dyn(usage).tokens > 5"):                  "ask",
		denyWhen(`now.getHours() > 5`):                     "ask",
		"default: allow\nbudget: {tokens: 9999}":           "stop",
		"default: allow\nbudget: {time: 1h}":               "stop",
		"default: allow\nbudget: {cost_usd: 1, turns: 99}": "stop",
	} {
		s := newSession(t, rules)
		s.now, s.usage = 0, nil
		s.turn(`look {}`)
		s.expect(want, `probe {}`)
		if !s.last.Blind || len(s.last.Lacks) != 1 {
			t.Errorf("%s: got %+v", rules, s.last)
		}
	}
}

func TestRepeat(t *testing.T) {
	const rules, same = "default: allow\ndrift: {repeat: {count: 3, then: [remind, block, block]}}", `get {"a":1,"b":[2]} -> r`
	s := newSession(t, rules)
	s.expect("allow", same)
	s.expect("allow", `get { "b": [2.0], "a": 1 } -> r`)
	s.expect("remind allow", same)
	s.expect("block", same)
	s.expect("block block", same, same) // a blocked call does not break the streak
	s.apply(&eventlog.Compacted{})
	s.expect("block", same)
	s.say("Go on.")
	s.expect("allow allow allow", same, same, same) // a batch is judged against earlier turns
	s.expect("remind allow", same)
	s.expect("allow allow", `other {}`, same)

	s = newSession(t, rules)
	for _, call := range []string{`poll {} -> 1`, `poll {} -> 2`, `poll {} -> 3`, `get {"id":9007199254740992}`, `get {"id":9007199254740993}`, `get {"id":9007199254740992}`} {
		s.expect("allow", call)
	}
}

func TestBudgetsWarnOnceAndThenStop(t *testing.T) {
	// A turn takes a second and 1,100 tokens, and costs 600 x 10 + 400 x 1 + 100 x 36 millionths of a dollar.
	// The next is expected to be a little longer, and not to be cached.
	const prices = "\nprices: {'*': {input: 99, output: 99}, '*big*': {input: 10, cache_read: 1, output: 36}}"
	for _, budget := range []string{"turns: 4", "turns_per_message: 4", "model_calls: 4", "tool_calls: 4", "tokens: 4600", "time: 4s", "cost_usd: 0.045"} {
		s := newSession(t, "default: allow\nbudget: {warn_at: 0.5, "+budget+"}"+prices)
		var got []string
		for range 5 {
			got = append(got, s.turn(`look {}`))
			s.now += 3600e6 // waiting does not count
			s.apply(&eventlog.Noted{})
		}
		if got := strings.Join(got, ", "); got != "allow, allow, warn allow, allow, stop" {
			t.Errorf("%s: got %s", budget, got)
		}
	}
}

func TestAMissingPriceIsNotZero(t *testing.T) {
	p := policy.MustParse("default: allow\nprices: {m: {input: 1, output: 2}}")
	if cost, err := (*controls.Policy)(p).Cost("m", eventlog.Usage{Input: 1e6, Output: 1e6}); err != nil || cost.USD() != 3 {
		t.Errorf("got %v, %v", cost, err)
	}
	for model, usage := range map[string]eventlog.Usage{"m": {Input: 9, CacheWrite: 1}, "other": {Input: 9}} {
		if cost, err := (*controls.Policy)(p).Cost(model, usage); err == nil {
			t.Errorf("%s: got %v", model, cost)
		}
	}
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
