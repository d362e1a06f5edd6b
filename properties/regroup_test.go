package properties

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/runtime"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// anyPolicyOnCalls has the controls that go by earlier calls. Those that count turns or tokens are meant to see a regrouping.
var anyPolicyOnCalls = rapid.Custom(func(t *rapid.T) string {
	lines := []string{"default: " + pick(t, "default", "allow", "allow", "ask"), "rules:"}
	for i := range rapid.IntRange(0, 3).Draw(t, "rules") {
		lines = append(lines, fmt.Sprintf("- {name: r%d, tool: '%s', when: '%s', then: %s}", i, pick(t, "tool", "p*", "put", "look", "*"),
			pick(t, "when", "args.n > 1", `called("put")`, `!called("look")`, `count("p*") > 1`, `called("look") && !called("put")`, "usage.tool_calls > 3",
				"calls.exists(c, c.tool == tool && c.ok && c.args.n == args.n)", "calls.exists(c, !c.ok)", `calls.filter(c, c.result == 2).size() == 1`),
			pick(t, "then", "deny", "deny", "deny", "allow", "ask", "stop")))
	}
	actions := pick(t, "actions", "block", "stop", "remind, block, stop", "remind, replan")
	return strings.Join(append(lines, pick(t, "budget", "", "", "budget: {tool_calls: 5}"), pick(t, "drift", "",
		"drift: {repeat: {count: 2, then: ["+actions+"]}}", "drift: {repeat: {count: 3, then: ["+actions+"]}}", "drift: {cycle: {count: 2, then: ["+actions+"]}}",
		"drift: {failures: {count: 2, then: ["+pick(t, "step", "block", "stop")+"]}}")), "\n")
})

type fate string

const (
	ran             fate = "ran"
	keptBack        fate = "kept back"
	refusedByPerson fate = "refused by a person"
	neverMade       fate = "never made" // the session had stopped
)

// fatesWhenGrouped plays calls in replies of the given sizes. A person refuses some by their place among all.
func fatesWhenGrouped(t *rapid.T, rules string, calls []runtime.Reply, sizes []int, refused int) []fate {
	w, places := world{Messages: []string{"go"}}, map[string]int{}
	for turn, size := range sizes {
		first := len(places)
		w.Replies = append(w.Replies, script.Together(calls[first:first+size]...))
		for i := range size {
			places[idgen.Call(session, turn+1, i+1)] = first + i
		}
	}
	w.Replies = append(w.Replies, script.Say("Done."))
	fates := slices.Repeat([]fate{neverMade}, len(calls))
	for _, e := range readEvents(w.play(t, rules, func(call string) bool { return places[call]%3 == refused }).log) {
		switch b := e.Body.(type) {
		case *eventlog.ReplyCommitted:
			for _, call := range b.Calls {
				fates[places[call]] = keptBack
			}
		case *eventlog.CallStarted:
			fates[places[b.Call]] = ran
		case *eventlog.ApprovalGiven:
			if !b.Granted {
				fates[places[b.Call]] = refusedByPerson
			}
		}
	}
	return fates
}

// Fewer replies may keep back a call that ran before, such as a refund beside its look. The calls after that meet another
// history, so the two runs are compared up to there, and then the calls that did run are played again, one to a reply.
func TestFewerRepliesNeverLetARefusedCallThrough(t *testing.T) {
	refusals := 0
	rapid.Check(t, func(t *rapid.T) {
		rules, refused := anyPolicyOnCalls.Draw(t, "policy"), rapid.IntRange(0, 4).Draw(t, "refused")
		if strings.Contains(rules, "remind") { // a call that a person refuses is not judged again, so it does not escalate
			refused = -1
		}
		var (
			calls []runtime.Reply
			tools = []string{"put", "look", "pay"}
			sizes = rapid.SliceOfN(rapid.IntRange(1, 6), 1, 3).Draw(t, "sizes")
		)
		countsFailures := strings.Contains(rules, "failures")
		if countsFailures { // a call does not wait to see whether concurrent ones fail
			tools = []string{"pay"}
		}
		for _, size := range sizes {
			for range size {
				calls = append(calls, script.Call(pick(t, "tool", tools...), fmt.Sprintf(`{"n":%d}`, pick(t, "n", 1, 1, 2, 3))))
			}
		}
		singly := func(calls []runtime.Reply, refused int) []fate {
			return fatesWhenGrouped(t, rules, calls, slices.Repeat([]int{1}, len(calls)), refused)
		}
		alone, grouped := singly(calls, refused), fatesWhenGrouped(t, rules, calls, sizes, refused)
		var passed []runtime.Reply
		for i := range calls {
			if grouped[i] == ran && alone[i] != ran && alone[i] != neverMade && slices.Equal(grouped[:i], alone[:i]) {
				t.Fatalf("call %d ran only when grouped:\n  alone %v\ngrouped %v", i+1, alone, grouped)
			}
			if grouped[i] == ran {
				passed = append(passed, calls[i])
			}
		}
		// A blocked call starts the count of failures again, so taking it out would make another history.
		if again := singly(passed, -1); !countsFailures && slices.Contains(again, keptBack) {
			t.Fatalf("of the calls that ran when grouped, %v, one to a reply gives %v", grouped, again)
		}
		if slices.Contains(alone, keptBack) && slices.Max(sizes) > 1 {
			refusals++
		}
	})
	if refusals == 0 {
		t.Error("no call was refused, so nothing was tested")
	}
}
