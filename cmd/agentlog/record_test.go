//go:build unix

package main_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// newRecordingUser has both base URLs set to a scripted server.
func newRecordingUser(t *testing.T) (*user, *modelserver.Server) {
	u := newUser(t)
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Reply: say("Done.")} })
	u.env = []string{"ANTHROPIC_BASE_URL=" + server.URL, "OPENAI_BASE_URL=" + server.URL + "/v1"}
	return u, server
}

// recorded is a program under agentlog record. It waits while the test asks the model in its place.
type recorded struct {
	*process
	base  string
	input io.WriteCloser
}

// record runs a program that prints its base URL, and runs a script once its input ends.
func (u *user) record(script string, flags ...string) *recorded {
	args := slices.Concat([]string{"record"}, flags, []string{"--", "sh", "-c", `echo "$ANTHROPIC_BASE_URL"; read -r line; ` + script})
	p := &recorded{process: &process{T: u.T, Cmd: u.command(args...)}}
	p.Stdout, p.Stderr, p.input = &p.stdout, &p.stderr, must(p.StdinPipe())
	check(p.Start())
	until(u.T, "the program to start", func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), "\n") })
	p.base = strings.TrimSpace(p.stdout.String())
	if p.base == "" {
		u.Fatal(p.stderr.String())
	}
	return p
}

func (p *recorded) finishes(code int) outcome {
	p.Helper()
	check(p.input.Close())
	return p.ends(code)
}

// askThrough streams one turn of a conversation, and returns as much of the response as came.
func askThrough(t *testing.T, base, goal string, turn int) string {
	messages := `{"role":"user","content":"` + goal + `"}` + strings.Repeat(`,{"role":"assistant","content":"Done."},{"role":"user","content":"More"}`, turn-1)
	body := `{"model":"scripted","max_tokens":99,"stream":true,"messages":[` + messages + `]}`
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, base+"/v1/messages", strings.NewReader(body)))
	request.Header.Set("Anthropic-Version", "2023-06-01")
	request.Header.Set("X-Api-Key", "made-up-key-1234")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	got, _ := io.ReadAll(response.Body)
	return string(got)
}

func (u *user) hasRecorded(sessions, turns int) {
	u.Helper()
	if got := decode[stats](u.run(0, "stats", "--json")); got.Sessions != sessions || got.Turns != turns {
		u.Errorf("the log has %d sessions and %d turns, want %d and %d", got.Sessions, got.Turns, sessions, turns)
	}
}

func TestRecordKeepsTheTrafficAndLeavesTheProgramAlone(t *testing.T) {
	u, _ := newRecordingUser(t)
	p := u.record(`echo "read $line"; echo complaint >&2; exit 7`, "--label", "ticket=4711")
	askThrough(t, p.base, "Tidy up", 1)
	askThrough(t, p.base, "Tidy up", 2)
	must(io.WriteString(p.input, "typed\n"))
	o := p.finishes(7).complains("complaint agentlog: recorded 1 session from 2 model requests agentlog show rec-")
	if o.stdout != p.base+"\nread typed\n" {
		t.Errorf("the output is %q", o.stdout)
	}
	u.hasRecorded(1, 2)
	u.run(0, "list", "--label", "ticket=4711").says("Tidy up")
	u.run(0, "verify")
}

func TestRecordExitsAsAShellWould(t *testing.T) {
	u, _ := newRecordingUser(t)
	u.write("plain", "")
	u.run(0, "record", "sh", "-c", "true").complains("no model request came", "Codex")
	u.run(128+9, "record", "--", "sh", "-c", "kill -9 $$")
	u.run(127, "record", "--", "no-such-program").complains("no-such-program")
	u.run(126, "record", "--", "./plain").complains("permission denied")
	u.run(2, "record").complains("needs a command")
	u.run(2, "record", "--policy", "", "--", "true").complains("--policy is empty")
	u.run(2, "record", "--listen", "0.0.0.0:0").complains("not on loopback")
	u.env = append(u.env, "OPENAI_BASE_URL=made-up-key-1234")
	if o := u.run(2, "record", "--", "true").complains("OPENAI_BASE_URL is not an http or https URL"); strings.Contains(o.stderr, "made-up") {
		t.Error(o.stderr)
	}
}

func TestRecordPassesSignalsOn(t *testing.T) {
	u, _ := newRecordingUser(t)
	for name, signal := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM} {
		p := &process{T: t, Cmd: u.command("record", "--", "sh", "-c", `trap "exit 5" `+name+`; echo ready; while :; do sleep 0.02; done`)}
		p.Stdout, p.Stderr, p.SysProcAttr = &p.stdout, &p.stderr, &syscall.SysProcAttr{Setsid: true} // It then has no terminal.
		check(p.Start())
		p.stdout.await(t, "ready")
		check(p.Process.Signal(signal))
		p.ends(5).complains("no model request came")
	}
}

func TestRecordLeavesTheTerminalAndCtrlCToTheProgram(t *testing.T) {
	u, _ := newRecordingUser(t)
	p := &process{T: t, Cmd: u.command("record", "--", "sh", "-c",
		`n=0; trap 'n=$((n+1)); echo caught' INT; trap 'exit $((10+n))' TERM; [ -t 0 ] && [ -t 1 ] && echo ready; while :; do sleep 0.02; done`)}
	terminal := must(pty.Start(p.Cmd))
	defer terminal.Close()
	go func() { _, _ = io.Copy(&p.stdout, terminal) }()
	p.stdout.await(t, "ready")
	must(terminal.WriteString("\x03"))
	p.stdout.await(t, "caught")
	check(p.Process.Signal(syscall.SIGTERM))
	p.ends(11)
}

func TestRecordKeepsLoopbackAwayFromAProxyAndPointsCodexAtItself(t *testing.T) {
	u, server := newRecordingUser(t)
	u.env = append(u.env, "http_proxy="+server.URL, "NO_PROXY=intranet", "OPENAI_API_BASE="+server.URL+"/old")
	u.write("codex", "#!/bin/sh\necho \"$* $no_proxy $NO_PROXY $OPENAI_API_BASE\"\n")
	check(os.Chmod(u.path("codex"), 0o700))
	u.run(0, "record", "--", "./codex", "exec").says(`-c openai_base_url="http://127.0.0.1:`,
		`/openai/v1" exec intranet,127.0.0.1 intranet,127.0.0.1 http://127.0.0.1:`, "/openai-api-base")

	u.write("settings/config.toml", `openai_base_url = "`+server.URL+`"`)
	u.env = append(u.env, "CODEX_HOME="+u.path("settings"), "OPENAI_BASE_URL=")
	u.run(2, "record", "--", "./codex", "exec").complains("config.toml sets openai_base_url")
}

func TestAStandingRecorderPrintsItsVariables(t *testing.T) {
	u, _ := newRecordingUser(t)
	p := u.start("record", "--listen", "0")
	p.stderr.await(t, "Recording at")
	p.stdout.await(t, "AGENTLOG_RECORDER")
	first, _, _ := strings.Cut(p.stdout.String(), "\n")
	base := strings.TrimPrefix(first, "export ANTHROPIC_BASE_URL=")
	askThrough(t, base, "Tidy up", 1)
	check(p.Process.Signal(syscall.SIGTERM))
	p.ends(0).complains("recorded 1 session")
	u.hasRecorded(1, 1)
}

// listen starts a standing listener, and returns it with its base URL for Messages.
func (u *user) listen() (*process, string) {
	p := u.start("record", "--listen", "0", "--json")
	p.stdout.await(u.T, "}\n}")
	var printed struct{ Variables map[string]string }
	check(json.Unmarshal([]byte(p.stdout.String()), &printed))
	return p, printed.Variables["ANTHROPIC_BASE_URL"]
}

func TestASessionThatAKilledRecorderLeftOpenCanBeCancelledOrPruned(t *testing.T) {
	u := newUser(t)
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: runtimetest.Call("look", "{}")}
	})
	u.env = []string{"ANTHROPIC_BASE_URL=" + server.URL}
	p, base := u.listen()
	askThrough(t, base, "Plan", 1)
	askThrough(t, base, "Review", 1)
	check(p.Process.Kill())
	p.ends(-1)

	const hint = "If its recorder was killed, agentlog cancel ends the session."
	open := decode[struct{ Sessions []struct{ ID string } }](u.run(0, "list", "--json")).Sessions
	u.run(0, "show", open[0].ID).says("running", hint)
	u.run(0, "cancel", open[0].ID)
	if o := u.run(0, "show", open[0].ID).says("stopped: cancelled"); strings.Contains(o.stdout, hint) {
		t.Error(o.stdout)
	}
	u.run(0, "prune", "--session", open[1].ID)
	u.hasRecorded(1, 1)
}

func TestAKilledRecorderLosesNoReplyThatItsClientHadWhole(t *testing.T) {
	u, _ := newRecordingUser(t)
	p, base := u.listen()

	const clients, killAt = 4, 15
	var (
		whole [clients]int
		total atomic.Int32
		all   sync.WaitGroup
	)
	for i := range clients {
		all.Go(func() {
			for strings.Contains(askThrough(t, base, fmt.Sprint("Task ", i), whole[i]+1), "message_stop") {
				if whole[i]++; total.Add(1) == killAt {
					check(p.Process.Kill())
				}
			}
		})
	}
	all.Wait()
	p.ends(-1)
	u.run(0, "verify")
	var turns [clients]int
	for _, session := range decode[struct {
		Sessions []struct {
			Goal  string
			Turns int
		}
	}](u.run(0, "list", "--json")).Sessions {
		turns[session.Goal[len("Task ")]-'0'] += session.Turns
	}
	for i := range clients {
		if turns[i] < whole[i] {
			t.Errorf("the clients had %v replies whole, and the log has %v", whole, turns)
		}
	}
}

func TestSeveralRecordersWriteToOneLog(t *testing.T) {
	u, _ := newRecordingUser(t)
	programs := []*recorded{u.record("true"), u.record("true"), u.record("true")}
	for turn := 1; len(programs) > 0; turn++ { // The recorder that started first ends first.
		var all sync.WaitGroup
		for _, p := range programs {
			all.Go(func() { askThrough(t, p.base, fmt.Sprint("Task ", p.Process.Pid), turn) })
		}
		all.Wait()
		programs[0].finishes(0).complains("recorded 1 session")
		programs = programs[1:]
	}
	u.hasRecorded(3, 1+2+3)
}

func TestNestedRecordersKeepAReplyOnceInEachLog(t *testing.T) {
	u, server := newRecordingUser(t)
	p := u.record("true", "--", binary, "record", "--log", "other.db", "--", binary, "record")
	askThrough(t, p.base, "Tidy up", 1)
	p.finishes(0).complains("--log other.db", "a recorder inside this one kept 1")
	u.hasRecorded(1, 1)
	u.run(0, "list", "other.db").says("Tidy up")
	for name := range server.Requests()[0].Header {
		if strings.HasPrefix(name, "Agentlog") {
			t.Errorf("the server got the header %s", name)
		}
	}
}

func TestARecordedProgramIsHeldByItsBudgetAndCannotLiftTheKillSwitch(t *testing.T) {
	u, server := newRecordingUser(t)
	p := u.record(binary+" kill --lift", "--set", "budget.turns=1")
	askThrough(t, p.base, "First", 1)
	overBudget := askThrough(t, p.base, "First", 2)
	u.run(0, "kill")
	killed := askThrough(t, p.base, "Second", 1)
	if !strings.Contains(overBudget, "agentlog_refused") || !strings.Contains(killed, "kill switch") || len(server.Requests()) != 1 {
		t.Errorf("got %s and %s, and the server %d requests", overBudget, killed, len(server.Requests()))
	}
	p.finishes(2).complains("refused a request", "may not steer its own log", "refused 2")
}

func TestRecordSaysWhenItCouldNotRecord(t *testing.T) {
	u := newUser(t)
	server := modelserver.Start(t, func(modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: say("Done."), Header: http.Header{"Content-Encoding": {"br"}}}
	})
	u.env = []string{"ANTHROPIC_BASE_URL=" + server.URL, "OPENAI_BASE_URL=" + server.URL}
	p := u.record("true")
	if got := askThrough(t, p.base, "Tidy up", 1); !strings.Contains(got, "message_stop") {
		t.Errorf("the program got %q", got)
	}
	p.finishes(2).complains("could not record a request", "1 of 1 model requests could not be recorded")
}

func TestABudgetHoldsForTheWholeRunOfAProgram(t *testing.T) {
	u, server := newRecordingUser(t)
	p := u.record("true", "--set", "budget.turns=1")
	askThrough(t, p.base, "First", 1)
	if got := askThrough(t, p.base, "Second", 1); !strings.Contains(got, "whole run") || len(server.Requests()) != 1 {
		t.Errorf("got %s, and the server %d requests", got, len(server.Requests()))
	}
	p.finishes(0)
}

func TestTheKillSwitchStopsAProgramThatHasNoPolicy(t *testing.T) {
	u, _ := newRecordingUser(t)
	p := u.record("true")
	askThrough(t, p.base, "First", 1)
	u.run(0, "kill")
	until(t, "a refusal", func() bool { return strings.Contains(askThrough(t, p.base, "Second", 1), "kill switch") })
	p.finishes(0).complains("refused a request")
}

func TestAListenerThatGotNoRequestSaysOnlyThat(t *testing.T) {
	u, _ := newRecordingUser(t)
	p := u.start("record", "--listen", "0")
	p.stderr.await(t, "Recording at")
	check(p.Process.Signal(syscall.SIGTERM))
	p.ends(0).complains("no request came, so nothing was recorded")
}
