//go:build unix

package main_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/memory"
)

// newProjectUser names no log.
func newProjectUser(t *testing.T) *user {
	u := newUser(t)
	u.defaultLog = true
	return u
}

// inFolder is the same user in another folder, which it makes.
func (u *user) inFolder(dir string) *user {
	moved := *u
	if moved.dir = dir; !filepath.IsAbs(dir) {
		moved.dir = u.path(dir)
	}
	check(os.MkdirAll(moved.dir, 0o700))
	return &moved
}

func (u *user) runsScript(script string) string {
	u.Helper()
	cmd := exec.CommandContext(u.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = u.dir, u.command().Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

const newCheckout = "git init -q; git config user.name Kim; git config user.email kim@example.com; git commit -q --allow-empty -m First"

func (u *user) importsFixture(id string, flags ...string) {
	u.Helper()
	u.run(0, append([]string{"import", fixture("sessions/" + id + ".jsonl")}, flags...)...)
}

func (u *user) hasSessions(want string) {
	u.Helper()
	if got := u.list(); got != want {
		u.Errorf("in %s the sessions are %q, want %q", u.dir, got, want)
	}
}

func (u *user) logPath() string { return strings.TrimSuffix(u.run(0, "where").stdout, "\n") }

// pastes runs the nth command that a message has quoted.
func (u *user) pastes(o outcome, n int) outcome {
	u.Helper()
	quoted := regexp.MustCompile("`agentlog ([^`]+)`").FindAllStringSubmatch(o.stderr, -1)
	if len(quoted) <= n {
		u.Fatalf("no command to paste in\n%s", o.stderr)
	}
	return u.run(0, must(shell.Fields(quoted[n][1], nil))...)
}

func TestGitDoesNotReachTheDefaultLog(t *testing.T) {
	u := newProjectUser(t)
	u.runsScript(newCheckout)
	u.importsFixture("refund-1")
	u.stands(4, "waiting shell approval", u.scripted(executes("git clean -fdx"), say("Done."))...)
	if files := u.runsScript("git add -A; git ls-files; git reset -q"); files != "allow.yaml\n" {
		t.Errorf("git has added %q", files)
	}
	u.run(0, "approve", "s")
	u.stands(0, "completed final_answer", "resume", "s")
	u.expectMissing("allow.yaml")
	u.inFolder("deep/down").hasSessions("s refund-1")

	state := filepath.Join(u.home, ".local/state/agentlog")
	if log := u.logPath(); !strings.HasPrefix(log, state) {
		t.Errorf("the log is %s", log)
	}
	check(filepath.WalkDir(state, func(path string, entry fs.DirEntry, err error) error {
		if mode := must(entry.Info()).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
		return err
	}))
}

func TestEachProjectHasOneLog(t *testing.T) {
	u := newProjectUser(t)
	checkout, plain := u.inFolder("a/app"), u.inFolder("b/app")
	checkout.runsScript(newCheckout + "; git worktree add -q linked")
	checkout.inFolder("src").importsFixture("refund-1")
	plain.importsFixture("refund-2")
	checkout.hasSessions("refund-1")
	plain.inFolder("sub").hasSessions("refund-2")
	checkout.inFolder("linked").run(2, "list").complains("there is no log for the project in", "linked")
	u.run(2, "list").complains("there is no log")

	plain.runsScript(newCheckout)
	plain.inFolder("sub").hasSessions("refund-2")
	checkout.inFolder("src").runsScript(newCheckout)
	checkout.inFolder("src").hasSessions("refund-1")
	checkout.runsScript("rm -rf .git")
	checkout.inFolder("src").hasSessions("refund-1")

	check(os.Symlink(checkout.path("src"), u.path("link")))
	linked := u.inFolder("link")
	linked.env = []string{"PWD=" + linked.dir}
	linked.hasSessions("refund-1")
	u.run(0, "where", "--all").says("a/app "+checkout.logPath(), "b/app "+plain.logPath())
}

func TestTheHomeFolderDoesNotClaimTheFoldersBelowIt(t *testing.T) {
	u := newProjectUser(t)
	home := u.inFolder(u.home)
	home.runsScript(newCheckout)
	home.importsFixture("refund-1")
	home.inFolder("notes").importsFixture("refund-2")
	home.hasSessions("refund-1")
	home.inFolder("notes/sub").hasSessions("refund-2")
}

func TestALogFollowsItsProjectThroughARenameAndANewClone(t *testing.T) {
	u := newProjectUser(t)
	u.inFolder("first").importsFixture("refund-1")
	if note := must(os.ReadFile(filepath.Join(filepath.Dir(u.inFolder("first").logPath()), "project.json"))); !strings.Contains(string(note), "identity") {
		t.Skip("this file system keeps no birth times")
	}
	check(os.Rename(u.path("first"), u.path("second")))
	u.inFolder("second").importsFixture("refund-2")
	u.inFolder("first").importsFixture("refund-3")
	u.inFolder("first").hasSessions("refund-3")

	check(os.RemoveAll(u.path("second")))
	u.inFolder("unrelated").run(2, "list").complains("there is no log") // it may have got the same inode
	u.inFolder("second").hasSessions("refund-2 refund-1")
}

func TestTheLogGoesByTheCurrentFolderAndNotTheWorkspace(t *testing.T) {
	u, elsewhere := newProjectUser(t), t.TempDir()
	u.env = []string{"XDG_STATE_HOME=" + filepath.Join(u.home, strings.Repeat("longer-than-a-socket's-path/", 6))}
	running := u.start(append(allowing(u.scripted(blocked, say("Done."))), "--workspace", elsewhere)...)
	u.inFolder(elsewhere).awaitMarks(1)
	u.inFolder("sub").stands(0, "running", "show", "s")
	u.inFolder(elsewhere).letThrough()
	running.ends(0)
}

func TestCommandsThatNeedNoLogMakeNone(t *testing.T) {
	u := newProjectUser(t)
	for _, args := range [][]string{{"list"}, {"kill"}, {"salvage", "x.db"}, {"prune", "--older-than", "1d"}} {
		u.run(2, args...).complains("there is no log for the project")
	}
	u.run(0, "where", "--json").says(`"project": "` + must(filepath.EvalSymlinks(u.dir)))
	u.importsFixture("refund-1", "--log", "agentlog.db")
	for _, args := range [][]string{{"--version"}, {"init"}, {"replay", sessions}, {"list", "agentlog.db"}, {"__complete", "show", ""}} {
		if o := u.run(0, args...); strings.Contains(o.stderr, "migrate") {
			t.Errorf("%v: %s", args, o.stderr)
		}
	}
	if made := must(os.ReadDir(u.home)); len(made) > 0 {
		t.Errorf("%v was made", made)
	}
	u.env = []string{"XDG_STATE_HOME=" + u.path("agent.yaml")}
	u.run(0, "replay", sessions)
	u.run(2, "import", "agentlog.db").complains("set XDG_STATE_HOME")
}

func TestAnOldLogIsMovedWhole(t *testing.T) {
	u := newProjectUser(t).inFolder("it's mine")
	u.runsScript(newCheckout)
	run := u.scripted(executes("touch marks"), say("Done."))
	u.run(4, append(run, "--log", "agentlog.db")...)
	u.run(0, "kill", "--log", "agentlog.db")
	log := must(eventlog.Open(u.path("agentlog.db")))
	check(memory.InLog(log, "project").Remember(t.Context(), eventlog.Memo{ID: "m", Text: "Tabs, not spaces."}))
	u.run(2, "migrate", "agentlog.db").complains("busy")
	check(log.Close())
	before := u.run(0, "verify", "agentlog.db", "--json").stdout

	sub := u.inFolder("sub")
	for _, args := range [][]string{{"list"}, {"show", "s"}, {"resume", "s"}, {"kill"}, {"salvage", "x.db"}, {"import", sessions}, {"where"}, run} {
		sub.run(2, args...).complains("agentlog migrate", "agentlog.db")
	}
	sub.pastes(sub.run(2, "list"), 0).says("Moved")
	u.expectMissing("agentlog.db")
	if after := u.run(0, "verify", "--json").stdout; strings.ReplaceAll(after, u.logPath(), "agentlog.db") != before {
		t.Errorf("the log had\n%s\nand has\n%s", before, after)
	}
	u.run(0, "memory").says("Tabs, not spaces.")
	u.stands(1, "stopped killed", append(run, "--id", "next")...)
}

func TestAStrangersOldLogCanBeLeftAlone(t *testing.T) {
	u := newProjectUser(t)
	u.importsFixture("refund-1", "--log", "agentlog.db")
	theirs := u.read("agentlog.db")
	u.pastes(u.run(2, "list"), 1).says("Left")
	u.importsFixture("refund-2")
	if o := u.run(0, "list"); o.stderr != "" || u.read("agentlog.db") != theirs {
		t.Errorf("the file was changed, or there is still a warning: %s", o.stderr)
	}
	u.hasSessions("refund-2")
}

func TestAnOldLogNeitherBlocksNorReplacesTheProjects(t *testing.T) {
	u := newProjectUser(t)
	sub := u.inFolder("sub")
	u.importsFixture("refund-1")
	sub.importsFixture("refund-2", "--log", "agentlog.db")
	held := must(eventlog.Open(sub.path("agentlog.db")))
	sub.run(2, "migrate", "agentlog.db").complains("busy")
	check(held.Close())
	sub.pastes(sub.run(0, "list").says("refund-1"), 0)
	sub.hasSessions("refund-2")

	u.importsFixture("refund-3", "--log", "agentlog.db")
	u.run(2, "migrate", "agentlog.db").complains("never replaced")
	u.pastes(u.run(0, "kill"), 0)
	u.hasSessions("refund-3 refund-1")
}
