//go:build linux || darwin

package main_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

// gated starts a run whose session makes two calls. Each leaves a mark, and then waits for the file ID-1 or ID-2.
func (u *user) gated(id string) []string {
	gate := func(name string) string {
		return fmt.Sprintf("echo %s >> marks; while [ ! -e %[1]s ]; do sleep 0.05; done", name)
	}
	run := allowing(u.scripted(executes(gate(id+"-1")), executes(gate(id+"-2")), say("Done.")))
	run[slices.Index(run, "--id")+1] = id
	return run
}

func (u *user) ranEachOnce(want int) {
	u.Helper()
	marks := slices.Sorted(strings.FieldsSeq(u.read("marks")))
	if len(marks) != want || len(slices.Compact(slices.Clone(marks))) != want {
		u.Errorf("the calls that ran are %v, want %d different ones", marks, want)
	}
}

func TestSixRunsAtOnceShareTheDefaultLog(t *testing.T) {
	u := newUser(t)
	u.defaultLog = true
	var commands [][]string
	for i := range 6 {
		commands = append(commands, u.gated(fmt.Sprint("s", i)))
	}
	var runs []*process
	for _, command := range commands {
		runs = append(runs, u.start(command...))
	}
	for call := 1; call <= 2; call++ {
		u.awaitMarks(6 * call)
		for i := range runs {
			u.write(fmt.Sprint("s", i, "-", call), "")
		}
	}
	for _, run := range runs {
		run.ends(0).says("Done.")
	}
	u.ranEachOnce(12)
	u.replaysExactly()
}

func TestRunsGoOnWhenTheHolderIsKilledOrExits(t *testing.T) {
	u := newUser(t)
	u.run(0, u.scripted(say("Done."))...)
	a, b, c := u.gated("a"), u.gated("b"), u.gated("c")
	holder := u.start(a...)
	u.awaitMarks(1)
	second := u.start(b...)
	u.awaitMarks(2)
	check(holder.Process.Kill())
	holder.ends(-1)
	u.write("a-1", "")
	u.write("b-1", "")
	u.awaitMarks(3) // The second run has taken the file over.
	u.run(2, "resume", "b").complains("busy", fmt.Sprint("process ", second.Process.Pid))
	third := u.start(c...)
	u.awaitMarks(4)
	u.run(0, "prune", "--session", "s") // The holder puts a new file in place, which the third run later takes over.
	u.write("b-2", "")
	second.ends(0)
	u.run(2, "resume", "c").complains("busy", fmt.Sprint("process ", third.Process.Pid))
	u.stands(4, "waiting shell in_doubt", "resume", "a")
	u.stands(0, "running", "show", "c")
	u.write("c-1", "")
	u.write("c-2", "")
	third.ends(0)
	u.ranEachOnce(5)
	u.replaysExactly()
}

func TestOneOfTwoResumesIsRefused(t *testing.T) {
	u := newUser(t)
	u.stands(4, "waiting shell approval", u.scripted(blocked, say("Done."))...)
	u.run(0, "approve", "s")
	resumes := []*process{u.start("resume", "s"), u.start("resume", "s")}
	u.awaitMarks(1)
	refused := -1
	until(t, "a refusal", func() bool {
		refused = slices.IndexFunc(resumes, func(p *process) bool { return strings.Contains(p.stderr.String(), "busy") })
		return refused >= 0
	})
	resumes[refused].ends(2).complains(fmt.Sprint("process ", resumes[1-refused].Process.Pid))
	u.letThrough()
	resumes[1-refused].ends(0)
	u.ranEachOnce(1)
}

func TestARunBesideAProgramCannotSteerAndObeysTheKillSwitch(t *testing.T) {
	u := newUser(t)
	service := must(eventlog.Open(u.path("agentlog.db")))
	defer service.Close()
	steers := executes(fmt.Sprintf("%s send s --log %s hello 2> refusal", binary, u.path("agentlog.db")))
	running := u.start(allowing(u.scripted(steers, blocked, say("Done.")))...)
	u.awaitMarks(1)
	if refusal := u.read("refusal"); !strings.Contains(refusal, "may not steer") {
		t.Errorf("the agent's own command was told %q", refusal)
	}
	u.run(0, "kill")
	running.ends(1).complains("stopped: killed")
	u.replaysExactly()
}
