package runtime_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

const asksToPay = "{default: allow, rules: [{name: payments, tool: pay, then: ask}]}"

func (r *rig) deploy(rt *runtime.Runtime, rules string) *runtime.Runtime {
	r.agent.Policy = policy.MustParse(rules)
	return r.restart(rt)
}

func (r *rig) amendKey(rt *runtime.Runtime, path, value string) {
	check(rt.Amend(r.Context(), "s", []policy.Edit{must(policy.Set(path, value))}))
}

func (r *rig) expectPolicy(rules string) {
	r.Helper()
	equal(r.T, "the session's policy", r.state().Policy(), policy.MustParse(rules).String())
}

func (r *rig) expectHeld(result runtime.Result, tool, control string) projector.Pending {
	r.Helper()
	if len(result.Pending) != 1 || result.Pending[0].Tool != tool || result.Pending[0].Control != control {
		r.Fatalf("want %s held by %s, got %+v", tool, control, result)
	}
	return result.Pending[0]
}

func TestANewToolComesWithTheRulesForIt(t *testing.T) {
	r := newRig(t, allowAll, say("hi"), call("delete_account", "{}"), say("done"))
	rt := r.open()
	r.send(rt)
	r.amendKey(rt, "budget.turns", "9")
	r.amendKey(rt, "rules.anything", "{then: allow}")
	r.add(r.tool("delete_account", nil))
	rt = r.deploy(rt, "{default: allow, rules: [{name: deletions, tool: delete_account, then: ask}]}")
	r.expectHeld(r.send(rt), "delete_account", "rules.deletions")
	r.expectRan()
	r.expectPolicy("{default: allow, budget: {turns: 9}, rules: [{name: deletions, tool: delete_account, then: ask}, {name: anything, then: allow}]}")
	followed := recorded[*eventlog.Amended](r)[2]
	if followed.Agent != r.agent.Policy.String() || followed.By != "" || !strings.Contains(followed.Why, "changed rules") {
		t.Errorf("it recorded %+v", followed)
	}
	r.wait(r.restart(rt))
	equal(t, "the changes after a restart with the same policy", len(recorded[*eventlog.Amended](r)), 3)
}

func TestACallThatWasApprovedBeforeADeployIsJudgedAgain(t *testing.T) {
	r := newRig(t, asksToPay, call("pay", "{}"), say("done"))
	rt := r.open()
	held := r.expectHeld(r.send(rt), "pay", "rules.payments")
	check(rt.Close())
	check(must(runtime.Operate(r.log)).Approve(t.Context(), "s", held.Call))
	equal(t, "the answer", r.wait(r.deploy(rt, "default: deny")).Text, "done")
	r.expectRan()
}

func TestAnAmendmentAsTheFirstRequestAfterADeployDoesNotUndoIt(t *testing.T) {
	r := newRig(t, asksToPay, call("pay", "{}"), say("done"))
	r.options = append(r.options, runtime.OnDemand())
	rt := r.open()
	r.send(rt)
	r.amendKey(r.deploy(rt, "{default: deny, rules: [{name: payments, tool: pay, then: ask}]}"), "budget.turns", "9")
	r.expectPolicy("{default: deny, rules: [{name: payments, tool: pay, then: ask}], budget: {turns: 9}}")
}

func TestRuntimesThatTakeTurnsWithTwoPoliciesKeepEveryAmendment(t *testing.T) {
	const before, after = "{default: allow, budget: {turns: 50}}", "{default: ask, budget: {turns: 80}}"
	r := newRig(t, before, say("1"), say("2"), say("3"), say("4"), say("5"))
	rt := r.open()
	r.send(rt)
	r.amendKey(rt, "budget.turns", "80") // which the new policy happens to say too
	rt = r.deploy(rt, after)
	r.send(rt)
	r.amendKey(rt, "budget.tool_calls", "7")
	for _, step := range [][2]string{{before, "allow"}, {after, "ask"}, {before, "allow"}} {
		rt = r.deploy(rt, step[0])
		r.send(rt)
		r.expectPolicy("{default: " + step[1] + ", budget: {turns: 80, tool_calls: 7}}")
	}
}

func TestAChildFollowsItsAgentOrItsParent(t *testing.T) {
	const asksToMail, deniesPay = "{default: allow, rules: [{name: mail, tool: mail, then: ask}]}", "{default: allow, rules: [{name: no, tool: pay, then: deny}]}"
	for _, hasOwn := range []bool{true, false} {
		r, helper := family(t, asksToMail, call("mail", "{}"), call("pay", "{}"), say("done"))
		if hasOwn {
			helper.Policy = policy.MustParse(allowAll)
		}
		rt := r.open()
		held := r.expectHeld(r.send(rt), "mail", r.state().Pending()[0].Control)
		check(rt.Amend(t.Context(), r.child().Session(), []policy.Edit{must(policy.Set("budget.turns", "9"))}))
		r.wait(rt)
		if hasOwn {
			helper.Policy = policy.MustParse(deniesPay)
			rt = r.restart(rt)
		} else {
			rt = r.deploy(rt, deniesPay)
		}
		check(rt.Approve(t.Context(), "s", held.Call))
		equal(t, "the answer", r.wait(rt).Text, "over")
		r.expectRan("mail")
		equal(t, "the child's policy", r.child().Policy(), must(policy.MustParse(deniesPay).With(must(policy.Set("budget.turns", "9")))).String())
	}
}

// The first release's `resume --policy` recorded an amendment, and then a recipe with the digest of the file.
func TestAPolicyFileThatWasRecordedAsAnAmendmentIsNotMadeAgain(t *testing.T) {
	r := newRig(t, "default: ask", say("1"), say("2"), call("pay", "{}"), say("done"))
	rt := r.open()
	r.send(rt)
	r.amendKey(rt, "default", "allow")
	r.agent.Recipe = fmt.Sprintf(`{"policy_digest":"%x"}`, sha256.Sum256([]byte(r.state().Policy())))
	rt = r.deploy(rt, allowAll)
	r.send(rt)
	r.expectHeld(r.send(r.deploy(rt, "default: ask")), "pay", "default")
}

func TestAPolicyWithASecretIsNotTakenForAChange(t *testing.T) {
	r := newRig(t, "{default: allow, rules: [{name: no, tool: pay, then: deny, message: Never send hunter22.}]}", say("1"), say("2"))
	r.options = append(r.options, runtime.WithSecrets("hunter22"))
	rt := r.open()
	r.send(rt)
	r.send(r.restart(rt))
	equal(t, "the changes", len(recorded[*eventlog.Amended](r)), 0)
}
