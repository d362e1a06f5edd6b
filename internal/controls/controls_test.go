package controls_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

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
		if !s.last.FailedSafe || len(s.last.Missing) != 1 {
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
	p := mustParse(t, "default: allow\nprices: {m: {input: 1, output: 2}}")
	if cost, err := p.Cost("m", eventlog.Usage{Input: 1e6, Output: 1e6}); err != nil || cost.USD() != 3 {
		t.Errorf("got %v, %v", cost, err)
	}
	for model, usage := range map[string]eventlog.Usage{"m": {Input: 9, CacheWrite: 1}, "other": {Input: 9}} {
		if cost, err := p.Cost(model, usage); err == nil {
			t.Errorf("%s: got %v", model, cost)
		}
	}
}
