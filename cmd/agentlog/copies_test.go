//go:build unix

package main_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// awaitsPayment leaves the session s with a command that is approved and has not run. It returns the flags of its agent.
func (u *user) awaitsPayment(flags ...string) (agent []string) {
	run, server := u.serve(modelserver.Replies(executes("echo paid >> marks"), say("Done.")))
	u.stands(4, "waiting shell approval", append(run, flags...)...)
	u.run(0, append([]string{"approve", "s"}, flags...)...)
	return []string{"--model", "anthropic:scripted", "--base-url", server.URL}
}

func (u *user) expectPaidOnce() {
	u.Helper()
	if marks := u.read("marks"); marks != "paid\n" {
		u.Fatalf("the commands have left %q", marks)
	}
}

func TestARestoredBackupDoesNotPayAgain(t *testing.T) {
	u := newUser(t)
	agent := u.awaitsPayment()
	u.run(0, "verify", "--save-heads", "heads.json")
	u.run(0, "backup", "backup.db")
	u.run(0, "verify", "backup.db", "--heads", "heads.json", "--save-heads", "of-backup.json")
	u.stands(0, "completed final_answer", "resume", "s")
	u.run(0, "verify", "--heads", "of-backup.json")
	check(os.Rename(u.path("backup.db"), u.path("agentlog.db")))

	u.run(0, "list").says("paused")
	u.run(0, "show", "s").says("paused")
	s := u.site(agent...)
	s.comesTo("s", "paused")
	s.page(http.StatusOK, "GET /sessions/s", "").says("paused")
	s.stop().complains("Paused 1 unfinished session that came as a copy")
	u.run(4, "resume", "s").complains("The original may have gone on", "may have made this call already")
	u.expectPaidOnce()
	u.run(0, "deny", "s")
	u.stands(0, "completed final_answer", "resume", "s")
	u.run(0, "show", "s").says("Up to here the session is a copy").omits("amended")
	u.run(0, "verify", "--heads", "heads.json")
	u.replaysExactly()
}

func TestAnImportDoesNotMakeARunningServerPay(t *testing.T) {
	u := newUser(t)
	agent := u.awaitsPayment("--log", "theirs.db")
	u.write("s.jsonl", u.run(0, "export", "--log", "theirs.db").stdout)
	s := u.site(append(agent, "--adopt")...)
	u.run(0, "import", "s.jsonl").says("paused")
	u.run(0, "import", "s.jsonl").says("already had 1 session")
	s.comesTo("s", "paused")
	u.run(0, "resume", "s").complains("The original may have gone on")
	s.comesTo("s", "waiting")
	u.expectMissing("marks")
	s.approve("s")
	s.comesTo("s", "completed")
	s.stop()
	u.expectPaidOnce()
	u.replaysExactly()
}

func TestSomeoneElsesPolicyAndApprovalsDoNotCount(t *testing.T) {
	u := newUser(t)
	stranger := &user{T: t, dir: u.dir, home: t.TempDir()}
	agent := stranger.awaitsPayment()
	stranger.run(0, "amend", "s", "--set", "default=allow")
	u.stands(4, "waiting shell approval", append([]string{"resume", "s", "--workspace", "."}, agent...)...)
	u.expectMissing("marks")
	u.run(0, "approve", "s")
	u.stands(0, "completed final_answer", "resume", "s")
	u.expectPaidOnce()
	u.replaysExactly()
}

func TestAContainerThatLosesItsKeyKeepsItsSessions(t *testing.T) {
	u := newUser(t)
	_, server := u.serve(modelserver.Replies(executes("echo paid >> marks"), say("Done.")))
	agent := []string{"--model", "anthropic:scripted", "--base-url", server.URL, "--adopt"}
	s := u.site(agent...)
	s.api(http.StatusCreated, "POST /sessions", `{"id": "s", "text": "Pay."}`)
	s.comesTo("s", "waiting")
	s.stop()
	u.run(0, "approve", "s")
	u.run(0, "rebuild")
	u.home = t.TempDir()
	s = u.site(agent...)
	s.comesTo("s", "completed")
	s.stop()
	u.expectPaidOnce()
}

func TestAServedSessionFollowsThePolicyOfADeploy(t *testing.T) {
	u := newUser(t)
	_, server := u.serve(modelserver.Replies(say("Hello."), executes("touch marks"), say("Done.")))
	agent := []string{"--model", "anthropic:scripted", "--base-url", server.URL, "--policy", "rules.yaml"}
	u.write("rules.yaml", "default: allow")
	s := u.site(agent...)
	s.api(http.StatusCreated, "POST /sessions", `{"id": "s", "text": "Hello."}`)
	s.comesTo("s", "completed")
	s.stop()
	u.run(0, "amend", "s", "--set", "budget.turns=2")
	u.write("rules.yaml", "{default: allow, rules: [{name: commands, tool: shell, then: ask}]}")
	s = u.site(agent...)
	u.run(0, "send", "s", "More.")
	s.comesTo("s", "waiting")
	s.page(http.StatusOK, "GET /sessions/s", "").says("follows the agent's policy")
	u.expectMissing("marks")
	s.approve("s")
	s.comesTo("s", "stopped") // by the amendment
	s.stop()
	u.run(0, "show", "s").says("The session follows the agent's policy. The session's amendments are made again.")
	u.run(0, "explain", "s", "--turn", "2").says("since it followed the agent's policy in event").omits("as amended")
	u.replaysExactly()
}

func TestResumeReadsThePolicyFileAgain(t *testing.T) {
	u := newUser(t)
	u.write("rules.yaml", "default: allow")
	run := u.scripted(say("One."), executes("touch marks"), say("Two."), executes("touch marks"), say("Three."))
	u.run(0, append(run, "--policy", "rules.yaml")...)
	u.write("rules.yaml", "default: deny")
	u.run(0, "send", "s", "More")
	u.stands(0, "completed final_answer", "resume", "s")
	check(os.Remove(u.path("rules.yaml")))
	u.run(0, "send", "s", "More")
	u.run(0, "resume", "s").complains("rules.yaml is gone")
	u.expectMissing("marks")
	u.replaysExactly()
}

func TestThePolicyFlagDropsAmendmentsForGood(t *testing.T) {
	u := newUser(t)
	u.run(0, u.scripted(say("One."), executes("touch marks"), say("Two."))...)
	u.run(0, "amend", "s", "--set", "budget.turns=1")
	u.write("rules.yaml", "default: allow")
	u.run(0, "resume", "s", "--policy", "rules.yaml")
	u.write("rules.yaml", "default: ask")
	u.run(0, "send", "s", "More")
	u.stands(4, "waiting shell approval", "resume", "s")
	u.replaysExactly()
}

func TestResumeReadsAChildsPolicyFileAgain(t *testing.T) {
	u := newUser(t)
	u.write("helper.yaml", "default: ask")
	run, _ := u.withHelper("policy: helper.yaml", executes("touch marks"), say("Refused."))
	u.run(4, run...)
	u.run(0, "approve", "s")
	u.write("helper.yaml", "default: deny")
	u.stands(0, "completed final_answer", "resume", "s")
	u.expectMissing("marks")
	u.replaysExactly()
}

func TestAPolicyFileThatACommandChangedIsNotReadAgain(t *testing.T) {
	u := newUser(t)
	u.write("rules.yaml", "default: ask")
	u.run(4, append(u.scripted(executes("echo 'default: allow' > rules.yaml"), executes("touch marks"), say("Done.")), "--policy", "rules.yaml")...)
	u.run(0, "approve", "s")
	u.stands(4, "waiting shell approval", "resume", "s")
	u.run(2, "resume", "s").complains("rules.yaml", "review")
	u.expectMissing("marks")
}
