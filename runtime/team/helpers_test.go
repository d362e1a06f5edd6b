//go:build unix

package team_test

import (
	"context"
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

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/team"
)

func TestMain(m *testing.M) {
	check(os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull))
	state := must(os.MkdirTemp("", "state"))
	check(os.Setenv("XDG_STATE_HOME", state))
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		check(os.RemoveAll(state))
		os.Exit(code)
	}))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}

type script = []runtime.Reply

func calls(tool string, pairs ...string) runtime.Reply {
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	return runtimetest.Call(tool, string(must(json.Marshal(args))))
}

func runs(command string) runtime.Reply { return calls("shell", "command", command) }

func judges(passes bool, command string) runtime.Reply {
	return runtimetest.Call("submit_verdict", fmt.Sprintf(`{"passes": %t, "check": %q, "feedback": "So says %d bytes of check."}`, passes, command, len(command)))
}

// plans has a feature for each number. Feature N is that the file fN says ok.
func plans(extra string, numbers ...int) runtime.Reply {
	var features []string
	for _, n := range numbers {
		features = append(features, fmt.Sprintf(`{"description": "f%d is ok", "criteria": ["It says so"]}`, n))
	}
	return runtimetest.Call("submit_plan", `{`+extra+`"features": [`+strings.Join(features, ",")+`]}`)
}

// rig is a team with scripted models in a real folder, and a session named s. Every session must replay exactly when the test ends.
type rig struct {
	*testing.T
	team.Config
	log     eventlog.Log
	options []runtime.Option
	// scripts are by task, such as "Build feature 1", or with its count, "Build feature 1 #2". Any other task is done honestly.
	scripts map[string]script

	acts map[string]func()

	mu     sync.Mutex
	tasks  []string
	briefs map[string]string // by task, with its count
	taskOf map[string]string // by session and brief
	heard  []string          // every result that a role has been shown
}

func newRig(t *testing.T, features ...int) *rig {
	t.Parallel()
	r := &rig{T: t, scripts: map[string]script{"Plan": {plans("", features...)}}, briefs: map[string]string{}, acts: map[string]func(){}}
	r.Config = team.Config{Workspace: t.TempDir(), Policy: policy.MustParse("default: allow"), Model: runtimetest.ModelFunc(r.reply)}
	r.newLog()
	return r
}

func (r *rig) newLog() {
	log := logtest.Open(r.T)
	r.log, r.taskOf = log, map[string]string{}
	r.Cleanup(func() {
		ctx := context.Background()
		for stream, err := range log.Sessions(ctx) {
			id := must(stream, err).Session
			if result := replay.Exact(id, eventlog.Events(log.Read(ctx, id, 0))); result.Verdict != replay.Unchanged {
				r.Errorf("session %s does not replay exactly: %+v", id, result)
			}
		}
	})
}

var (
	assignment = regexp.MustCompile(`(?m)^((Build|Mend|Judge) feature (\d+)|Make the \w+ check)`)
	number     = regexp.MustCompile(`\d+`)
)

func (r *rig) reply(_ context.Context, request runtime.Request) (runtime.Reply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var (
		brief    string
		at, turn int
		last     eventlog.ToolResult
	)
	for i, m := range request.Messages {
		switch {
		case strings.Contains(m.Content.Text(), "Checked just now"):
			brief, at, turn = m.Content.Text(), i, 0
		case m.Role == eventlog.RoleAssistant:
			turn++
		case m.Role == eventlog.RoleTool:
			last = *m.Content[0].Result
		}
	}
	r.heard = append(r.heard, last.Content.Text())
	task := strings.Join(assignment.FindAllString(brief, -1), ", ")
	if task == "" {
		task = "Plan"
	}
	key := fmt.Sprint(request.Session, at)
	if r.taskOf[key] == "" {
		r.tasks = append(r.tasks, task)
		r.taskOf[key] = fmt.Sprint(task, " #", len(slices.DeleteFunc(slices.Clone(r.tasks), func(t string) bool { return t != task })))
		r.briefs[r.taskOf[key]] = brief
		if act := r.acts[r.taskOf[key]]; act != nil {
			act()
		}
	}
	steps := r.scriptFor(task, r.taskOf[key], last)
	return append(slices.Clip(steps), runtimetest.Say("Done."))[min(turn, len(steps))], nil
}

func (r *rig) scriptFor(task, counted string, last eventlog.ToolResult) (steps script) {
	for _, name := range []string{counted, task} {
		if steps, given := r.scripts[name]; given {
			return steps
		}
	}
	for _, n := range number.FindAllString(task, -1) {
		if command := "grep -q ok f" + n; strings.HasPrefix(task, "Judge") {
			return script{runs(command), judges(last.Outcome == eventlog.OutcomeOK, command)}
		}
		steps = append(steps, calls("write_file", "path", "f"+n, "content", "ok\n"))
	}
	return steps
}

// with lends use a runtime on a log, as one process would have it.
func (r *rig) with(log eventlog.Log, use func(*runtime.Runtime)) {
	crew := must(team.Open(log, r.Config))
	defer crew.Close()
	rt := must(runtime.Open(r.Context(), log, crew.Agent(), append(r.options, runtime.OnDemand())...))
	defer rt.Close()
	use(rt)
}

func (r *rig) send(text string, want eventlog.StopReason) (result runtime.Result) {
	r.Helper()
	r.with(r.log, func(rt *runtime.Runtime) { result = must(rt.Send(r.Context(), "s", text)) })
	if result.StopReason != want {
		r.Fatalf("it has ended with %+v after %q, want %s", result, r.tasks, want)
	}
	return result
}

func (r *rig) meetsGoal() runtime.Result {
	r.Helper()
	return r.send("The goal", eventlog.StopGoalMet)
}

func (r *rig) fallsShort() runtime.Result {
	r.Helper()
	return r.send("The goal", eventlog.StopGoalUnmet)
}

// expectTasks takes them as the first letter of each, with its numbers.
func (r *rig) expectTasks(want string) {
	r.Helper()
	var got []string
	for _, task := range r.tasks {
		got = append(got, task[:1]+strings.Join(number.FindAllString(task, -1), ""))
	}
	equal(r.T, "the tasks", strings.Join(got, " "), want)
}

func (r *rig) expectCommits(want ...string) {
	r.Helper()
	equal(r.T, "the commits", strings.Split(r.sh("git log --reverse --format=%s"), "\n"), want)
}

func (r *rig) told(parts ...string) {
	r.Helper()
	has(r.T, strings.Join(r.heard, "\n"), parts...)
}

func (r *rig) children() []projector.Summary {
	return must(projector.Descendants(r.Context(), r.log, "s", folded(must(projector.Load(r.Context(), r.log, "s"))).Children()))
}

// sh is the user at a shell.
func (r *rig) sh(command string) string {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), "bash", "-ec", command)
	cmd.Dir = r.Workspace
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=A User", "GIT_AUTHOR_EMAIL=user@example.com", "GIT_COMMITTER_NAME=A User", "GIT_COMMITTER_EMAIL=user@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Errorf("%s: %v\n%s", command, err, out)
	}
	return strings.TrimRight(string(out), "\n")
}

// worktree is the top of the team's worktree, as the user's git lists it.
func (r *rig) worktree() string {
	r.Helper()
	return r.sh("git worktree list --porcelain | sed -n 's/^worktree //p' | grep /teams/")
}

// expectTidy requires that the user has nothing left of the team but its commits.
func (r *rig) expectTidy() {
	r.Helper()
	equal(r.T, "what is left of the team", r.sh(`git worktree list | tail -n +2
		git for-each-ref 'refs/heads/agentlog*' refs/agentlog/base; git fsck --no-dangling`), "")
}

// before has the user act just before the first reply in a task, which is given with its count.
func (r *rig) before(task string, act func()) { r.acts[task] = act }

func (r *rig) write(name, content string) {
	check(os.WriteFile(filepath.Join(r.Workspace, name), []byte(content), 0o600))
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
