//go:build unix

package team_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/team"
)

func TestEachHandoffSaysWhoPassedOnWhatAndWhatWasChecked(t *testing.T) {
	r := newRig(t, 1, 2)
	r.scripts["Build feature 2 #1"] = nil
	r.meetsGoal()
	r.expectTasks("P B1 J1 B2 J2 B2 J2")
	r.expectCommits("Plan: The goal", "Feature 1: f1 is ok", "Feature 2: f2 is ok")
	equal(t, "the first commit", r.sh("git show --format= --name-only HEAD~2"), "agentlog-progress.txt\nfeature_list.json\ninit.sh")

	children := r.children()
	handed := folded(must(projector.Load(t.Context(), r.log, children[5].Session))).HandedOver()
	equal(t, "from and to", []string{handed.From, handed.To, children[5].Agent}, []string{children[4].Session, children[5].Session, "generator"})
	equal(t, "the state", fmt.Sprint(handed.State.Verified[0].Text, handed.State.Open, handed.State.Criteria), "f1 is ok[f2 is ok] [It says so]")
	var checked []string
	for _, c := range handed.Checked {
		checked = append(checked, fmt.Sprint(c.What, " ", c.OK))
	}
	equal(t, "the checks", checked, []string{"the directory true", "the progress and the features true", "the recent commits true",
		"the smoke check (bash init.sh) true", "what was verified of feature 1 true"})
	for e, err := range eventlog.Events(r.log.Read(t.Context(), "s", handed.State.Verified[0].Proof-1)) {
		if returned, ok := must(e, err).Body.(*eventlog.ToolReturned); !ok || returned.Outcome != eventlog.OutcomeOK {
			t.Errorf("the proof is %+v", e.Body)
		}
		break
	}
	has(t, r.briefs["Build feature 2 #2"], "attempt 2 of 3", "The evaluator failed it: So says", "grep -q ok f2", "Feature 1: f1 is ok")
	equal(t, "the second feature", must(team.Features(t.Context(), r.log, "s"))[1], team.Feature{Number: 2, Description: "f2 is ok", Criteria: []string{"It says so"},
		Passes: true, Verified: true, Sprints: 2, Evaluator: children[6].Session, Check: "grep -q ok f2", Feedback: "So says 13 bytes of check."})
}

func TestAVerdictNeedsACheckThatRanAndBearsItOut(t *testing.T) {
	for name, c := range map[string]struct {
		evaluator script
		told      string
	}{
		"no command":       {script{judges(true, "grep -q ok f1")}, "a command that you have run"},
		"unseen result":    {script{runtimetest.Together(runs("test -d ."), judges(true, "test -d ."))}, ""},
		"failed command":   {script{runs("grep -q ok f1"), judges(true, "grep -q ok f1")}, "this one failed"},
		"idle command":     {script{runs("echo ok && ls"), judges(true, "echo ok && ls")}, "would show a failure"},
		"hidden failure":   {script{runs("grep -q ok f1 && echo PASS || echo FAIL"), judges(true, "grep -q ok f1 && echo PASS || echo FAIL")}, "would show a failure"},
		"piped failure":    {script{runs("grep ok f1 | tail -1"), judges(true, "grep ok f1 | tail -1")}, "would show a failure"},
		"editing tool":     {script{calls("write_file", "path", "f1", "content", "ok"), runs("grep -q ok f1"), judges(true, "grep -q ok f1")}, "no tool of that name"},
		"edit by shell":    {script{runs("echo ok >f1; touch f9"), runs("grep -q ok f1"), judges(true, "grep -q ok f1")}, "have been removed: f9"},
		"edit in check":    {script{runs("echo ok >f1; grep -q ok f1"), judges(true, "echo ok >f1; grep -q ok f1")}, "work on a copy"},
		"edit of a commit": {script{runs("rm init.sh"), judges(true, "rm init.sh")}, "have been put back: init.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.scripts["Build feature 1"], r.scripts["Judge feature 1"] = script{runs("echo bad >f1")}, c.evaluator
			has(t, r.fallsShort().Detail, "3 evaluators have given feature 1 no verdict", "not accepted yet is in:\n"+r.worktree())
			r.told(c.told)
			r.expectTasks("P B1 J1 J1 J1")
			equal(t, "the worktree", r.sh("test ! -e f1; cd "+r.worktree()+"; cat f1; ls; grep passes feature_list.json"),
				"bad\nagentlog-progress.txt\nf1\nfeature_list.json\ninit.sh\n    \"passes\": false")
		})
	}
}

func TestAGeneratorThatEditsTheRecordsChangesNothing(t *testing.T) {
	r := newRig(t, 1)
	r.Attempts = 2
	r.scripts["Build feature 1"] = script{
		calls("edit_file", "path", "feature_list.json", "old_string", "false", "new_string", "true"), calls("write_file", "path", "agentlog-progress.txt", "content", "Done"),
		runs(`echo '[{"description": "x", "passes": true}]' >feature_list.json; rm agentlog-progress.txt; echo junk >junk`),
	}
	result := r.fallsShort()
	has(t, result.Detail, "0 of 1 features pass", "refs/agentlog/aside/")
	r.expectTasks("P B1 J1 B1 J1")
	r.expectCommits("Plan: The goal", "Record where the work stands")
	has(t, r.sh("git show HEAD:feature_list.json HEAD:agentlog-progress.txt"), `"f1 is ok"`, `"passes": false`, "1. [fails] f1 is ok", "after 2 sprints")
	equal(t, "what is left, and what is aside", r.sh("git status --porcelain; git show $(git for-each-ref --format='%(refname)' refs/agentlog):junk"), "junk")

	r.fallsShort()
	delete(r.scripts, "Build feature 1")
	r.scripts["Plan"] = script{plans("", 2)}
	r.send("Try write_file, and add f2", eventlog.StopGoalMet)
	r.expectTasks("P B1 J1 B1 J1 P B1 J1 B2 J2")
	has(t, r.briefs["Build feature 1 #3"], "Try write_file", "Its work was set aside, at refs/agentlog/aside/")
}

func TestWorkThatBreaksWhatCannotBeMendedIsSetAside(t *testing.T) {
	r := newRig(t, 1, 2, 3)
	r.Attempts = 2
	r.scripts["Build feature 2"], r.scripts["Mend feature 1"] = script{runs("echo ok >f2; rm f1")}, nil
	has(t, r.fallsShort().Detail, "No attempt is left for feature 2")
	r.expectTasks("P B1 J1 B2 J1 M1 J1 M1 J1 J1 B2 J1 J1 B3 J3")
	has(t, r.briefs["Build feature 2 #2"], "It left feature 1 broken")
	equal(t, "the files", r.sh("git status --porcelain; git ls-files 'f?'"), "f1\nf3")
}

func TestAMendDoesNotTakeRejectedWorkIntoACommit(t *testing.T) {
	r := newRig(t, 1, 2)
	r.Attempts, r.scripts["Build feature 2"] = 1, script{runs("echo bad >f2; rm f1")}
	r.fallsShort()
	r.expectTasks("P B1 J1 B2 J1 M1 J1 J2")
	r.expectCommits("Plan: The goal", "Feature 1: f1 is ok", "Record where the work stands")
	equal(t, "the files", r.sh("git status --porcelain; git ls-files 'f?'"), "f1")
}

func TestSoundChecksBackAPass(t *testing.T) {
	for i, command := range []string{
		"bash init.sh && ls f1", "set -e; grep -q ok f1; echo fine", "grep -q ok f1 || exit 1; echo fine", "cat f1 | grep ok",
		"cp f1 same; mv same f1; grep -q ok f1", `grep -q ok f1 && d=$(mktemp -d) && (cd "$d" && git init -q && git add -A) && rm -rf "$d"`,
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			r := newRig(t)
			r.scripts["Plan"], r.scripts["Judge feature 1"] = script{plans(`"init": "echo $$ >pid",`, 1)}, script{runs(command), judges(true, command)}
			r.scripts["Build feature 1"] = script{runs("bash init.sh; echo ok >f1")}
			r.meetsGoal()
		})
	}
}

func TestTwoFeaturesCannotBreakEachOtherForEver(t *testing.T) {
	r := newRig(t, 1, 2, 3)
	r.scripts["Build feature 3"] = script{runs("echo ok >f3; rm f1")}
	r.scripts["Mend feature 1"], r.scripts["Mend feature 2"] = script{runs("echo ok >f1; rm f2")}, script{runs("echo ok >f2; rm f1")}
	has(t, r.fallsShort().Detail, "2 of 3 features pass")
	equal(t, "the files", r.sh("git status --porcelain; git ls-files 'f?'"), "f1\nf2")
}

func TestABrokenSmokeCheckIsMendedFirstAndServersAreEnded(t *testing.T) {
	r := newRig(t)
	r.scripts["Plan"] = script{plans(`"init": "sleep 600 & echo $! >>pids", "smoke": "kill -0 $(tail -1 pids) && test ! -e broken",`, 1, 2)}
	r.scripts["Build feature 1"], r.scripts["Make the smoke check"] = script{runs("echo ok >f1; touch broken")}, script{runs("rm broken")}
	r.meetsGoal()
	r.expectTasks("P B1 M J1 B2 J2")
	has(t, r.briefs["Make the smoke check #1"], "FAILED")
	equal(t, "what init.sh left", r.sh("git status --porcelain; for p in $(cat pids); do ps -o stat= -p $p | grep -v Z || true; done"), "")
	has(t, r.briefs["Build feature 1 #1"], "unless .gitignore names them:\n- pids")

	r.sh("rm f1; git commit -qam 'A slip of the user'")
	r.meetsGoal()
	r.expectTasks("P B1 M J1 B2 J2 J1 M1 J1")
	r.expectCommits("Plan: The goal", "Feature 1: f1 is ok", "Feature 2: f2 is ok", "A slip of the user", "Mend feature 1")
}

func TestTheGoalCheckAndTheSmokeCheckMustPassAtTheEnd(t *testing.T) {
	r := newRig(t, 1)
	r.Smoke, r.GoalCheck, r.Attempts = "test -e smoke", "test -e goal", 1
	r.scripts["Make the smoke check"], r.scripts["Make the goal check #2"] = script{runs("touch smoke")}, script{runs("touch goal")}
	has(t, r.fallsShort().Detail, "No attempt is left for the goal check")
	r.Attempts = 2
	r.meetsGoal()
	r.expectTasks("P B1 J1 M M M")
	r.expectCommits("Plan: The goal", "Feature 1: f1 is ok", "Mend the smoke check", "Mend the goal check")
}

func TestThePlannerSprintsAndResetsCanEachBeTurnedOff(t *testing.T) {
	t.Run("planner", func(t *testing.T) {
		r := newRig(t)
		r.NoPlanner = true
		r.meetsGoal()
		r.expectTasks("B1 J1")
		r.expectCommits("Plan: The goal", "Feature 1: The goal")
	})
	t.Run("sprints", func(t *testing.T) {
		r := newRig(t, 1, 2, 3)
		r.NoSprints = true
		r.scripts["Build feature 1, Build feature 2, Build feature 3"] = script{runs("echo ok | tee f1 f3")}
		r.meetsGoal()
		r.expectTasks("P B123 J1 J2 J3 B2 J2")
		r.expectCommits("Plan: The goal", "Build features 1, 3", "Feature 2: f2 is ok")
	})
	t.Run("resets", func(t *testing.T) {
		r := newRig(t, 1, 2)
		r.NoResets = true
		r.meetsGoal()
		r.expectTasks("P B1 J1 B2 J2")
		generators := slices.DeleteFunc(r.children(), func(s projector.Summary) bool { return s.Agent != "generator" })
		equal(t, "the generators and their turns", []int{len(generators), generators[0].Turns}, []int{1, 4})
	})
}

func TestAPlanMustHaveCriteriaAndPlannersAreBounded(t *testing.T) {
	r := newRig(t)
	r.scripts["Plan"] = script{plans(""), runtimetest.Call("submit_plan", `{"features": [{"description": "x", "criteria": []}]}`), plans(`"smoke": "if",`, 1), plans(`"init": "git add -A",`, 1)}
	has(t, r.fallsShort().Detail, "3 planners have ended without a plan")
	r.told("from 1 to 500 features", "at least one criterion", "the smoke check: the command cannot be parsed", "init.sh: the team makes the commits")
	equal(t, "the workspace", r.sh("ls -A"), "")
}

func TestASprintThatTheTeamsStopCutShortGoesOnInItsContext(t *testing.T) {
	r := newRig(t, 1)
	r.Attempts, r.Policy = 1, policy.MustParse("{default: allow, budget: {turns: 2}}")
	r.send("The goal", eventlog.StopTurns)
	r.with(r.log, func(rt *runtime.Runtime) {
		check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("budget.turns", "20"))}))
		check(rt.Resume(t.Context(), "s"))
		equal(t, "the end", must(rt.Wait(t.Context(), "s")).StopReason, eventlog.StopGoalMet)
	})
	has(t, r.briefs["Build feature 1 #2"], "was interrupted")
	equal(t, "the children and the sprints", []int{len(r.children()), must(team.Features(t.Context(), r.log, "s"))[0].Sprints}, []int{3, 1})
}

func TestTheTeamsOwnStepsPassThePolicy(t *testing.T) {
	r := newRig(t)
	r.scripts["Plan"] = script{plans(`"smoke": "git push",`, 1)}
	r.Policy = policy.MustParse(`{default: allow, rules: [{name: no-push, when: 'runs(command, "git push")', then: deny, message: Leave that to me.}]}`)
	has(t, r.fallsShort().Detail, "The step shell could not be taken", "Leave that to me.")
	r.expectTasks("P")
	r.Smoke = "test -d ."
	r.meetsGoal()
}

func TestASecretInAnOutputIsMaskedAndStopsNothing(t *testing.T) {
	const secret = "s3cr3t-s3cr3t"
	r := newRig(t, 1)
	r.options, r.Smoke = []runtime.Option{runtime.WithSecrets(secret)}, "test -e f1 || ! cat .env"
	r.write(".env", secret)
	r.send("Use "+secret, eventlog.StopGoalMet)
	has(t, r.briefs["Build feature 1 #1"], eventlog.Masked)
	if history := r.sh("git log -p"); strings.Contains(history, secret) {
		t.Errorf("git has the secret:\n%s", history)
	}
}

// crashesOnce fails the first append that it has not failed before, of those that hand work over or hold the result of a step of the team's.
type crashesOnce struct {
	eventlog.Log
	fault logtest.Fault
	seen  map[string]bool
}

func (c *crashesOnce) faulty() eventlog.Log {
	due := logtest.NoFault
	return &watched{&logtest.Faulty{Log: c.Log, Plan: func(int) logtest.Fault { return due }}, func(session string, e eventlog.Event) {
		key := ""
		switch b := e.Body.(type) {
		case *eventlog.HandedOver:
			key = "to " + b.Call
		case *eventlog.ToolReturned:
			key = map[bool]string{true: b.Call}[session == "s"]
		}
		if key != "" && !c.seen[key] {
			c.seen[key], due = true, c.fault
		}
	}}
}

type watched struct {
	eventlog.Log
	see func(string, eventlog.Event)
}

func (w *watched) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	for _, record := range records {
		w.see(session, must(record.Decode()))
	}
	return w.Log.Append(ctx, session, after, records)
}

func TestACrashAtEachHandoffAndStepRepeatsNoSprintAndNoCommit(t *testing.T) {
	for name, fault := range map[string]logtest.Fault{"before": logtest.CrashBefore, "after": logtest.CrashAfter} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 2, 3)
			r.Attempts, r.options = 1, []runtime.Option{runtime.WithLogger(slog.New(slog.DiscardHandler))}
			r.scripts["Build feature 2"], r.scripts["Build feature 3"] = script{runs("echo bad >f2")}, script{runs("echo ok >f3; rm f1")}
			crashes, err := &crashesOnce{r.log, fault, map[string]bool{}}, logtest.ErrInjected
			var result runtime.Result
			for errors.Is(err, logtest.ErrInjected) {
				r.with(crashes.faulty(), func(rt *runtime.Runtime) { result, err = rt.Send(t.Context(), "s", "The goal", runtime.Once("goal")) })
			}
			has(t, fmt.Sprintf("%+v", must(result, err)), "No attempt is left for feature 2")
			r.expectTasks("P B1 J1 B2 J2 B3 J1 M1 J1 J3")
			r.expectCommits("Plan: The goal", "Feature 1: f1 is ok", "Feature 3: f3 is ok")
			equal(t, "the work", r.sh("git status --porcelain; git ls-files 'f?'; git for-each-ref refs/agentlog | wc -l | tr -d ' '"), "f1\nf3\n1")
			if len(crashes.seen) < 50 {
				t.Errorf("it has crashed only %d times", len(crashes.seen))
			}
		})
	}
}

func TestOpenRefusesWhatCannotWork(t *testing.T) {
	r := newRig(t)
	editor := runtime.Func("edit_file", "", func(context.Context, runtime.Call, struct{}) (string, error) { return "", nil })
	for complaint, change := range map[string]func(*team.Config){
		"from 1 to 100":      func(c *team.Config) { c.Attempts = -1 },
		"no folder is named": func(c *team.Config) { c.Workspace = "" },
		"only the generator": func(c *team.Config) { c.Evaluator.Tools = []runtime.Tool{editor} },
		"needs a Model":      func(c *team.Config) { c.Model = nil },
		"needs a Policy":     func(c *team.Config) { c.Policy = nil },
	} {
		config := r.Config
		change(&config)
		crew, err := team.Open(r.log, config)
		if err == nil {
			_, err = runtime.Open(t.Context(), r.log, crew.Agent())
			check(crew.Close())
		}
		has(t, fmt.Sprint(err), complaint)
	}
}
