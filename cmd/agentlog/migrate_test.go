//go:build unix

package main_test

import "testing"

const denyShell = "rules.no-shell={tool: shell, then: deny}"

func TestAMigratedSessionStaysYourOwn(t *testing.T) {
	u := newProjectUser(t)
	agent := u.awaitsPayment("--log", "agentlog.db")
	u.run(0, "migrate", "agentlog.db")
	u.run(0, "rebuild")
	s := u.site(agent...)
	s.comesTo("s", "completed")
	s.stop()
	u.expectPaidOnce()
}

func TestALogThatGitHasRolledBackDoesNotPayAgainAfterItIsMigrated(t *testing.T) {
	u := newProjectUser(t)
	u.runsScript(newCheckout)
	u.awaitsPayment("--log", "agentlog.db")
	u.runsScript("git add -A")
	u.run(0, "migrate", "agentlog.db").says("Git tracks this file")
	u.stands(4, "waiting shell approval", "resume", "s")
	u.expectMissing("marks")
}

func TestABackupElsewhereKeepsItsRestrictions(t *testing.T) {
	u := newUser(t)
	run := allowing(u.scripted(say("Ready."), executes("echo ran >> marks"), say("Done.")))
	u.run(0, run...)
	u.run(0, "amend", "s", "--set", denyShell)
	u.run(0, "send", "s", "Go")
	u.run(0, "backup", "backup.db")
	u.write("agent.yaml", "policy: allow.yaml")
	u.stands(0, "completed final_answer", "resume", "s", "--log", "backup.db", "--agent", "agent.yaml", run[3], run[4], run[5], run[6])
	u.expectMissing("marks")
	u.run(0, "replay", "backup.db").says("replayed exactly")
}

func TestACancelledSessionCanBePrunedAtOnce(t *testing.T) {
	u := newUser(t)
	u.run(4, append(u.scripted(executes("ls")), "--label", "customer=11")...)
	u.run(3, "prune", "--label", "customer=11")
	u.run(0, "cancel", "s")
	u.run(0, "prune", "--label", "customer=11")
	u.hasSessions("")
}

func TestAMissingPriceIsWhatTheNextStepMends(t *testing.T) {
	u := newUser(t)
	u.write("capped.yaml", "default: ask\nbudget: {cost_usd: 1}")
	u.run(1, append(u.scripted(say("Done.")), "--policy", "capped.yaml")...).complains("--set 'prices.scripted={input: N, output: N}'")
	u.run(0, "amend", "s", "--set", "prices.scripted={input: 1, output: 2}")
	u.run(0, "resume", "s")
}
