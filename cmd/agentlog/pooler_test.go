//go:build unix

package main_test

import (
	"net/http"
	"testing"

	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// behindPooler has the user's log be one in PostgreSQL, which a plain URL reaches through PgBouncer.
func (u *user) behindPooler() *postgrestest.Pooler {
	pooler := postgrestest.StartPooler(u.T, postgrestest.URL(u.T))
	u.env = append(u.env, "AGENTLOG_LOG="+pooler.URL)
	return pooler
}

func TestARunBehindAPoolerIsKilledAndResumed(t *testing.T) {
	u := newUser(t)
	u.behindPooler()
	running := u.start(allowing(u.scripted(blocked, say("Done.")))...)
	u.awaitMarks(1)
	follower := u.start("tail", "s")
	check(running.Process.Kill())
	_ = running.Wait() // it was killed
	u.letThrough()
	u.stands(4, "waiting shell in_doubt", "resume", "s")
	u.run(0, "resolve", "s", "--as", "done")
	u.stands(0, "completed final_answer", "resume", "s")
	follower.ends(0).says("final_answer")
	if marks := u.read("marks"); marks != "ran\n" {
		t.Errorf("the command has left %q", marks)
	}
	u.replaysExactly()
}

func TestARunAndAServerOutliveARestartOfTheirPooler(t *testing.T) {
	u := newUser(t)
	pooler := u.behindPooler()
	run, server := u.serve(modelserver.Replies(blocked, say("Done.")))
	running := u.start(allowing(run)...)
	u.awaitMarks(1)
	s := u.site("--model", "anthropic:scripted", "--base-url", server.URL, "--adopt")
	pooler.Restart()
	u.letThrough()
	running.ends(0).says("Done.")
	s.comesTo("s", "completed")
	s.api(http.StatusCreated, "POST /sessions/s/fork", `{"id": "copy", "turn": 1}`)
	s.comesTo("copy", "completed")
	s.stop()
	if marks := u.read("marks"); marks != "ran\n" {
		t.Errorf("the command has left %q", marks)
	}
	u.replaysExactly()
}

func TestALogBehindAPoolerIsLookedAfter(t *testing.T) {
	u := newUser(t)
	u.behindPooler()
	u.run(0, "import", sessions).says("Added 36 sessions")
	u.run(0, "verify", "--save-heads", "heads.json")
	u.run(0, "backup", "backup.db")
	if u.run(0, "export").stdout != u.run(0, "export", "backup.db").stdout {
		t.Error("the backup differs from the log")
	}
	u.run(0, "prune", "--label", "task=refund").says("5 sessions")
	u.run(0, "rebuild")
	u.run(0, "verify", "--heads", "heads.json").says("pruned")
	u.run(0, "stats").says("sessions 31")
}
