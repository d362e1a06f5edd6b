package guard_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/policy"
)

func (c *client) prompt(text string) (refused bool) {
	return c.fire("UserPromptSubmit", object{"prompt": text}).Halt
}

func TestAStoppedSessionRefusesAPromptUnlessThatLiftsTheStop(t *testing.T) {
	c := newClient(t, clients.Codex, rules)
	c.codexRuns("wipe")
	answer := c.fire("UserPromptSubmit", object{"prompt": "yes"})
	wantText(t, string(answer.Encode(c.Client, "UserPromptSubmit", false)), `"decision":"block"`, "amend s1 --lift")
	want(t, "the message that rules read", c.state().LastUserMessage(), "")
	check(c.operator().Amend(t.Context(), c.session, nil))
	want(t, "refused after the amendment", c.prompt("Go on."), false)

	c = newClient(t, clients.ClaudeCode, "{default: allow, budget: {turns_per_message: 1}}")
	c.says("Go.")
	want(t, "halted", c.gets("allow", "a").Halt, true)
	want(t, "refused", c.prompt("Go on."), false)
}

func TestAStopFromOutsideIsTheSessionsStatusUntilItGoesOn(t *testing.T) {
	withAndWithoutLag(t, "{default: allow, system: {cost: {usd: 0.02, per: 24h}}}", func(c *client) {
		c.gets("allow", "a")
		check(c.operator().Kill(c.Context()))
		c.gets("deny", "b")
		wantText(c.T, strings.Join(c.fire("SessionEnd", nil).ForUser, ""), "`kill --lift`")
		want(c.T, "the reason", c.state().StopReason(), eventlog.StopKilled)
		want(c.T, "refused", c.prompt("Go on."), true)
		check(c.operator().LiftKill(c.Context()))
		c.says("Go on.")
		want(c.T, "the status", c.state().Status(), fold.StatusRunning)
		c.finishes()
		want(c.T, "the status", c.state().Status(), fold.StatusCompleted)

		c.flush()
		c.lags = false
		c.says("More.")
		wantText(c.T, c.gets("allow", "c").Reason, "this session alone", "guard install claude-code --policy")
		want(c.T, "the reason", c.state().StopReason(), eventlog.StopSystemLimit)
	})
}

func TestSubagentsEndWhenTheClientExits(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, budget: {tool_calls: 2}}")
	c.says("Go.")
	c.fire("PreToolUse", c.proposes("start two")[0])
	c.other("s1", "interrupted").gets("allow", "one")
	c.other("s1", "stopped").gets("deny", "two")
	c.fire("SessionEnd", nil)
	for id, reason := range map[string]eventlog.StopReason{"agent-interrupted": eventlog.StopTranscriptEnd, "agent-stopped": eventlog.StopToolCalls} {
		want(t, id, must(fold.Load(t.Context(), c.Log, id)).StopReason(), reason)
	}
}

func TestTheSuggestedAmendmentLiftsAStopHoweverMuchIsUsed(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, budget: {turns: 2, cost_usd: 0.001}}")
	for range 9 { // The session is under way before the guard comes.
		c.message(object{"role": "user", "content": "More."})
		c.proposes()
	}
	c.message(object{"role": "user", "content": "More."})
	var edits []policy.Edit
	for _, set := range regexp.MustCompile(`--set (\S+)=([\d.]+)`).FindAllStringSubmatch(c.gets("deny", "a").Reason, -1) {
		edits = append(edits, must(policy.Set(set[1], set[2])))
	}
	check(c.operator().Amend(t.Context(), c.session, edits))
	c.says("Go on.")
	want(t, "halted", c.gets("allow", "b").Halt, false)
}

func TestAStopsMessageRoundsMoney(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, budget: {cost_usd: 0.00512345}}")
	wantText(t, c.gets("allow", "a").Reason, "a budget of $0.00512.")
}
