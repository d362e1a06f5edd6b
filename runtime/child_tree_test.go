package runtime_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// hangsOnce is a tool whose first call goes on until it is ended.
func (r *rig) hangsOnce(name string) (tool runtime.Tool, started <-chan struct{}) {
	begun, calls := make(chan struct{}), new(atomic.Int32)
	return r.tool(name, func(ctx context.Context, _ runtime.Call) error {
		if calls.Add(1) > 1 {
			return nil
		}
		close(begun)
		<-ctx.Done()
		return ctx.Err()
	}), begun
}

func setting(key, value string) []policy.Edit { return []policy.Edit{must(policy.Set(key, value))} }

func TestTheKillSwitchEndsAChildsRunningTool(t *testing.T) {
	r, helper := family(t, "default: allow", call("slow", "{}"))
	slow, started := r.hangsOnce("slow")
	helper.Tools = append(helper.Tools, slow)
	rt := r.open()
	check(rt.Post(t.Context(), "s", "go"))
	<-started
	check(rt.Kill(t.Context()))
	equal(t, "the reason", r.wait(rt).StopReason, eventlog.StopKilled)
	r.expectTree("stopped killed")
}

func TestAStandingApprovalOfAChildsHoldDoesNotLiftAnAncestors(t *testing.T) {
	r, helper := family(t, "{default: allow, rules: [{name: big, when: 'has(args.n) && args.n > 100', then: ask}]}",
		call("pay", `{"n":1}`), call("pay", `{"n":2}`), call("pay", `{"n":5000}`))
	helper.Policy = policy.MustParse("default: ask")
	rt := r.open()
	check(rt.Approve(t.Context(), "s", r.send(rt).Pending[0].Call, runtime.ForSession()))
	held := r.wait(rt).Pending[0]
	equal(t, "the request", held.Args+" "+held.Message, `{"n":5000} (Held by rules.big too.)`)
}

func TestAnUnknownOutcomeIsNotRepeatedAnywhereInATreeUntilAPersonChoosesTo(t *testing.T) {
	charge := call("charge", "{}")
	for name, next := range map[string]runtime.Reply{"by another child": delegates, "by the parent": charge} {
		t.Run(name, func(t *testing.T) {
			r, helper := family(t, "default: allow", charge, say("tried"))
			tool, started := r.hangsOnce("charge")
			r.add(tool)
			helper.Tools, r.agent.Model = append(helper.Tools, tool), runtimetest.Script(delegates, next, delegates, say("over"))
			rt := r.open()
			check(rt.Post(t.Context(), "s", "go"))
			<-started
			rt = r.restart(rt)
			doubted := r.wait(rt).Pending[0].Call
			check(rt.Resolve(t.Context(), "s", doubted, eventlog.OutcomeUnknown))
			held := r.wait(rt).Pending[0]
			equal(t, "what it may repeat", held.Repeats, doubted)
			r.expectRan("charge")
			check(rt.Approve(t.Context(), "s", held.Call))
			equal(t, "the answer", r.wait(rt).Text, "over")
		})
	}
}

func TestAPauseOrAnAmendmentDuringAChildsHookKeepsItsCallFromStarting(t *testing.T) {
	for name, request := range map[string]func(*runtime.Operator) error{
		"pause": func(o *runtime.Operator) error { return o.Pause(t.Context(), "s") },
		"amend": func(o *runtime.Operator) error { return o.Amend(t.Context(), "s", setting("default", "deny")) },
	} {
		t.Run(name, func(t *testing.T) {
			r, helper := family(t, "default: allow", call("pay", "{}"), say("tried"))
			helper.Hooks.BeforeTool = func(context.Context, runtime.Call) error { return request(must(runtime.Operate(r.log))) }
			r.send(r.open())
			r.expectRan()
		})
	}
}

func TestAChildWhoseToolIsGoneIsStoppedAndItsOutcomeIsUnknown(t *testing.T) {
	r, _ := family(t, "{default: ask, rules: [{name: m, tool: mail, then: allow}]}", call("mail", "{}"), call("pay", "{}"))
	rt := r.open()
	held := r.send(rt).Pending[0]
	r.agent.Tools = r.agent.Tools[:2]
	rt = r.restart(rt)
	check(rt.Approve(t.Context(), "s", held.Call))
	r.wait(rt)
	equal(t, "the outcome", recorded[*eventlog.ToolReturned](r)[0].Outcome, eventlog.OutcomeUnknown)
	r.expectRan("mail")
	r.expectTree("stopped cancelled")
}

func TestAChildIsStoppedAndCountedAfterACrashAtItsParentsEnd(t *testing.T) {
	r, _ := family(t, "default: ask", call("pay", "{}"))
	rt := r.open()
	r.send(rt)
	check(rt.Close())
	check(must(runtime.Operate(r.log)).Cancel(t.Context(), "s"))
	rt = r.openOn(&logtest.Faulty{Log: r.log, Plan: func(int) logtest.Fault { return logtest.CrashAfter }})
	r.awaitState(func(s *projector.State) bool { return s.Ended() != nil })
	r.wait(r.restart(rt))
	r.expectTree("stopped cancelled")
	equal(t, "its open calls, and the turns charged", []int{len(folded(r.child()).Batch()), folded(r.state()).Charged().Turns}, []int{0, 2})
}

func TestAChildsTimeOutlivesARestart(t *testing.T) {
	r, helper := family(t, "default: allow", call("hour", "{}"), call("slow", "{}"))
	var skipped atomic.Int64
	slow, started := r.hangsOnce("slow")
	helper.Tools = append(helper.Tools, slow, r.tool("hour", func(context.Context, runtime.Call) error {
		skipped.Add(int64(time.Hour))
		return nil
	}))
	r.options = append(r.options, runtime.WithClock(func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }))
	rt := r.open()
	check(rt.Post(t.Context(), "s", "go"))
	<-started
	check(rt.Close())
	skipped.Add(int64(5 * time.Hour))
	r.wait(r.open())
	worked, _ := folded(r.state()).Worked()
	equal(t, "the time worked", worked.Round(time.Hour), time.Hour)
}

func TestAChildKeepsItsOwnAmendmentAndReadsInheritedRulesAsItsParentDoes(t *testing.T) {
	r, _ := family(t, `{default: ask, rules: [{name: asked, tool: look, when: 'last_user_message != "go"', then: deny}]}`,
		call("look", "{}"), together(call("mail", "{}"), call("pay", "{}")), call("pay", `{"n":1}`), say("tried"))
	rt := r.open()
	held := r.send(rt).Pending
	check(rt.Amend(t.Context(), held[0].Session, setting("rules.no", "{when: has(args.n), then: deny}")))
	check(rt.Amend(t.Context(), "s", setting("budget.turns", "100")))
	r.wait(rt)
	check(rt.Close())

	operator := must(runtime.Operate(r.log))
	check(operator.Approve(t.Context(), "s", held[0].Call))
	equal(t, "what still waits", r.state().Pending(), held[1:])
	check(operator.Deny(t.Context(), "s", held[1].Call))
	equal(t, "the answer", r.wait(r.open()).Text, "over")
	r.expectRan("look", "mail")
}

func TestChildrenThatAreYetToStartCountAgainstTheLimit(t *testing.T) {
	r, helper := family(t, "{default: allow, children: {sessions: 3}}", call("deeper", `{"task":"t"}`), say("done"))
	helper.Tools = append(helper.Tools, runtime.Child("deeper", "", &runtime.Agent{Name: "deep", Model: runtimetest.Script(say("done"))}))
	r.add(runtime.Child("next", "", helper))
	next := call("next", `{"task":"t"}`)
	r.agent.Model = runtimetest.Script(together(next, next, next), say("over"))
	r.send(r.open())
	equal(t, "the descendants", len(r.tree()), 3)
}

func TestAForkOfAChildHasNoWiderPermissions(t *testing.T) {
	r, helper := family(t, "default: deny", call("look", "{}"), say("seen"))
	helper.Policy, r.agent.Model = policy.MustParse("default: allow"), runtimetest.Script(delegates, call("pay", "{}"), say("over"))
	rt := r.open()
	r.send(rt)
	check(rt.Fork(t.Context(), r.child().Session(), 1, "fork"))
	equal(t, "the answer", must(rt.Wait(t.Context(), "fork")).Text, "over")
	r.expectRan("look")
}

func TestABacktestOfATreeIsExactOnlyUntilAnyOfItParts(t *testing.T) {
	r, _ := family(t, "default: allow", runtimetest.Using(5000, 0, call("pay", "{}")), runtimetest.Using(5000, 0, say("paid")))
	r.agent.Model = runtimetest.Script(runtimetest.Using(10, 0, delegates), runtimetest.Using(10, 0, call("pay", "{}")), runtimetest.Using(10, 0, say("over")))
	r.send(r.open())
	for rules, want := range map[string][]string{
		"{name: p, tool: pay, then: stop}":                                      {"rules.p shadow 10", "rules.p exact 5000"},
		"{name: h, tool: helper, then: stop}, {name: p, tool: pay, then: stop}": {"rules.h exact 10020", "rules.p shadow", "rules.p shadow 5000"},
	} {
		candidate := replay.Under(policy.MustParse("{default: allow, rules: [" + rules + "]}"))
		reports, _, err := replay.Run(t.Context(), source.FromLog(r.log, "log"), replay.Options{Candidates: []*replay.Candidate{candidate}})
		var got []string
		for _, session := range must(reports, err)[0].Sessions {
			for _, f := range session.Findings {
				if got = append(got, fmt.Sprint(f.Control, " ", f.Evidence)); f.After != nil {
					got[len(got)-1] += fmt.Sprint(" ", *f.After.Tokens)
				}
			}
		}
		equal(t, rules, got, want)
	}
}

// The seed chooses the requests. When they land is up to the scheduler, and must not matter.
func TestATreeComesToRestWholeWhateverIsAskedOfIt(t *testing.T) {
	limits := []string{"", "system: {sessions: 1, tool_calls: 1, model_calls: 1}", "approval: {timeout: 30ms}", "budget: {turns: 25}"}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			deeper, thread := call("deeper", `{"task":"t"}`), call("thread", `{"topic":"a"}`)
			r, helper := family(t, "default: ask\nrules: [{name: m, tool: mail, then: allow}]\n"+limits[seed%4], together(deeper, deeper), call("pay", "{}"), thread, thread, say("done"))
			deep := &runtime.Agent{Name: "deep", Tools: helper.Tools, Model: runtimetest.Script(call("mail", "{}"), call("pay", "{}"), say("a"), say("b"), say("c"))}
			brief := func(context.Context, runtime.Call, struct {
				Topic string `json:"topic"`
			}) (runtime.Brief, error) {
				return runtime.Brief{Text: "t"}, nil
			}
			helper.Tools = append(helper.Tools, runtime.Child("deeper", "", deep, runtime.Concurrent), runtime.ChildFunc("thread", "", deep, brief, runtime.Thread("topic")))
			r.live, r.agent.Model = true, runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
				return []runtime.Reply{together(delegates, delegates), delegates, say("over")}[min(request.Turn, 3)-1], nil
			})
			r.settle(r.meddle(rand.New(rand.NewPCG(seed, 0))))
			turns := r.state().Counts().Turns
			for _, sum := range r.tree() {
				if turns += sum.Turns; sum.StopReason == "" || sum.NeedsDriver {
					t.Errorf("%s is left %s", sum.Session, sum.Status)
				}
			}
			if charged := folded(r.state()).Charged().Turns; charged != turns || seed%4 == 3 && turns > 25 {
				t.Errorf("%d turns were taken, and %d charged", turns, charged)
			}
		})
	}
}

// meddle makes requests of any session of the tree. Each may come too late, and be refused.
func (r *rig) meddle(random *rand.Rand) *runtime.Runtime {
	ctx, rt := r.Context(), r.open()
	check(rt.Post(ctx, "s", "go"))
	for range 14 {
		time.Sleep(time.Duration(random.IntN(15)) * time.Millisecond)
		session, tree := "s", r.tree()
		if pick := random.IntN(100); len(tree) > 0 && pick%2 == 0 {
			session = tree[pick%len(tree)].Session
		}
		switch random.IntN(12) {
		case 0:
			_ = rt.Pause(ctx, session)
		case 1, 2:
			_ = rt.Resume(ctx, session)
		case 3:
			rt = r.restart(rt)
		case 4:
			_ = rt.Amend(ctx, session, setting("budget.tool_calls", "500"), runtime.Revoking())
		case 5:
			_ = rt.Cancel(ctx, session)
			_ = rt.Post(ctx, "s", "again")
		default:
			r.answerOne(rt)
		}
	}
	return rt
}

func (r *rig) answerOne(rt *runtime.Runtime) {
	if pending := r.state().Pending(); len(pending) > 0 && pending[0].Reason == projector.WaitInDoubt {
		_ = rt.Resolve(r.Context(), "s", pending[0].Call, eventlog.OutcomeOK)
	} else if len(pending) > 0 {
		_ = rt.Approve(r.Context(), "s", pending[0].Call)
	}
}

func (r *rig) settle(rt *runtime.Runtime) {
	for range 500 {
		switch result := r.wait(rt); {
		case result.StopReason != "":
			return
		case result.Status == projector.StatusPaused:
			check(rt.Resume(r.Context(), "s"))
		default:
			r.answerOne(rt)
		}
	}
	r.Fatal("it does not come to an end")
}
