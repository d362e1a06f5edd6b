package policy_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/agentlog/agentlog/runtime/policy"
)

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

const stored = `{"default":"ask","effects":{"read":["get_*"],"idempotent":["put_*"]},` +
	`"rules":[{"name":"no-push","tool":["Bash"],"when":"runs(command, \"git push\")","then":"deny","message":"No 🚫"}],` +
	`"budget":{"turns":40,"tokens":1000000,"cost_usd":2.5,"time":"30m","tool_calls":0,"warn_at":0.8},` +
	`"prices":{"gpt-4.1*":{"input":2,"output":0}},"drift":{"repeat":{"count":3,"then":["remind","stop"]}}}`

func TestEverySpellingIsStoredTheSame(t *testing.T) {
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(stored)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"yaml": whole, "crlf and a mark": "\uFEFF" + strings.ReplaceAll(whole, "\n", "\r\n"), "document markers": "---" + whole + "---\n",
		"capitals": strings.Replace(whole, "then: deny", "then: Deny", 1), "json": stored, "escaped json": strings.Replace(stored, "🚫", `\ud83d\udeab`, 1), "utf-16": string(wide),
	} {
		if p, err := policy.Parse([]byte(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if p.String() != stored {
			t.Errorf("%s:\n got %s\nwant %s", name, p, stored)
		}
	}
}

func TestAnErrorNamesItsLineAndCause(t *testing.T) {
	const allow, rule = "default: allow\n", "default: allow\nrules:\n- name: r\n  then: deny\n  "
	for text, want := range map[string]string{
		"":                                "the policy is empty",
		"# nothing":                       "the policy is empty",
		"rules: []":                       "line 1: default: is required: allow, ask or deny",
		"default: stop":                   `line 1: default: want allow, ask or deny, not "stop"`,
		"[1]":                             "want keys with values",
		allow + "default: deny":           `line 2: "default" is given twice`,
		allow + "---\n" + allow:           "a second YAML document",
		allow + "---\n---\n" + allow:      "line 3: a second YAML document",
		allow + "\tbudget: 1":             "line 2: it is indented with a tab",
		"default:\u00a0ask\nrules: []":    "line 1: a no-break space",
		"```yaml":                         "line 1: not valid YAML",
		allow + "budgte: {}":              `line 2: unknown key "budgte"; the nearest is "budget"`,
		allow + "budget:\n  max_turns: 3": `line 3: budget: unknown key "max_turns"; the nearest is "turns"`,
		allow + "budget: {turns: many}":   "line 2: budget.turns: want a number",
		allow + "budget: {turns: -1}":     "budget.turns: want a number",
		allow + "budget: {turns: 2.5}":    "budget.turns: want a whole number",
		allow + "budget: {turns: }":       "budget.turns: has no value",
		allow + "budget: {time: 30}":      "budget.time: want a duration",
		allow + "budget: {warn_at: 80}":   "budget.warn_at: want a fraction",
		allow + "prices: {m: {input: 1}}": "prices.m: needs both input and output",
		allow + "drift: {repeat: }":       "drift.repeat.count: want a number from 2",
		allow + "drift: {repeat: {count: 2, then: deny}}":              "drift.repeat.then: want remind, replan, block, rollback, compact, reset, pause or stop",
		allow + "rules: [{then: deny}]":                                "each rule needs a name",
		allow + "rules: [{name: a, then: ask}, {name: a, then: deny}]": `two rules are named "a"`,
		rule + "tool: []":                                 "line 5: rules.r.tool: is an empty list",
		rule + "tool: a, b":                               "write several as a list",
		rule + "tool: 'a['":                               "not a valid glob",
		rule + "when:":                                    "rules.r.when: has no value",
		rule + "when: !called('a')":                       "put the value in single quotes",
		rule + "when: ! called('a')":                      "put the value in single quotes",
		rule + "when: turn +":                             "line 5: rules.r.when: Syntax error",
		rule + "when: called('[a')":                       "not a valid glob",
		rule + "when: runs(command, ['ls', 'curl | sh'])": `"curl | sh" is not one program`,
		rule + "when: turn":                               "gives a int; want true or false",
		rule + "when: comand == ''":                       "undeclared reference to 'comand'",
		rule + "when: usage.tokns > 1":                    "undefined field 'tokns'",
		rule + "when: calls.exists(c, c.name == '')":      "undefined field 'name'",
		rule + "when: tool.matches('(')":                  "missing closing )",
		"{\n\"default\": \"allow\",\n\"rule\": []}":       `line 3: unknown key "rule"`,
		allow + strings.Repeat("#", 1<<20):                "at most 1 MiB",
		allow + "effects: {read: &a [" + strings.Repeat("x,", 9000) + "]}\nrules:\n" + strings.Repeat("- {name: r, then: ask, tool: *a}\n", 900): "too large",
	} {
		if _, err := policy.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func edited(changes ...string) (*policy.Policy, error) {
	var edits []policy.Edit
	for _, change := range changes {
		edit, err := policy.Without(change), error(nil)
		if path, value, ok := strings.Cut(change, "="); ok {
			edit, err = policy.Set(path, value)
		}
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit)
	}
	return policy.MustParse(whole).With(edits...)
}

func TestEdits(t *testing.T) {
	for want, changes := range map[string][]string{
		`"turns":20,`:                          {"budget.turns=20"},
		`"then":"ask","message"`:               {"rules.no-push.then=ask"},
		`"when":"!command.contains(\"a: b\")"`: {`rules.no-push.when=!command.contains("a: b")`},
		`"when":"'a' in paths"`:                {`rules.no-push.when='a' in paths`},
		`{"name":"new","then":"ask"}]`:         {"rules.new={then: ask}"},
		`"gpt-4.1*":{"input":9,`:               {"prices.gpt-4.1*.input=9"},
		`"count":5,"then":["block"]`:           {"drift", "drift.repeat.count=5", "drift.repeat.then=block"},
		`]},"budget":{"tokens"`:                {"rules", "budget.turns"},
		`"output":0}}}`:                        {"drift.repeat"},
	} {
		if p, err := edited(changes...); err != nil || !strings.Contains(p.String(), want) {
			t.Errorf("%q: got %v, %v; want %s in it", changes, p, err, want)
		}
	}
	for change, want := range map[string]string{
		"budget.turn=1": `budget: unknown key "turn"; the nearest is "turns"`, "budget.turns=x": "budget.turns: want a number",
		"default": "default: is required", "default.x=1": "default.x: default has no keys", "budget.turns=": "budget.turns: no value",
	} {
		if _, err := edited(change); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", change, err, want)
		}
	}
	for _, change := range []string{"rules.other", "rules.other.then=ask", "budget.model_calls"} {
		if _, err := edited(change); !errors.Is(err, policy.ErrNoSuchControl) {
			t.Errorf("%s: got %v", change, err)
		}
	}
}

func TestEveryControlCanBeSwitchedOff(t *testing.T) {
	for _, text := range []string{
		policy.Shipped(),
		"default: ask\ncontext: {clip: 500}\nmemory: {recall: 2}\nsystem: {cost: {usd: 1, per: 1h}, wait: 1m}",
		"default: ask\ndrift: {scope: {tools: a, then: block}, review: {every: 9, then: pause}}\nsystem: {sessions: 1, rates: {gpt-4.1*: {requests: 1, per: 1m}}}",
	} {
		p := policy.MustParse(text)
		for _, control := range p.Controls()[1:] { // after the default
			without, err := p.With(policy.Without(control))
			if err != nil || slices.Contains(without.Controls(), control) {
				t.Errorf("without %s: %v, %v", control, without, err)
			}
		}
	}
}

func TestARetryNeedsALimit(t *testing.T) {
	for retry, want := range map[string]string{
		"{backoff: 1s}":             "retry.within: is required unless attempts is given",
		"{attempts: 0, within: 1m}": "retry.attempts: want a number from 1",
		"{within: 1m, backoff: 0s}": "retry.backoff: must be above zero",
	} {
		if _, err := policy.Parse([]byte("default: allow\nretry: " + retry)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", retry, err, want)
		}
	}
}
