package runtime_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

type commandArgs struct {
	Command string `json:"command"`
}

// openWithShell has a tool named run, which does what it is given and starts no process.
func openWithShell(t *testing.T, log eventlog.Log, rules string, run func(runtime.Call) error, options []runtime.ToolOption, commands ...string) *runtime.Runtime {
	var replies []runtime.Reply
	for _, command := range commands {
		replies = append(replies, runtimetest.Call("run", `{"command": "`+command+`"}`))
	}
	tool := runtime.Func("run", "", func(_ context.Context, c runtime.Call, _ commandArgs) (string, error) { return "Ran.", run(c) }, options...)
	model := runtimetest.Script(append(replies, runtimetest.Say("Done."))...)
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{Name: "a", Model: model, Policy: policy.MustParse(rules), Tools: []runtime.Tool{tool}}))
	t.Cleanup(func() { check(rt.Close()) })
	return rt
}

func TestAnApprovalForTheSessionCoversOneCommandOfAnyShell(t *testing.T) {
	ran := 0
	rt := openWithShell(t, logtest.Open(t), "default: ask", func(c runtime.Call) error {
		if ran++; !c.Approved {
			t.Errorf("%s does not know that it was approved", c.Args)
		}
		return nil
	}, nil, "ls", "ls", "rm x")
	check(rt.Approve(t.Context(), "s", must(rt.Send(t.Context(), "s", "Go")).Pending[0].Call, runtime.ForSession()))
	if pending := must(rt.Wait(t.Context(), "s")).Pending; ran != 2 || len(pending) != 1 {
		t.Errorf("%d have run, and %v wait", ran, pending)
	}
}

func TestACommandOnAnotherMachineMayRunUntilItsTimeIsUp(t *testing.T) {
	here, there := logtest.Open(t), logtest.Open(t)
	options := []runtime.ToolOption{runtime.Sandboxed(eventlog.SandboxLandlock), runtime.Timeout(time.Hour)}
	rt := openWithShell(t, here, "default: allow", func(runtime.Call) error { return runtime.ErrInDoubt }, options, "pay")
	call := must(rt.Send(t.Context(), "s", "Go")).Pending[0].Call
	var events []eventlog.Event
	for e, err := range eventlog.Events(here.Read(t.Context(), "s", 0)) {
		check(err)
		if claim, ok := e.Body.(*eventlog.Claimed); ok && claim.Host != "" {
			claim.Host = "another"
		}
		events = append(events, e)
	}
	check(there.Append(t.Context(), "s", eventlog.Head{}, must(eventlog.Seal("s", eventlog.Head{}, events...))))

	check(rt.Resolve(t.Context(), "s", call, eventlog.OutcomeNotRun))
	if err := must(runtime.Operate(there)).Resolve(t.Context(), "s", call, eventlog.OutcomeNotRun); !errors.Is(err, runtime.ErrStillRunning) {
		t.Errorf("got %v", err)
	}
	later := runtime.WithClock(func() time.Time { return time.Now().Add(2 * time.Hour) })
	check(must(runtime.Operate(there, later)).Resolve(t.Context(), "s", call, eventlog.OutcomeNotRun))
}
