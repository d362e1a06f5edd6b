//go:build unix

package main_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func TestARunAsksThenResumesWithNoFlags(t *testing.T) {
	for _, provider := range []string{"anthropic", "openai", "openai-chat"} {
		t.Run(provider, func(t *testing.T) {
			u := newUser(t)
			write := runtimetest.Call("write_file", `{"path":"a.txt","content":"one"}`)
			run := u.scripted(together(say("Looking.\x1b[2J"), runtimetest.Call("read_file", `{"path":"my log.db"}`)), write, say("Done."))
			u.run(4, append(run, "--model", provider+":scripted", "--log", "my log.db")...).says(`Looking.\x1b[2J`).
				complains("it is protected", "write_file waits for approval", "content: one", "agentlog resume s --log 'my log.db'")
			u.env = []string{"AGENTLOG_LOG=" + u.path("my log.db")}
			u.stands(4, "waiting write_file approval", "resume", "s")
			u.stands(0, "running", "approve", "s", "--args", `{"path":"b.txt","content":"two"}`, "--by", "kim", "--why", "Better name.")
			workspace := u.dir
			u.dir = t.TempDir()
			if got := u.run(0, "resume", "s").stdout; got != "Done.\n" || string(must(os.ReadFile(filepath.Join(workspace, "b.txt")))) != "two" {
				t.Errorf("standard output is %q", got)
			}
			if shown := u.run(0, "show", "s").says("by kim: Better name.").stdout; strings.Contains(shown, "Changed") {
				t.Errorf("a resume changed the agent:\n%s", shown)
			}
			u.replaysExactly()
		})
	}
}

func TestKillingTheBinaryMidToolRepeatsNothing(t *testing.T) {
	u := newUser(t)
	running := u.start(allowing(u.scripted(blocked, say("Done.")))...)
	u.awaitMarks(1)
	u.run(2, "resume", "s").complains("busy", fmt.Sprint(running.Process.Pid))
	u.stands(0, "running", "show", "s")
	check(running.Process.Kill())
	u.letThrough()
	running.ends(-1)
	u.run(2, "resolve", "s", "--as", "done").complains("resume finds out")
	call := u.stands(4, "waiting shell in_doubt", "resume", "s").Pending[0].Call
	u.run(2, "approve", "s", call).complains("whether it took effect is in doubt", "was not recorded")
	u.run(0, "resolve", "s", "--as", "done")
	u.run(0, "resolve", "s", call, "--as", "done")
	u.run(2, "resolve", "s", call, "--as", "not-done")
	if answer := u.stands(0, "completed final_answer", "resume", "s").Answer; answer != "Done." || u.read("marks") != "ran\n" {
		t.Errorf("the answer is %q, and the marks are %q", answer, u.read("marks"))
	}
	u.replaysExactly()
}

func TestCtrlCPausesAndASecondCancels(t *testing.T) {
	u := newUser(t)
	running := u.start(allowing(u.scripted(blocked, blocked, say("Done.")))...)
	u.awaitMarks(1)
	check(running.Process.Signal(os.Interrupt))
	running.stderr.await(t, "pause asked for")
	u.letThrough()
	running.ends(4).complains("paused", "agentlog resume s")

	running = u.start("resume", "s")
	u.awaitMarks(2)
	check(running.Process.Signal(os.Interrupt))
	running.stderr.await(t, "pause asked for")
	check(running.Process.Signal(os.Interrupt))
	running.ends(1).complains("stopped: cancelled", "It is not known whether it took effect")
	u.stands(1, "stopped cancelled", "resume", "s")
	u.run(0, "send", "s", "Go on")
	u.stands(0, "completed final_answer", "resume", "s")
	u.replaysExactly()
}

func TestATerminalIsAskedInline(t *testing.T) {
	u := newUser(t)
	mark := func(n int) runtime.Reply { return executes(fmt.Sprint("echo ", n, " >> marks")) }
	cmd, terminal, shown := u.atTerminal(u.scripted(mark(1), mark(2), mark(3), mark(4), mark(5), mark(5), mark(6), say("Done."))...)
	for i, answer := range []string{"y\ny", "no, not that", "yes but", `e {"command":7}`, `e {"command":"echo edited >> marks"}`, "", "a", "y"} {
		until(t, "a question", func() bool { return strings.Count(shown.String(), "Run shell?") > i })
		if answer == "" {
			u.run(0, "deny", "s") // from another terminal
		} else {
			must(terminal.WriteString(answer + "\n"))
		}
	}
	check(cmd.Wait())
	if marks := u.read("marks"); marks != "1\nedited\n5\n5\n6\n" {
		t.Errorf("the marks are %q after\n%s", marks, shown)
	}
	u.run(0, "show", "s").says("a person refused it. not that")
}

func TestTheKeyIsSentAndNeverKept(t *testing.T) {
	const key, password = "sk-ant-51f0c7e2d9b84a36", "hunter2-e8d1"
	u := newUser(t)
	u.env = []string{"ANTHROPIC_API_KEY=" + key, "DB_PASSWORD=" + password}
	u.write(".env", key+" "+password)
	u.write("agent.yaml", "secrets: [DB_PASSWORD]")
	run, server := u.serve(modelserver.Replies(executes("cat .env; env > env.txt"), say("The key is "+key+", I think.")))
	o := u.run(0, append(allowing(run), "--agent", "agent.yaml", "--key-env", "ANTHROPIC_API_KEY")...).says("The key is [masked secret], I think.")
	u.run(0, "send", "s", "Try "+password)
	second := server.Requests()[1]
	for what, text := range map[string]string{
		"output": o.stdout + o.stderr, "export": u.run(0, "export").stdout, "log": u.read("agentlog.db"), "environment": u.read("env.txt"), "request": second.Body,
	} {
		if strings.Contains(text, key[7:]) || strings.Contains(text, password) {
			t.Errorf("the %s has a secret", what)
		}
	}
	if second.Header.Get("X-Api-Key") != key {
		t.Error("the key was not sent")
	}
	u.replaysExactly()
}

func TestASessionGoesOnOnceItsKeyIsMended(t *testing.T) {
	u := newUser(t)
	run, _ := u.serve(func(r modelserver.Request) modelserver.Answer {
		if r.Header.Get("X-Api-Key") != "right-key" {
			return modelserver.Answer{Status: 401}
		}
		return modelserver.Answer{Reply: say("Done.")}
	})
	u.run(1, run...).complains("failed: model_auth", "401", "agentlog resume s")
	u.env = []string{"ANTHROPIC_API_KEY=right-key"}
	u.stands(0, "completed final_answer", "resume", "s", "--key-env", "ANTHROPIC_API_KEY")
}

func TestTextStreamsAndASilentStreamIsTriedAgain(t *testing.T) {
	u, seen := newUser(t), make(chan struct{})
	u.write("agent.yaml", "idle_timeout: 300ms")
	run, _ := u.serve(func(r modelserver.Request) modelserver.Answer {
		if r.N > 1 {
			<-seen
		}
		return modelserver.Answer{Reply: say("Thinking aloud"), Stall: r.N == 1}
	})
	u.write("patient.yaml", "default: allow\nretry: {attempts: 100, backoff: 1ms}")
	running := u.start(append(run, "--agent", "agent.yaml", "--policy", "patient.yaml")...)
	running.stdout.await(t, "Thinking aloud")
	close(seen)
	running.ends(0).complains("failed", "retry")
}

func TestAGoalIsMetOnlyWhenItsCommandSaysSo(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(say("Done."), executes("touch made"), say("Done now.")))
	u.stands(0, "completed goal_met", append(allowing(run), "--goal-check", "ls made")...)
	if !strings.Contains(server.Requests()[1].Body, "`ls made` failed") {
		t.Error("the model was not told why")
	}
}

func TestAnAgentFileCanAskForAResult(t *testing.T) {
	u := newUser(t)
	u.run(0, "init", "conf").says("Wrote conf/agent.yaml", "agentlog run --agent conf/agent.yaml")
	u.write("conf/agent.yaml", u.read("conf/agent.yaml")+"tools: []\nresult: {type: object, properties: {n: {type: integer}}, required: [n]}\n")
	u.run(0, "init", "conf").says("Kept conf/agent.yaml")
	run := u.scripted(executes("true"), runtimetest.Call("submit_result", `{}`), runtimetest.Call("submit_result", `{"n":3}`))
	u.run(0, append(run, "--agent", "conf/agent.yaml")...).says(`{ "n": 3 }`).complains("no tool of that name", "do not fit the schema")
}

func TestForkGoesOnFromATurnOfAnySession(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(executes("echo ran >> marks"), say("Done."), say("Again.")))
	u.run(0, allowing(run)...)
	u.run(2, "fork", "s", "--at", "7").complains("0 to 2")
	u.stands(0, "completed final_answer", "fork", "s", "--at", "1", "--id", "f1", "--model", "openai:scripted", "--base-url", server.URL)
	u.run(0, "show", "f1").says("fork of s")
	u.stands(0, "completed final_answer", "fork", "s", "--at", "2", "--id", "f2")
	u.run(0, "send", "f2", "More")
	u.run(0, "resume", "f2").says("Again.")
	u.run(0, "fork", "s", "--at", "2", "More").says("Again.")
	u.replaysExactly()

	u.write("chat.jsonl", chat("Look", "ls"))
	u.run(0, "import", "chat.jsonl")
	imported := decode[struct{ Sessions []sessionStatus }](u.run(0, "list", "--json")).Sessions[0].ID
	u.run(2, "resume", imported).complains("can only be forked")
	u.stands(0, "completed final_answer", "fork", imported, "--at", "1", "--model", "anthropic:scripted", "--base-url", server.URL)
	if u.read("marks") != "ran\n" {
		t.Error("a fork ran a call again")
	}
}

func TestMistakesInARunLeaveNoLog(t *testing.T) {
	u := newUser(t)
	for file, text := range map[string]string{
		"key.yaml": "\nengine: x", "time.yaml": "shell_timeout: soon", "tool.yaml": "tools: [bash]", "mcp.yaml": "mcp: [{command: [./none]}]",
		"null.yaml": "tools:\n# - shell", "two.yaml": "---\n---\ncheck: make",
	} {
		u.write(file, text)
	}
	for want, flags := range map[string]string{
		"a model is anthropic:NAME": "--model gpt-5", "must begin with http": "--base-url localhost:1", "none.yaml": "--policy none.yaml", "nowhere": "--workspace nowhere",
		`key.yaml: line 2: unknown key "engine"`: "--agent key.yaml", "line 1: want a duration": "--agent time.yaml", `there is no "bash"`: "--agent tool.yaml", "./none": "--agent mcp.yaml",
		"line 1: tools: has no value": "--agent null.yaml", "a second YAML document": "--agent two.yaml",
	} {
		u.run(2, append([]string{"run", "--model", "openai:scripted", "Do it"}, strings.Fields(flags)...)...).complains(want)
	}
	u.run(2, "run", "Do it").complains("no model is chosen")
	u.run(2, "pause", "s").complains("there is no log")
}
