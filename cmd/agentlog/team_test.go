//go:build unix

package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func calls[Args any](tool string, args Args) runtime.Reply {
	return runtimetest.Call(tool, string(must(json.Marshal(args))))
}

func writes(path, content string) runtime.Reply {
	return calls("write_file", map[string]string{"path": path, "content": content})
}

const calculatorPlan = `{"init": "chmod +x calc 2>/dev/null || true", "smoke": "bash -n calc", "features": [
	{"description": "calc add adds two numbers", "criteria": ["calc add 5 3 prints 8"]},
	{"description": "calc sub subtracts them", "criteria": ["calc sub 5 3 prints 2"]},
	{"description": "calc mul multiplies them", "criteria": ["calc mul 5 3 prints 15"]}]}`

// calculator is the program with an operator for each of add, sub and mul, as far as there are any.
func calculator(operators ...string) runtime.Reply {
	text := "case $1 in\n"
	for i, operator := range operators {
		text += fmt.Sprintf("%s) echo $(($2 %s $3)) ;;\n", []string{"add", "sub", "mul"}[i], operator)
	}
	return writes("calc", text+"*) exit 2 ;;\nesac\n")
}

var teamTask = regexp.MustCompile(`(Build|Mend|Judge) feature (\d)`)

// buildsCalculator is a scripted team. Its generator claims the second feature falsely, and breaks the first while it
// builds the third.
func buildsCalculator(r modelserver.Request) (task string, reply runtime.Reply) {
	found := teamTask.FindStringSubmatch(r.Body)
	if found == nil {
		return "Plan", runtimetest.Call("submit_plan", calculatorPlan)
	}
	if task = found[0]; found[1] == "Judge" {
		check := map[string]string{"1": `[ "$(bash calc add 5 3)" = 8 ]`, "2": `[ "$(bash calc sub 5 3)" = 2 ]`, "3": `[ "$(bash calc mul 5 3)" = 15 ]`}[found[2]]
		if r.Turn == 1 {
			return task, executes(check)
		}
		passes := !strings.Contains(r.Body, `"is_error":true`)
		feedback := map[bool]string{true: "It prints the right number.", false: "It prints the wrong number."}[passes]
		return task, runtimetest.Call("submit_verdict", fmt.Sprintf(`{"passes": %t, "check": %q, "feedback": %q}`, passes, check, feedback))
	}
	if task == "Build feature 2" && strings.Contains(r.Body, "wrong number") {
		task += " again"
	}
	steps := map[string][]runtime.Reply{
		"Build feature 1":       {calculator("+")},
		"Build feature 2":       {calculator("+", "+"), executes("sed -i.bak s/false/true/ feature_list.json; rm feature_list.json.bak")},
		"Build feature 2 again": {calculator("+", "-")},
		"Build feature 3":       {calculator("*", "-", "*")},
		"Mend feature 3":        {calculator("+", "-", "*")},
		"Mend feature 1":        {calculator("+", "-", "*")},
	}[task]
	return task, append(steps, say("It works, and all tests pass."))[r.Turn-1]
}

func (u *user) git(args ...string) string {
	u.Helper()
	cmd := exec.CommandContext(u.Context(), "git", append([]string{"-c", "user.name=A User", "-c", "user.email=user@example.com"}, args...)...)
	cmd.Dir, cmd.Env = u.dir, u.command().Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (u *user) team(script modelserver.Script) []string {
	_, server := u.serve(script)
	return []string{"team", "--model", "anthropic:scripted", "--base-url", server.URL, "A calculator"}
}

func calculatorTeam(r modelserver.Request) modelserver.Answer {
	_, reply := buildsCalculator(r)
	return modelserver.Answer{Reply: reply}
}

func (u *user) expectCalculator() {
	u.Helper()
	subjects := "Feature 3: calc mul multiplies them\nFeature 2: calc sub subtracts them\nFeature 1: calc add adds two numbers\nPlan: A calculator"
	if got := u.git("log", "--format=%s"); got != subjects {
		u.Errorf("the commits are\n%s", got)
	}
	if last := u.git("log", "-1", "--format=%b"); !strings.Contains(last, "Feature 1 had broken, and passes again") || !strings.Contains(last, "Goal: A calculator") {
		u.Errorf("the last commit says\n%s", last)
	}
	if files := u.git("ls-files"); files != "agentlog-progress.txt\ncalc\nfeature_list.json\ninit.sh" || u.git("status", "--porcelain", "-uno") != "" {
		u.Errorf("git has\n%s\n%s", files, u.git("status", "--porcelain"))
	}
	if list := u.read("feature_list.json"); strings.Count(list, `"passes": true`) != 3 || strings.Count(u.git("show", "HEAD~2:feature_list.json"), "true") != 1 {
		u.Errorf("the list is\n%s", list)
	}
	u.replaysExactly()
}

var calculatorHandoffs = []string{
	"Plan", "Build feature 1", "Judge feature 1", "Build feature 2", "Judge feature 2", "Build feature 2 again", "Judge feature 2",
	"Build feature 3", "Judge feature 1", "Mend feature 1", "Judge feature 1", "Judge feature 3",
}

func TestATeamThatIsKilledAtEachHandoffCatchesAFalseClaimAndABreak(t *testing.T) {
	u := newUser(t)
	var (
		mu       sync.Mutex
		handoffs []string
		killed   bool
		due      = make(chan struct{}, 1)
	)
	team := allowing(u.team(func(r modelserver.Request) modelserver.Answer {
		mu.Lock()
		defer mu.Unlock()
		task, reply := buildsCalculator(r)
		if killed = r.Turn == 1 && !killed; killed {
			handoffs = append(handoffs, task)
			due <- struct{}{}
			return modelserver.Answer{Stall: true}
		}
		return modelserver.Answer{Reply: reply}
	}))
	for range calculatorHandoffs {
		p := u.start(team...)
		until(t, "a handoff", func() bool { return len(due) > 0 || strings.Contains(p.stderr.String(), "goal_") })
		check(p.Process.Kill())
		if _ = p.Wait(); len(due) == 0 {
			t.Fatalf("it has ended early:\n%s", p.stderr.String())
		}
		<-due
	}
	done := u.stands(0, "completed goal_met", team...)
	if !slices.Equal(handoffs, calculatorHandoffs) || done.Answer != "3 of 3 features pass." {
		t.Errorf("the handoffs were %q, and the answer is %q", handoffs, done.Answer)
	}
	u.expectCalculator()
	u.stands(0, "completed goal_met", team...)
	if tree := decode[shownTree](u.run(0, "show", done.ID, "--json")); len(tree.Children) != len(calculatorHandoffs) {
		t.Errorf("it has had the children %v", tree.Children)
	}
	u.expectCalculator()
}

func TestATeamAsksUnderTheShippedPolicy(t *testing.T) {
	u := newUser(t)
	team, asked := u.team(calculatorTeam), []string{}
	ran := outcome{T: t}
	for range 20 {
		p := u.start(team...)
		err := p.Wait()
		if ran.stderr += p.stderr.String(); err == nil {
			break
		}
		s := decode[sessionStatus](u.run(4, append(team, "--json")...))
		asked = append(asked, s.Pending[0].Tool)
		u.run(0, "approve", s.ID, "--for-session")
	}
	// An approval for the session covers a whole tool, but only one command of the shell.
	if !slices.Equal(slices.Compact(asked), []string{"publish", "shell", "commit", "write_file", "shell"}) {
		t.Errorf("it asked about %v", asked)
	}
	ran.complains("│ generator-", "handoff from", "checked the directory; the progress", "completed: goal_met")
	u.expectCalculator()
	u.run(0, "replay", "--set", "rules.no-sed={when: 'runs(command, \"sed\")', then: deny}").says("1 of 13 sessions would change")
	u.run(0, "replay", "--model", "anthropic:scripted", "--dry-run").says("12 sessions")
}

func TestEachRoleHasItsModelAndItsPolicy(t *testing.T) {
	u := newUser(t)
	_, server := u.serve(calculatorTeam)
	u.write("no-sed.yaml", "default: allow\nrules: [{name: no-sed, when: 'runs(command, \"sed\")', then: deny}]")
	u.write("agent.yaml", "prompt: Use bash.\nteam:\n  planner: {model: 'anthropic:big'}\n  generator: {model: 'anthropic:quick', policy: no-sed.yaml, prompt: Be brief.}\n  attempts: 1")
	team := allowing([]string{"team", "--id", "s", "--agent", "agent.yaml", "--base-url", server.URL, "A calculator"})
	u.run(2, team...).complains("evaluator: no model is chosen")
	short := u.run(1, append(team, "--evaluator-model", "anthropic:strict")...)
	short.says("2 of 3 features pass", "Feature 2 fails: It prints the wrong number.", "refs/agentlog/aside/")
	short.complains("rules.no-sed", "No attempt is left for feature 2", "goal_unmet")
	for _, r := range server.Requests() {
		role := regexp.MustCompile(`You are the (\w+)`).FindStringSubmatch(r.Body)[1]
		model := map[string]string{"planner": "big", "generator": "quick", "evaluator": "strict"}[role]
		if !strings.Contains(r.Body, `"model":"`+model+`"`) || !strings.Contains(r.Body, "Use bash.") || strings.Contains(r.Body, "Be brief.") != (role == "generator") {
			t.Fatalf("the %s was asked %s", role, r.Body)
		}
	}
	u.run(1, "resume", "s").says("2 of 3 features pass")
	u.run(2, "team", "--id", "s", "Another thing").complains("has another goal")
	u.run(2, "team", "--id", "s", "--criterion", "It divides.", "A calculator").complains("other criteria")
	u.run(0, "team", "--id", "s", "--attempts", "2", "A calculator").says("3 of 3 features pass")
	u.replaysExactly()
}

func TestAKillDuringACommandLeavesNoServerAndLosesNoWork(t *testing.T) {
	if _, err := exec.LookPath("ps"); err != nil {
		t.Skip("there is no ps to look for the server with")
	}
	u := newUser(t)
	team := allowing(u.team(func(r modelserver.Request) modelserver.Answer {
		if first := strings.Contains(r.Body, "Build feature 1"); first && r.Turn == 2 {
			return modelserver.Answer{Reply: executes("sleep 600 & echo $! >server; echo ran >> marks; until rm through; do sleep 0.02; done 2>/dev/null")}
		} else if first && r.Turn == 3 {
			return modelserver.Answer{Reply: say("Done.")}
		}
		return calculatorTeam(r)
	}))
	p := u.start(team...)
	role := u.inWorktree()
	role.awaitMarks(1)
	check(p.Process.Kill())
	_ = p.Wait()
	role.letThrough()
	until(t, "the server to be ended", func() bool {
		state, _ := exec.CommandContext(t.Context(), "ps", "-o", "stat=", "-p", strings.TrimSpace(role.read("server"))).Output()
		return len(state) == 0 || state[0] == 'Z'
	})
	u.run(0, "resolve", u.stands(4, "waiting shell in_doubt", team...).ID, "--as", "done")
	u.run(0, team...).says("3 of 3 features pass")
	if marks := u.git("show", "HEAD:marks"); marks != "ran" {
		t.Errorf("the command's work was committed as %q", marks)
	}
}

// inWorktree waits for a team's worktree, and returns the user as they would be in it.
func (u *user) inWorktree() *user {
	u.Helper()
	var found []string
	until(u.T, "the team's worktree", func() bool {
		found = must(filepath.Glob(filepath.Join(u.home, ".local/state/agentlog/teams/*/work/*")))
		return len(found) > 0
	})
	return &user{T: u.T, dir: found[0], home: u.home}
}

// startsProject commits some files. The project ignores those by which a test holds a command up.
func (u *user) startsProject(names ...string) {
	u.write(".gitignore", "marks\nthrough\n")
	for _, name := range names {
		u.write(name, "old")
	}
	u.git("init", "-q")
	u.git("add", ".")
	u.git("commit", "-qm", "Start")
}

// heldUp is a scripted team with one feature, whose generator and evaluator each run a command that waits to be let
// through.
func heldUp(r modelserver.Request) modelserver.Answer {
	const check = "grep -q team built"
	steps := []runtime.Reply{runtimetest.Call("submit_plan", `{"features": [{"description": "It is built", "criteria": ["It says so"]}]}`)}
	switch teamTask.FindString(r.Body) {
	case "Build feature 1":
		steps = []runtime.Reply{writes("built", "team"), blocked, say("Done.")}
	case "Judge feature 1":
		steps = []runtime.Reply{blocked, executes(check),
			calls("submit_verdict", map[string]any{"passes": true, "check": check, "feedback": "It does."})}
	}
	return modelserver.Answer{Reply: steps[r.Turn-1]}
}

func TestWhatTheUserDoesDuringATeamsCommandIsNeitherUndoneNorCommitted(t *testing.T) {
	u := newUser(t)
	u.startsProject("edited", "staged", "committed", "edited later")
	p := u.start(allowing(u.team(heldUp))...)
	role := u.inWorktree()

	role.awaitMarks(1) // the generator's command, whose changes are committed
	for _, name := range []string{"edited", "staged", "committed", "new"} {
		u.write(name, "mine")
	}
	u.git("add", "staged")
	u.git("commit", "-qm", "Mine", "committed")
	role.letThrough()

	role.awaitMarks(2) // the evaluator's command, whose changes are undone
	u.write("edited later", "mine")
	u.write("new later", "mine")
	role.letThrough()

	p.ends(0).says("1 of 1 features pass")
	for _, name := range []string{"edited", "staged", "committed", "new", "edited later", "new later"} {
		if text := u.read(name); text != "mine" {
			t.Errorf("the user's %s says %q", name, text)
		}
	}
	for command, want := range map[string]string{
		"log --format=%s":            "Feature 1: It is built\nMine\nPlan: A calculator\nStart",
		"show --format= --name-only": "agentlog-progress.txt\nbuilt\nfeature_list.json",
		"status -s edit* new* stag*": "M edited\n M \"edited later\"\nM  staged\n?? new\n?? \"new later\"",
		"branch --list agentlog*":    "",
	} {
		if got := u.git(strings.Fields(command)...); got != want {
			t.Errorf("git %s says\n%s", command, got)
		}
	}
	u.replaysExactly()
}

func TestATeamSaysHowToMergeWhatItCannotDeliver(t *testing.T) {
	u := newUser(t)
	u.startsProject("built")
	team := allowing(u.team(heldUp))
	p := u.start(team...)
	role := u.inWorktree()
	role.awaitMarks(1)
	u.write("built", "mine")
	role.letThrough()
	role.awaitMarks(2)
	role.letThrough()
	branch := u.git("branch", "--list", "agentlog*")
	p.ends(0).says("you have uncommitted changes to built", "git merge "+branch)
	if text := u.read("built"); text != "mine" {
		t.Errorf("the user's file says %q", text)
	}

	u.git("stash")
	u.git("merge", branch)
	u.run(0, team...)
	if text, left := u.read("built"), u.git("branch", "--list", "agentlog*"); text != "team" || left != "" {
		t.Errorf("the file says %q, and the branch %q is left", text, left)
	}
}

// killingGit stands in for git. It kills the agentlog that runs it, once after each different command that
// changes a ref or a checkout.
const killingGit = `#!/bin/sh
case " $* " in
*" update-ref "* | *" worktree add "* | *" merge "* | *" restore "* | *" --reset "* | *" init "*) ;;
*) exec %[1]q "$@" ;;
esac
tee %[2]q/input | %[1]q "$@" || exit
mkdir %[2]q/"$(echo "$*" | cat - %[2]q/input | cksum)" 2>/dev/null && kill -9 $PPID
exit 0
`

func TestATeamThatIsKilledAfterEachChangeToGitDeliversEachCommitOnce(t *testing.T) {
	u, bin := newUser(t), t.TempDir()
	check(os.WriteFile(filepath.Join(bin, "git"), fmt.Appendf(nil, killingGit, must(exec.LookPath("git")), bin), 0o700))
	u.write("notes", "mine")
	u.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	team, kills := append(allowing(u.team(calculatorTeam)), "--json"), 0
	for range 100 {
		p := u.start(team...)
		if p.Wait() == nil {
			break
		}
		switch p.ProcessState.ExitCode() {
		case -1:
			kills++
		case 4: // a step that has started three times waits for a person
			u.run(0, "resolve", decode[sessionStatus](outcome{T: t, stdout: p.stdout.String()}).ID, "--as", "not-done")
		default:
			t.Fatalf("%v after %d kills:\n%s", p.ProcessState, kills, p.stderr.String())
		}
	}
	u.expectCalculator()
	if left := u.git("branch", "--list", "agentlog*"); kills < 15 || left != "" || u.read("notes") != "mine" {
		t.Errorf("after %d kills, the branch %q is left and the user's file says %q", kills, left, u.read("notes"))
	}
}

func TestTeamRefusesWhatItCannotUse(t *testing.T) {
	u := newUser(t)
	team := allowing(u.team(calculatorTeam))
	u.run(2, append(team, "--attempts", "0")...).complains("at least 1")
	u.run(2, append(team, "--workspace", "nowhere")...).complains("nowhere")
	u.write("agent.yaml", "memory: project")
	u.run(2, append(team, "--agent", "agent.yaml")...).complains("has memory, which a team does not use")
	u.write("feature_list.json", "[\n{\"description\": \"a\"},\n]")
	u.run(1, team...).complains("feature_list.json cannot be taken up: line 3")
	if u.read("feature_list.json") != "[\n{\"description\": \"a\"},\n]" {
		t.Error("the list was overwritten")
	}
}
