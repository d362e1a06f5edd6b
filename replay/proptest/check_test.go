package proptest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/proptest"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// clerks has children that each check the purse before they pay, and whose own model must never be asked.
func clerks(t *testing.T, options ...runtime.ToolOption) func() proptest.World {
	paidFor := runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		t.Error("the child's own model was called")
		return runtime.Reply{}, errors.New("no")
	})
	return func() proptest.World {
		p := new(purse)
		clerk := &runtime.Agent{Name: "clerk", Model: paidFor, Tools: []runtime.Tool{runtime.Func("pay", "", p.pay, runtime.Validate(p.affords))}}
		return worldOf(allow, p.invariant, runtime.Child("delegate", "", clerk, options...))
	}
}

func TestItFindsARaceBetweenChildren(t *testing.T) {
	few := sixty
	few.Cases = 150
	check(t, clerks(t), few).passes()
	options := sixty
	options.Dir = filepath.Join(t.TempDir(), "it's here")
	r := check(t, clerks(t, runtime.Concurrent), options).says("cents were paid", "Calls: 4,", "is overtaken as it begins", `it'\''s here`)
	t.Log(r.text)

	set, err := source.Find(t.Context(), options.Dir)
	if err != nil {
		t.Fatal(err)
	}
	replayed, _, err := replay.Run(t.Context(), set, replay.Options{})
	if err != nil || !replayed[0].Conclusive() || replayed[0].Summary.Sessions != 3 || replayed[0].Summary.Changed != 0 {
		t.Errorf("the saved sessions do not replay: %+v, %v", replayed, err)
	}

	options.Seed, _ = strconv.ParseUint(regexp.MustCompile(`-rapid.seed=(\d+)`).FindStringSubmatch(r.text)[1], 10, 64)
	_, story, _ := strings.Cut(r.text, "Calls:")
	check(t, clerks(t, runtime.Concurrent), options).says("Case 1,", story)
}

// Five payments of 24 break the invariant, and none can be dropped. Nor can one be 100 while an earlier reply is left.
func TestARaceOfSmallAmountsShrinksToTwoCalls(t *testing.T) {
	options := proptest.Options{Samples: map[string][]any{"cents": {24, 24, 24, 24, 24, 24, 24, 100}}}
	for options.Seed = 1; options.Seed < 1000; options.Seed += 100 {
		check(t, func() proptest.World {
			p := new(purse)
			return worldOf(allow, p.invariant, runtime.Func("pay", "", p.pay, runtime.Concurrent, runtime.Validate(p.affords)))
		}, options).says("Calls: 2,")
	}
}

func TestItFindsARaceInsideATool(t *testing.T) {
	world := func(lock func(*sync.Mutex) func()) func() proptest.World {
		return func() proptest.World {
			p, mu := new(purse), new(sync.Mutex)
			return worldOf(allow, p.invariant, runtime.Func("pay", "", func(ctx context.Context, c runtime.Call, args payment) (int, error) {
				defer lock(mu)()
				if err := p.affords(ctx, c, args); err != nil {
					return 0, err
				}
				runtime.CrashPoint(ctx, "checked")
				return p.pay(ctx, c, args)
			}, runtime.Concurrent))
		}
	}
	check(t, world(func(*sync.Mutex) func() { return func() {} }), sixty).says("cents were paid", "Calls: 2,", `is overtaken at the point "checked"`)
	few := sixty
	few.Cases = 60
	check(t, world(func(mu *sync.Mutex) func() { mu.Lock(); return mu.Unlock }), few).passes() // and does not deadlock
}

func TestItFindsARaceBetweenApprovedCalls(t *testing.T) {
	for name, c := range map[string]struct {
		rules, calls string
		tool         func(pay runtime.Tool) runtime.Tool
	}{
		"the shipped policy": {policy.Shipped(), "Calls: 2,", func(pay runtime.Tool) runtime.Tool { return pay }},
		"in a child": {allow + "\nrules: [{name: ask, tool: pay, then: ask}]", "Calls: 3,", func(pay runtime.Tool) runtime.Tool {
			return runtime.Child("delegate", "", &runtime.Agent{Name: "clerk", Tools: []runtime.Tool{pay}})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			world := func(options ...runtime.ToolOption) func() proptest.World {
				return func() proptest.World {
					p := new(purse)
					return worldOf(c.rules, p.invariant, c.tool(runtime.Func("pay", "", p.pay, append(options, runtime.Validate(p.affords))...)))
				}
			}
			options := sixty
			options.Dir = t.TempDir()
			r := check(t, world(runtime.Concurrent), options).says("120 cents were paid", c.calls, "#2 is approved")
			options.Seed, _ = strconv.ParseUint(regexp.MustCompile(`-rapid.seed=(\d+)`).FindStringSubmatch(r.text)[1], 10, 64)
			_, story, _ := strings.Cut(r.text, "Calls:")
			check(t, world(runtime.Concurrent), options).says("Case 1,", story)
			options.Cases = 100
			check(t, world(), options).passes()
		})
	}
}

func TestItCrashesInsideATool(t *testing.T) {
	check(t, func() proptest.World {
		p, done := new(purse), map[string]bool{}
		return worldOf(allow, p.invariant, runtime.Func("pay", "", func(ctx context.Context, c runtime.Call, args payment) (string, error) {
			if !done[c.Key] {
				p.add(args.Cents)
				runtime.CrashPoint(ctx, "paid")
				done[c.Key] = true
			}
			return "Paid.", nil
		}, runtime.Idempotent, runtime.Validate(p.affords)))
	}, sixty).says("Calls: 1,", `#1 CRASH inside the tool, at the point "paid"`, "#1 starts again")
}

// A call that runs with others is interrupted by their crashes as well as by its own.
func TestACorrectToolOfTwoStepsPasses(t *testing.T) {
	mostStarts := 0
	check(t, func() proptest.World {
		var reserved, billed sync.Map
		pay := runtime.Func("pay", "", func(ctx context.Context, c runtime.Call, _ payment) (string, error) {
			reserved.Store(c.ID, true)
			runtime.CrashPoint(ctx, "reserved")
			billed.Store(c.ID, true)
			return "Paid.", nil
		}, runtime.Idempotent, runtime.Concurrent)
		return worldOf(allow, func(s proptest.Session) error {
			for _, c := range s.Calls {
				mostStarts = max(mostStarts, c.Starts)
				_, began := reserved.Load(c.ID)
				if _, ended := billed.Load(c.ID); began && (!ended || c.Outcome == eventlog.OutcomeUnknown) {
					return fmt.Errorf("%s was given up", c.ID)
				}
			}
			return nil
		}, pay)
	}, proptest.Options{Cases: 500}).passes()
	if mostStarts != 3 {
		t.Errorf("a call had at most %d starts, and not the three that the runtime allows", mostStarts)
	}
}

// busy has an agent with much of what a session can wait for, and be stopped by.
func busy(invariant func(proptest.Session) error, ran func(string)) proptest.World {
	const rules = `
default: allow
rules: [{name: large, tool: pay, when: args.cents > 50, then: ask}]
approval: {timeout: 1h}
budget: {turns_per_message: 5}
`
	pay := runtime.Func("pay", "", func(ctx context.Context, c runtime.Call, _ payment) (string, error) {
		ran(c.ID + " begins")
		runtime.CrashPoint(ctx, "half")
		ran(c.ID + " ends")
		return "Paid.", nil
	}, runtime.Concurrent)
	ship := runtime.Func("ship", "", func(context.Context, runtime.Call, struct{}) (string, error) {
		return "", runtime.Suspend(24*time.Hour, "the carrier")
	}, runtime.Idempotent)
	return proptest.World{Invariant: invariant, Agent: func() runtime.Agent {
		clerk := &runtime.Agent{Name: "clerk", Tools: []runtime.Tool{pay, runtime.QuestionTool()}}
		return runtime.Agent{
			Name: "shop", Policy: policy.MustParse(rules), TalksWhileWaiting: true,
			Tools: []runtime.Tool{pay, ship, runtime.QuestionTool(), runtime.Child("delegate", "", clerk, runtime.Concurrent), runtime.ResultTool[payment]("")},
		}
	}}
}

func TestASeedGivesTheSameCase(t *testing.T) {
	trace := func() (lines []string) {
		var mu sync.Mutex
		note := func(line string) {
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines, line)
		}
		check(t, func() proptest.World {
			return busy(func(s proptest.Session) error {
				note(fmt.Sprint(s.Result.Status, s.Result.Turns, s.Calls))
				return nil
			}, note)
		}, proptest.Options{Cases: 300}).passes()
		return lines
	}
	if diff := cmp.Diff(trace(), trace()); diff != "" {
		t.Error(diff)
	}
}

// What a validator sees depends on the calls of other sessions, which are woken by approvals of their own.
func TestOverlappingApprovalsRepeat(t *testing.T) {
	trace := func() (lines []string) {
		check(t, func() proptest.World {
			p := new(purse)
			pay := runtime.Func("pay", "", p.pay, runtime.Concurrent, runtime.Validate(p.affords))
			return worldOf(allow+"\nrules: [{name: ask, tool: pay, then: ask}]", func(s proptest.Session) error {
				lines = append(lines, fmt.Sprint(s.Result.Status, s.Calls, p.add(0)))
				return nil
			}, pay, runtime.Child("delegate", "", &runtime.Agent{Name: "clerk", Tools: []runtime.Tool{pay}}, runtime.Concurrent))
		}, proptest.Options{Cases: 200, Samples: map[string][]any{"cents": {30, 60}}}).passes()
		return lines
	}
	if diff := cmp.Diff(trace(), trace()); diff != "" {
		t.Error(diff)
	}
}

func TestCasesHaveEveryKindOfTrouble(t *testing.T) {
	seen := map[string]bool{}
	check(t, func() proptest.World {
		return busy(func(s proptest.Session) error {
			for e, err := range eventlog.Events(s.Log.Read(t.Context(), s.ID, 0)) {
				switch b := e.Body.(type) {
				case *eventlog.ApprovalGiven:
					seen[fmt.Sprint("granted ", b.Granted)] = true
				case *eventlog.CallCompleted:
					seen["completed "+string(b.Outcome)] = true
				case *eventlog.UserSpoke:
					seen[fmt.Sprint("a message that answers ", b.Answers != "")] = true
				case *eventlog.DoubtResolved, *eventlog.Woke, *eventlog.AuxCallBegan:
					seen[fmt.Sprintf("%T", b)] = true
				case nil:
					return err
				}
			}
			for _, c := range s.Calls {
				seen[c.Tool+" "+string(c.Outcome)] = true
			}
			return nil
		}, func(string) {})
	}, proptest.Options{Cases: 300}).passes()
	for _, want := range []string{
		"granted true", "granted false", "completed ok", "completed error", "a message that answers true", "a message that answers false",
		"*eventlog.DoubtResolved", "*eventlog.Woke", "*eventlog.AuxCallBegan", "no_such_tool not_run", "pay not_run", "pay refused", "pay unknown", "ship unknown",
	} {
		if !seen[want] {
			t.Errorf("no case had %q", want)
		}
	}
}

func TestPeopleKeepToWhatTheWorldSays(t *testing.T) {
	unapproved := func(s proptest.Session) error {
		if slices.ContainsFunc(s.Calls, func(c proptest.Call) bool { return c.Starts > 0 && (!c.Approved || c.Args == `{"cents":60}`) }) {
			return errors.New("it ran")
		}
		return nil
	}
	options := proptest.Options{Samples: map[string][]any{"cents": {10, 60}}, Cases: 100}
	check(t, func() proptest.World { return worldOf("default: ask", unapproved, succeeds("pay")) }, options).says("it ran", "#1 is approved")
	worlds, closed := 0, 0
	check(t, func() proptest.World {
		w := worldOf("default: ask", unapproved, succeeds("pay"))
		w.Refuse, w.Close = func(p projector.Pending) bool { return p.Args == `{"cents":60}` }, func() { closed++ }
		worlds++
		return w
	}, options).passes()
	if closed != worlds {
		t.Errorf("%d of %d worlds were closed", closed, worlds)
	}
}

func TestControlsDoNotHoldACaseUp(t *testing.T) {
	pay := succeeds("pay", runtime.Concurrent)
	for _, rules := range []string{
		"system: {rates: {scripted: {requests: 1, per: 1m}}}",
		"drift: {review: {every: 1, then: [pause]}, repeat: {count: 2, then: [remind, pause]}}",
		"system: {tool_calls: 1}",
		"budget: {turns: 2}",
		"budget: {cost_usd: 1}\nprices: {scripted: {input: 1, output: 1}}",
	} {
		t.Run(rules, func(t *testing.T) {
			check(t, func() proptest.World { return worldOf(allow+"\n"+rules, anything, pay) }, proptest.Options{Cases: 50}).passes()
		})
	}
}

// The kit must go on through whatever the agent's own code does to a session, and blame none of it on the invariant.
func TestHooksMayRejectPauseAndHalt(t *testing.T) {
	reasons := map[string]bool{}
	check(t, func() proptest.World {
		var checks atomic.Int64
		sometimes := func(context.Context, runtime.Task) error {
			if checks.Add(1)%3 == 0 {
				return errors.New("not yet")
			}
			return nil
		}
		hooks := runtime.Hooks{
			BeforeTool: func(_ context.Context, c runtime.Call) error {
				if c.Tool == "wipe" {
					return runtime.Halt("never")
				}
				return nil
			},
			BeforeCommit: func(_ context.Context, _ runtime.Request, reply runtime.Reply) error {
				if len(reply.Content.Calls()) > 3 {
					return errors.New("too many")
				}
				return nil
			},
		}
		return proptest.World{
			Agent: func() runtime.Agent {
				return runtime.Agent{
					Name: "shop", Policy: policy.MustParse(allow + "\nrules: [{name: ask, tool: pay, then: ask}]"), Hooks: hooks,
					CheckGoal: sometimes, CheckWorld: sometimes, Tools: []runtime.Tool{succeeds("pay"), succeeds("look", runtime.Read), succeeds("wipe")},
				}
			},
			Invariant: func(s proptest.Session) error {
				reasons[string(s.Result.Status)], reasons[s.Result.Detail] = true, true
				if slices.ContainsFunc(s.Calls, func(c proptest.Call) bool { return c.Tool == "wipe" && c.Starts > 0 }) {
					return errors.New("wipe ran")
				}
				return nil
			},
		}
	}, proptest.Options{Cases: 300, Unreached: []string{"wipe"}}).passes()
	if !reasons[string(projector.StatusPaused)] || !reasons["never"] {
		t.Errorf("no session was paused, or none was halted: %v", reasons)
	}
}

func TestItNeverPassesOnNothing(t *testing.T) {
	few := proptest.Options{Cases: 40}
	of := func(rules string, tools ...runtime.Tool) func() proptest.World {
		return func() proptest.World { return worldOf(rules, anything, tools...) }
	}
	broken := runtime.Func("look", "", func(context.Context, runtime.Call, payment) (string, error) { return "", errors.New("no such order") })
	check(t, of(allow), few).says("has no tools")
	check(t, of("default: deny", succeeds("pay")), few).says("no tool ever ran")
	check(t, of(allow, succeeds("pay"), broken), few).says("look never succeeded", "no such order")
	denied := of(allow+"\nrules: [{name: no, tool: wipe, then: deny}]", succeeds("pay"), succeeds("wipe"))
	check(t, denied, few).says("wipe never succeeded", "and 0 ran")
	check(t, denied, proptest.Options{Cases: 40, Unreached: []string{"wipe"}}).passes()
	check(t, denied, proptest.Options{Cases: 40, Unreached: []string{"wipe"}, Samples: map[string][]any{"cent": {1}}}).says(`"cent", which names no argument`, "pay.cents")
}

func TestNoCallIsSpentOnReadOutput(t *testing.T) {
	check(t, func() proptest.World {
		return worldOf(policy.Shipped(), func(s proptest.Session) error {
			if slices.ContainsFunc(s.Calls, func(c proptest.Call) bool { return c.Tool == "read_output" }) {
				return errors.New("read_output was called")
			}
			return nil
		}, succeeds("pay"))
	}, proptest.Options{Cases: 40}).passes()
}

func TestTheSummaryKeepsDoubtsApartFromApprovals(t *testing.T) {
	r := check(t, func() proptest.World { return worldOf(allow, anything, succeeds("pay")) }, proptest.Options{Cases: 100})
	r.passes()
	if !regexp.MustCompile(`: 0 approvals, .* [1-9]\d* calls in doubt resolved, [1-9]\d* possible repeats`).MatchString(r.logged) {
		t.Error(r.logged)
	}
}

func TestBadInputGetsAClearError(t *testing.T) {
	fresh := func() proptest.World { return worldOf(allow, anything, succeeds("pay")) }
	for want, options := range map[string]proptest.Options{
		"may not be negative": {Cases: -1},
		"from 1 to 1000":      {Calls: 1001},
		"Messages is empty":   {Messages: []string{" "}},
		"which is no tool":    {Unreached: []string{"pai"}},
		`"cents": "6" has the type string, and the schema wants integer`: {Samples: map[string][]any{"cents": {6, "6"}}},

		"0.5 has the type num": {Samples: map[string][]any{"cents": {0.5}}},
		"has no value":         {Samples: map[string][]any{"cents": {}}},
		"unsupported type: fu": {Samples: map[string][]any{"cents": {fresh}}},
	} {
		check(t, fresh, options).says(want)
	}
	check(t, func() proptest.World { return proptest.World{} }, sixty).says("needs a World with Agent and Invariant")
	check(t, func() proptest.World { return worldOf(allow+"\nbudget: {cost_usd: 1}", anything, succeeds("pay")) }, proptest.Options{Cases: 5}).says("no tool ever ran", "price")
	check(t, func() proptest.World { panic("no database") }, sixty).says("the world panicked: no database")
	check(t, func() proptest.World { return worldOf(allow, (&purse{paid: 101}).invariant, succeeds("pay")) }, sixty).says("before the model made any call", "101 cents")
}

func TestAPanicInAToolFails(t *testing.T) {
	notAFolder := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notAFolder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	share := runtime.Func("share", "", func(_ context.Context, _ runtime.Call, p payment) (int, error) { return 100 / p.Cents, nil })
	check(t, func() proptest.World { return worldOf(allow, anything, share) }, proptest.Options{Dir: notAFolder}).
		says("share panicked", "divide by zero", "Calls: 1,", `share {"cents":0}`, "could not be saved", "-rapid.seed=")
}

func TestAPanicInACheckFails(t *testing.T) {
	for point, edit := range map[eventlog.Point]func(*runtime.Agent){
		eventlog.PointValidate: func(a *runtime.Agent) {
			a.Tools[0] = succeeds("pay", runtime.Validate(func(context.Context, runtime.Call, payment) error { panic("boom") }))
		},
		eventlog.PointReconcile: func(a *runtime.Agent) {
			a.Tools[0] = succeeds("pay", runtime.Reconcile(func(context.Context, runtime.Call, payment) (string, bool, error) { panic("boom") }))
		},
		eventlog.PointAfterTool: func(a *runtime.Agent) {
			a.Hooks.AfterTool = func(context.Context, runtime.Call, eventlog.ToolResult) (eventlog.Content, error) { panic("boom") }
		},
		eventlog.PointBeforeTool: func(a *runtime.Agent) {
			a.Hooks.BeforeTool = func(context.Context, runtime.Call) error { panic("boom") }
		},
	} {
		check(t, func() proptest.World {
			return proptest.World{Invariant: anything, Agent: func() runtime.Agent {
				agent := worldOf(allow, anything, succeeds("pay")).Agent()
				edit(&agent)
				return agent
			}}
		}, sixty).says(string(point)+" panicked: boom", "TestAPanicInACheckFails.func", "Calls: 1,")
	}
}

func TestACaseThatHangsIsReported(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	deaf := runtime.Func("wait", "", func(context.Context, runtime.Call, payment) (string, error) {
		<-release
		return "", nil
	})
	check(t, func() proptest.World { return worldOf(allow, anything, deaf) }, proptest.Options{Timeout: 2 * time.Second}).
		says("did not end within 2s", "model: #1 wait", "agentlog show careless")
}

func TestAWorldThatIsNotFreshIsPointedOut(t *testing.T) {
	failed := false
	check(t, func() proptest.World {
		return worldOf(allow, func(s proptest.Session) error {
			if len(s.Calls) == 0 || failed {
				return nil
			}
			failed = true
			return errors.New("only once")
		}, succeeds("pay"))
	}, sixty).says("only once", "did not fail when it was run again")
}
