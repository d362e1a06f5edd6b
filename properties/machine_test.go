package properties

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// machine is one session, steered by a person, on a log that fails and in a process that dies.
type machine struct {
	log      *eventlog.File
	agent    runtime.Agent
	rt       *runtime.Runtime
	outsider *runtime.Operator
	faults   chan logtest.Fault // for the appends to come
	crashed  atomic.Bool
	gate     chan struct{} // lets one blocked tool return
	blocked  atomic.Int32
	ledger   ledger
	loaded   *projector.State
}

func TestCrashesAndControlKeepTheInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		m.start()
		defer func() { check(m.rt.Close()) }()
		go m.rt.Send(ctx, session, "go") //nolint:errcheck // how it ends is read from the log
		for m.state() == nil {
			time.Sleep(pollEvery)
		}
		m.settle(t)
		t.Repeat(map[string]func(*rapid.T){
			"answer": m.answer, "answer too": m.answer, "finish a tool": m.finishTool, "finish another": m.finishTool,
			"steer": m.steer, "go on": m.goOn, "arm a fault": m.armFault, "restart": m.restart,
			"": func(t *rapid.T) {
				m.settle(t)
				m.ledger.audit(t, readEvents(m.log))
			},
		})
		m.drain(t)
		m.ledger.audit(t, readEvents(m.log))
		if result := replay.Exact(session, eventlog.Events(m.log.Read(ctx, session, 0))); result.Verdict != replay.Unchanged {
			t.Fatalf("it does not replay exactly: %+v", result)
		}
		if result := replay.Backtest(session, eventlog.Events(m.log.Read(ctx, session, 0)), replay.Edited()); result.Verdict == replay.Changed {
			t.Fatalf("its own policies would change it: %+v", result)
		}
	})
}

func newMachine(t *rapid.T) *machine {
	m := &machine{log: must(eventlog.Open(scratchPath(t))), faults: make(chan logtest.Fault, 8), gate: make(chan struct{})}
	t.Cleanup(func() { check(m.log.Close()) })
	m.outsider = must(runtime.Operate(m.log))
	calls := rapid.Custom(func(t *rapid.T) runtime.Reply {
		return script.Call(pick(t, "tool", "look", "put", "pay", "refund"), pick(t, "args", `{"n":1}`, `{"n":2}`, `{"n":3}`))
	})
	batches := rapid.SliceOfN(rapid.SliceOfN(calls, 0, 3), 2, 5).Draw(t, "replies")
	m.agent = runtime.Agent{Name: "a", Policy: policy.MustParse(strings.Join([]string{
		"budget: {turns_per_message: 4}", "default: " + pick(t, "default", "ask", "allow"),
		pick(t, "context", "", "context: {window: 900, strategy: summarize}", "context: {window: 900, strategy: reset}"),
		pick(t, "drift", "", "drift: {repeat: {count: 2, then: [pause, rollback]}, review: {every: 2, then: compact}}"),
		pick(t, "system", "", "system: {tool_calls: 1}"),
	}, "\n"))}
	m.agent.Model = script.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		m.ledger.asked(request)
		if request.Purpose != "" {
			return script.Say(`{"on_track": false, ` + handoff[1:]), nil
		}
		return script.Together(batches[request.Turn%len(batches)]...), nil
	})
	find := func(_ context.Context, c runtime.Call, _ numberArgs) (string, bool, error) {
		return "found", m.ledger.runs(c.ID) > 0, nil
	}
	m.agent.Tools = []runtime.Tool{
		runtime.Func("look", "", m.tool, runtime.Read, runtime.Concurrent), runtime.Func("put", "", m.tool, runtime.Idempotent, runtime.ConcurrentBy("n")),
		runtime.Func("pay", "", m.tool), runtime.Func("refund", "", m.tool, runtime.Reconcile(find)),
	}
	if rapid.Bool().Draw(t, "hooks") {
		pass := func(context.Context, runtime.Task) error { return nil }
		m.agent.CheckWorld, m.agent.CheckGoal = pass, pass
		m.agent.Hooks.BeforeTool = func(_ context.Context, c runtime.Call) error {
			return map[string]error{`{"n":3}`: runtime.Hold("three")}[c.Args]
		}
		m.agent.Hooks.AfterTool = func(context.Context, runtime.Call, eventlog.ToolResult) (eventlog.Content, error) { return nil, nil }
	}
	return m
}

// tool takes effect at once, and unless its argument is 1, does not say so until it is let through.
func (m *machine) tool(ctx context.Context, c runtime.Call, args numberArgs) (string, error) {
	m.ledger.ran(c, readEvents(m.log))
	if args.N == 1 {
		return "done", nil
	}
	m.blocked.Add(1)
	select {
	case <-m.gate:
		return "done", nil
	case <-ctx.Done():
		m.blocked.Add(-1)
		return "", ctx.Err()
	}
}

func (m *machine) start() {
	m.crashed.Store(false)
	m.rt = must(runtime.Open(ctx, &logtest.Faulty{Log: m.log, Plan: func(int) (fault logtest.Fault) {
		if len(m.faults) > 0 {
			fault = <-m.faults
		}
		m.crashed.Store(fault == logtest.CrashBefore || fault == logtest.CrashAfter)
		return fault
	}}, m.agent, runtime.WithLogger(slog.New(slog.DiscardHandler))))
}

// state is nil before the session has begun. It is polled, so it loads the session only if that has moved on.
func (m *machine) state() *projector.State {
	head := must(m.log.Head(ctx, session))
	if head.Seq > 0 && (m.loaded == nil || m.loaded.Head() != head) {
		m.loaded = must(projector.Load(ctx, m.log, session))
	}
	return m.loaded
}

const pollEvery = 200 * time.Microsecond

// settle waits until only the test can move the session on. A session that never gets there is stuck.
func (m *machine) settle(t *rapid.T) {
	for deadline := time.Now().Add(time.Minute); !m.crashed.Load(); time.Sleep(pollEvery) {
		s, running := m.state(), int32(0)
		for _, c := range s.Batch() {
			if c.Stage == projector.StageRunning {
				running++
			}
		}
		idle := runtime.Decide(s, must(policy.Recorded(s.Policy()))) == nil && len(s.Unanswered()) == 0
		if running == m.blocked.Load() && (!s.NeedsDriver() || running > 0 && idle) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("it is stuck: %+v", s.Summary())
		}
	}
}

// operator is the runtime's own, or one in another process.
func (m *machine) operator(t *rapid.T) *runtime.Operator {
	if m.crashed.Load() || rapid.Bool().Draw(t, "from outside") {
		return m.outsider
	}
	return m.rt.Operator
}

func expectable(t *rapid.T, err error) {
	if err != nil && !errors.Is(err, logtest.ErrInjected) && !errors.Is(err, runtime.ErrNotPending) {
		t.Fatal(err)
	}
}

func (m *machine) answer(t *rapid.T) {
	pending := m.state().Pending()
	if len(pending) == 0 {
		t.Skip("nothing waits")
	}
	p, o := pick(t, "call", pending...), m.operator(t)
	switch how := pick(t, "how", "yes", "yes", "no", "edit", "always"); {
	case p.Reason == projector.WaitInDoubt && how == "no":
		expectable(t, o.Resolve(ctx, session, p.Call, eventlog.OutcomeUnknown))
	case p.Reason == projector.WaitInDoubt:
		expectable(t, o.Resolve(ctx, session, p.Call, map[bool]eventlog.Outcome{true: eventlog.OutcomeOK, false: eventlog.OutcomeNotRun}[m.ledger.runs(p.Call) > 0]))
	case how == "no":
		expectable(t, o.Deny(ctx, session, p.Call))
	default:
		options := map[string][]runtime.RequestOption{"edit": {runtime.WithArgs(`{"n":2}`)}, "always": {runtime.ForSession()}}
		expectable(t, o.Approve(ctx, session, p.Call, options[how]...))
	}
}

func (m *machine) finishTool(t *rapid.T) {
	if !m.letOneThrough() {
		t.Skip("no tool is blocked")
	}
}

func (m *machine) letOneThrough() bool {
	select {
	case m.gate <- struct{}{}:
		m.blocked.Add(-1)
		return true
	default:
		return false
	}
}

func (m *machine) steer(t *rapid.T) {
	switch o := m.operator(t); pick(t, "request", "pause", "pause", "cancel", "cancel", "amend", "strike", "kill") {
	case "strike":
		err := o.Strike(ctx, session, rapid.Uint64Range(1, m.state().Head().Seq).Draw(t, "event"))
		if !errors.Is(err, runtime.ErrInvalid) {
			expectable(t, err)
		}
	case "amend":
		key, value, _ := strings.Cut(pick(t, "edit", "budget.turns=900", "approval.timeout=9h", "rules.r={tool: put, then: deny}", "rules.r={tool: pay, then: ask}"), "=")
		options := pick(t, "options", nil, []runtime.RequestOption{runtime.Revoking()})
		expectable(t, o.Amend(ctx, session, []policy.Edit{must(policy.Set(key, value))}, options...))
	case "pause":
		expectable(t, o.Pause(ctx, session))
	case "cancel":
		expectable(t, o.Cancel(ctx, session))
	default:
		check(m.outsider.Kill(ctx))
	}
}

func (m *machine) goOn(t *rapid.T) {
	check(m.outsider.LiftKill(ctx))
	expectable(t, m.operator(t).Resume(ctx, session))
	if m.state().StopReason() != "" || rapid.Bool().Draw(t, "with a message") {
		expectable(t, m.operator(t).Post(ctx, session, "more"))
	}
}

func (m *machine) armFault(t *rapid.T) {
	if len(m.faults) > 0 {
		t.Skip("one is armed")
	}
	for range rapid.IntRange(0, 3).Draw(t, "appends before it") {
		m.faults <- logtest.NoFault
	}
	m.faults <- pick(t, "fault", logtest.FailBefore, logtest.FailAfter, logtest.CrashBefore, logtest.CrashAfter)
}

// restart follows a crash, or closes the runtime in good order, or kills it where it stands. The agent may then differ.
func (m *machine) restart(t *rapid.T) {
	if len(m.faults) == 0 && rapid.Bool().Draw(t, "killed") {
		m.faults <- logtest.CrashBefore
	}
	check(m.rt.Close())
	m.agent.Tools[0] = runtime.Func("look", pick(t, "description", "", "", "Looks."), m.tool, runtime.Read, runtime.Concurrent)
	m.start()
}

// drain shows that whatever has happened, the session can be brought to an end.
func (m *machine) drain(t *rapid.T) {
	check(errors.Join(m.rt.Close(), m.outsider.LiftKill(ctx), m.outsider.Resume(ctx, session)))
	m.faults = nil
	m.start()
	for range 500 {
		m.settle(t)
		switch s := m.state(); {
		case s.Ended() != nil:
			return
		case s.Paused() != nil: // by a drift control
			check(m.outsider.Resume(ctx, session))
		case !m.letOneThrough() && len(s.Pending()) > 0:
			m.answer(t)
		}
	}
	t.Fatalf("it does not end: %+v", m.state().Summary())
}
