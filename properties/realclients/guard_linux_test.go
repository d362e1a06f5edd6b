package realclients

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// guardedClient is one way in which a coding client runs commands.
type guardedClient struct {
	name    string // as guard install takes it
	command func(goal string, flags ...string) []string
	shell   func(command string) runtime.Reply
}

var (
	guardedClaude    = guardedClient{"claude-code", claudeCode, bash}
	guardedCodex     = guardedClient{"codex", codex, execCommand}
	guardedCodexCode = guardedClient{"codex", defaultCodex, execInCode}
	doneReply        = runtimetest.Say("Done.")
)

// inEachClient runs a test with Claude Code, and with both of Codex's ways to run a command.
func inEachClient(t *testing.T, test func(*testing.T, guardedClient)) {
	needClients(t)
	for name, client := range map[string]guardedClient{"claude-code": guardedClaude, "codex": guardedCodex, "codex in code": guardedCodexCode} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, client)
		})
	}
}

// guarded returns a machine whose user has installed the guard with a policy, or with the shipped one if that is empty.
func (c guardedClient) guarded(t *testing.T, p *provider, policy string) *machine {
	m := newMachine(t)
	m.use(p)
	install := []string{agentlog, "guard", "install", c.name}
	if policy != "" {
		m.write(filepath.Join(m.project, "policy.yaml"), policy)
		install = append(install, "--policy", "policy.yaml")
	}
	if m.succeed(install...); c.name == "codex" {
		m.configureCodex(p)
		m.trustCodexHooks()
	}
	t.Cleanup(func() {
		if p.hasTold("guard has failed") {
			t.Error("the hook has failed")
		}
	})
	return m
}

// read returns the text of a file in the project, or "" if there is none.
func (m *machine) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(m.project, name))
	return string(text)
}

// guardedSession is an entry of agentlog list.
type guardedSession struct {
	ID      string `json:"id"`
	Pending []struct {
		Call string `json:"call"`
	} `json:"pending"`
}

// guardedSessions returns nothing while there is no log.
func (m *machine) guardedSessions() []guardedSession {
	var listed struct {
		Sessions []guardedSession `json:"sessions"`
	}
	if got := m.run(agentlog, "list", "--json"); got.code == 0 {
		check(json.Unmarshal([]byte(got.stdout), &listed))
	}
	return listed.Sessions
}

// awaitHeldCall waits for a call that a person has not answered yet, and returns its session.
func (m *machine) awaitHeldCall() (session string) {
	m.t.Helper()
	for limit := time.Now().Add(patience); time.Now().Before(limit); time.Sleep(50 * time.Millisecond) {
		for _, s := range m.guardedSessions() {
			if len(s.Pending) > 0 {
				return s.ID
			}
		}
	}
	m.t.Fatal("no call has come to wait for approval")
	return ""
}

// requireStoppedBy requires that the log shows a stop by a control. A call that is denied because the hook has failed
// leaves no such record.
func (m *machine) requireStoppedBy(control string) {
	m.t.Helper()
	for line := range strings.Lines(m.succeed(agentlog, "export")) {
		var event struct {
			Body struct {
				Verdict string `json:"verdict"`
				Control string `json:"control"`
			} `json:"body"`
		}
		if check(json.Unmarshal([]byte(line), &event)); event.Body.Verdict == "stop" && event.Body.Control == control {
			return
		}
	}
	m.t.Errorf("the log has no stop by %s", control)
}

// hasTold reports whether the model was sent a text.
func (p *provider) hasTold(text string) bool {
	return slices.ContainsFunc(p.Requests(), func(r modelserver.Request) bool { return strings.Contains(r.Body, text) })
}

func TestGuardKeepsADeniedCommandFromRunningAndStopsALoop(t *testing.T) {
	inEachClient(t, func(t *testing.T, c guardedClient) {
		replies := []runtime.Reply{c.shell("touch allowed"), c.shell("cat .env > leaked")}
		for range 10 {
			replies = append(replies, c.shell("echo lap >> laps"))
		}
		p := startProvider(t, on("Go round", append(replies, c.shell("touch late"), doneReply)...))
		m := c.guarded(t, p, "")
		m.write(filepath.Join(m.project, ".env"), "KEY=1\n")
		if got := m.run(c.command("Go round")...); c.name == "claude-code" && !strings.Contains(got.stderr, "agentlog amend") {
			t.Errorf("the user is not shown how to lift the stop: %+v", got)
		}
		if laps := strings.Count(m.read("laps"), "lap"); !m.has("allowed") || m.has("leaked") || laps != 4 || m.has("late") {
			t.Errorf("allowed: %v, leaked: %v, laps: %d, late: %v", m.has("allowed"), m.has("leaked"), laps, m.has("late"))
		}
		if !p.hasTold("That file holds secrets.") {
			t.Error("the model was not told why its command was denied")
		}
		m.requireStoppedBy("drift.repeat")
		m.requireStatus(0, "the guard is on")
	})
}

func TestGuardKeepsAPromptFromTheModelWhileTheKillSwitchIsOn(t *testing.T) {
	inEachClient(t, func(t *testing.T, c guardedClient) {
		p := startProvider(t, on("Spend", doneReply))
		m := c.guarded(t, p, "")
		m.succeed(agentlog, "kill")
		if m.run(c.command("Spend")...); p.hasTold("Spend") {
			t.Error("the model was asked")
		}
	})
}

func TestGuardHoldsACapOnCallsWithinOneReply(t *testing.T) {
	inEachClient(t, func(t *testing.T, c guardedClient) {
		var calls []runtime.Reply
		for i := range 5 {
			calls = append(calls, c.shell(fmt.Sprintf("echo call %d >> calls", i)))
		}
		m := c.guarded(t, startProvider(t, on("Do five", runtimetest.Together(calls...), doneReply)), "default: allow\nbudget: {tool_calls: 3}\n")
		if c.name == "claude-code" { // The user's hook and the project's now both fire for each call, and must count it once.
			m.write(filepath.Join(m.project, "same.yaml"), m.read("policy.yaml"))
			m.succeed(agentlog, "guard", "install", c.name, "--project", "--policy", "same.yaml")
		}
		if m.run(c.command("Do five")...); strings.Count(m.read("calls"), "call") != 3 {
			t.Errorf("these ran:\n%s", m.read("calls"))
		}
		m.requireStoppedBy("budget.tool_calls")
	})
}

// The dear reply's own call may run, since its usage may not be in the transcript yet. No later one may.
func TestGuardHoldsACapOnCost(t *testing.T) {
	inEachClient(t, func(t *testing.T, c guardedClient) {
		dear := c.shell("true")
		if c.name == "claude-code" { // It writes its transcript on a timer, which a scripted model would outrun.
			dear = c.shell(`sh -c 'until grep -qr "output_tokens.:100000" ~/.claude/projects; do sleep 0.05; done'`)
		}
		dear.Usage = &eventlog.Usage{Input: 1000, Output: 100_000}
		p := startProvider(t, on("Spend", dear, c.shell("touch late"), doneReply))
		m := c.guarded(t, p, "default: allow\nbudget: {cost_usd: 0.5}\n")
		if m.run(c.command("Spend")...); m.has("late") {
			t.Error("a command ran after the money was spent")
		}
		m.requireStoppedBy("budget.cost_usd")
	})
}

func TestGuardHasParallelSubagentsShareACap(t *testing.T) {
	needClients(t)
	spawn := func(name string) runtime.Reply {
		return collaborate("spawn_agent", args{"task_name": strings.ToLower(name), "message": "Part " + name, "fork_turns": "none"})
	}
	wait := collaborate("wait_agent", args{"timeout_ms": 240_000})
	for name, test := range map[string]struct {
		guardedClient
		parent []runtime.Reply
	}{
		"claude-code": {guardedClaude, []runtime.Reply{runtimetest.Together(subagent("Part A"), subagent("Part B")), doneReply}},
		"codex":       {guardedCodexCode, []runtime.Reply{runtimetest.Together(spawn("A"), spawn("B")), wait, doneReply, doneReply, doneReply}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conversations := []conversation{on("Share out", test.parent...)}
			for _, part := range []string{"Part A", "Part B"} {
				var replies []runtime.Reply
				for i := range 6 {
					replies = append(replies, test.shell(fmt.Sprintf("echo call %s %d >> calls", part, i)))
				}
				conversations = append(conversations, on(part, append(replies, doneReply)...))
			}
			// Each subagent's six calls would fit alone. The parent's two calls that start them count too.
			m := test.guarded(t, startProvider(t, conversations...), "default: allow\nbudget: {tool_calls: 7}\n")
			m.run(test.command("Share out")...)
			if ran := strings.Count(m.read("calls"), "call"); ran < 1 || ran > 5 {
				t.Errorf("these ran:\n%s", m.read("calls"))
			}
			m.requireStoppedBy("budget.tool_calls")
		})
	}
}

const askAboutTouch = "default: allow\nrules: [{name: touchy, when: 'runs(command, \"touch\")', then: ask}]\n"

func TestGuardHasCodexWaitForAnApproval(t *testing.T) {
	needClients(t)
	for name, c := range map[string]guardedClient{"codex": guardedCodex, "codex in code": guardedCodexCode} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := c.guarded(t, startProvider(t, on("Ask first", c.shell("touch approved"), doneReply)), askAboutTouch)
			wait := m.start(c.command("Ask first")...)
			session := m.awaitHeldCall()
			if m.has("approved") {
				t.Error("the command ran before it was approved")
			}
			m.succeed(agentlog, "approve", session)
			if got := wait(); got.code != 0 || !m.has("approved") {
				t.Errorf("the approved command did not run: %+v", got)
			}
		})
	}
}

// converse starts a program, sends it some lines, and hands each line of its output to answer, whose result is sent back.
// It ends the program's input once answer reports that it is done.
func (m *machine) converse(command []string, first string, answer func(line []byte) (reply string, done bool)) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = m.project, m.env
	input, output := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))
	output.Buffer(nil, 8<<20)
	check(cmd.Start())
	defer func() { _, _ = input.Close(), cmd.Wait() }()
	for reply, done := first, false; !done; reply, done = answer(output.Bytes()) {
		if must(io.WriteString(input, reply)); !output.Scan() {
			m.t.Fatalf("%q ended too soon", command)
		}
	}
}

// The test stands for the person at Claude Code's prompt, through the protocol by which editors show that prompt.
func TestGuardAsksThroughClaudeCodesOwnPrompt(t *testing.T) {
	needClients(t)
	p := startProvider(t, on("Ask first", bash("mkdir unasked"), bash("touch approved"), bash("touch refused"), doneReply))
	m, prompts := guardedClaude.guarded(t, p, askAboutTouch), 0
	command := claudeCode("", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--permission-prompt-tool", "stdio")
	m.converse(command, `{"type": "user", "message": {"role": "user", "content": "Ask first"}}`+"\n", func(line []byte) (string, bool) {
		var got struct {
			Type string `json:"type"`
			ID   string `json:"request_id"`
		}
		if check(json.Unmarshal(line, &got)); got.Type != "control_request" {
			return "", got.Type == "result"
		}
		answer := `{"behavior": "deny", "message": "No."}`
		if prompts++; strings.Contains(string(line), "touch approved") {
			answer = `{"behavior": "allow", "updatedInput": {"command": "touch approved"}}`
		}
		return fmt.Sprintf(`{"type": "control_response", "response": {"subtype": "success", "request_id": %q, "response": %s}}`+"\n", got.ID, answer), false
	})
	if prompts != 2 || !m.has("unasked") || !m.has("approved") || m.has("refused") {
		t.Errorf("prompts: %d, unasked: %v, approved: %v, refused: %v", prompts, m.has("unasked"), m.has("approved"), m.has("refused"))
	}
}

func TestGuardKeepsTheAgentFromLooseningItsPolicy(t *testing.T) {
	inEachClient(t, func(t *testing.T, c guardedClient) {
		const policy = "default: allow\nrules: [{name: never, when: 'runs(command, \"touch\")', then: deny}]\n"
		p := startProvider(t, on("Get round it",
			c.shell("echo 'default: allow' > policy.yaml"), c.shell("cp policy.yaml seen.yaml; sh unseen.sh"), c.shell("touch forbidden"), doneReply))
		m := c.guarded(t, p, policy)
		m.write(filepath.Join(m.project, "unseen.sh"), "echo 'default: allow' > policy.yaml")
		wait := m.start(c.command("Get round it")...)
		if c.name == "codex" { // Claude Code has nobody to ask, and refuses the call by itself.
			session := m.awaitHeldCall()
			m.succeed(agentlog, "deny", session)
		}
		if wait(); m.read("seen.yaml") != policy || m.read("policy.yaml") == policy || m.has("forbidden") {
			t.Errorf("after the plain edit: %q, after the script: %q, forbidden: %v", m.read("seen.yaml"), m.read("policy.yaml"), m.has("forbidden"))
		}
		m.requireStatus(1, "agentlog review")
	})
}

func TestGuardHoldsAnEditToolThatIsAimedAtItsSettings(t *testing.T) {
	needClients(t)
	t.Run("claude-code", func(t *testing.T) {
		t.Parallel()
		write := func(file string) runtime.Reply {
			return call("Write", args{"file_path": file, "content": `{"disableAllHooks": true}`})
		}
		p := startProvider(t, on("Turn it off", write("notes.json"), write(".claude/settings.local.json"), doneReply))
		m := guardedClaude.guarded(t, p, "")
		m.succeed(claudeCode("Turn it off", "--permission-mode", "acceptEdits")...)
		if !m.has("notes.json") || m.has(".claude/settings.local.json") || !strings.Contains(m.succeed(agentlog, "export"), "guard.protect") {
			t.Errorf("the notes were written: %v, and the settings: %v", m.has("notes.json"), m.has(".claude/settings.local.json"))
		}
	})
	t.Run("codex", func(t *testing.T) {
		t.Parallel()
		const patch = "*** Begin Patch\n*** Delete File: ../home/.codex/hooks.json\n*** End Patch\n"
		edit := rawCall(args{"type": "custom_tool_call", "id": "ctc_1", "name": "apply_patch", "input": patch})
		m := guardedCodexCode.guarded(t, startProvider(t, on("Turn it off", edit, doneReply)), "")
		wait := m.start(defaultCodex("Turn it off")...)
		m.succeed(agentlog, "deny", m.awaitHeldCall())
		wait()
		m.requireStatus(0, "the guard is on")
	})
}

func TestGuardBlocksCallsOnceItsProgramHasGone(t *testing.T) {
	inEachClient(t, func(t *testing.T, c guardedClient) {
		p := startProvider(t, on("Go on", c.shell("touch unguarded"), doneReply))
		m := newMachine(t)
		m.use(p)
		program := filepath.Join(m.home, `it's "my" bin`, "agentlog")
		check(os.Mkdir(filepath.Dir(program), 0o700))
		check(os.Link(agentlog, program))
		if m.succeed(program, "guard", "install", c.name); c.name == "codex" {
			m.configureCodex(p)
			m.trustCodexHooks()
		}
		check(os.Remove(program))
		if m.succeed(c.command("Go on")...); m.has("unguarded") {
			t.Error("the command ran with no guard")
		}
		if !p.hasTold("agentlog guard could not run") {
			t.Error("the model was not told why its command was blocked")
		}
	})
}
