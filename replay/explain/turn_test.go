package explain_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func (r *rig) turn(session string, turn int) *explain.Turn {
	return must(explain.TurnOf(session, r.events(session), turn))
}

func spellTurn(turn *explain.Turn) string {
	words := []string{fmt.Sprint("turn ", turn.Turn)}
	for _, a := range turn.Attempts {
		words = append(words, strings.TrimSpace(fmt.Sprint(a.Purpose, " ", a.Result, " ", a.Check)))
	}
	for _, d := range turn.Decisions {
		words = append(words, strings.TrimSpace(fmt.Sprintf("%d %s %s %s", d.Turn, d.Action, d.Control, string(d.Setting))))
	}
	return strings.Join(words, "; ")
}

func TestEveryRequestIsRebuiltAsTheModelGotIt(t *testing.T) {
	for _, strategy := range []string{"drop", "summarize", "reset", "summarize, clip: 200"} {
		r := newRig(t, windowed(strategy), 24).send("Read.")
		sent := r.requests
		for turn := 1; turn <= 25; turn++ {
			for _, a := range r.turn("s", turn).Attempts {
				var messages []eventlog.Message
				request := a.Request()
				for _, m := range request.Messages {
					messages = append(messages, m.Message)
				}
				equal(t, strategy, fmt.Sprint(turn, a.Purpose, a.Check, request.Prompt, len(request.Tools)), fmt.Sprint(sent[0].Turn, sent[0].Purpose, explain.Matches, sent[0].Prompt, len(sent[0].Tools)))
				if diff := cmp.Diff(sent[0].Messages, messages, cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("%s, turn %d: %s", strategy, turn, diff)
				}
				sent = sent[1:]
			}
		}
		equal(t, "requests not accounted for", fmt.Sprint(len(sent)), "0")
	}
}

func TestAControlIsQuotedAsItThenWas(t *testing.T) {
	r := newRig(t, "default: allow\nrules: [{name: no pay, tool: pay, then: deny}]\nbudget: {turns: 4}", 1)
	r.replies = map[int]runtime.Reply{2: script.Call("pay", `{"n":1}`), 4: script.Call("pay", `{"n":2}`)}
	r.send("Pay.").with(func(rt *runtime.Runtime) {
		must(0, rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("rules.no pay.then", "allow"))}))
	}).send("Pay now.")
	equal(t, "a read", spellTurn(r.turn("s", 1)), "turn 1; committed matches; 1 allow effects.read")
	equal(t, "before", spellTurn(r.turn("s", 2)), `turn 2; committed matches; 2 deny rules.no pay {"name":"no pay","tool":["pay"],"then":"deny"}`)
	equal(t, "the last", spellTurn(r.turn("s", 0)), `turn 4; committed matches; 4 amend runtime.operator; `+
		`4 allow rules.no pay {"name":"no pay","tool":["pay"],"then":"allow"}; 5 stop budget.turns 4; 5 budget_turns budget.turns 4`)
	equal(t, "one that was not begun", spellTurn(r.turn("s", 5)), "turn 5; 5 stop budget.turns 4; 5 budget_turns budget.turns 4")
	_, err := explain.TurnOf("s", r.events("s"), 6)
	equal(t, "past the end", fmt.Sprint(err), "session s has no turn 6: it has 4")
}

func TestEachAttemptIsAccountedFor(t *testing.T) {
	r := newRig(t, "default: allow\nretry: {attempts: 3}", 0)
	r.replies = map[int]runtime.Reply{1: script.Say("Rude.")}
	failed := false
	r.agent.Model = script.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		if !failed {
			failed = true
			return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Err: errors.New("overloaded")}
		}
		return r.reply(ctx, request)
	})
	r.agent.Hooks.BeforeCommit = refuseRudeness
	turn := r.send("Hello.").turn("s", 0)
	equal(t, "turn", spellTurn(turn), `turn 1; failed matches; rejected matches; committed matches; 1 retry retry {"attempts":3}; 1 reject hooks.before_commit; 1 final_answer runtime.reply`)
	equal(t, "messages", fmt.Sprint(len(turn.Attempts[1].Request().Messages), len(turn.Main().Request().Messages)), "1 2")
}

func refuseRudeness(_ context.Context, _ runtime.Request, reply runtime.Reply) error {
	if reply.Content.Text() == "Rude." {
		return errors.New("be kind")
	}
	return nil
}

func TestAForkHasItsParentsTurnsAndItsOwn(t *testing.T) {
	r := newRig(t, windowed("summarize"), 14).send("Read.")
	r.agent.Prompt = "Skim."
	r.with(func(rt *runtime.Runtime) {
		must(0, rt.Fork(t.Context(), "s", 12, "f"))
		must(rt.Wait(t.Context(), "f"))
	})
	for turn, want := range map[int]string{3: "s false matches Read with care.", 12: "s false matches Read with care.", 13: " false matches Skim.", 0: " false matches Skim."} {
		got := r.turn("f", turn)
		equal(t, fmt.Sprint("turn ", turn), fmt.Sprintf("%s %v %s %s", got.CopiedFrom, got.Imported, got.Main().Check, got.Main().Request().Prompt), want)
	}
	equal(t, "the old prompt", spellTrace(must(explain.Find("f", r.events("f"), "with care", 0))), "1 prompt removed 1-12 agent_changed  []")
}

func TestARequestThatIsNotTheRecordedOneSaysSo(t *testing.T) {
	var bodies []eventlog.Body
	for e, err := range newRig(t, "default: allow", 0).send("Hello.").events("s") {
		if spoke, ok := must(e, err).Body.(*eventlog.UserSpoke); ok {
			spoke.Content = eventlog.Text("Goodbye.")
		}
		bodies = append(bodies, e.Body)
	}
	equal(t, "check", string(must(explain.TurnOf("s", numbered(bodies), 0)).Main().Check), "differs")
}
