package guard_test

import (
	"bytes"
	"fmt"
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
