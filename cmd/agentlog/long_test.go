//go:build unix

package main_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// inTurn gives the replies one for each request, since a compacted request does not tell its turn. It answers a request
// for a summary itself.
func inTurn(replies ...runtime.Reply) modelserver.Script {
	return func(request modelserver.Request) modelserver.Answer {
		if strings.Contains(request.Body, "Summarize the transcript") {
			return modelserver.Answer{Reply: say("Numbers were counted.")}
		}
		reply := replies[0]
		replies = replies[1:]
		return modelserver.Answer{Reply: reply}
	}
}

func lastBody(server *modelserver.Server) string {
	requests := server.Requests()
	return requests[len(requests)-1].Body
}

type contextItems struct {
	Items []struct {
		Event   int    `json:"event"`
		Kind    string `json:"kind"`
		Clipped bool   `json:"clipped"`
	} `json:"items"`
}

func TestALongRunIsCompactedAndAResultCanBeStruck(t *testing.T) {
	u := newUser(t)
	var replies []runtime.Reply
	for n := range 9 {
		replies = append(replies, executes(fmt.Sprintf("seq %d0000 %[1]d2000", n+1)))
	}
	run, server := u.serve(inTurn(append(replies, say("Counted."), say("Again."))...))
	u.write("small.yaml", "default: allow\ncontext: {window: 6000, reserve: 500, compact_at: 0.8, strategy: summarize, clip: 600}")
	ran := u.run(0, append(run, "--policy", "small.yaml", "--criterion", "All are counted.", "--constraint", "Skip none.")...)
	if ran.stdout != "Counted.\n" {
		t.Errorf("it printed %q", ran.stdout)
	}
	u.run(0, "show", "s").says("context.clip", "Asking for a summary", "summarize context: took out", "Numbers were counted.")
	u.run(0, "show", "s", "--context").says("goal", "All are counted.", "summary", "result, clipped")
	u.run(0, "show", "s", "--context", "--turn", "2", "--full").says("10000", "read_output")
	u.run(2, "show", "s", "--context", "--turn", "99").complains("no finished turn 99")

	items := decode[contextItems](u.run(0, "show", "s", "--context", "--json")).Items
	u.run(2, "strike", "s", fmt.Sprint(items[0].Event)).complains("states the goal")
	u.run(2, "strike", "s", "last").complains("show --context")
	u.run(0, "strike", "s", fmt.Sprint(items[len(items)-2].Event), "--why", "noise")
	u.run(0, "send", "s", "More")
	u.run(0, "resume", "s")
	if body := lastBody(server); strings.Contains(body, "92000\\n") || !strings.Contains(body, "removed this result") || !strings.Contains(body, "Skip none.") {
		t.Errorf("the last request is %s", body)
	}
	u.replaysExactly()
	u.run(0, "replay", "--sweep", "context.window=5000,6000,9000").says("context.window")
	u.run(0, "replay", "--without", "context.clip").says("clip → allow")
}

func TestProgressIsConfirmedByACommandOrAPerson(t *testing.T) {
	u := newUser(t)
	report := func(fact string) runtime.Reply { return runtimetest.Call("report_progress", `{"done": "`+fact+`"}`) }
	run := u.scripted(together(report("allow.yaml"), report("$(touch pwned)")), say("done"))
	u.write("agent.yaml", `progress_check: test -e "$AGENTLOG_FACT"`)
	u.run(0, append(run, "--agent", "agent.yaml")...)
	u.run(0, "show", "s", "--checkpoint").says("confirmed 1. (turn 1, proved by event", "allow.yaml")
	if _, err := os.Stat(u.path("pwned")); err == nil {
		t.Error("a fact was run as a command")
	}

	u.write("agent.yaml", "progress: true")
	u.run(0, append(run, "--agent", "agent.yaml", "--id", "t")...)
	u.run(2, "confirm", "t", "1", "7").complains(`no fact "7"`)
	u.run(0, "refute", "t", "2").says("proposed 1.")
	u.run(0, "confirm", "t", "1").says("confirmed 1.")
	u.run(0, "show", "t", "--checkpoint", "--turn", "1").says("proposed 2.")
	u.replaysExactly()
}

func TestAMemoryOutlastsItsSessionUntilItIsForgotten(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(inTurn(runtimetest.Call("remember", `{"fact": "Do the build with make."}`), say("done"), say("done"), say("done")))
	u.write("agent.yaml", "memory: project\npolicy: policy.yaml")
	u.write("policy.yaml", "default: ask\nmemory: {recall: 3}")
	run = append(run, "--agent", "agent.yaml", "build")
	u.stands(4, "waiting remember approval", run...)
	u.run(0, "memory").says("Nothing is remembered.")
	u.run(0, "approve", "s")
	u.run(0, "resume", "s")
	u.run(0, append(run, "--id", "second")...)
	recalled := strings.Contains(lastBody(server), "with make")
	memos := decode[struct {
		Memos []struct{ ID, Session string } `json:"memos"`
	}](u.run(0, "memory", "--json")).Memos
	u.run(0, "memory", "project", "--forget", memos[0].ID)
	u.run(2, "memory", "projetc").complains("no memory named")
	u.run(0, append(run, "--id", "third")...)
	if !recalled || memos[0].Session != "s" || strings.Contains(lastBody(server), "with make") {
		t.Errorf("recalled: %t; memos: %v; after forgetting: %s", recalled, memos, lastBody(server))
	}
	u.replaysExactly()
}

func TestASystemLimitRefusesARunUntilItIsAmended(t *testing.T) {
	u := newUser(t)
	run := u.scripted(say("done"))
	u.write("poor.yaml", "default: ask\nprices: {'*': {input: 1000, output: 1}}\nsystem: {cost: {usd: 0.01, per: 24h}}")
	u.stands(1, "stopped system_limit", append(run, "--policy", "poor.yaml")...)
	u.stands(1, "stopped system_limit", "resume", "s")
	u.run(0, "amend", "s", "--set", "system.cost.usd=50")
	u.stands(0, "completed final_answer", "resume", "s")
	u.replaysExactly()
}
