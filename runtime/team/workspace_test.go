//go:build unix

package team_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// dirty gives the user one of each kind of uncommitted work.
const dirty = `git init -q; for f in changed staged deleted clean; do echo old >$f; done; echo .env >.gitignore; git add .; git commit -qm Start
	echo mine >>changed; echo mine >>staged; git add staged; rm deleted; echo mine >'new file'; echo mine >.env`

const dirtyStatus = " M changed\n D deleted\nM  staged\n?? \"new file\""

func TestTheUsersUncommittedWorkIsNeitherLostNorCommitted(t *testing.T) {
	r := newRig(t, 1, 2)
	r.sh(dirty)
	r.Attempts = 1
	r.scripts["Build feature 1"] = script{
		calls("write_file", "path", ".git", "content", ""), runs("git add -A && git commit -m all"), runs("git -C . stash -u"),
		runs("test ! -e deleted && cat changed staged 'new file' .env | tr '\\n' ' '"), runs("echo ok >f1; echo team >>clean"),
	}
	r.scripts["Build feature 2"] = script{runs("echo bad >f2; rm clean 'new file' .env; echo team >changed")}
	r.fallsShort()
	r.told("protected", "git is here only for looking", "old mine old mine mine mine")
	has(t, r.briefs["Build feature 1 #1"], "- changed\n- deleted\n- new file\n- staged")
	equal(t, "the status", r.sh("git status --porcelain"), dirtyStatus)
	equal(t, "the files", r.sh("cat changed staged 'new file' .env clean"), "old\nmine\nold\nmine\nmine\nmine\nold\nteam")
	equal(t, "the user's words in git", r.sh("git log --all -p | grep -c '^+mine' || true"), "0")
	r.sh("! git cat-file -e $(git hash-object 'new file') 2>/dev/null")
	r.expectTidy()
}

func TestAChangeToAnUncommittedFileIsOfferedAsAPatch(t *testing.T) {
	r := newRig(t, 1, 2)
	r.sh(dirty)
	r.scripts["Build feature 1"] = script{
		calls("edit_file", "path", "changed", "old_string", "old", "new_string", "team"),
		runs("echo ok >f1; echo more >>'new file'; : >.gitignore"),
	}
	r.scripts["Build feature 2"] = script{runs("grep -q team changed && echo ok >f2")}
	report := r.meetsGoal().Text
	has(t, report, "- changed\n- new file")
	has(t, r.sh("git log -1 --format=%b HEAD~"), "Left out", "changed, new file")
	equal(t, "the commit", r.sh("git show --format= --name-only HEAD~"), ".gitignore\nagentlog-progress.txt\nf1\nfeature_list.json")
	equal(t, "the user's files", r.sh("cat changed 'new file'"), "old\nmine\nmine")

	equal(t, "the report when nothing has been done", r.meetsGoal().Text, report)
	r.sh(lastLine(report))
	equal(t, "the patched files", r.sh("cat changed 'new file'"), "team\nmine\nmine\nmore")
	equal(t, "the report", r.meetsGoal().Text, "2 of 2 features pass.")
	r.expectTidy()
}

func lastLine(text string) string { return text[strings.LastIndex(text, "\n")+1:] }

func TestTheUsersFilesStayTheirsWhereverTheyAreMovedAndWhateverTheirNames(t *testing.T) {
	r := newRig(t, 1, 2)
	r.sh(dirty + `; touch $'caf\xe8' $'caf\xe9' || true; git init -q inner; echo mine >inner/file`)
	r.scripts["Build feature 1"] = script{
		runs("mkdir src; mv changed src; cp 'new file' src; grep -q mine inner/file && echo ok >f1"),
		calls("write_file", "path", ".env", "content", "team"), calls("write_file", "path", "inner/file", "content", "team"),
	}
	r.scripts["Judge feature 1 #1"] = script{runs(": >staged; grep -q ok f1"), judges(true, ": >staged; grep -q ok f1")}
	has(t, r.meetsGoal().Text, "- changed\n- src/changed\n- src/new file")
	r.told("have been put back: staged", "work on a copy")
	r.expectCommits("Start", "Plan: The goal", "Feature 1: f1 is ok", "Feature 2: f2 is ok")
	equal(t, "the user's words in git", r.sh("git log --all -p | grep -c '^+mine' || true"), "0")
	equal(t, "the user's files", r.sh("cat changed staged .env inner/file"), "old\nmine\nold\nmine\nmine\nmine")

	r.sh("echo mine >>f2")
	r.scripts["Plan"] = script{plans("", 3)}
	if report := r.send("One more", eventlog.StopGoalMet).Text; strings.Contains(report, "f2") {
		t.Errorf("the user's own edit is put down to the team:\n%s", report)
	}
}

func TestWhatTheUserWritesBetweenCallsIsTheirs(t *testing.T) {
	r := newRig(t, 1)
	r.Evaluator.Model = runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		r.write("notes", "mine")
		return r.reply(ctx, request)
	})
	r.meetsGoal()
	equal(t, "the status", r.sh("git status --porcelain; cat notes"), "?? notes\nmine")
}

func TestAWorkspaceInsideARepositoryAndItsLogAreKeptApart(t *testing.T) {
	r := newRig(t, 1)
	r.sh(dirty + "; mkdir 'sub dir'")
	r.Workspace = filepath.Join(r.Workspace, "sub dir")
	log := must(eventlog.Open(filepath.Join(r.Workspace, "team.db")))
	defer log.Close()
	r.scripts["Build feature 1"] = script{runs("echo ok >f1; mkdir -p a/b; touch a/b/'*'; ln -s f1 link; echo team >>../clean; true")}
	r.with(log, func(rt *runtime.Runtime) {
		equal(t, "the end", must(rt.Send(t.Context(), "s", "The goal")).StopReason, eventlog.StopGoalMet)
	})
	equal(t, "the files", r.sh("git ls-files; git status --porcelain . ../clean"), "a/b/*\nagentlog-progress.txt\nf1\nfeature_list.json\ninit.sh\nlink\n?? \"sub dir/.team.db.lock\"\n?? \"sub dir/team.db\"")
}

func TestAFolderThatAnOuterRepositoryIgnoresGetsItsOwn(t *testing.T) {
	r := newRig(t, 1)
	r.sh("git init -q; echo '*' >.gitignore; mkdir work")
	r.Workspace = filepath.Join(r.Workspace, "work")
	r.meetsGoal()
	r.expectCommits("Plan: The goal", "Feature 1: f1 is ok")
	equal(t, "the repository", r.sh("git rev-parse --git-dir"), ".git")
}

func TestATeamWaitsOutAMerge(t *testing.T) {
	r := newRig(t, 1)
	r.sh("git init -q; git commit -q --allow-empty -m a; git checkout -qb other; git commit -q --allow-empty -m b; git checkout -q -; git merge -q --no-ff --no-commit other")
	has(t, r.fallsShort().Detail, "in the middle of a merge")
	r.sh("git merge --abort")
	r.meetsGoal()
}

func TestAListIsTakenUpAndItsPassesAreCheckedAgain(t *testing.T) {
	r := newRig(t) // its planner adds nothing
	r.write("feature_list.json", "\ufeff"+`{"project": "x", "features": [
		{"category": "ui", "description": "one", "steps": ["Look"], "passes": false, "weight": 1.50},
		{"name": "two", "passes": true}, {"title": "three", "acceptance_criteria": "Look", "status": "done"}]}`)
	r.sh("git init -q; echo ok >f2; echo 'echo ready' >init.sh; echo 'All done' >claude-progress.txt; git add .; git commit -qm Earlier")
	r.meetsGoal()
	r.expectTasks("P J2 J3 M3 J3 B1 J1")
	equal(t, "the list", r.sh("tr -d ' \n' <feature_list.json"), `{"project":"x","features":[{"category":"ui","description":"one","steps":["Look"],"passes":true,"weight":1.50},`+
		`{"name":"two","passes":true},{"title":"three","acceptance_criteria":"Look","status":"done","passes":true}]}`)
	equal(t, "the other files", r.sh("cat init.sh claude-progress.txt; git status --porcelain"), "echo ready\nAll done")
}

func TestAnotherGoalIsPlannedHoweverLateItDiffersAndKeepsItsList(t *testing.T) {
	r := newRig(t, 1)
	goal := strings.Repeat("A long goal. ", 500)
	r.send(goal, eventlog.StopGoalMet)
	r.scripts["Plan"] = script{plans("", 2)}
	r.with(r.log, func(rt *runtime.Runtime) {
		equal(t, "the second's end", must(rt.Send(t.Context(), "second", goal+"And more.")).StopReason, eventlog.StopGoalMet)
	})
	r.expectTasks("P B1 J1 P J1 B2 J2")
	has(t, r.send(goal, eventlog.StopGoalUnmet).Detail, "Session second has taken the workspace up")
	equal(t, "the status", r.sh("git status --porcelain"), "")
}

func TestATeamWithANewLogGoesOnFromTheWorkspace(t *testing.T) {
	r := newRig(t)
	r.scripts["Plan"] = script{plans(`"smoke": "test -e init.sh",`, 1)}
	r.meetsGoal()
	r.newLog()
	r.meetsGoal()
	r.expectTasks("P B1 J1 J1")
	has(t, r.briefs["Judge feature 1 #2"], "bash init.sh && test -e init.sh")

	r.newLog()
	r.scripts["Plan"] = script{plans("", 2)}
	r.send("Another goal", eventlog.StopGoalMet)
	r.expectTasks("P B1 J1 J1 P J1 B2 J2")
}

func TestNotesOfEarlierWorkReachThePlannerAndAreNotBelieved(t *testing.T) {
	r := newRig(t)
	r.sh("git init -q; echo ok >f1; echo 'f1 and f2 are done' >claude-progress.txt; git add .; git commit -qm Earlier")
	r.scripts["Plan"] = script{runtimetest.Call("submit_plan", `{"features": [{"description": "a", "criteria": ["a"], "done": true}, {"description": "b", "criteria": ["b"], "done": true}]}`)}
	r.meetsGoal()
	has(t, r.briefs["Plan #1"], "f1 and f2 are done")
	r.expectTasks("P J1 J2 B2 J2")
	equal(t, "the passes in the plan", r.sh("git show HEAD~1:feature_list.json | grep -c true || true"), "0")
}

func TestAListThatCannotBeReadIsLeftAlone(t *testing.T) {
	for list, complaint := range map[string]string{
		"[{\n}":                                  "line 2: it is not JSON",
		`{"tasks": []}`:                          "must be an array of features",
		`[{"passes": true}]`:                     "feature 1: it has no description",
		`[{"description": "a", "passes": "no"}]`: "feature 1: passes has a value of the wrong type",
		`["a"]`:                                  "feature 1: it has a value of the wrong type",
	} {
		t.Run(complaint, func(t *testing.T) {
			r := newRig(t)
			r.write("feature_list.json", list)
			has(t, r.fallsShort().Detail, complaint)
			equal(t, "the workspace", r.sh("ls -A; cat feature_list.json"), "feature_list.json\n"+list)
		})
	}
}
