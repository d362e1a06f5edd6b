//go:build unix

package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// withKeys gives the user the providers' keys, and one for a router.
func (u *user) withKeys(more ...string) {
	u.env = append([]string{
		"ANTHROPIC_API_KEY=key-of-provider", "OPENAI_API_KEY=key-of-provider", "OPENAI_ORG_ID=key-of-organization", "ROUTER=key-of-router",
	}, more...)
}

// talkative is a scripted server that always answers.
func talkative(t *testing.T) *modelserver.Server {
	return modelserver.Start(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Reply: say("Hello.")} })
}

// expectKeys checks which keys the server's latest request had.
func (u *user) expectKeys(server *modelserver.Server, want string) {
	u.Helper()
	requests := server.Requests()
	header := fmt.Sprint(requests[len(requests)-1].Header)
	var got []string
	for _, owner := range []string{"provider", "organization", "router"} {
		if strings.Contains(header, "key-of-"+owner) {
			got = append(got, owner)
		}
	}
	if strings.Join(got, " ") != want {
		u.Errorf("the server got the keys of %q, want %q", got, want)
	}
}

func TestAKeyGoesToABaseURLOnlyIfItIsNamed(t *testing.T) {
	u, server := newUser(t), talkative(t)
	u.withKeys()
	for _, model := range []string{"anthropic:scripted", "openai:scripted", "openai-chat:scripted"} {
		run := []string{"run", "--model", model, "--base-url", server.URL, "Hello"}
		u.run(0, run...)
		u.expectKeys(server, "")
		u.run(0, append(run, "--key-env", "ROUTER")...)
		u.expectKeys(server, "router")
	}
	run := []string{"run", "--model", "openai:scripted", "--base-url", server.URL, "Hello", "--key-env"}
	u.run(0, append(run, "OPENAI_API_KEY")...)
	u.expectKeys(server, "provider organization")
	if o := u.run(2, append(run, "sk-pasted-by-mistake")...).complains("--key-env"); strings.Contains(o.stderr, "sk-pasted") {
		t.Errorf("the error repeats what may be a key: %s", o.stderr)
	}
}

func TestA401SaysThatTheKeyWasKeptBack(t *testing.T) {
	u := newUser(t)
	u.withKeys()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"message":"No key."}}`, http.StatusUnauthorized)
	}))
	defer server.Close()
	out, err := u.command("run", "--model", "anthropic:scripted", "--base-url", server.URL, "Hello").CombinedOutput()
	if err == nil {
		t.Error("the run succeeded")
	}
	outcome{T: t, command: "run", stdout: string(out)}.says("401", "ANTHROPIC_API_KEY was not sent", "--key-env")
}

func TestASessionsKeyStaysWithItsServer(t *testing.T) {
	u, first, second := newUser(t), talkative(t), talkative(t)
	goOn := func(id string, flags ...string) {
		u.run(0, "send", id, "More")
		u.run(0, append([]string{"resume", id}, flags...)...)
	}
	u.withKeys("ANTHROPIC_BASE_URL=" + first.URL)
	u.run(0, "run", "--id", "e", "--model", "anthropic:scripted", "Hello")
	u.expectKeys(first, "provider")
	u.withKeys()
	goOn("e")
	u.expectKeys(first, "")

	u.run(0, "run", "--id", "s", "--model", "anthropic:scripted", "--base-url", first.URL, "--key-env", "ROUTER", "Hello")
	goOn("s", "--base-url", first.URL+"/v1")
	u.expectKeys(first, "router")
	u.run(0, "fork", "s", "--at", "0", "--base-url", second.URL, "--key-env", "ROUTER")
	u.expectKeys(second, "router")
	goOn("s", "--base-url", second.URL)
	u.expectKeys(second, "")
}

func TestAChildsKeyDoesNotFollowTheAgentToAnotherServer(t *testing.T) {
	u := newUser(t)
	u.withKeys()
	server := modelserver.Start(t, modelserver.Replies(runtimetest.Call("helper", `{"task":"Help"}`), say("Done.")))
	u.write("allow.yaml", "default: allow")
	u.write("agent.yaml", "model: anthropic:scripted\nbase_url: "+talkative(t).URL+
		"\nagents: [{name: helper, description: Helps., key_env: ROUTER}]")
	u.run(0, "run", "--agent", "agent.yaml", "--policy", "allow.yaml", "--base-url", server.URL, "Hello")
	if requests := server.Requests(); len(requests) < 3 || strings.Contains(fmt.Sprint(requests), "key-of-") {
		t.Errorf("the child was not asked, or a key was sent: %v", requests)
	}
}

func TestAReplaysKeyGoesOnlyToItsOwnServer(t *testing.T) {
	u, candidate, baseline := newUser(t), talkative(t), talkative(t)
	u.withKeys()
	replay := []string{
		"replay", fixture("sessions/refund-1.jsonl"), "--model", "openai-chat:new", "--base-url", candidate.URL, "--key-env", "ROUTER",
		"--baseline", "openai-chat:old",
	}
	u.run(0, append(replay, "--baseline-url", baseline.URL)...)
	u.expectKeys(candidate, "router")
	u.expectKeys(baseline, "")
	u.run(0, append(replay, "--baseline-url", baseline.URL, "--baseline-key-env", "OPENAI_API_KEY")...)
	u.expectKeys(baseline, "provider organization")
}

func TestACallThatAStreamRepeatsRunsOnce(t *testing.T) {
	u := newUser(t)
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body := []byte(`{"choices":[{"message":{"content":"Done."},"finish_reason":"stop"}]}`)
		if asked.Add(1) == 1 {
			body = must(os.ReadFile("testdata/repeated-call.sse"))
		}
		_, _ = w.Write(body)
	}))
	defer server.Close()
	u.write("allow.yaml", "default: allow")
	u.run(0, "run", "--model", "openai-chat:scripted", "--base-url", server.URL, "--policy", "allow.yaml", "Do it")
	if got := u.read("out.txt"); got != "one\n" {
		t.Errorf("the command wrote %q", got)
	}
	u.replaysExactly()
}
