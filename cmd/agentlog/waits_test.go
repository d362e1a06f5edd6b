//go:build unix

package main_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

var asksWhich = runtimetest.Call("ask_user", `{"question": "Which file?", "choices": ["a.go", "b.go"]}`)

func TestARunEndsAtAQuestionAndSendAnswersIt(t *testing.T) {
	u := newUser(t)
	u.write("agent.yaml", "questions: true")
	u.run(4, append(u.scripted(asksWhich, say("Done.")), "--agent", "agent.yaml")...).complains("Which file?", "b.go", "agentlog send s ANSWER")
	u.stands(0, "waiting ask_user question", "show", "s")
	u.run(0, "list").says("waiting: question")
	u.run(2, "approve", "s").complains("no call waiting for approval")
	u.run(0, "send", "s", "The second")
	u.run(0, "resume", "s").says("Done.")
	if exported := u.run(0, "export", "--session", "s", "--format", "openai-chat").stdout; strings.Count(exported, "The second") != 1 {
		t.Errorf("the export does not have the answer once:\n%s", exported)
	}
	u.replaysExactly()
}

func TestAQuestionIsAnsweredAtThePrompt(t *testing.T) {
	u := newUser(t)
	u.write("agent.yaml", "questions: true")
	cmd, keyboard, shown := u.atTerminal(append(u.scripted(asksWhich, say("Done.")), "--agent", "agent.yaml")...)
	shown.await(t, "Your answer")
	must(keyboard.WriteString("later.go\n"))
	check(cmd.Wait())
	u.run(0, "show", "s").says("later.go", "Done.")
}

func TestTextForAnAgentWithSecretsIsNotStoredUnmaskedByDefault(t *testing.T) {
	const key = "pay-3f9a1c77e2"
	u := newUser(t)
	log := must(eventlog.Open(u.path("shop.db")))
	defer log.Close()
	type payment struct {
		Card string `json:"card,omitempty"`
	}
	ship := func(context.Context, runtime.Call, payment) (string, error) {
		return "", runtime.Suspend(time.Hour, "the carrier")
	}
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{
		Name: "shop", Model: runtimetest.Script(runtimetest.Call("ship", "{}"), say("Over."), say("Noted.")), Secrets: []string{key},
		Policy: policy.MustParse("default: ask"), Tools: []runtime.Tool{runtime.Func("ship", "", ship)},
	}))
	defer rt.Close()
	must(rt.Send(t.Context(), "s", "Ship it."))
	run := func(code int, args ...string) outcome { return u.run(code, append(args, "--log", "shop.db")...) }

	run(2, "approve", "s", "--args", `{"card": "`+key+`"}`).complains("was not recorded")
	run(2, "deny", "s", "--why", "Not with "+key).complains("Your denial was not recorded", "works without --why")
	for range 2 { // The model is not told the reason for an approval, so a retry is not refused either.
		run(0, "approve", "s", "call_043a71_1_1", "--why", "It is paid with "+key).complains("reason is left out", "--allow-unmasked")
	}
	for update, err := range rt.Subscribe(t.Context(), "s", 0) {
		if _, suspended := must(update, err).Event.Body.(*eventlog.CallSuspended); suspended {
			break
		}
	}
	run(2, "complete", "s", "--result", "Paid with "+key).complains("was not recorded", "--allow-unmasked")
	run(2, "send", "s", "Use "+key).complains("was not recorded")
	if err := must(runtime.Operate(log)).Post(t.Context(), "s", "Use "+key); !errors.Is(err, eventlog.ErrInvalid) {
		t.Errorf("an operator without the agent got %v", err)
	}
	run(0, "label", "s", "outcome=failed")
	run(2, "label", "s", "card="+key).complains("was not recorded", "--allow-unmasked")
	run(0, "label", "s", "ticket=4411", "--allow-unmasked").says("ticket=4411")
	run(0, "pause", "s", "--why", "Saw "+key).complains("reason is left out")
	check(rt.Resume(t.Context(), "s"))
	run(0, "amend", "s", "--set", "budget.turns=9", "--why", "It needs more.", "--allow-unmasked")
	check(must(runtime.Operate(log)).Amend(t.Context(), "s", nil, runtime.Revoking(), runtime.Because(key)))
	run(0, "complete", "s", "--result", "It has left.", "--allow-unmasked")
	must(rt.Wait(t.Context(), "s"))
	must(rt.Send(t.Context(), "s", "Use "+key))
	run(0, "kill", "--why", "Saw "+key).complains("reason is left out")
	if exported := run(0, "export").says("It has left.", "It needs more.", "reason left out", eventlog.Masked).stdout; strings.Contains(exported, key) {
		t.Errorf("the log has the secret:\n%s", exported)
	}
}

func TestAServicesSuspendedCallIsShownAndCompleted(t *testing.T) {
	u := newUser(t)
	log := must(eventlog.Open(u.path("shop.db")))
	defer log.Close()
	ship := func(context.Context, runtime.Call, struct{}) (string, error) {
		return "", runtime.Suspend(time.Hour, "the <b>carrier")
	}
	script := runtimetest.Script(runtimetest.Call("ship", "{}"), runtimetest.Call("ship", "{}"), say("Over."))
	model := runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		if request.Purpose == eventlog.PurposeInterim {
			return say("Not just yet."), nil
		}
		return script(ctx, request)
	})
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{
		Name: "shop", Model: model, Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{runtime.Func("ship", "", ship)}, TalksWhileWaiting: true,
	}))
	defer rt.Close()
	must(rt.Send(t.Context(), "s", "Ship it."))
	call := must(rt.Send(t.Context(), "s", "Has it left?")).Pending[0].Call
	run := func(code int, args ...string) outcome { return u.run(code, append(args, "--log", "shop.db")...) }

	run(0, "list").says("waiting: completion")
	run(0, "show", "s").says("completion: "+call, "the <b>carrier", "Not just yet.")
	s := u.site("--log", "shop.db")
	if page, _ := s.fetch(http.StatusOK, "GET /sessions/s", ""); !strings.Contains(page, "/complete") || !strings.Contains(page, "the &lt;b&gt;carrier") {
		t.Errorf("the page is\n%s", page)
	}
	if page, _ := s.fetch(http.StatusOK, "GET /waiting", ""); strings.Contains(page, call) {
		t.Error("the call is among those that wait for an operator")
	}
	s.stop()

	run(2, "complete", "s").complains("either --result or --error")
	for range 2 {
		run(0, "complete", "s", call, "--result", "It has left.", "--by", "carrier")
	}
	run(2, "complete", "s", call, "--result", "It is lost.").complains("another result")
	must(rt.Wait(t.Context(), "s"))
	run(0, "complete", "s", "--error", "No room.")
	must(rt.Wait(t.Context(), "s"))
	run(0, "show", "s").says("completed by carrier", "It has left.", "No room.", "Over.")
	run(0, "explain", "s", "--turn", "1").says("suspended", "completed", "interim")
	for _, format := range []string{"openai-chat", "atif"} {
		run(0, "export", "--session", "s", "--format", format).says("It has left.", "Not just yet.", "No room.")
	}
	run(0, "replay").says("replayed exactly")
}
