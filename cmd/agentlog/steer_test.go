//go:build unix

package main_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestARunIsWatchedAndSteeredFromOtherProcesses(t *testing.T) {
	u := newUser(t)
	log := filepath.Join(strings.Repeat("a-long-folder/", 20), "agentlog.db")
	u.write(log+".txt", "")
	u.env = []string{"AGENTLOG_LOG=" + log}
	run, server := u.serve(modelserver.Replies(blocked, blocked, blocked, say("Done.")))
	running := u.start(allowing(run)...)
	u.awaitMarks(1)
	tail := u.start("tail", "s", "--json")
	u.run(0, "list").says("running")
	u.run(0, "label", "s", "k=v")
	u.run(0, "send", "s", "Hurry")
	u.run(0, "pause", "s")
	u.letThrough()
	running.ends(4)

	running = u.start("resume", "s")
	u.awaitMarks(2)
	u.run(0, "amend", "s", "--set", "budget.turns=2")
	u.letThrough()
	running.ends(1).complains("budget_turns", "agentlog amend s --set budget.turns=N")
	if got, want := tail.ends(0).stdout, u.run(0, "export").stdout; got != want || !strings.Contains(server.Requests()[1].Body, "Hurry") {
		t.Errorf("tail printed\n%s\nand export\n%s", got, want)
	}

	u.run(0, "amend", "s", "--without", "budget.turns")
	running = u.start("resume", "s")
	u.awaitMarks(3)
	u.run(0, "kill", "--why", "Incident.")
	running.ends(1).complains("stopped: killed", "Incident.", "agentlog kill --lift")
	u.stands(1, "stopped killed", "resume", "s")
	u.run(0, "kill", "--lift")
	u.stands(0, "completed final_answer", "resume", "s")
	u.run(0, "stats").says("sessions 1")
	u.replaysExactly()
}

func TestAServicesSessionsAreSteeredByCommands(t *testing.T) {
	u := newUser(t)
	log := must(eventlog.Open(u.path("agentlog.db")))
	defer log.Close()
	pay := runtimetest.Call("pay", "{}")
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{
		Name: "support", Model: runtimetest.Script(together(pay, pay), say("Paid."), pay), Policy: policy.MustParse("default: ask"),
		Tools: []runtime.Tool{runtime.Func("pay", "", func(context.Context, runtime.Call, struct{}) (string, error) { return "ok", nil })},
	}))
	defer rt.Close()
	held := must(rt.Send(t.Context(), "ticket-7", "Pay")).Pending
	u.run(2, "approve", "ticket").complains("2 calls are waiting", held[1].Call)
	u.run(2, "resume", "ticket").complains(`driven by the program of agent "support"`)
	u.stands(0, "paused pay approval pay approval", "pause", "ticket")
	u.run(0, "approve", "ticket", held[0].Call, "--for-session")
	u.run(0, "resume", "ticket")
	u.run(0, "tail", "ticket").says("cleared", "Paid.")

	all := u.start("tail")
	for n := 0; all.stdout.String() == ""; n++ { // until it is listening
		must(rt.Send(t.Context(), fmt.Sprint("new-", n), "Pay"))
		time.Sleep(20 * time.Millisecond)
	}
	u.stands(0, "stopped cancelled", "cancel", "new-0")
	all.stdout.await(t, "the session stopped first")
	check(all.Process.Signal(os.Interrupt))
	all.ends(130)
	u.replaysExactly()
}
