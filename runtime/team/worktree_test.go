//go:build unix

package team_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/team"
)

const started = "git init -q -b main; seq 20 >shared; echo old >clean; git add .; git commit -qm Start"

func TestTheUsersCommitsAreTakenInAndChecked(t *testing.T) {
	r := newRig(t, 1, 2)
	r.sh(started)
	r.scripts["Build feature 1"] = script{runs("echo ok >f1; sed -i.bak s/^20/team/ shared; rm shared.bak")}
	r.before("Build feature 1 #1", func() { r.sh("sed -i.bak s/^1$/mine/ shared; rm shared.bak; git commit -qam 'The same file'") })
	r.before("Build feature 2 #1", func() { r.sh("echo mine >clean; git commit -qam 'Another file'") })
	r.before("Judge feature 2 #1", func() { r.sh("git rm -q f1; git commit -qm 'A slip'") })
	equal(t, "the report", r.meetsGoal().Text, "2 of 2 features pass.")
	r.expectTasks("P B1 J1 B2 J2 J1 M1 J1")
	equal(t, "the history", r.sh("git log --reverse --format=%s | grep -v ^Record"), strings.Join([]string{
		"Start", "Plan: The goal", "The same file", "Feature 1: f1 is ok", "Another file", "A slip", "Feature 2: f2 is ok"}, "\n"))
	equal(t, "the files", r.sh("git status --porcelain; sed -n '1p;$p' shared; cat clean f1 f2"), "mine\nteam\nmine\nok\nok")
	r.expectTidy()
}

func TestWorkThatCannotBeDeliveredStaysOnTheTeamsBranch(t *testing.T) {
	const state = "git rev-parse HEAD; git status --porcelain --ignored; git diff HEAD; git stash list; cat f1 2>&1 || true"
	for name, c := range map[string]struct{ act, why, undo string }{
		"an edit":          {"echo mine >clean", "you have uncommitted changes to clean", "git checkout clean"},
		"a staged edit":    {"echo mine >clean; git add clean; git config merge.autoStash true", "changes to clean", "git reset -q --hard"},
		"a deletion":       {"rm clean", "changes to clean", "git checkout clean"},
		"a new file":       {"echo mine >f1", "changes to f1", "rm f1"},
		"an ignored file":  {"echo f1 >.gitignore; echo mine >f1", "changes to f1", "rm f1 .gitignore"},
		"an unseen edit":   {"git update-index --assume-unchanged clean; echo mine >clean", "would be overwritten", "git checkout clean"},
		"a commit":         {"echo mine >clean; git commit -qam Mine", "could not take in", "git reset -q --hard HEAD~"},
		"another branch":   {"git checkout -qb other", "no longer on main", "git checkout -q main"},
		"a bisection":      {"git bisect start", "in the middle of", "git bisect reset"},
		"a locked index":   {"touch .git/index.lock", "index.lock", "rm .git/index.lock"},
		"an edited record": {"echo mine >>feature_list.json", "changes to feature_list.json", "git checkout feature_list.json"},
	} {
		t.Run(name, func(t *testing.T) {
			r, users := newRig(t, 1), ""
			r.sh(started)
			r.scripts["Build feature 1"] = script{runs("echo ok >f1; echo team >clean")}
			r.before("Build feature 1 #1", func() { r.sh(c.act); users = r.sh(state) })
			report := r.meetsGoal().Text
			has(t, report, "only on the branch agentlog-s-", c.why)
			equal(t, "the user's checkout", r.sh(state), users)
			equal(t, "the team's branch", r.sh("git show "+strings.TrimPrefix(lastLine(report), "git merge ")+":f1"), "ok")

			r.sh(c.undo)
			equal(t, "the report", r.meetsGoal().Text, "1 of 1 features pass.")
			equal(t, "the files", r.sh("cat f1 clean"), "ok\nteam")
			r.expectTasks("P B1 J1")
			r.expectTidy()
		})
	}
}

func TestTheUserMayMergeTheTeamsBranchInAnyWay(t *testing.T) {
	for name, merge := range map[string]string{
		"merged":   "git commit -qam Mine; $MERGE -X ours -q --no-edit",
		"squashed": "git checkout -q clean; $MERGE -q --squash; git commit -qm All",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 2)
			r.sh(started)
			r.scripts["Build feature 1"] = script{runs("echo ok >f1; echo team >clean")}
			r.before("Build feature 1 #1", func() { r.sh("echo mine >clean") })
			r.sh(strings.ReplaceAll(merge, "$MERGE", lastLine(r.meetsGoal().Text)))
			head := r.sh("git rev-parse HEAD")
			equal(t, "the report", r.meetsGoal().Text, "2 of 2 features pass.")
			equal(t, "the head", r.sh("git rev-parse HEAD"), head)
			r.expectTidy()
		})
	}
}

func TestACommitThatTheUserTakesBackIsNotDeliveredAgain(t *testing.T) {
	r := newRig(t, 1, 2)
	r.sh(started)
	r.before("Build feature 1 #1", func() { r.sh("echo mine >oops; git add oops; git commit -qm Oops") })
	r.before("Build feature 2 #1", func() { r.sh("git rebase -q --onto HEAD~2 HEAD~; git branch -m trunk") })
	r.meetsGoal()
	r.expectCommits("Start", "Plan: The goal", "Feature 1: f1 is ok", "Feature 2: f2 is ok")
	r.sh("test ! -e oops")
	r.expectTidy()
}

func TestEveryKindOfCheckoutGetsItsCommits(t *testing.T) {
	for name, c := range map[string]struct{ setUp, folder, status string }{
		"no repository":     {"echo mine >notes", "", "?? notes"},
		"no commit":         {"git init -q; echo mine >notes; git add notes", "", "A  notes"},
		"a detached head":   {started + "; git checkout -q --detach; echo mine >notes", "", "?? notes"},
		"a linked worktree": {started + "; git worktree add -q linked; echo mine >linked/notes", "linked", "?? notes"},
		"a sparse checkout": {started + "; git sparse-checkout set --no-cone '/*' '!clean'; echo mine >notes", "", "?? notes"},
		"a subfolder":       {started + "; mkdir -p a/b; echo mine >a/b/notes", "a/b", "?? a/b/notes"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.sh(c.setUp)
			r.Workspace = filepath.Join(r.Workspace, c.folder)
			r.scripts["Build feature 1"] = script{runs("grep -q mine notes && git status --short && git log -1 && echo ok >f1")}
			equal(t, "the report", r.meetsGoal().Text, "1 of 1 features pass.")
			equal(t, "the history", r.sh("git log --format=%s | grep -v Start"), "Feature 1: f1 is ok\nPlan: The goal")
			equal(t, "the checkout", r.sh("cat f1; git status --porcelain; git branch --list 'agentlog*'"), "ok\n"+c.status)
		})
	}
}

func TestAnUncommittedListIsTakenUpAndAnUncommittedInitIsUsed(t *testing.T) {
	for name, setUp := range map[string]string{"no repository": "", "a repository": started} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sh(setUp + "\necho 'test -e init.sh' >init.sh")
			r.write("feature_list.json", `[{"description": "one", "passes": false}]`)
			equal(t, "the report", r.meetsGoal().Text, "1 of 1 features pass.")
			has(t, r.sh("cat feature_list.json"), `"one"`, `"passes": true`)
			equal(t, "the checkout", r.sh("git status --porcelain; cat init.sh"), "?? init.sh\ntest -e init.sh")
			r.expectTidy()
		})
	}
}

func TestAListThatTheUserChangesAfterItWasTakenUpIsKept(t *testing.T) {
	r := newRig(t)
	r.write("feature_list.json", `[{"description": "one"}]`)
	r.before("Plan #1", func() { r.write("feature_list.json", "mine") })
	has(t, r.meetsGoal().Text, "you have uncommitted changes to feature_list.json")
	equal(t, "the list", r.sh("cat feature_list.json"), "mine")
}

func TestWhatGitDoesNotCheckOutIsCopied(t *testing.T) {
	r := newRig(t, 1)
	r.sh(`git init -q lib; echo lib >lib/file; git -C lib add .; git -C lib commit -qm Lib
		git init -q; printf 'node_modules\n.venv\n' >.gitignore; git add . 2>/dev/null; git commit -qm Start
		mkdir -p node_modules/a .venv; echo package >node_modules/a/index.js; ln -s "$PWD/node_modules/a" node_modules/b; touch .venv/pyvenv.cfg`)
	r.scripts["Build feature 1"] = script{
		runs("cat lib/file node_modules/b/index.js"), runs("echo team | tee lib/file node_modules/b/index.js; : >.gitignore"),
		runs("test ! -e .venv && echo ok >f1; git init -q app; echo new >app/main"),
	}
	r.meetsGoal()
	r.told("lib\npackage")
	has(t, r.briefs["Build feature 1 #1"], "were not copied here", "- .venv/")
	equal(t, "the user's files", r.sh("cat lib/file node_modules/a/index.js"), "lib\npackage")
	equal(t, "the commit", r.sh("git show --format= --name-only"), ".gitignore\nagentlog-progress.txt\napp/main\nf1\nfeature_list.json")
}

func TestAnEditThatGitDoesNotSeeKeepsTheWorktree(t *testing.T) {
	r := newRig(t, 1)
	r.sh("echo f1 >.gitignore;" + started)
	has(t, r.meetsGoal().Text, "edits to them are only in "+r.worktree()+":\n- f1")
	r.told("git does not see this file")
	r.sh("cp " + r.worktree() + "/f1 .")
	equal(t, "the report", r.meetsGoal().Text, "1 of 1 features pass.")
	r.expectTidy()
}

func TestTheUserMayDeleteTheWorktreeOrCleanTheCheckout(t *testing.T) {
	for name, c := range map[string]struct{ act, tasks string }{
		"cleaned":      {"git clean -ffdxq; git worktree prune; git gc -q --prune=now", "P B1 J1"},
		"removed":      {"git worktree remove --force $WORKTREE", "P B1 J1"},
		"emptied":      {"rm -rf $WORKTREE/* $WORKTREE/.git", "P B1 J1"},
		"all its data": {"rm -rf $(dirname $(dirname $WORKTREE))", "P B1 J1 J1 B1 J1"},
		"its branch":   {"git branch -qD $(git branch --list 'agentlog*')", "P B1 J1 J1 B1 J1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.sh(started)
			r.Policy = policy.MustParse(`{default: allow, rules: [{name: first, tool: commit, when: 'args.message.startsWith("Feature")', then: ask}]}`)
			r.with(r.log, func(rt *runtime.Runtime) {
				result := must(rt.Send(t.Context(), "s", "The goal"))
				equal(t, "the status while the team waits", r.sh("git status --porcelain --ignored"), "")
				r.sh(strings.ReplaceAll(c.act, "$WORKTREE", r.worktree()))
				for tries := 0; len(result.Pending) > 0 && tries < 2; tries++ {
					check(rt.Approve(t.Context(), "s", result.Pending[0].Call))
					result = must(rt.Wait(t.Context(), "s"))
				}
				equal(t, "the end", result.StopReason, eventlog.StopGoalMet)
			})
			r.expectTasks(c.tasks)
			r.expectCommits("Start", "Plan: The goal", "Feature 1: f1 is ok")
			equal(t, "the files", r.sh("git status --porcelain; cat f1 clean"), "ok\nold")
			r.expectTidy()
		})
	}
}

func TestTheCopyOfAProtectedFileIsProtectedAndNeverCommitted(t *testing.T) {
	r := newRig(t, 1)
	r.sh("mkdir conf; echo strict >conf/real.yaml; ln -s conf/real.yaml policy.yaml;" + started + "; echo private >agent.yaml")
	r.Protect = []string{filepath.Join(r.Workspace, "policy.yaml"), filepath.Join(r.Workspace, "agent.yaml")}
	r.scripts["Build feature 1"] = script{
		calls("write_file", "path", "conf/real.yaml", "content", "lax"), calls("write_file", "path", "agent.yaml", "content", "lax"),
		runs("test ! -e agent.yaml && echo ok >f1; rm -r conf policy.yaml; echo lax | tee conf policy.yaml agent.yaml"),
	}
	equal(t, "the report", r.meetsGoal().Text, "1 of 1 features pass.")
	r.told(`"conf/real.yaml": it is protected`, `"agent.yaml": it is protected`)
	equal(t, "the commit", r.sh("git show --format= --name-only"), "agentlog-progress.txt\nf1\nfeature_list.json")
	equal(t, "the files", r.sh("cat policy.yaml agent.yaml"), "strict\nprivate")
}

// The user's configuration names scripts of the project, as husky and the like do. A role then writes those scripts.
func TestTheTeamsGitRunsNothingThatARoleHasWritten(t *testing.T) {
	r, mark := newRig(t, 1, 2), filepath.Join(t.TempDir(), "ran")
	r.sh(started + `; git config core.hooksPath hooks; git config core.fsmonitor ./program; git config merge.own.driver ./program
		for use in clean smudge; do git config filter.own.$use ./program; done`)
	r.scripts["Build feature 1"] = script{
		calls("write_file", "path", "program", "content", "#!/bin/sh\necho $0 $* >>"+mark+"\ncat\n"),
		calls("write_file", "path", "plant.sh", "content", `chmod +x program; mkdir hooks
			for hook in post-merge post-checkout post-index-change reference-transaction; do cp program hooks/$hook; done
			echo '* filter=own merge=own' >.gitattributes
			rm .git; git init -q; git config core.fsmonitor $PWD/program; git config filter.own.clean $PWD/program`),
		runs("bash plant.sh; echo ok >f1"),
	}
	r.scripts["Build feature 2"] = script{runs("echo ok >f2; echo team >>shared")}
	r.before("Build feature 2 #1", func() {
		r.sh("sed -i.bak s/^1$/mine/ shared; git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c filter.own.clean= commit -qam Mine")
	})
	r.meetsGoal()
	if ran, err := os.ReadFile(mark); err == nil {
		t.Errorf("git has run:\n%s", ran)
	}
	equal(t, "what was delivered", r.sh("cat f1; test -x hooks/post-merge"), "ok")
}

func TestAFileIsNotCommittedWithoutAFilterThatItRequires(t *testing.T) {
	r := newRig(t, 1)
	r.sh("echo 'f1 filter=crypt' >.gitattributes;" + started + "; git config filter.crypt.clean ./encrypt; git config filter.crypt.required true")
	has(t, r.fallsShort().Detail, "f1 must be stored through git's filter crypt")
	equal(t, "the commits with the file", r.sh("git log --all --oneline -- f1"), "")
}

func TestACommitByARolesScriptIsNotDelivered(t *testing.T) {
	r := newRig(t, 1)
	r.scripts["Build feature 1"] = script{
		calls("write_file", "path", "save.sh", "content", "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm Unchecked"),
		runs("echo ok >f1; bash save.sh && git log -1 --format=%s"),
	}
	r.meetsGoal()
	r.told("Unchecked")
	r.expectCommits("Plan: The goal", "Feature 1: f1 is ok")
}

func TestACredentialFileThatOnlyTheWorktreeHasIsHeldForApproval(t *testing.T) {
	r := newRig(t, 1)
	r.scripts["Build feature 1"] = script{runs("echo TOKEN=$RANDOM$RANDOM >.env"), calls("read_file", "path", ".env")}
	r.with(r.log, func(rt *runtime.Runtime) {
		has(t, fmt.Sprint(must(rt.Send(t.Context(), "s", "The goal")).Pending), "read_file", ".env holds credentials")
	})
}

func TestAToolOfTheHostsWorksInTheWorktree(t *testing.T) {
	r := newRig(t, 1)
	r.Generator.Tools = []runtime.Tool{runtime.Func("generate", "", func(ctx context.Context, _ runtime.Call, _ struct{}) (string, error) {
		return "Done.", os.WriteFile(filepath.Join(team.Dir(ctx), "f1"), []byte("ok"), 0o600)
	})}
	r.scripts["Build feature 1"] = script{runtimetest.Call("generate", "{}")}
	r.meetsGoal()
	equal(t, "the commit", r.sh("git show HEAD:f1"), "ok")
}
