//go:build unix

package main_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func (u *user) rescuedLogs() []string {
	return must(filepath.Glob(filepath.Join(u.home, ".local/state/agentlog/rescued/*/*.db")))
}

func TestARunWhoseLogIsTakenAwayStopsBeforeItsNextEffect(t *testing.T) {
	t.Parallel()
	for command, c := range map[string]struct {
		complaint string
		saved     bool
	}{
		"git clean -fdq":        {"removed or replaced", true},
		"rm -r logs":            {"removed or replaced", true},
		"mv older.db logs/x.db": {"removed or replaced", true},
		"git checkout -q .":     {"removed or replaced", true},
		"mv logs elsewhere":     {"moved away", false},
		"cp older.db logs/x.db": {"overwritten", false},
	} {
		t.Run(command, func(t *testing.T) {
			u := newUser(t)
			u.runsScript(newCheckout + "; mkdir logs")
			u.importsFixture("refund-1", "--log", "logs/x.db")
			if u.write("older.db", u.read("logs/x.db")); strings.Contains(command, "checkout") {
				u.runsScript("git add -A; git commit -qm Log")
			}
			run, server := u.serve(modelserver.Replies(together(executes(command), executes("touch next")), say("Done.")))
			u.run(4, append(run, "--log", "logs/x.db")...)
			for _, call := range decode[sessionStatus](u.run(0, "show", "s", "--json", "--log", "logs/x.db")).Pending {
				u.run(0, "approve", "s", call.Call, "--log", "logs/x.db")
			}
			o := u.run(2, "resume", "s", "--policy", "allow.yaml", "--log", "logs/x.db").complains("logs/x.db", c.complaint)
			if u.expectMissing("next"); len(server.Requests()) != 1 || strings.Contains(o.stderr, "completed") {
				t.Errorf("the run went on:\n%s", o.stderr)
			}
			saved := u.rescuedLogs()
			if c.saved != (len(saved) == 1) {
				t.Fatalf("the copies are %v", saved)
			} else if c.saved {
				o.complains(saved[0])
				u.run(0, "verify", saved[0]).says("Whole: 2 sessions")
				u.run(0, "export", saved[0], "--session", "s").says(`"kind":"tool_returned"`)
			}
		})
	}
}

func TestALogRemovedByTheGoalCheckIsNoSuccess(t *testing.T) {
	u := newUser(t)
	o := u.run(2, append(u.scripted(say("Done.")), "--goal-check", "rm agentlog.db", "--json")...).complains("removed or replaced")
	if o.stdout != "" {
		t.Errorf("it has printed %s", o.stdout)
	}
	u.stands(0, "completed goal_met", "show", "s", "--log", u.rescuedLogs()[0])
}

func TestServeEndsWhenItsLogIsRemoved(t *testing.T) {
	u := newUser(t)
	u.importsFixture("refund-1")
	_, model := u.serve(modelserver.Replies())
	server := u.start("serve", "--listen", "127.0.0.1:0", "--model", "anthropic:scripted", "--base-url", model.URL)
	server.stdout.await(t, "http://")
	u.runsScript("rm agentlog.db")
	server.ends(2).complains("removed or replaced")
	u.run(0, "list", u.rescuedLogs()[0]).says("refund-1")
}
