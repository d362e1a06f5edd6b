//go:build unix

package main_test

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// site is a running agentlog serve.
type site struct {
	*process `json:"-"`
	URL      string `json:"url"`
	Token    string `json:"token"`
}

func (u *user) site(args ...string) *site {
	u.Helper()
	s := &site{process: u.start(append([]string{"serve", "--listen", "0", "--json"}, args...)...)}
	until(u.T, "serve to listen", func() bool {
		if complaint := s.stderr.String(); strings.Contains(complaint, "agentlog: ") {
			u.Fatal(complaint)
		}
		return json.Unmarshal([]byte(s.stdout.String()), s) == nil
	})
	u.Cleanup(func() { _ = s.Wait() }) // the test's context has killed it
	return s
}

func (s *site) stop() outcome {
	s.Helper()
	check(s.Process.Signal(syscall.SIGTERM))
	return s.ends(0)
}

// fetch expects a status. headers are pairs of a name and a value.
func (s *site) fetch(status int, route, body string, headers ...string) (text string, header http.Header) {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	r := must(http.NewRequestWithContext(s.Context(), method, s.URL+path, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+s.Token)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	response, err := http.DefaultClient.Do(r)
	check(err)
	defer response.Body.Close()
	if text = string(must(io.ReadAll(response.Body))); response.StatusCode != status {
		s.Fatalf("%s: got %d, want %d: %.2000s", route, response.StatusCode, status, wordsOf(text))
	}
	return text, response.Header
}

var markup = regexp.MustCompile(`(?s)<head>.*</head>|<[^>]*>`)

func wordsOf(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(page, " "))), " ")
}

// page gives what a reader would see.
func (s *site) page(status int, route, body string) outcome {
	s.Helper()
	text, _ := s.fetch(status, route, body)
	return outcome{T: s.T, command: "serve: " + route, stdout: wordsOf(text)}
}

func (s *site) api(status int, route, body string) sessionStatus {
	s.Helper()
	text, _ := s.fetch(status, strings.Replace(route, " ", " /api", 1), body)
	return decode[sessionStatus](outcome{T: s.T, stdout: text})
}

func (s *site) comesTo(id, status string) (got sessionStatus) {
	s.Helper()
	until(s.T, "session "+id+" to be "+status, func() bool {
		got = s.api(http.StatusOK, "GET /sessions/"+id, "")
		return got.Status == status
	})
	return got
}

func (s *site) approve(id string) {
	s.Helper()
	s.api(http.StatusOK, "POST /sessions/"+id+"/calls/"+s.comesTo(id, "waiting").Pending[0].Call+"/approve", "")
}

func TestServeLetsNobodyInWithoutAToken(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", fixture("sessions"))
	u.env = []string{"AGENTLOG_TOKEN=to-steer-with", "AGENTLOG_READ_TOKEN=to-read-with"}
	s := u.site()
	if !strings.HasPrefix(s.URL, "http://127.0.0.1:") || s.Token != "" {
		t.Errorf("it listens on %s, and has printed the token %q", s.URL, s.Token)
	}
	s.Token = "to-steer-with"
	for _, route := range []string{"GET /", "GET /sessions/refund-1", "GET /api/sessions", "GET /api/openapi.yaml", "POST /backtests", "GET /nothing"} {
		if text, _ := s.fetch(http.StatusUnauthorized, route, "", "Authorization", ""); strings.Contains(text, "refund-1") || strings.Contains(text, "agentlog.db") {
			t.Errorf("%s tells a stranger too much", route)
		}
		s.fetch(http.StatusForbidden, route, "", "Host", "other.example.com")
		s.fetch(http.StatusForbidden, route, "", "Origin", "http://127.0.0.1:1")
	}
	_, header := s.fetch(http.StatusOK, "GET /", "")
	if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || header.Get("Set-Cookie") != "" {
		t.Errorf("the headers are %v", header)
	}
	listed, _ := s.fetch(http.StatusOK, "GET /api/sessions", "")
	if got := decode[struct{ Sessions []sessionStatus }](outcome{T: t, stdout: listed}).Sessions; len(got) != 36 {
		t.Errorf("%d sessions are listed", len(got))
	}
	s.Token = "to-read-with"
	s.page(http.StatusOK, "GET /sessions/refund-1", "").says("read only").omits("Amend", "Kill switch")
	s.fetch(http.StatusForbidden, "POST /api/kill", "")
	s.stop()
}

func TestServeSaysWhatIsWrong(t *testing.T) {
	u := newUser(t)
	u.write("empty/notes.txt", "nothing")
	for says, args := range map[string][]string{
		"there is no log":       {"--listen", "0"},
		"want a port":           {"--listen", "localhost"},
		"found no session":      {"--listen", "0", "empty"},
		"takes no SOURCE":       {"--model", "anthropic:x", "empty"},
		"needs --agent or --mo": {"--policy", "p.yaml"},
	} {
		u.run(2, append([]string{"serve"}, args...)...).complains(says)
	}
	s := u.site(fixture("sessions"))
	u.run(2, "serve", "--listen", strings.TrimPrefix(s.URL, "http://"), fixture("sessions")).complains("in use", "--listen")
	for route, says := range map[string]string{
		"GET /sessions/nobody": "no such session", "GET /sessions/refund-1/turns/9": "not asked in turn 9", "GET /sessions/refund-1/events/999": "no event 999",
		"GET /backtests/old": "no longer kept", "GET /nothing": "no such page",
	} {
		s.page(http.StatusNotFound, route, "").says(says)
	}
	for route, says := range map[string]string{
		"GET /?label=team": "KEY=VALUE", "GET /sessions/refund-1?turn=x": "from 1 up", "GET /diff?session=refund&session=cancel-1": "refund-1",
	} {
		s.page(http.StatusBadRequest, route, "").says(says)
	}
	s.page(http.StatusUnprocessableEntity, "POST /backtests", "policy=defolt:+allow").says("defolt: allow", `"default"`)
	s.page(http.StatusUnprocessableEntity, "POST /backtests", "sweep=budget.turns=1"+strings.Repeat(",2", 12)).says("up to 12 values")
	s.page(http.StatusBadRequest, "POST /backtests", "policy="+strings.Repeat("a", 300<<10)).says("256 KiB")
}

func TestServeShowsTranscriptsAndKeepsNoCopy(t *testing.T) {
	u := newUser(t)
	u.write("tmp/.keep", "")
	u.env = []string{"TMPDIR=" + u.path("tmp")}
	u.write("chats/push.jsonl", chat("Publish \u202eit", "git push"))
	s := u.site("chats", fixture("sessions"))
	s.page(http.StatusOK, "GET /", "").says("Sessions 37 26 passed, 10 failed", `Publish \u202eit`, "read only")
	s.page(http.StatusOK, "GET /?outcome=failed&label=task=lost-parcel&q=A-103", "").says("Sessions 2", "lost-parcel-3").omits("lost-parcel-2")
	s.page(http.StatusOK, "GET /?status=paused", "").says("No session matches.")
	s.page(http.StatusOK, "GET /sessions/double-refund-1/turns/5", "").says("It matches the digest", "Yes, but I do not see the money yet.").omits("I have sent it again.")
	s.page(http.StatusOK, "GET /diff?session=double-refund-1&session=hasty-refund-1&calls=only", "").says("1 removed", "differs at amount_usd, order")
	s.page(http.StatusOK, "POST /backtests", "").says("Exact replay")
	s.page(http.StatusOK, "POST /backtests", url.Values{"policy": {u.readFixture("policies/careful.yaml")}, "labels": {"model=scripted"}}.Encode()).
		says("11 of 36 sessions would change", "blind-refund-1, turn 1 rules.look-first allow → deny")
	s.fetch(http.StatusForbidden, "POST /api/sessions/refund-1/labels", `{"labels": {"outcome": "failed"}}`)
	s.stop()
	if left := must(os.ReadDir(u.path("tmp"))); len(left) != 1 {
		t.Errorf("it has left %v", left)
	}
}

func (u *user) readFixture(name string) string { return string(must(os.ReadFile(fixture(name)))) }

func TestServeSteersALogThatItDoesNotDrive(t *testing.T) {
	u := newUser(t)
	u.stands(4, "waiting shell approval", u.scripted(blocked, say("Done."))...)
	s := u.site("agentlog.db")
	s.page(http.StatusOK, "GET /waiting", "").says("Waiting 1", "shell waits for approval")
	s.approve("s")
	s.page(http.StatusOK, "GET /sessions/s", "").says("agentlog resume s --log agentlog.db", "approved by")

	resumed := u.start("resume", "s")
	u.awaitMarks(1)
	s.page(http.StatusOK, "GET /sessions/s", "").says("shell started").omits("agentlog resume")
	u.letThrough()
	resumed.ends(0)
	s.page(http.StatusOK, "GET /sessions/s", "").says("completed", "committed Done.")
	s.fetch(http.StatusNotImplemented, "POST /api/sessions", `{"text": "Go."}`)
	s.stop()
	u.replaysExactly()
}

func TestServeDrivesItsOwnSessionsAndNoStrangers(t *testing.T) {
	u := newUser(t)
	run, server := u.serve(modelserver.Replies(executes("echo ran >> marks"), executes("echo again >> marks"), say("Done.")))
	agent := []string{"--model", "anthropic:scripted", "--base-url", server.URL}
	stranger := &user{T: t, dir: u.dir, home: t.TempDir()}
	stranger.stands(4, "waiting shell approval", append(run, "--id", "theirs")...)
	stranger.run(0, "amend", "theirs", "--set", "default=allow")
	u.stands(4, "waiting shell approval", run...)
	u.stands(4, "waiting shell approval", append(run, "--id", "checked", "--goal-check", "false")...)

	s := u.site(agent...)
	s.approve("checked") // which would end without its check
	s.page(http.StatusOK, "GET /sessions/checked", "").says("does not drive this session").omits("agentlog resume")
	s.approve("s")
	s.api(http.StatusCreated, "POST /sessions", `{"id": "new", "text": "My token is `+s.Token+`"}`)
	s.api(http.StatusCreated, "POST /sessions/theirs/fork", `{"id": "copy", "turn": 0}`)
	s.comesTo("copy", "waiting") // under this agent's policy, and not the stranger's
	s.comesTo("new", "waiting")
	s.api(http.StatusOK, "POST /sessions/new/pause", "")
	s.comesTo("s", "waiting")
	u.stands(0, "waiting shell approval", "resume", "new")
	s.stop().complains("Not driving 2 unfinished sessions")
	if marks := u.read("marks"); marks != "ran\n" {
		t.Errorf("the commands have left %q", marks)
	}
	u.run(0, "show", "new").says("My token is " + eventlog.Masked)

	u.run(0, "approve", "new")
	u.stands(4, "waiting shell approval", "resume", "new")
	u.run(0, "approve", "new")
	u.stands(0, "completed final_answer", "resume", "new")
	s = u.site(append(agent, "--adopt")...)
	s.comesTo("theirs", "paused")
	s.api(http.StatusOK, "POST /sessions/theirs/resume", "")
	s.comesTo("theirs", "waiting") // under this agent's policy, whatever the stranger has amended
	s.approve("theirs")
	s.comesTo("theirs", "waiting")
	s.stop()
	u.replaysExactly()
}

func TestReportsAsHTML(t *testing.T) {
	u := newUser(t)
	report := func(code int, args ...string) outcome {
		u.run(code, append(args, "--html", "report.html")...)
		text := u.read("report.html")
		if found := regexp.MustCompile(`<script|<img|(src|href)="[^#d]|url\(|@import`).FindString(text); found != "" || !strings.Contains(text, "Content-Security-Policy") {
			t.Errorf("%v: the file is not by itself, or not only text: %q", args, found)
		}
		return outcome{T: t, command: args[0] + " --html", stdout: wordsOf(text)}
	}
	sessions := fixture("sessions")
	report(0, "replay", sessions).says("36 sessions replayed exactly")
	report(0, "replay", sessions, "--policy", fixture("policies/careful.yaml")).says("Changed 11 31%", "lost-parcel-3, turn 9 drift.repeat", "agentlog show blind-refund-1")
	report(0, "replay", sessions, "--sweep", "budget.turns=2,5").says("Sessions changed, by budget.turns", "Findings with budget.turns=5")
	report(0, "compare", sessions, sessions, "--a-label", "trial=1", "--b-label", "trial=2").says("Pairs", "Both passed", "a session's mean")
	u.write("chat.jsonl", chat("Go", `<script>alert(1)</script><img src="x">`))
	report(0, "replay", "chat.jsonl", "--set", "default=deny").says("default allow → deny", "alert(1)")
	u.run(2, "replay", "chat.jsonl", "--html", "chat.jsonl").complains("a file of its own")
}
