package runtime_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestEverySpellingOfASecretIsMaskedInTheLogAndTheStream(t *testing.T) {
	const secret = "wJal+rXUt/nFEMI=K7MD"
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	var said, want string
	for _, c := range [][2]string{
		{"wJal%2brXUt%2fnFEMI%3dK7MD", "@"},
		{`wJal\u002BrXUt\/nFEMI\u003dK7MD`, "@"},
		{`wJal\\u002brXUt\\\/nFEMI%3DK7MD`, "@"},
		{encode(secret + "\n"), "@K"},
		{"Basic " + encode("bot:"+secret), "Basic Ym90On@"},
		{encode("user:" + secret)[:20] + "\n" + encode("user:" + secret)[20:], "dXNlcjp@=="},
	} {
		said, want = said+c[0]+"; ", want+strings.ReplaceAll(c[1], "@", eventlog.Masked)+"; "
	}
	r := newRig(t, allowAll)
	r.options = append(r.options, runtime.WithSecrets(secret))
	r.agent.Model = streaming(func(request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
		if request.Turn == 1 {
			return say("ok"), nil
		}
		for _, c := range said {
			emit(runtime.Delta{Text: string(c)})
		}
		return say(said), nil
	})
	rt := r.open()
	updates := r.subscribed(rt)
	equal(t, "the answer", must(rt.Send(t.Context(), "s", "go")).Text, want)
	streamed := ""
	for _, update := range updates() {
		streamed += update.Delta.Text
	}
	equal(t, "the stream", streamed, want)
}

func TestAOnceKeyThatHoldsASecretIsNotStoredAndStillWorks(t *testing.T) {
	const secret = "tok-4f9a77c1"
	r := newRig(t, allowAll, say("One."), say("Two."))
	unaware := must(runtime.Operate(r.log))
	r.options = append(r.options, runtime.WithSecrets(secret))
	rt := r.open()
	for range 2 {
		equal(t, "the answer", must(rt.Send(t.Context(), "s", "go", runtime.Once("hook/"+secret))).Text, "One.")
		check(unaware.Post(t.Context(), "s", "go", runtime.Once("hook/"+secret)))
	}
	equal(t, "the answer to another key", must(rt.Send(t.Context(), "s", "go", runtime.Once(secret))).Text, "Two.")
	for record, err := range r.log.Read(t.Context(), "s", 0) {
		if bytes.Contains(must(record, err).Data, []byte(secret)) {
			t.Errorf("event %d holds the secret", record.Seq)
		}
	}
}

func TestANewSessionsIDMayNotHoldASecret(t *testing.T) {
	const secret, id = "tok-4f9a77c1", "user-tok-4f9a77c1"
	r := newRig(t, allowAll, say("One."))
	r.options = append(r.options, runtime.WithSecrets(secret))
	rt := r.open()
	must(rt.Send(t.Context(), "s", "go"))
	_, sent := rt.Send(t.Context(), id, "go")
	for _, err := range []error{sent, rt.Post(t.Context(), id, "go"), rt.Fork(t.Context(), "s", 0, id)} {
		if !errors.Is(err, eventlog.ErrInvalid) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v", err)
		}
	}
	if head, _ := r.log.Head(t.Context(), id); head.Seq != 0 {
		t.Error("the session was stored")
	}
}

func TestOnlyTheAgentsOwnRuntimeStoresFreeText(t *testing.T) {
	const secret = "tok-4f9a77c1"
	for who, wantReason := range map[string]string{
		"its own runtime":  "Saw " + eventlog.Masked,
		"another process":  "[reason left out: the agent's secrets could not be masked in it]",
		"an allowed other": "Saw " + secret,
	} {
		t.Run(who, func(t *testing.T) {
			r := newRig(t, `{default: ask, rules: [{name: big, when: 'tool == "look"', then: deny, message: No.}]}`, runtimetest.Call("pay", "{}"))
			r.agent.Secrets = []string{secret}
			rt := r.open()
			held := r.send(rt).Pending[0].Call
			o, ctx, why := rt.Operator, t.Context(), runtime.Because("Saw "+secret)
			var refusal error
			check(rt.Pause(ctx, "s"))
			switch who {
			case "another process":
				o, refusal = must(runtime.Operate(r.log)), runtime.ErrSecretsUnknown
			case "an allowed other":
				o = must(runtime.Operate(r.log, runtime.AllowUnmasked()))
			}
			amend := func(key, value string) error {
				return o.Amend(ctx, "s", []policy.Edit{must(policy.Set(key, value))}, why)
			}
			_, err := o.Label(ctx, "s", map[string]string{"note": secret})
			expectError(t, err, refusal)
			expectError(t, amend("rules.said", "{tool: look, then: deny, message: Not with "+secret+"}"), refusal)
			expectError(t, amend("rules.named", `{when: 'tool == "`+secret+`"', then: deny}`), refusal)

			must(o.Label(ctx, "s", map[string]string{"outcome": "failed", "note": ""}, why))
			check(amend("budget.turns", "7"))
			check(amend("rules.no-looks", "{tool: look, then: deny}"))
			check(errors.Join(o.Approve(ctx, "s", held, why), o.Approve(ctx, "s", held, why)))
			check(rt.Close())
			if o == rt.Operator {
				o = r.open().Operator
			}
			check(errors.Join(o.Cancel(ctx, "s", why), o.Kill(ctx, why)))
			equal(t, "the reasons", []string{
				recorded[*eventlog.ApprovalGiven](r)[0].Why, recorded[*eventlog.StopRequested](r)[0].Why, must(o.Killed(ctx)).Why,
			}, []string{wantReason, wantReason, wantReason})
			for record, err := range r.log.Read(ctx, "s", 0) {
				if bytes.Contains(must(record, err).Data, []byte(secret)) && who != "an allowed other" {
					t.Errorf("event %d holds the secret", record.Seq)
				}
			}
		})
	}
}
