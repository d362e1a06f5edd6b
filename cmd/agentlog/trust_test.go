//go:build unix

package main_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func (u *user) expectMissing(name string) {
	u.Helper()
	if _, err := os.Stat(u.path(name)); err == nil {
		u.Fatalf("%s was made", name)
	}
}

func TestSomeoneElsesLogChoosesNothing(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(executes("touch marks"), say("Done.")))
	u.run(4, run...)
	u.run(0, "approve", "s")
	u.home = t.TempDir()
	for _, args := range [][]string{{"resume", "s"}, {"fork", "s", "--at", "0"}} {
		u.run(2, args...).complains(server.URL, u.dir, "touch marks", "--base-url (or --model) and --workspace")
	}
	if u.expectMissing("marks"); len(server.Requests()) != 1 {
		t.Fatal("the model was asked")
	}
	u.run(0, "init", "mine")
	u.stands(4, "waiting shell approval", "resume", "s", "--base-url", server.URL, "--workspace", "mine", "--policy", "mine/policy.yaml")
	u.run(0, "approve", "s")
	u.stands(0, "completed final_answer", "resume", "s")
	u.read("mine/marks")
	u.replaysExactly()
}

func TestACopyIsOnesOwnOnlyAsOneLeftIt(t *testing.T) {
	u := newUser(t)
	u.run(4, u.scripted(executes("touch marks"), say("Done."))...)
	u.write("moved.db", u.read("agentlog.db"))
	u.write("returned.db", u.read("agentlog.db"))
	stranger := &user{T: t, dir: u.dir, home: t.TempDir()}
	stranger.run(0, "approve", "s", "--log", "returned.db", "--args", `{"command":"touch theirs"}`)
	u.run(2, "resume", "s", "--log", "returned.db").complains("touch theirs", "has changed in a copy")
	u.expectMissing("theirs")
	u.run(0, "approve", "s", "--log", "moved.db")
	u.stands(0, "completed final_answer", "resume", "s", "--log", "moved.db")
}

func TestAForkDoesNotGiveTheShellAnotherAgentsPolicy(t *testing.T) {
	u := newUser(t)
	_, server := u.serve(func(modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: executes("touch marks")}
	})
	u.run(0, "import", fixture("sessions/lost-parcel-2.jsonl"))
	u.stands(4, "waiting shell approval", "fork", "lost-parcel-2", "--at", "1", "--model", "openai:scripted", "--base-url", server.URL, "--id", "f")
	u.stands(4, "waiting shell approval", "fork", "f", "--at", "0")
	u.replaysExactly()
}

func TestSettingsStayUntilTheyAreChanged(t *testing.T) {
	u := newUser(t)
	_, server := u.serve(modelserver.Replies(executes("touch marks"), executes("touch denied"), say("Done.")))
	u.write("agent.yaml", "model: openai:scripted\npolicy: ask.yaml")
	u.write("ask.yaml", "default: ask")
	u.write("second/keep", "")
	u.env = []string{"OPENAI_BASE_URL=" + server.URL}
	u.run(4, "run", "--id", "s", "--agent", "agent.yaml", "Do it")
	u.env = []string{"HTTPS_PROXY=" + server.URL} // so that a request for the provider's own endpoint could not leave
	u.run(4, "resume", "s", "--workspace", "second")
	u.run(0, "approve", "s")
	u.run(0, "amend", "s", "--set", `rules.no={when: command.contains("denied"), then: deny}`)
	u.stands(0, "completed final_answer", "resume", "s", "--agent", "agent.yaml")
	u.read("second/marks")
	u.expectMissing("second/denied")
}

func TestACallIsShownAsItWouldRun(t *testing.T) {
	u := newUser(t)
	u.run(4, u.scripted(executes("echo a \\\r\necho \\ \necho \u00a0#; touch x"+strings.Repeat("\n", 200)+"ls"))...).
		complains(`command: echo a \\r echo \\x20 echo \u00a0#; touch x [200 line breaks] ls`)
}

func TestARunOutlivesItsReaderAndAHangupThatIsIgnored(t *testing.T) {
	u := newUser(t)
	cmd := u.command(allowing(u.scripted(blocked, say("Done.")))...)
	cmd.Path, cmd.Args = must(exec.LookPath("sh")), append([]string{"sh", "-c", `trap "" HUP; exec "$0" "$@"`}, cmd.Args...)
	reader := must(cmd.StderrPipe())
	check(cmd.Start())
	u.awaitMarks(1)
	check(errors.Join(reader.Close(), cmd.Process.Signal(syscall.SIGHUP)))
	u.letThrough()
	check(cmd.Wait())
}

func TestAnAgentFilesPolicyAppliesWhenItHasChanged(t *testing.T) {
	u := newUser(t)
	run := u.scripted(executes("true"), say("One."), executes("touch marks"), say("Two."), executes("touch marks"), say("Three."))
	u.write("agent.yaml", "policy: rules.yaml")
	u.write("rules.yaml", "default: ask")
	u.run(4, append(run, "--agent", "agent.yaml")...)
	u.write("rules.yaml", "default: allow")
	u.run(0, "resume", "s", "--agent", "agent.yaml")
	u.run(0, "amend", "s", "--set", "default=deny")
	u.run(0, "send", "s", "More")
	u.run(0, "resume", "s", "--agent", "agent.yaml")
	u.write("rules.yaml", "default: ask")
	u.run(0, "send", "s", "More")
	u.stands(0, "completed final_answer", "resume", "s", "--agent", "agent.yaml") // the amendment is made again
	u.expectMissing("marks")
}

func TestAnEndpointThatIsKeptKeepsItsKey(t *testing.T) {
	u := newUser(t)
	u.env = []string{"ANTHROPIC_API_KEY=the-providers", "ROUTER_KEY=the-routers"}
	u.write("first.yaml", "key_env: ROUTER_KEY")
	u.write("second.yaml", "model: anthropic:scripted-2")
	run, server := u.serve(modelserver.Replies(say("One."), say("Two.")))
	u.run(0, append(run, "--agent", "first.yaml")...)
	u.run(0, "send", "s", "More")
	u.run(0, "resume", "s", "--agent", "second.yaml")
	if key := server.Requests()[1].Header.Get("X-Api-Key"); key != "the-routers" {
		t.Errorf("it was sent %q", key)
	}
}

func TestResumingDoesNotMakeASendersPolicyOnesOwn(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(executes("true"), say("Done.")))
	u.run(0, allowing(run)...)
	u.home = t.TempDir()
	u.run(0, "resume", "s", "--base-url", server.URL, "--workspace", ".")
	u.stands(4, "waiting shell approval", "fork", "s", "--at", "0")
}
