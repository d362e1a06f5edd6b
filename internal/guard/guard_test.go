package guard_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/guard"
	"github.com/agentlog/agentlog/internal/guard/protect"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

const rules = `
default: allow
rules:
  - {name: no-push, when: 'runs(command, "git push")', then: deny, message: Do not push.}
  - {name: deploys, when: 'runs(command, "deploy")', then: ask}
  - {name: wipes, when: 'runs(command, "wipe")', then: stop}
  - {name: confirm, when: 'runs(command, "pay") && last_user_message != "yes"', then: deny}
`

// withAndWithoutLag runs a test of Claude Code twice. The second time, its transcript moves only while a hook waits.
func withAndWithoutLag(t *testing.T, policy string, test func(c *client)) {
	t.Helper()
	for _, lags := range []bool{false, true} {
		t.Run(fmt.Sprint("lags=", lags), func(t *testing.T) {
			c := newClient(t, clients.ClaudeCode, policy)
			c.lags, c.onSleep = lags, c.flush
			c.says("Go.")
			test(c)
		})
	}
}

func (c *client) finishes() {
	c.proposes()
	c.fire("Stop", object{"last_assistant_message": "Reply."})
}

func (c *client) imports() transcript.Imported {
	s := must(transcript.Parse(must(os.ReadFile(c.transcript)))).Sessions[0]
	return must(transcript.Import(c.Context(), c.Log, s.ID, each(must(eventlog.Seal(s.ID, eventlog.Head{}, s.Events...)))))
}

func each[T any](all []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for i := 0; i < len(all) && yield(all[i], nil); {
			i++
		}
	}
}

func TestASessionIsRecordedWithEachReplyOnce(t *testing.T) {
	withAndWithoutLag(t, rules, func(c *client) {
		wantText(c.T, c.gets("allow deny allow", "ls", "git push", "pwd").Reason, "rules.no-push", "Do not push.")
		c.gets("ask ask", "deploy", "deploy refused")
		c.finishes()
		c.says("yes")
		c.gets("allow", "pay")
		c.finishes()
		c.says("no")
		c.gets("deny", "pay")
		c.finishes()

		s := c.state()
		want(c.T, "counts", s.Counts(), fold.Counts{Turns: 7, TurnsSinceMessage: 2, ModelCalls: 7, ToolCalls: 4})
		want(c.T, "usage", *s.Spend().Usage, eventlog.Usage{Input: 7000, Output: 700})
		want(c.T, "replies without usage", s.Spend().Unmetered, 0)
		want(c.T, "status", s.Status(), fold.StatusCompleted)
		var said []string
		for _, e := range c.events() {
			switch b := e.Body.(type) {
			case *eventlog.UserSpoke:
				said = append(said, b.Content.Text())
			case *eventlog.ApprovalGiven:
				said = append(said, fmt.Sprint(b.Granted))
			}
		}
		want(c.T, "what the user said", strings.Join(said, " "), "Go. true false yes no")
		result := replay.Backtest(c.session, each(c.events()), replay.Under((*policy.Policy)(c.Policy)))
		want(c.T, "findings under its own policy", len(result.Findings), 0)
		want(c.T, "import", c.imports(), transcript.Imported{ID: c.session, Change: transcript.Present})
	})
}

func TestACapHoldsWithinOneReply(t *testing.T) {
	withAndWithoutLag(t, "{default: allow, rules: [{name: two, when: 'count(\"Bash\") >= 2', then: deny}]}", func(c *client) {
		c.gets("allow allow deny deny", "a", "b", "c", "d")
	})
	withAndWithoutLag(t, "{default: allow, budget: {tool_calls: 2}}", func(c *client) { c.gets("allow allow deny deny", "a", "b", "c", "d") })
}

func TestABudgetStopsTheRunUntilItIsRaised(t *testing.T) {
	for budget, edit := range map[string]string{
		"turns: 2": "turns=8", "tokens: 3000": "tokens=12000", "cost_usd: 0.013": "cost_usd=0.052", "model_calls: 2": "model_calls=8", "time: 5s": "time=20s",
	} {
		withAndWithoutLag(t, "{default: allow, budget: {"+budget+"}}", func(c *client) {
			c.gets("allow", "a")
			c.gets("allow", "b")
			c.flush() // The suggested amount depends on what the guard knows to be used.
			c.lags = false
			last := c.gets("deny", "c")
			want(c.T, "halt", last.Halt, true)
			wantText(c.T, last.Reason, "`amend s1 --set budget."+edit+"`")
			c.says("Go on.")
			c.gets("deny", "d")
			key, value, _ := strings.Cut(edit, "=")
			check(c.operator().Amend(c.Context(), c.session, []policy.Edit{must(policy.Set("budget."+key, "9"+value))}))
			c.says("Again.")
			c.gets("allow", "e")
		})
	}
}

func TestAStopOutlastsAnEditOfTheFileButNotAnAmendment(t *testing.T) {
	withAndWithoutLag(t, rules, func(c *client) {
		wantText(c.T, c.gets("deny deny", "wipe", "ls").Reason, "rules.wipes", "`amend s1 --lift`")
		c.Policy = must(controls.Parse([]byte("default: ask")))
		c.says("Go on.")
		c.gets("deny", "ls")
		want(c.T, "the recorded policy", c.state().Policy(), c.Policy.String())
		if err := c.operator().Resume(c.Context(), c.session); !errors.Is(err, runtime.ErrNotOurs) {
			c.Errorf("resume: %v", err)
		}
		check(c.operator().Amend(c.Context(), c.session, nil))
		c.says("Again.")
		c.gets("ask", "ls")
	})
}

func TestALoopIsRemindedBlockedAndStopped(t *testing.T) {
	withAndWithoutLag(t, "{default: allow, drift: {repeat: {count: 3, then: [remind, block, stop]}}}", func(c *client) {
		for range 3 {
			c.gets("allow", "ls")
		}
		want(c.T, "the block halts", c.gets("deny", "ls").Halt, false)
		want(c.T, "the stop halts", c.gets("deny", "ls").Halt, true)
	})
}

func TestACdDoesNotWidenTheScope(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, drift: {scope: {write_paths: [src], then: block}}}")
	calls := c.proposes("touch src/a", "touch src/a")
	want(t, "in the project", c.fire("PreToolUse", calls[0]).Decision, guard.Allow)
	calls[1]["cwd"] = "/etc"
	want(t, "after a cd", c.fire("PreToolUse", calls[1]).Decision, guard.Deny)
}

func TestSubagentsSpendFromTheirParentsBudget(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, budget: {tool_calls: 4}}")
	c.says("Go.")
	c.fire("PreToolUse", c.proposes("start two")[0])
	a, b := c.other("s1", "a"), c.other("s1", "b")
	a.gets("allow", "one")
	b.gets("allow", "two")
	a.gets("allow", "three")
	wantText(t, b.gets("deny", "four").Reason, "`amend s1 --set budget.tool_calls=8`")
	a.gets("deny", "five")
	want(t, "the parent's reason", c.state().StopReason(), eventlog.StopToolCalls)
	check(c.operator().Amend(t.Context(), "s1", []policy.Edit{must(policy.Set("budget.tool_calls", "8"))}))
	b.gets("allow", "six")
}

func TestTheDailyLimitCoversOtherLogsAndCountsAForksCopiesOnce(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, system: {cost: {usd: 0.02, per: 24h}}}") // A reply costs $0.0045.
	c.gets("allow", "a")
	c.gets("allow", "b")
	fork := c.other("s2", "")
	fork.Guard = new(*c.Guard)
	fork.Log, fork.behind = logtest.Memory(), must(os.ReadFile(c.transcript))
	fork.gets("allow", "c")
	wantText(t, fork.gets("allow", "d").Reason, "system.cost", "$0.018", "--set system.cost.usd=0.04")
	c.now = fork.now
	c.gets("deny", "e")
	c.now = c.now.Add(12 * time.Hour)
	c.says("It is tomorrow.")
	c.gets("allow", "f")
}

func TestAModelWithNoPriceIsChargedAHighOne(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, budget: {cost_usd: 0.03}}")
	c.lags = true
	call := c.proposes("a")[0]
	c.behind = bytes.ReplaceAll(c.behind, []byte("claude-sonnet-4-6"), []byte("brand-new"))
	c.flush()
	want(t, "the first call", c.fire("PreToolUse", call).Decision, guard.Allow)
	answer := c.fire("PostToolBatch", nil)
	wantText(t, answer.Reason+strings.Join(answer.ForUser, ""), "budget.cost_usd", `no price for the model "brand-new"`)
}

func TestTheKillSwitchDeniesEveryCall(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, rules)
	check(c.operator().Kill(t.Context()))
	wantText(t, c.gets("deny", "ls").Reason, "`kill --lift`")
	check(c.operator().LiftKill(t.Context()))
	c.gets("allow", "ls")
}

func TestAPastCountsOnceWhateverHappensToTheFile(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, rules)
	c.message(object{"role": "user", "content": "Go."})
	for range 3 { // The session is under way, and has been imported, before the guard comes.
		c.proposes()
		c.message(object{"role": "user", "content": "More."})
	}
	c.imports()
	c.gets("allow", "a")
	past := must(os.ReadFile(c.transcript))
	c.gets("allow", "b")
	c.gets("allow", "c")
	c.behind = slices.Concat(past, []byte("{broken\n")) // A resume writes lines again.
	c.line(object{"type": "system", "subtype": "compact_boundary"})
	c.gets("allow", "d")
	check(os.WriteFile(c.transcript, append([]byte("{}\n"), must(os.ReadFile(c.transcript))...), 0o600))
	c.gets("allow", "e")
	c.finishes()
	want(t, "the import's successor", c.state().Labels()["superseded_by"], "s1~2")
	c.session = "s1~2"
	want(t, "turns", c.state().Counts().Turns, 9)
	want(t, "input", c.state().Spend().Usage.Input, 9000)
	want(t, "compacted", slices.ContainsFunc(c.events(), func(e eventlog.Event) bool { return e.Body.Kind() == "compacted" }), true)
}

func TestALongPastIsTakenInParts(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads 20 MiB")
	}
	c := newClient(t, clients.ClaudeCode, "default: allow")
	for _, mebibytes := range []int{5, 5, 10} { // The last line is longer than a part.
		call := c.proposes("cat big")[0]
		c.message(object{"role": "user", "content": []object{
			{"type": "tool_result", "tool_use_id": call["tool_use_id"], "content": strings.Repeat("a", mebibytes<<20)},
		}})
	}
	want(t, "the next call", c.fire("PreToolUse", c.proposes("ls")[0]).Decision, guard.Allow)
	s := c.state()
	want(t, "input", s.Spend().Usage.Input, 4000)
	want(t, "turns", s.Counts().Turns, 4)
	want(t, "calls with no result", len(s.Unsure()), 0)
}

func TestARuleThatReadsCallsSeesThoseBeforeASnapshot(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "default: allow")
	for i := range 20 {
		c.gets("allow", fmt.Sprint("step ", i))
	}
	c.Policy = must(controls.Parse([]byte(`{default: allow, rules: [{name: once, when: 'calls.exists(c, c.args == args)', then: deny}]}`)))
	c.gets("deny allow", "step 0", "step 20")
}

func TestTwoHooksForOneCallAgreeAndCountItOnce(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, rules)
	for i, call := range c.proposes("ls", "git push", "deploy") {
		for range 2 {
			want(t, "decision", c.fire("PreToolUse", call).Decision, []guard.Decision{guard.Allow, guard.Deny, guard.Ask}[i])
		}
	}
	want(t, "calls", len(c.state().Batch()), 3)
	reused := object{"tool_name": "Bash", "tool_input": object{"command": "git push"}, "tool_use_id": "toolu_s1_1_0"}
	want(t, "another call with the first one's id", c.fire("PreToolUse", reused).Decision, guard.Deny)
	if err := c.operator().Approve(t.Context(), "s1", c.state().PendingCalls()[0].Call); !errors.Is(err, runtime.ErrNotOurs) {
		t.Errorf("approving past Claude Code's own prompt: %v", err)
	}
}

// codexRuns has Codex run a command, with no transcript.
func (c *client) codexRuns(command string) guard.Answer {
	c.replies++
	call := object{"tool_name": "Bash", "tool_input": object{"command": command}, "tool_use_id": fmt.Sprint("call_", c.replies), "transcript_path": nil}
	answer := c.fire("PreToolUse", call)
	if call["tool_response"] = "done"; answer.Decision == guard.Allow {
		c.fire("PostToolUse", call)
	}
	return answer
}

func TestCodexWaitsForAPerson(t *testing.T) {
	c := newClient(t, clients.Codex, rules)
	var told string
	c.Notify = func(message string) { told = message }
	held := func() string { return c.state().PendingCalls()[0].Call }

	c.onSleep = func() { check(c.operator().Deny(t.Context(), "s1", held(), runtime.Because("Not today."))) }
	wantText(t, c.codexRuns("deploy").Reason+told, "Not today.", "`approve s1 call_")
	c.onSleep, c.Wait = func() {}, time.Second
	wantText(t, c.codexRuns("deploy").Reason, "nobody gave that in time")
	c.onSleep = func() { check(c.operator().Approve(t.Context(), "s1", held(), runtime.ForSession())) }
	want(t, "approved", c.codexRuns("deploy").Decision, guard.Allow)
	c.onSleep = func() {}
	want(t, "approved for the session", c.codexRuns("deploy").Decision, guard.Allow)
	want(t, "another command", c.codexRuns("deploy more").Decision, guard.Deny)
	c.Protect = func(protect.Call) string { return "It changes the guard." }
	want(t, "a protected call with a standing approval", c.codexRuns("deploy").Decision, guard.Deny)
	want(t, "a protected call that the policy allows", c.codexRuns("ls").Decision, guard.Deny)
	c.Protect = func(protect.Call) string { return "" }

	check(c.operator().Amend(t.Context(), "s1", []policy.Edit{policy.Without("rules.no-push")}))
	want(t, "after the amendment", c.codexRuns("git push").Decision, guard.Allow)
	original := c.Log
	c.Log = logtest.Memory()
	must(transcript.Import(t.Context(), c.Log, "s1", original.Read(t.Context(), "s1", 0)))
	want(t, "the standing approval in a copy", c.codexRuns("deploy").Decision, guard.Deny)
	want(t, "the amendment in a copy", c.codexRuns("git push").Decision, guard.Deny)
}

func TestCodexsCallsAreJudgedAsItsRolloutSpellsThem(t *testing.T) {
	c := newClient(t, clients.Codex, `
default: allow
rules: [{name: etc, tool: [exec_command, apply_patch], when: 'has_file(writes, "/etc/**")', then: deny}]
drift: {repeat: {count: 3, then: [block]}}`)
	item := func(payload object) { c.line(object{"type": "response_item", "payload": payload}) }
	c.line(object{"type": "session_meta", "payload": object{"id": "s1", "cwd": c.Folder}})
	run := func(written object, hookID, tool, command string) guard.Decision {
		c.replies++
		written["call_id"] = fmt.Sprint("call_", c.replies)
		item(written)
		if hookID == "" {
			hookID = fmt.Sprint(written["call_id"])
		}
		answer := c.fire("PreToolUse", object{"tool_name": tool, "tool_input": object{"command": command}, "tool_use_id": hookID})
		output := fmt.Sprintf("Chunk ID: %d\nWall time: 0.%[1]d seconds\nProcess exited with code 0\nOutput:\n", c.replies)
		item(object{"type": "function_call_output", "call_id": written["call_id"], "output": output})
		return answer.Decision
	}
	exec := func(args string) object {
		return object{"type": "function_call", "name": "exec_command", "arguments": args}
	}
	const patch = "*** Begin Patch\n*** Add File: /etc/a\n+a\n*** End Patch"
	script := object{"type": "custom_tool_call", "name": "exec", "input": `await tools.exec_command({cmd: "touch a", workdir: "/etc"})`}
	want(t, "a folder that only the rollout has", run(exec(`{"cmd":"touch a","workdir":"/etc"}`), "", "Bash", "touch a"), guard.Deny)
	want(t, "the same in a script", run(script, "exec-1", "Bash", "touch a"), guard.Deny)
	want(t, "a rollout that differs from the hook", run(exec(`{"cmd":"ls"}`), "", "Bash", "touch /etc/a"), guard.Deny)
	want(t, "a patch", run(object{"type": "custom_tool_call", "name": "apply_patch", "input": patch}, "", "apply_patch", patch), guard.Deny)
	for _, decision := range []guard.Decision{guard.Allow, guard.Allow, guard.Deny} {
		want(t, "a loop", run(exec(`{"cmd":"ls"}`), "", "Bash", "ls"), decision)
	}
	want(t, "turns", c.state().Counts().Turns, 7)
}

func TestAReminderReachesCodexsModelOnlyWithARefusal(t *testing.T) {
	answer := guard.Answer{Decision: guard.Allow, ForModel: []string{"Try another way."}}
	wantText(t, string(answer.Encode(clients.ClaudeCode, "PreToolUse", false)), `"additionalContext":"Try another way."`)
	want(t, "with an allow", string(answer.Encode(clients.Codex, "PreToolUse", false)), `{"systemMessage":"agentlog: Try another way."}`+"\n")
	answer.Decision, answer.Reason = guard.Deny, "No."
	wantText(t, string(answer.Encode(clients.Codex, "PreToolUse", false)), `"permissionDecisionReason":"No.\n\nTry another way."}`)
}

func TestSecretsAreMasked(t *testing.T) {
	const secret = "sk-made-up-4f9c2a"
	c := newClient(t, clients.ClaudeCode, rules)
	c.Secrets = []string{secret}
	c.says("Use " + secret)
	c.gets("allow deny", "curl "+secret, "git push "+secret)
	c.finishes()
	for record, err := range c.Log.Read(t.Context(), "s1", 0) {
		if err != nil || bytes.Contains(record.Data, []byte(secret)) {
			t.Errorf("%s: %v", record.Data, err)
		}
	}
}

// faultyLog fails as it is told to.
type faultyLog struct {
	eventlog.Log
	onAppend func() error
}

func (l faultyLog) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	if err := l.onAppend(); err != nil {
		return err
	}
	return l.Log.Append(ctx, session, after, records)
}

func TestAFailureDeniesACallAndHoldsUpNothingElse(t *testing.T) {
	for name, fault := range map[string]func(outOfTime func()) error{
		"no space left": func(func()) error { return syscall.ENOSPC },
		"panic: a bug":  func(func()) error { panic("a bug") },
		"out of time": func(outOfTime func()) error {
			outOfTime()
			<-t.Context().Done() // It hangs.
			return eventlog.ErrBusy
		},
	} {
		for _, event := range []string{"PreToolUse", "Stop"} {
			c := newClient(t, clients.ClaudeCode, rules)
			c.says("Go.")
			ctx, cancel := context.WithCancelCause(t.Context())
			c.Log = faultyLog{c.Log, func() error { return fault(func() { cancel(errors.New("out of time")) }) }}
			got := guard.Within(ctx, func(named func(string)) (guard.Answer, error) {
				named(event)
				return c.try(event, object{"tool_name": "Read", "transcript_path": nil})
			})
			answer := guard.Failure(got.Event, got.Err)
			for _, client := range []string{clients.ClaudeCode, clients.Codex} {
				printed := string(answer.Encode(client, event, false))
				wantText(t, printed, name)
				want(t, "it denies", strings.Contains(printed, `"permissionDecision":"deny"`), event == "PreToolUse")
				// Codex takes this key for a failure of the hook, and runs the call.
				want(t, "it halts", strings.Contains(printed, `"continue":false`), event == "PreToolUse" && client == clients.ClaudeCode)
			}
		}
	}
}

func TestABusyOrDamagedLogIsAnError(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, rules)
	c.gets("allow", "ls")
	call := c.proposes("ls")[0]
	good := c.Log
	c.Log = faultyLog{good, func() error { return eventlog.ErrBusy }}
	_, err := c.try("PreToolUse", call)
	want(t, "busy", errors.Is(err, eventlog.ErrBusy), true)
	c.Log = good
	want(t, "once the log is free", c.fire("PreToolUse", call).Decision, guard.Allow)
	must(eventlog.Append(t.Context(), c.Log, "s1", c.state().Head(), eventlog.Event{Body: &eventlog.CallStarted{Call: "none"}}))
	_, err = c.try("PreToolUse", call)
	want(t, "damaged", errors.Is(err, eventlog.ErrDamaged), true)
}
