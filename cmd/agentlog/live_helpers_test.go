//go:build unix

package main_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

var (
	say      = runtimetest.Say
	together = runtimetest.Together
)

func executes(command string) runtime.Reply {
	return runtimetest.Call("shell", string(must(json.Marshal(map[string]string{"command": command}))))
}

// blocked leaves a mark, and waits until the test lets it through.
var blocked = executes("echo ran >> marks; while [ ! -e through ]; do sleep 0.02; done; rm through")

func (u *user) awaitMarks(n int) {
	u.Helper()
	until(u.T, "the command to start", func() bool {
		marks, _ := os.ReadFile(u.path("marks"))
		return strings.Count(string(marks), "\n") >= n
	})
}

// letThrough also ends a command whose runtime was killed.
func (u *user) letThrough() {
	u.write("through", "")
	until(u.T, "the command to end", func() bool {
		_, err := os.Stat(u.path("through"))
		return err != nil
	})
}

// serve starts a strict scripted server, and returns the arguments that run a session named s against it.
func (u *user) serve(script modelserver.Script) (run []string, server *modelserver.Server) {
	server = modelserver.Start(u.T, script)
	u.Cleanup(func() {
		for _, request := range server.Requests() {
			if request.Rejected != "" {
				u.Errorf("request %d was rejected: %s", request.N, request.Rejected)
			}
		}
	})
	u.write("allow.yaml", "default: allow")
	return []string{"run", "--id", "s", "--model", "anthropic:scripted", "--base-url", server.URL, "Do it"}, server
}

func (u *user) scripted(replies ...runtime.Reply) []string {
	run, _ := u.serve(modelserver.Replies(replies...))
	return run
}

func allowing(run []string) []string { return append(run, "--policy", "allow.yaml") }

// sessionStatus spells out the JSON names that scripts rely on.
type sessionStatus struct {
	ID         string `json:"id"`
	Status     string `json:"status"`
	StopReason string `json:"stop_reason"`
	Turns      int    `json:"turns"`
	Pending    []struct {
		Call   string `json:"call"`
		Tool   string `json:"tool"`
		Reason string `json:"reason"`
	} `json:"pending"`
	Answer string `json:"answer"`
}

// stands runs a command with --json. want gives the expected status, any stop reason, and what is pending.
func (u *user) stands(code int, want string, args ...string) sessionStatus {
	u.Helper()
	s := decode[sessionStatus](u.run(code, append(slices.Clip(args), "--json")...))
	got := []string{s.Status, s.StopReason}
	for _, p := range s.Pending {
		got = append(got, p.Tool, p.Reason)
	}
	if got := strings.Join(strings.Fields(strings.Join(got, " ")), " "); got != want {
		u.Errorf("agentlog %s: the session is %q, want %q", args[0], got, want)
	}
	return s
}

func (u *user) replaysExactly() {
	u.Helper()
	u.run(0, "verify")
	u.run(0, "replay").says("replayed exactly")
}
