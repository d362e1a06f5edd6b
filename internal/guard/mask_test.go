package guard_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/clients"
)

const madeUpToken = "ghp_" + "b7Kq2Wm9Xv4Tn8Rc1Zp5Ly3Hd6Jf0Gs"

func TestCredentialsAreMaskedByShapeAndStillJudged(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, `{default: allow, rules: [{name: no-tokens, when: 'command.contains("curl ghp_")', then: deny}]}`)
	c.says("Use " + madeUpToken)
	c.gets("allow deny", "echo "+madeUpToken, "curl "+madeUpToken)
	calls := c.proposes("cat conf.txt deploy")
	c.fire("PreToolUse", calls[0])
	calls[0]["tool_response"] = "DB_PASSWORD=Nw48cdRtx20Lq\nURL=postgres://u:Vb73kkWq1z@db/x\nPORT=3000\n-----BEGIN OPENSSH " +
		"PRIVATE KEY-----\nbm90IGEgcmVhbCBrZXk0bm90IGEgcmVhbCBrZXk0bm90\n-----END OPENSSH PRIVATE KEY-----\n"
	c.fire("PostToolUse", calls[0])
	c.fire("PostToolBatch", object{"tool_calls": calls})
	var all []byte
	for record, err := range c.Log.Read(t.Context(), "s1", 0) {
		check(err)
		all = append(all, record.Data...)
	}
	for text, stored := range map[string]bool{madeUpToken: false, "Nw48cd": false, "Vb73kk": false, "bm90IGEg": false, "PORT=3000": true} {
		want(t, "whether the log has "+text, bytes.Contains(all, []byte(text)), stored)
	}
}

func TestALoopOfMaskedCallsIsFound(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, drift: {repeat: {count: 3, then: [block]}}}")
	c.says("Go.")
	var got []string
	for range 3 {
		decision, _ := c.runs("echo " + madeUpToken)
		got = append(got, decision)
	}
	want(t, "the decisions", fmt.Sprint(got), "[allow allow deny]")
}

func TestACommandThatCannotBeParsedIsBlamedOnNoRule(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, `{default: allow, rules: [{name: no-push, when: 'runs(command, "git push")', then: deny}]}`)
	c.says("Go.")
	answer := c.fire("PreToolUse", c.proposes("echo ${(U)x}")[0])
	want(t, "the decision", string(answer.Decision), "ask")
	wantText(t, answer.Reason, "agentlog: the command cannot be parsed")
	want(t, "whether it names the rule", bytes.Contains([]byte(answer.Reason), []byte("no-push")), false)
}

// shows has Claude Code run a command that prints a text.
func (c *client) shows(output string) {
	calls := c.proposes("cat notes.txt")
	c.fire("PreToolUse", calls[0])
	calls[0]["tool_response"] = output
	c.fire("PostToolUse", calls[0])
	c.message(object{"role": "user", "content": []object{{"type": "tool_result", "tool_use_id": calls[0]["tool_use_id"], "content": output}}})
	c.fire("PostToolBatch", object{"tool_calls": calls})
}

// stored returns the bytes of all the log's events.
func (c *client) stored() (all string) {
	for stream, err := range c.Log.Sessions(c.Context()) {
		for record, err := range c.Log.Read(c.Context(), must(stream, err).Session, 0) {
			all += string(must(record, err).Data)
		}
	}
	return all
}

func TestACredentialIsMaskedWhereItComesAgainWithoutItsName(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, `{default: allow, rules: [{name: no-login, when: 'command.contains("login hun")', then: deny}]}`)
	c.says("Use postgres://app:Vb73kkWq1z@db/x")
	c.shows("DB_PASSWORD=hunter2xyz\nADMIN_PASSWORD=Zq7&k\"p@w9\nMAIL_PASSWORD=sunshine\nTEST_PASSWORD=example123\n")
	basic := base64.StdEncoding.EncodeToString([]byte("root:hunter2xyz"))
	c.gets("allow allow allow allow allow deny", "mysql -phunter2xyz", `echo 'Zq7&k"p@w9'`, "curl db?p=Zq7%26k%22p%40w9", "echo "+basic,
		"echo Vb73kkWq1z, sunshine, example123", "login hunter2xyz")
	c.other("s1", "a").gets("allow", "try hunter2xyz")
	c.message(object{"role": "assistant", "id": "msg_0123456789_last", "content": []object{{"type": "text", "text": "It is hunter2xyz."}}})
	c.fire("Stop", nil)
	c.says("Forget hunter2xyz.")

	all := c.stored()
	wantText(t, all, "mysql -p[masked secret]", "try [masked secret]", "It is [masked secret].", "Forget [masked secret].", ", sunshine, example123")
	for _, text := range []string{"hunter2", "Zq7", "Vb73", basic[8:]} {
		want(t, "whether the log or the guard's file has "+text, strings.Contains(all+string(must(os.ReadFile(c.transcript+".seen"))), text), false)
	}
}

func TestACredentialIsLearntFromAPastOrAResultThatIsNotStored(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "default: allow")
	c.message(object{"role": "user", "content": "DB_PASSWORD=hunter2xyz"})
	c.gets("allow", "echo hunter2xyz")
	calls := c.proposes("cat notes.txt", "echo Nw48cdRtx20Lq")
	c.fire("PreToolUse", calls[0])
	calls[0]["tool_response"] = "DB_PASSWORD=Nw48cdRtx20Lq"
	c.fire("PostToolUse", calls[0])
	c.fire("PreToolUse", calls[1])
	want(t, "the masked commands", strings.Count(c.stored(), "echo [masked secret]"), 2)
}

func TestAShownValueDoesNotHideAToolOrAFolderFromTheRules(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "{default: allow, rules: [{name: keep, tool: mcp__s3__delete, then: deny}]}")
	c.says("Go.")
	c.shows("API_TOKEN=mcp__s3__delete\nDB_PASSWORD=shop2027\n")
	answer := c.fire("PreToolUse", object{"tool_name": "mcp__s3__delete", "tool_input": object{}, "tool_use_id": "t", "cwd": "/work/app/shop2027"})
	want(t, "the decision", string(answer.Decision), "deny")
	want(t, "the folder", c.state().WorkingFolder().Current, "/work/app/shop2027")
}

func TestTheLatestCredentialsAreRememberedAndABrokenFileIsStartedAgain(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, "default: allow")
	check(os.WriteFile(c.transcript+".seen", []byte(`{"hashes": [{"bucket": 9`), 0o600))
	c.says("Go.")
	var many strings.Builder
	for i := range 501 {
		fmt.Fprintf(&many, "DB_PASSWORD=pw%04dxy\n", i)
	}
	c.message(object{"role": "user", "content": many.String()})
	c.gets("allow", "echo pw0000xy pw0001xy pw0500xy")
	wantText(t, c.stored(), "echo pw0000xy [masked secret] [masked secret]")
}

func TestTheLogAloneCannotConfirmAGuessAtAMaskedText(t *testing.T) {
	progressOfOneCall := func() string {
		c := newClient(t, clients.ClaudeCode, "default: allow")
		c.fire("PreToolUse", object{"tool_name": "Bash", "tool_input": object{"command": "DB_PASSWORD=hunter2xyz make"}, "tool_use_id": "t"})
		return c.state().GuardProgress()
	}
	first, second := progressOfOneCall(), progressOfOneCall()
	want(t, "whether the same call leaves the same checksum", first == second, false)
}

func TestNothingIsStoredTwiceOrUnmaskedWhenTheFileOfCredentialsIsLost(t *testing.T) {
	const password = "correct-horse-battery"
	steps := []func(*client){
		func(c *client) { c.says("Go.") },
		func(c *client) { c.shows("DB_PASSWORD=" + password) },
		func(c *client) { c.gets("allow", "echo "+password) },
		func(c *client) { c.gets("allow", "ls") },
		func(c *client) { c.fire("UserPromptSubmit", object{"prompt": "Use " + password}) },
		func(c *client) { c.fire("UserPromptSubmit", object{"prompt": "Use " + password}) }, // Two hooks are installed.
		func(c *client) { c.message(object{"role": "user", "content": "Use " + password}) },
		func(c *client) { c.fire("Stop", nil) },
		func(c *client) { c.gets("allow", "login "+password) },
	}
	for lostAt := range len(steps) + 1 {
		c := newClient(t, clients.ClaudeCode, "default: allow")
		for i, step := range steps {
			if i == lostAt {
				check(os.RemoveAll(c.transcript + ".seen"))
			}
			step(c)
		}
		all := c.stored()
		for text, times := range map[string]int{password: 0, "Go.": 1, "Use [masked secret]": 1, "Reply.": 4} {
			want(t, fmt.Sprintf("%s, with the file lost before step %d", text, lostAt), strings.Count(all, text), times)
		}
	}
}

func TestACallIsKnownAgainWhenTheFileOfCredentialsIsLost(t *testing.T) {
	c := newClient(t, clients.ClaudeCode, `{default: allow, rules: [{name: no-wipe, when: 'runs(command, "wipe")', then: deny}]}`)
	c.says("Go.")
	call := c.proposes("echo " + madeUpToken)[0]
	for range 2 {
		want(t, "the decision", string(c.fire("PreToolUse", call).Decision), "allow")
		check(os.Remove(c.transcript + ".seen"))
	}
	want(t, "the calls", len(c.state().Batch()), 1)
	call["tool_input"] = object{"command": "wipe"}
	want(t, "the decision on another call with that id", string(c.fire("PreToolUse", call).Decision), "deny")
}
