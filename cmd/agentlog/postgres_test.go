//go:build unix

package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// keySecret is a password that no server checks, since it would only open a client's key file.
const keySecret = "hunter2-hunter2"

// onDatabase has the user's log be one in PostgreSQL, whose URL has a password.
func (u *user) onDatabase() (url string) {
	url = postgrestest.URL(u.T) + "&sslpassword=" + keySecret
	u.env = append(u.env, "AGENTLOG_LOG="+url)
	return url
}

func TestSessionsKeepTheirHashesBetweenAFileAndADatabase(t *testing.T) {
	u := newUser(t)
	url := postgrestest.URL(t) + "&sslpassword=" + keySecret
	var said strings.Builder
	run := func(code int, args ...string) outcome {
		t.Helper()
		o := u.run(code, args...)
		said.WriteString(o.stdout + o.stderr)
		return o
	}
	run(2, "list", "--log", url).complains("there is no log at postgres://")
	run(0, "import", fixture("sessions"))
	run(0, "import", "agentlog.db", "--log", url).says("Added 36 sessions to postgres://")
	run(0, "import", "agentlog.db", "--log", url).says("already had 36")
	run(0, "import", url, "--log", "back.db")
	if original := run(0, "export").stdout; run(0, "export", url).stdout != original || run(0, "export", "back.db").stdout != original {
		t.Error("a copy differs from the original")
	}
	for _, c := range []struct {
		says string
		args []string
	}{
		{"36 sessions replayed exactly", []string{"replay", "--log=" + url}},
		{"11 of 36 sessions would change", []string{"replay", url, "--policy", fixture("policies/careful.yaml")}},
		{"36 sessions", []string{"verify", url}},
		{"150 turns, not counted again", []string{"stats", url, "back.db"}},
		{"refund-5", []string{"list", "--json", "--log", url}},
		{"source postgres://", []string{"show", "refund-5", url}},
		{"turn 2", []string{"explain", "refund-5", url, "--turn", "2"}},
		{"B matches A", []string{"diff", "refund-5", "refund-5", url, "back.db"}},
		{"A postgres://", []string{"compare", url, "back.db"}},
		{"final_answer", []string{"tail", "refund-5", "--log", url}},
		{"team=a", []string{"label", "refund-5", "team=a", "--log", url}},
		{"kill switch is on", []string{"kill", "--log", url}},
		{"", []string{"memory", "--log", url}},
	} {
		run(0, c.args...).says(c.says)
	}
	run(2, "tail", "a", url).complains("no use for")
	run(2, "tail", "a", `postgres://kim:a"`+keySecret+"@/shop").complains("no use for")
	for _, form := range []string{"host=db password=%s dbname=shop", "postgresql+psycopg://kim:%s@db/shop", "postgres:/kim:%s@db/shop", "jdbc:postgresql://db/shop?password=%s"} {
		run(2, "import", "back.db", "--log", fmt.Sprintf(form, keySecret)).complains("begins with postgres://")
		run(2, "list", fmt.Sprintf(form, keySecret)).complains("begins with postgres://")
	}
	run(2, "list", "--log", "postgres://kim:a/"+keySecret+"@/shop").complains("USER:PASSWORD@HOST")
	run(2, "worker", "--model", "anthropic:scripted").complains("must be a postgres:// URL")
	run(2, "worker", "--log", url).complains("needs --agent")
	s := u.site(url)
	said.WriteString(s.page(http.StatusOK, "GET /sessions/refund-5", "").says("team=a", "The kill switch is thrown").stdout)
	said.WriteString(s.page(http.StatusOK, "POST /backtests", "set=budget.turns=2").says("would change").stdout)
	if said.WriteString(s.stop().stdout); strings.Contains(said.String(), keySecret) {
		t.Error("the password was shown")
	}
}

func TestARunOnADatabaseIsKilledAndResumed(t *testing.T) {
	u := newUser(t)
	url := u.onDatabase()
	u.write("notes", url)
	run := u.scripted(runtimetest.Call("read_file", `{"path": "notes"}`), executes("echo $AGENTLOG_LOG > inherited"), blocked, say("Done."))
	running := u.start(allowing(run)...)
	u.awaitMarks(1)
	check(running.Process.Kill())
	_ = running.Wait() // it was killed
	u.letThrough()
	u.stands(4, "waiting shell in_doubt", "resume", "s")
	u.run(0, "resolve", "s", "--as", "done")
	u.stands(0, "completed final_answer", "resume", "s")
	u.stands(0, "completed final_answer", "fork", "s", "--at", "3")
	u.run(0, "export").says(eventlog.Masked).omits(keySecret)
	if marks := u.read("marks") + u.read("inherited"); marks != "ran\n\n" {
		t.Errorf("the commands have left %q", marks)
	}
	u.replaysExactly()
}

func TestWorkersDrainAndTakeOver(t *testing.T) {
	u := newUser(t)
	u.onDatabase()
	run, server := u.serve(modelserver.Replies(blocked, executes("echo second >> marks"), say("Done.")))
	agent := []string{"--model", "anthropic:scripted", "--base-url", server.URL}
	elsewhere := &user{T: t, dir: u.dir, home: t.TempDir(), env: u.env} // with another signing key, as on another machine
	first := elsewhere.start(append([]string{"worker"}, agent...)...)
	u.run(0, append(run, "--detach")...).says("agentlog tail s")
	u.run(2, append(run, "--detach")...).complains("already")
	until(t, "a call to wait", func() bool { return len(decode[sessionStatus](u.run(0, "show", "s", "--json")).Pending) > 0 })
	u.run(0, "approve", "s").omits("agentlog resume")
	u.awaitMarks(1)

	check(first.Process.Signal(syscall.SIGTERM))
	first.stderr.await(t, "Waiting for the calls in flight")
	s := u.site(agent...)
	u.letThrough()
	first.ends(0).says("Driving up to 64 sessions")
	s.approve("s")
	s.comesTo("s", "completed")
	s.api(http.StatusCreated, "POST /sessions/s/fork", `{"id": "copy", "turn": 2}`)
	s.comesTo("copy", "completed")
	s.stop()
	if marks := u.read("marks"); marks != "ran\nsecond\n" {
		t.Errorf("the commands have left %q", marks)
	}
	u.replaysExactly()
}

func TestASessionIsDetachedToTheServerOfAFile(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(say("Done.")))
	s := u.site("--model", "anthropic:scripted", "--base-url", server.URL)
	u.run(0, append(run, "--detach")...)
	s.comesTo("s", "completed")
	s.stop()
}
