package main_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/runtime/runtimetest"
)

type hookInput = map[string]any

// hookAnswer is what the hook prints, with the keys that the clients read.
type hookAnswer struct {
	Continue *bool  `json:"continue"`
	Message  string `json:"systemMessage"`
	Specific struct {
		Decision string `json:"permissionDecision"`
		Reason   string `json:"permissionDecisionReason"`
	} `json:"hookSpecificOutput"`
}

// hookUser has a policy, and a project with its default log.
func hookUser(t *testing.T, policy string) *user {
	u := newUser(t)
	u.defaultLog = true
	u.write("p.yaml", policy)
	return u
}

func (u *user) startRawHook(input string, args ...string) *process {
	p := &process{T: u.T, Cmd: u.command(append([]string{"guard", "hook"}, args...)...)}
	p.Stdin, p.Stdout, p.Stderr = strings.NewReader(input), &p.stdout, &p.stderr
	check(p.Start())
	return p
}

// startHook runs the hook before a shell command, unless fields says otherwise.
func (u *user) startHook(client, command string, fields hookInput, flags ...string) *process {
	input := hookInput{
		"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": u.dir,
		"tool_name": "Bash", "tool_input": hookInput{"command": command}, "tool_use_id": "id of " + command,
	}
	maps.Copy(input, fields)
	return u.startRawHook(string(must(json.Marshal(input))), append([]string{client, "--policy", "p.yaml"}, flags...)...)
}

// answers expects a decision, which is empty if the hook has no objection.
func (p *process) answers(decision string) (answer hookAnswer) {
	p.Helper()
	got := p.ends(0)
	if got.stdout != "" {
		check(json.Unmarshal([]byte(got.stdout), &answer))
	}
	if answer.Specific.Decision != decision {
		p.Fatalf("want the decision %q, got %s%s", decision, got.stdout, got.stderr)
	}
	return answer
}

func TestTheHooksMessageGivesACommandThatWorksFromAnyFolder(t *testing.T) {
	u := hookUser(t, "{default: allow, budget: {tool_calls: 1}, rules: [{name: wipes, when: 'runs(command, \"wipe\")', then: stop}]}")
	u.write(".env", "API_KEY=made-up-5d1c9e7a3b\n")
	u.write("sub/.git/HEAD", "")
	elsewhere := &user{T: t, dir: t.TempDir(), home: u.home, defaultLog: true}
	follow := func(answer hookAnswer) {
		t.Helper()
		words := strings.Fields(regexp.MustCompile("`agentlog (.*)`").FindStringSubmatch(answer.Specific.Reason)[1])
		elsewhere.run(0, words...)
	}
	moved := hookInput{"cwd": u.path("sub")}

	if got := u.startHook("claude-code", "echo made-up-5d1c9e7a3b", nil).ends(0); got.stdout != "" {
		t.Errorf("the hook is not silent on a call that the policy allows: %s", got.stdout)
	}
	stopped := u.startHook("claude-code", "ls", moved).answers("deny")
	if stopped.Continue == nil || *stopped.Continue {
		t.Error("the stop does not end the run")
	}
	u.run(0, "list").says("s1", "stopped: budget_tool_calls")
	u.run(2, "resume", "s1").complains("runs in claude-code")
	follow(stopped)
	follow(u.startHook("claude-code", "wipe", moved).answers("deny"))
	u.startHook("claude-code", "pwd", moved, "--allow").answers("allow")
	u.run(0, "amend", "s1", "--without", "budget.tool_calls")
	u.run(0, "kill")
	follow(u.startHook("claude-code", "date", moved).answers("deny"))
	u.startHook("claude-code", "id", moved).answers("")

	if shown := u.run(0, "show", "s1").says("rules.wipes", "pwd"); strings.Contains(shown.stdout, "made-up") {
		t.Errorf("the secret is stored:\n%s", shown.stdout)
	}
	u.run(0, "explain", "s1", "--turn", "1").says("rules.wipes")
	u.run(0, "export", "--format", "atif").says("wipe", "pwd")
	u.run(0, "export", "--mask", "pwd").says("reply_extended")
	u.run(0, "verify")
}

func TestALaterHookMasksAPasswordThatAnEarlierOneSaw(t *testing.T) {
	u := hookUser(t, "default: allow")
	u.startHook("claude-code", "cat notes", nil).answers("")
	u.startHook("claude-code", "cat notes", hookInput{"hook_event_name": "PostToolUse", "tool_response": "DB_PASSWORD=hunter2xyz"}).answers("")
	u.startHook("claude-code", "mysql -phunter2xyz", hookInput{"tool_use_id": "second"}).answers("")
	u.run(0, "export").says("mysql -p[masked secret]").omits("hunter2")
}

func TestASessionKeepsItsLogWhenTheGuardsFilesAreLost(t *testing.T) {
	u, state := hookUser(t, "default: allow"), t.TempDir()
	u.env = []string{"XDG_STATE_HOME=" + state}
	u.write("sub/.git/HEAD", "")
	u.write("s1.jsonl", string(must(json.Marshal(hookInput{
		"type": "assistant", "uuid": "a", "sessionId": "s1", "cwd": u.dir,
		"message": hookInput{"role": "assistant", "id": "m", "content": []hookInput{{"type": "text", "text": "Hello."}}},
	})))+"\n")
	moved := hookInput{"cwd": u.path("sub"), "transcript_path": u.path("s1.jsonl")}
	u.startHook("claude-code", "cd sub", nil).answers("")
	u.run(0, "kill")
	check(os.Rename(filepath.Join(state, "agentlog", "guard", "sessions"), filepath.Join(state, "lost")))
	answer := u.startHook("claude-code", "ls", moved).answers("deny")
	if !strings.Contains(answer.Specific.Reason, "guard.kill") {
		t.Errorf("the call is denied for another reason: %s", answer.Specific.Reason)
	}
}

func TestASessionFromHooksCanBeForked(t *testing.T) {
	u := hookUser(t, "default: allow")
	u.startHook("claude-code", "", hookInput{"hook_event_name": "UserPromptSubmit", "prompt": "Look around."}).answers("")
	u.startHook("claude-code", "ls", nil).answers("")
	u.startHook("claude-code", "pwd", nil).answers("")
	u.startHook("claude-code", "", hookInput{"hook_event_name": "Stop"}).answers("")
	model := u.scripted(runtimetest.Say("One."), runtimetest.Say("Two."))[3:7] // These are --model and --base-url.
	u.run(0, append([]string{"fork", "s1", "--at", "1", "--id", "forked", "Go on."}, model...)...)
	u.run(0, "show", "forked").says("pwd", "Go on.")
	u.run(0, "replay", "--session", "forked")
}

func TestCodexsHookWaitsForApprove(t *testing.T) {
	u := hookUser(t, "default: ask")
	for answer, decision := range map[string]string{"approve": "", "deny": "deny"} {
		hook := u.startHook("codex", "make "+answer, nil)
		until(t, "the call waits", func() bool {
			listed, _ := u.command("list").Output() // At first there is no log.
			return bytes.Contains(listed, []byte("waiting"))
		})
		u.run(0, answer, "s1")
		hook.answers(decision)
		u.startHook("codex", "", hookInput{"hook_event_name": "Stop"}).answers("")
	}
}

func TestTwentyHooksAtOnceLetExactlyTheCapThrough(t *testing.T) {
	u := hookUser(t, "{default: allow, budget: {tool_calls: 7}}")
	var hooks []*process
	for i := range 20 { // They are spread over a session and two of its subagents.
		hooks = append(hooks, u.startHook("claude-code", fmt.Sprint("echo ", i), hookInput{"agent_id": []string{"", "a", "b"}[i%3]}))
	}
	allowed := 0
	for _, hook := range hooks {
		if got := hook.ends(0); got.stdout == "" {
			allowed++
		} else {
			got.says(`"deny"`, "budget.tool_calls")
		}
	}
	if allowed != 7 {
		t.Errorf("%d calls were let through", allowed)
	}
}

func TestAHookThatFailsDeniesACallAndLetsARunEnd(t *testing.T) {
	u := hookUser(t, "default: allow")
	u.write("broken.yaml", "default: [")
	u.write("damaged.db", strings.Repeat("not a log", 1000))
	for _, flags := range [][]string{
		{"--policy", "broken.yaml"}, {"--policy", "missing.yaml"}, {"--log", "damaged.db"}, {"--log", "p.yaml/log.db"}, {"--unknown"},
	} {
		if reason := u.startHook("claude-code", "ls", nil, flags...).answers("deny").Specific.Reason; !strings.Contains(reason, "has failed") {
			t.Errorf("%v: %s", flags, reason)
		}
		if answer := u.startHook("codex", "", hookInput{"hook_event_name": "Stop"}, flags...).answers(""); answer.Message == "" {
			t.Errorf("%v: the user is not told", flags)
		}
	}
	args := []string{"codex", "--policy", "p.yaml"}
	u.startRawHook("not JSON", args...).ends(2).complains("cannot be read")
	u.startRawHook(`{"hook_event_name":"PreToolUse","session_id":`, args...).answers("deny")
	u.startRawHook(`{"hook_event_name":"Stop","session_id":7}`, args...).answers("")
	u.startHook("codex", "ls", hookInput{"session_id": "agentlog:kill-switch"}).answers("deny")
	u.startHook("codex", "ls", hookInput{"transcript_path": u.dir}).answers("deny")
	if !testing.Short() {
		u.startRawHook(`{"hook_event_name":"PreToolUse","tool_input":"`+strings.Repeat("a", 65<<20)+`"}`, args...).answers("deny")
	}
}

// BenchmarkGuardHook times the hook before a call, process start included, under the shipped policy with its limit on
// cost out of reach. The scripted session has had 5,000 turns, and goes on.
func BenchmarkGuardHook(b *testing.B) {
	dir, home := b.TempDir(), b.TempDir()
	path := filepath.Join(home, "s1.jsonl")
	transcript := must(os.Create(path))
	defer transcript.Close()
	lines := 0
	write := func(message hookInput) {
		lines++
		check(json.NewEncoder(transcript).Encode(hookInput{
			"type": message["role"], "message": message, "uuid": fmt.Sprint(lines), "sessionId": "s1", "cwd": dir, "timestamp": time.Now(),
		}))
	}
	agentlog := func(input hookInput, args ...string) time.Duration {
		cmd := exec.CommandContext(b.Context(), binary, args...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, []string{"HOME=" + home}, bytes.NewReader(must(json.Marshal(input)))
		began := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil || bytes.Contains(out, []byte("agentlog")) && args[0] == "guard" {
			b.Fatalf("%s%v", out, err)
		}
		return time.Since(began)
	}
	hook := func(event string, input hookInput) time.Duration {
		maps.Copy(input, hookInput{"hook_event_name": event, "session_id": "s1", "cwd": dir, "transcript_path": path})
		return agentlog(input, "guard", "hook", "claude-code", "--policy", "builtin:guard")
	}
	turn := func(hooked bool) (took time.Duration) {
		id, args, result := fmt.Sprint("toolu_", lines), hookInput{"command": fmt.Sprint("go test ./p", lines)}, strings.Repeat(fmt.Sprintln("ok", lines), 100)
		write(hookInput{
			"role": "assistant", "id": fmt.Sprint("msg_0123456789ab", lines), "model": "claude-sonnet-4-6",
			"content": []hookInput{{"type": "tool_use", "id": id, "name": "Bash", "input": args}}, "usage": hookInput{"input_tokens": 100, "output_tokens": 10},
		})
		if call := (hookInput{"tool_name": "Bash", "tool_input": args, "tool_use_id": id, "tool_response": result}); hooked {
			took = hook("PreToolUse", call)
			hook("PostToolUse", call)
			hook("PostToolBatch", hookInput{"tool_calls": []hookInput{call}})
		}
		write(hookInput{"role": "user", "content": []hookInput{{"type": "tool_result", "tool_use_id": id, "content": result}}})
		return took
	}
	write(hookInput{"role": "user", "content": "Make the tests pass."})
	for i := range 500 { // That is as many credentials as a session remembers.
		write(hookInput{"role": "user", "content": fmt.Sprintf("DB_PASSWORD=%dmade-up", i)})
	}
	for range 5000 {
		turn(false)
	}
	hook("UserPromptSubmit", hookInput{"prompt": "Go on."})
	agentlog(nil, "amend", "s1", "--set", "budget={cost_usd: 100000}", "--set", "system={cost: {usd: 100000, per: 24h}}")
	var times []time.Duration
	for b.Loop() {
		times = append(times, turn(true))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}
