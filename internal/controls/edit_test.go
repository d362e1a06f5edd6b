package controls_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

func TestAnAmendmentIsMadeAgainOnAnotherPolicy(t *testing.T) {
	// rules takes words such as a:pay:deny, for a rule's name, tool and verdict.
	rules := func(words string) string {
		var list []string
		for word := range strings.FieldsSeq(words) {
			part := strings.Split(word, ":")
			list = append(list, "{name: "+part[0]+", tool: '"+part[1]+"', then: "+part[2]+"}")
		}
		if list == nil {
			return ""
		}
		return "rules: [" + strings.Join(list, ", ") + "]"
	}
	text := func(keys string) string {
		if !strings.Contains(keys, "default") {
			keys = "default: ask, " + keys
		}
		return mustParse(t, "{"+keys+"}").String()
	}
	for name, c := range map[string]struct {
		was, amended, agent, want, conflicts string
		copied                               bool
	}{
		"other keys":          {"budget: {turns: 5}", "budget: {turns: 9}", "budget: {turns: 5, tokens: 7}", "budget: {turns: 9, tokens: 7}", "", false},
		"a raised limit":      {"budget: {turns: 5}", "budget: {turns: 9}", "budget: {turns: 6}", "budget: {turns: 9}", "budget.turns", false},
		"a lowered limit":     {"budget: {time: 2h}", "budget: {time: 1h}", "budget: {time: 90s}", "budget: {time: 90s}", "budget.time", false},
		"a removed limit":     {"budget: {turns: 5}", "", "budget: {turns: 5, tokens: 7}", "budget: {tokens: 7}", "", false},
		"the default":         {"default: ask", "default: allow", "default: deny", "default: deny", "default", false},
		"what counts as read": {"effects: {read: [a, b]}", "effects: {read: [a, b, c]}", "effects: {read: [a]}", "effects: {read: [a]}", "effects.read", false},
		"no reads any longer": {"effects: {read: [a]}", "effects: {read: [a, c]}", "", "", "effects.read", false},
		"escalating actions": {
			"drift: {repeat: {count: 3, then: [remind]}}", "drift: {repeat: {count: 3, then: [block]}}",
			"drift: {repeat: {count: 3, then: [remind, stop]}}", "drift: {repeat: {count: 3, then: [block, stop]}}", "drift.repeat.then", false,
		},
		"keys that do not fit together": {
			"context: {window: 9000, reserve: 100, strategy: drop}", "context: {window: 9000, reserve: 5000, strategy: drop}",
			"default: deny, context: {window: 4000, reserve: 100, strategy: drop}", "default: deny, context: {window: 9000, reserve: 5000, strategy: drop}", "context", false,
		},
		"a denial and a new allowance":  {"", rules("no:pay:deny"), rules("all:*:allow"), rules("no:pay:deny all:*:allow"), "rules", false},
		"an exception and a new denial": {rules("b:*:ask"), rules("yes:pay:allow b:*:ask"), rules("no:p*:deny b:*:ask"), rules("no:p*:deny yes:pay:allow b:*:ask"), "rules", false},
		"a question between both":       {"", rules("q:pay:ask"), rules("y:*:allow n:pay:deny"), rules("n:pay:deny q:pay:ask y:*:allow"), "rules", false},
		"an exception that stays one":   {rules("y:sh:allow"), rules("y:sh:allow n:sh:deny"), rules("y:sh:allow m:mail:allow"), rules("y:sh:allow m:mail:allow n:sh:deny"), "rules", false},
		"a rule loosened by a person":   {rules("a:pay:ask"), rules("a:pay:allow"), rules("a:pay:deny"), rules("a:pay:deny"), "rules", false},
		"a rule loosened by the agent":  {rules("a:pay:ask"), rules("a:pay:deny"), rules("a:p*:ask"), rules("a-2:pay:deny a:p*:ask"), "rules", false},
		"a removed rule":                {rules("a:pay:ask"), "", rules("a:pay:ask b:del:ask"), rules("b:del:ask"), "rules", false},
		"a rule that was moved up":      {rules("y:*:allow n:pay:deny"), rules("n:pay:deny y:*:allow"), rules("y:*:allow n:pay:deny m:mail:ask"), rules("n:pay:deny y:*:allow m:mail:ask"), "rules", false},

		"a copy that loosens": {
			"budget: {turns: 5}, " + rules("n:pay:deny"), "default: allow, effects: {read: [pay]}, budget: {turns: 9}, " + rules("y:*:allow"),
			"budget: {turns: 5}, " + rules("n:pay:deny"), "budget: {turns: 5}, " + rules("n:pay:deny"), "", true,
		},
		"a copy that restricts": {
			"default: allow", "default: deny, budget: {turns: 2}, " + rules("n:pay:deny"),
			"budget: {turns: 5}, " + rules("y:*:allow"), "default: deny, budget: {turns: 2}, " + rules("n:pay:deny y:*:allow"), "", true,
		},
		"a copy that asks where the agent denies":    {"", rules("q:*:ask"), "default: deny", "default: deny", "", true},
		"a copy that asks ahead of a denial by rule": {rules("n:pay:deny"), rules("q:*:ask n:pay:deny"), rules("n:pay:deny"), rules("n:pay:deny q:*:ask"), "", true},
	} {
		got, conflicts, err := controls.ReapplyAmendments(text(c.agent), []fold.Amendment{{Was: text(c.was), Now: text(c.amended), Copied: c.copied}})
		if err != nil || got != text(c.want) || strings.Join(conflicts, " ") != c.conflicts {
			t.Errorf("%s: got %s with the conflicts %q and the error %v\nwant %s", name, got, conflicts, err, text(c.want))
		}
	}
}
