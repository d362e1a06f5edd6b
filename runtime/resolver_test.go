package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/memory"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// obedient is a scripted model. It calls the tool that a message names, as in `pay {}`, and then answers with the prompt
// and the result. To any other message it answers with the prompt.
var obedient = runtimetest.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
	last := r.Messages[len(r.Messages)-1].Content
	if result := last[0].Result; result != nil {
		return say(r.Prompt + ": " + result.Content.Text()), nil
	}
	if tool, args, calls := strings.Cut(last.Text(), " {"); calls {
		return call(tool, "{"+args), nil
	}
	return say(r.Prompt), nil
})

var errDown = errors.New("the tenants' database is down")

// tenants is a runtime whose agents have their name, tenant and tier for a prompt. Only the gold tier may pay.
type tenants struct {
	*rig
	*runtime.Runtime
	down atomic.Bool
	edit func(runtime.Session, *runtime.Agent)
}

func newTenants(t *testing.T, edit func(runtime.Session, *runtime.Agent)) *tenants {
	ts := &tenants{rig: newRig(t, "default: allow"), edit: edit}
	ts.Runtime = must(runtime.Open(t.Context(), ts.log, ts.resolver(), runtime.WithLogger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { check(ts.Close()) })
	return ts
}

func (ts *tenants) resolver() runtime.Resolver {
	return runtime.Resolver{Names: []string{"support", "billing"}, Policy: policy.MustParse("default: allow"), Resolve: ts.resolve}
}

func (ts *tenants) resolve(_ context.Context, s runtime.Session) (runtime.Agent, error) {
	tier := s.Labels["tier"]
	agent := runtime.Agent{Prompt: strings.TrimSpace(s.Agent + " " + s.Tenant + " " + tier), Model: strict{obedient, ts.adapters}, Tools: ts.agent.Tools}
	switch {
	case ts.down.Load():
		return agent, errDown
	case tier == "":
		agent.Policy = policy.MustParse("default: allow\nrules: [{name: free, tool: pay, then: deny, message: Upgrade.}]")
	case tier != "gold":
		return agent, eventlog.Invalid(fmt.Errorf("there is no tier %q", tier))
	}
	if ts.edit != nil {
		ts.edit(s, &agent)
	}
	return agent, nil
}

func labelled(pairs ...string) runtime.SendOption {
	labels := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	return runtime.Labels(labels)
}

func (ts *tenants) answer(session, text string, options ...runtime.SendOption) string {
	return must(ts.Send(ts.Context(), session, text, options...)).Text
}

func (ts *tenants) stored(session string) (text string) {
	for record, err := range ts.log.Read(ts.Context(), session, 0) {
		text += string(must(record, err).Data)
	}
	return text
}

// until waits for an event of a session.
func (ts *tenants) until(session, kind string) {
	for u, err := range ts.Subscribe(ts.Context(), session, 0) {
		if body := must(u, err).Event.Body; body != nil && body.Kind() == kind {
			return
		}
	}
}

func TestEachSessionGetsItsOwnAgent(t *testing.T) {
	ts := newTenants(t, nil)
	equal(t, "the answers", []string{
		ts.answer("1", "Hi", labelled("tenant", "acme")),
		ts.answer("2", "pay {}", labelled("tenant", "zeta", "tier", "gold"), runtime.As("billing")),
		ts.answer("1", "Again"),
		ts.answer("2", "Again"),
	}, []string{"support acme", "billing zeta gold: done", "support acme", "billing zeta gold"})
	check(ts.Fork(t.Context(), "2", 1, "fork"))
	equal(t, "the fork's answer", must(ts.Wait(t.Context(), "fork")).Text, "billing zeta gold: done")
	if strings.Contains(ts.stored("1")+ts.stored("2"), "agent_changed") {
		t.Error("a session recorded a change of an agent that had not changed")
	}
}

func TestASessionChangesTier(t *testing.T) {
	ts := newTenants(t, nil)
	if got := ts.answer("s", "pay {}", labelled("tenant", "acme")); !strings.Contains(got, "Upgrade.") {
		t.Errorf("the free tier was answered %q", got)
	}
	equal(t, "with the message", ts.answer("s", "pay {}", labelled("tier", "gold")), "support acme gold: done")
	must(ts.Label(t.Context(), "s", map[string]string{"tier": ""}))
	if got := ts.answer("s", "pay {}"); !strings.HasPrefix(got, "support acme: ") || len(ts.ran) != 1 {
		t.Errorf("after a downgrade at rest, it was answered %q, and ran %v", got, ts.ran)
	}
	equal(t, "changes recorded", strings.Count(ts.stored("s"), "agent_changed"), 2)
}

func TestADowngradeHoldsForTheReplyUnderWay(t *testing.T) {
	var ts *tenants
	ts = newTenants(t, func(_ runtime.Session, a *runtime.Agent) {
		a.Model = runtimetest.ModelFunc(func(ctx context.Context, r runtime.Request) (runtime.Reply, error) {
			must(ts.Label(ctx, r.Session, map[string]string{"tier": ""}))
			return obedient(ctx, r)
		})
	})
	got := ts.answer("s", "pay {}", labelled("tenant", "acme", "tier", "gold"))
	if !strings.HasPrefix(got, "support acme: ") || !strings.Contains(got, "Upgrade.") || len(ts.ran) > 0 {
		t.Errorf("it was answered %q, and ran %v", got, ts.ran)
	}
}

func TestBadLabelsAreRefusedAndChangeNothing(t *testing.T) {
	ts := newTenants(t, nil)
	ts.answer("s", "Hi", labelled("tenant", "acme"), runtime.Once("first"))
	before := ts.stored("s")
	for name, test := range map[string]struct {
		session string
		options []runtime.SendOption
		want    error
	}{
		"no such tier":            {"s", []runtime.SendOption{labelled("tier", "tin")}, eventlog.ErrInvalid},
		"no such tier, when new":  {"new", []runtime.SendOption{labelled("tier", "tin")}, eventlog.ErrInvalid},
		"no such agent":           {"new", []runtime.SendOption{runtime.As("sales")}, eventlog.ErrInvalid},
		"another agent":           {"s", []runtime.SendOption{runtime.As("billing")}, runtime.ErrNotOurs},
		"another tenant":          {"s", []runtime.SendOption{labelled("tenant", "zeta")}, eventlog.ErrInvalid},
		"no tenant":               {"s", []runtime.SendOption{labelled("tenant", "")}, eventlog.ErrInvalid},
		"another tenant's repeat": {"s", []runtime.SendOption{labelled("tenant", "zeta"), runtime.Once("first")}, eventlog.ErrInvalid},
	} {
		if _, err := ts.Send(t.Context(), test.session, "Hi", test.options...); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
	if _, err := ts.Label(t.Context(), "s", map[string]string{"tenant": "zeta"}); !errors.Is(err, eventlog.ErrInvalid) {
		t.Errorf("relabelling the tenant: got %v", err)
	}
	if ts.stored("s") != before || must(ts.log.Head(t.Context(), "new")).Seq > 0 {
		t.Error("a refused request was stored")
	}
}

func TestAnAgentThatCannotServeIsRefused(t *testing.T) {
	for want, edit := range map[string]func(runtime.Session, *runtime.Agent){
		`returned "other"`: func(_ runtime.Session, a *runtime.Agent) { a.Name = "other" },
		"system limits": func(_ runtime.Session, a *runtime.Agent) {
			a.Policy = policy.MustParse("default: allow\nsystem: {sessions: 2}")
		},
		`label "tenant"`:   func(_ runtime.Session, a *runtime.Agent) { a.Tools = runtime.MemoryTools(memory.InLog(nil, "m")) },
		"needs a Model":    func(_ runtime.Session, a *runtime.Agent) { a.Model = nil },
		"cannot be masked": func(_ runtime.Session, a *runtime.Agent) { a.Secrets = []string{"no"} },
		"panic: oh":        func(runtime.Session, *runtime.Agent) { panic("oh") },
	} {
		if _, err := newTenants(t, edit).Send(t.Context(), "s", "Hi"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAResultIsKeptWhileTheResolverIsDown(t *testing.T) {
	var ts *tenants
	ts = newTenants(t, func(_ runtime.Session, a *runtime.Agent) {
		a.Tools = []runtime.Tool{ts.tool("pay", func(ctx context.Context, c runtime.Call) error {
			ts.down.Store(true)
			must(ts.Label(ctx, c.Session, map[string]string{"mood": "fine"}))
			check(ts.Pause(ctx, c.Session)) // the driver has met the new labels by the time that this returns
			check(ts.Operator.Resume(ctx, c.Session))
			return ctx.Err()
		})}
	})
	if _, err := ts.Send(t.Context(), "s", "pay {}", labelled("tenant", "acme", "tier", "gold")); !errors.Is(err, errDown) {
		t.Fatalf("got %v, want the resolver's error", err)
	}
	ts.down.Store(false)
	ts.until("s", "ended") // by the runtime's own retry
	equal(t, "the answer", must(ts.Wait(t.Context(), "s")).Text, "support acme gold: done")
	equal(t, "ran", ts.ran, []string{"pay"})
}

func TestASessionWhoseAgentIsGoneCanBeReadAndCancelled(t *testing.T) {
	ts := newTenants(t, func(_ runtime.Session, a *runtime.Agent) { a.Policy = policy.MustParse("default: ask") })
	ts.answer("s", "pay {}")
	ts.down.Store(true)
	equal(t, "pending", len(must(ts.Wait(t.Context(), "s")).Pending), 1)
	check(ts.Cancel(t.Context(), "s"))
	equal(t, "the reason", must(ts.Wait(t.Context(), "s")).StopReason, eventlog.StopCancelled)
	if _, err := ts.Send(t.Context(), "s", "Hi"); !errors.Is(err, errDown) {
		t.Errorf("got %v, want the resolver's error", err)
	}
	ts.down.Store(false)
	equal(t, "the answer once it is back", ts.answer("s", "Hi"), "support")
}

func TestOneTenantsMemoryNeverReachesAnother(t *testing.T) {
	var store runtime.Memory
	ts := newTenants(t, func(_ runtime.Session, a *runtime.Agent) { a.Memory = store })
	for name, s := range map[string]runtime.Memory{"built-in": memory.InLog(ts.log, "m"), "careless": new(carelessMemory)} {
		store = s
		ts.answer(name+"1", `remember {"fact":"The door code is 4711"}`, labelled("tenant", "acme"))
		for tenant, want := range map[string]bool{"acme": true, "zeta": false} {
			if got := ts.answer(name+tenant, `recall {"query":"door code"}`, labelled("tenant", tenant)); strings.Contains(got, "4711") != want {
				t.Errorf("%s memory: %s recalled %q", name, tenant, got)
			}
		}
	}
}

// carelessMemory recalls everything for everyone.
type carelessMemory []eventlog.Memo

func (m *carelessMemory) Remember(_ context.Context, memo eventlog.Memo) error {
	*m = append(*m, memo)
	return nil
}

func (m *carelessMemory) Recall(context.Context, runtime.Query) ([]eventlog.Memo, error) {
	return *m, nil
}

func TestSecretsAreMaskedForTheirTenant(t *testing.T) {
	const text = "key-of-acme token-of-acme rotated-key"
	ts := newTenants(t, func(s runtime.Session, a *runtime.Agent) {
		a.Secrets = []string{"key-of-" + s.Tenant}
		a.Tools = []runtime.Tool{runtime.Func("fetch", "", func(ctx context.Context, _ runtime.Call, _ struct{}) (string, error) {
			return text, runtime.AddSecrets(ctx, "token-of-"+s.Tenant)
		})}
	})
	check(ts.AddSecrets("rotated-key"))
	const masked = eventlog.Masked
	equal(t, "its own", ts.answer("1", "fetch {}", labelled("tenant", "acme")), "support acme: "+masked+" "+masked+" "+masked)
	equal(t, "another's", ts.answer("2", "fetch {}", labelled("tenant", "zeta")), "support zeta: key-of-acme token-of-acme "+masked)
	must(ts.Label(t.Context(), "1", map[string]string{"note": text})) // which no driver records
	ts.answer("3", text, labelled("tenant", "acme"), runtime.Once(text))
	for secret := range strings.FieldsSeq(text) {
		if strings.Contains(ts.stored("1")+ts.stored("3"), secret) {
			t.Errorf("%s was stored", secret)
		}
	}
	for _, err := range []error{runtime.AddSecrets(t.Context(), "no session"), ts.AddSecrets("abc")} {
		if !errors.Is(err, eventlog.ErrInvalid) {
			t.Errorf("got %v, want ErrInvalid", err)
		}
	}
}

func TestOneTenantsFailuresOpenNoBreakerForAnother(t *testing.T) {
	ts := newTenants(t, func(s runtime.Session, a *runtime.Agent) {
		a.Policy = policy.MustParse("default: allow\nretry: {attempts: 1, breaker: {failures: 1, cooldown: 1h}}")
		a.Model = runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
			if s.Tenant == "acme" {
				return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Err: errors.New("over its quota")}
			}
			return say("Hello."), nil
		})
	})
	equal(t, "the first tenant", must(ts.Send(t.Context(), "1", "Hi", labelled("tenant", "acme"))).Status, projector.StatusFailed)
	equal(t, "the second", ts.answer("2", "Hi", labelled("tenant", "zeta")), "Hello.")
}

func TestAChildKeepsItsParentsTenant(t *testing.T) {
	child := &runtime.Agent{Name: "helper", Model: obedient, Prompt: "helper with key-of-acme"}
	brief := func(_ context.Context, _ runtime.Call, args struct{ Tenant string }) (runtime.Brief, error) {
		return runtime.Brief{Text: "Hi", Labels: map[string]string{"tenant": args.Tenant}}, nil
	}
	ts := newTenants(t, func(s runtime.Session, a *runtime.Agent) {
		a.Tools, a.Secrets = []runtime.Tool{runtime.ChildFunc("ask", "", child, brief)}, []string{"key-of-" + s.Tenant}
	})
	equal(t, "the same tenant", ts.answer("s", `ask {"Tenant":"acme"}`, labelled("tenant", "acme")), "support acme: helper with "+eventlog.Masked)
	if got := ts.answer("s", `ask {"Tenant":"zeta"}`); !strings.Contains(got, "another tenant") {
		t.Errorf("a child of another tenant answered %q", got)
	}
}

func TestACompletionWithATenantsSecretCanBeRepeated(t *testing.T) {
	ts := newTenants(t, func(s runtime.Session, a *runtime.Agent) {
		ship := func(context.Context, runtime.Call, struct{}) (string, error) {
			return "", runtime.Suspend(time.Hour, "a webhook")
		}
		a.Tools, a.Secrets = []runtime.Tool{runtime.Func("ship", "", ship)}, []string{"key-of-" + s.Tenant}
	})
	waiting := must(ts.Send(t.Context(), "s", "ship {}", labelled("tenant", "acme"))).Pending[0].Call
	must(ts.Label(t.Context(), "s", map[string]string{"tier": "gold"}))
	for range 2 {
		check(ts.Complete(t.Context(), "s", waiting, "signed with key-of-acme"))
	}
	equal(t, "the answer", must(ts.Wait(t.Context(), "s")).Text, "support acme gold: signed with "+eventlog.Masked)
}

func TestNoSecretIsStoredWhileTheResolverIsDown(t *testing.T) {
	ts := newTenants(t, func(s runtime.Session, a *runtime.Agent) {
		a.Policy, a.Secrets = policy.MustParse("default: ask"), []string{"key-of-" + s.Tenant}
	})
	held := must(ts.Send(t.Context(), "s", "pay {}", labelled("tenant", "acme"))).Pending[0].Call
	ts.down.Store(true)
	if err := ts.Operator.Post(t.Context(), "s", "It is key-of-acme."); !errors.Is(err, errDown) {
		t.Errorf("a message: got %v, want the resolver's error", err)
	}
	if err := ts.Deny(t.Context(), "s", held, runtime.Because("Not with key-of-acme.")); !errors.Is(err, errDown) {
		t.Errorf("a denial with a reason: got %v, want the resolver's error", err)
	}
	check(ts.Deny(t.Context(), "s", held))
	check(ts.Cancel(t.Context(), "s", runtime.Because("Not with key-of-acme.")))
	if stored := ts.stored("s"); strings.Contains(stored, "key-of-acme") || !strings.Contains(stored, "reason left out") {
		t.Error("the cancellation was not stored, or has its reason")
	}
}
