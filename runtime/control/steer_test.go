package control_test

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func (s *service) answer(id, how, body string) (route string) {
	s.Helper()
	route = "/sessions/" + id + "/calls/" + url.PathEscape(s.comesTo(id, projector.StatusWaiting).Pending[0].Call)
	s.post(route+"/"+how, body)
	return route
}

func TestCallsAreAnswered(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(1), pays(10), script.Call("lose", "{}"), pays(100), pays(1000), script.Using(70, 7, script.Say("Paid."))))
	s.start("s")
	held := "POST /sessions/s/calls/" + s.comesTo("s", projector.StatusWaiting).Pending[0].Call + "/approve"
	s.refuses(http.StatusBadRequest, "invalid", "not a valid JSON object", held, `{"args": null}`)
	s.call(http.StatusOK, "POST /kill", "")
	s.refuses(http.StatusConflict, "killed", "still waits", held, "")
	s.call(http.StatusOK, "POST /kill/lift", "")
	first := s.answer("s", "approve", `{"args": {"n": 2}, "why": "It was `+secret+`."}`)
	s.answer("s", "deny", `{"why": "Too much."}`)
	s.answer("s", "approve", "")
	s.answer("s", "resolve", `{"as": "not-done"}`)
	s.answer("s", "approve", `{"for_session": true}`)
	done := s.comesTo("s", projector.StatusCompleted)
	equal(t, "paid", s.paid.Load(), 1102)
	equal(t, "answer", *done.Answer, "Paid.")
	equal(t, "use", []int{done.Total.Turns, done.Total.ToolCalls, int(*done.Total.InputTokens), done.Total.TurnsWithoutUsage}, []int{6, 5, 70, 5})
	equal(t, "author", recorded[*eventlog.ApprovalGiven](s, "s")[0].Author, eventlog.Author{By: "kim", Why: "It was " + eventlog.Masked + "."})
	equal(t, "resolved", recorded[*eventlog.DoubtResolved](s, "s")[0].Outcome, eventlog.OutcomeNotRun)
	equal(t, "standing", len(decode[document.Checkpoint](s.call(http.StatusOK, "GET /sessions/s/checkpoint", "")).Grants), 1)

	equal(t, "after the same answer again", s.post(first+"/approve", `{"args": {"n": 2}}`).Seq, done.Seq)
	s.refuses(http.StatusConflict, "not_pending", "kim approved this call with other arguments", "POST "+first+"/deny", "")
}

func TestASessionIsSteeredFromAnotherProcess(t *testing.T) {
	s := newService(t, "default: allow\nbudget: {turns: 1}\ndrift: {repeat: {count: 2, then: [stop]}}", script.Script(pays(1), pays(1), pays(1), script.Say("Done."), pays(5)))
	s.start("a/b")
	attached := must(eventlog.Attach(s.path))
	defer attached.Close()
	s.mount(control.Config{Log: attached, Authorize: tokens})
	const id = "a%2Fb"
	s.comesTo(id, projector.StatusStopped)
	s.refuses(http.StatusConflict, "ended", "amend its budget", "POST /sessions/"+id+"/messages", `{"text": "More."}`)
	s.post("/sessions/"+id+"/amend", `{"without": ["drift.repeat"], "set": {"budget.turns": 9, "rules.big": {"then": "ask"}, "rules.big.when": "args.n > 4"}}`)
	s.post("/sessions/"+id+"/resume", "")
	s.comesTo(id, projector.StatusCompleted)

	s.post("/sessions/"+id+"/pause", `{"why": "Lunch."}`)
	for range 2 {
		s.call(http.StatusOK, "POST /sessions/"+id+"/messages", `{"text": "More."}`, "Idempotency-Key", "1")
	}
	s.comesTo(id, projector.StatusPaused)
	s.post("/sessions/"+id+"/resume", "{}")
	s.comesTo(id, projector.StatusWaiting)
	equal(t, "stop", *s.post("/sessions/"+id+"/cancel", "").StopReason, eventlog.StopCancelled)
	equal(t, "outcome", s.post("/sessions/"+id+"/labels", `{"labels": {"outcome": "failed"}}`).Outcome, projector.Failed)
	equal(t, "paid, and messages", []int{int(s.paid.Load()), len(recorded[*eventlog.UserSpoke](s, "a/b"))}, []int{3, 2})

	s.refuses(http.StatusNotImplemented, "no_agent", "no agent", "POST /sessions", `{"text": "Go."}`)
	s.refuses(http.StatusNotImplemented, "no_agent", "no agent", "POST /sessions/"+id+"/fork", `{"turn": 1}`)
}

func TestStartingAndForkingAreSafeToRetry(t *testing.T) {
	s := newService(t, "default: allow", script.Script(pays(1), pays(10), script.Say("Done.")))
	twice := func(route, body, key string) state {
		first := decode[state](s.call(http.StatusCreated, route, body, "Idempotency-Key", key))
		equal(t, "id", decode[state](s.call(http.StatusOK, route, body, "Idempotency-Key", key)).ID, first.ID)
		return s.comesTo(first.ID, projector.StatusCompleted)
	}
	parent := twice("POST /sessions", `{"text": "Go.", "goal": "Pay.", "criteria": ["Paid."], "constraints": ["Gently."], "labels": {"team": "a"}}`, "k")
	fork := twice("POST /sessions/"+parent.ID+"/fork", `{"turn": 1}`, "k")
	equal(t, "paid", s.paid.Load(), 21)
	equal(t, "the fork", []string{*fork.ForkOf, fork.Goal, fork.Labels["team"]}, []string{parent.ID, "Pay.", "a"})

	s.refuses(http.StatusConflict, "exists", "already", "POST /sessions", `{"text": "Go.", "id": "`+fork.ID+`"}`)
	s.refuses(http.StatusBadRequest, "invalid", "0 to 3", "POST /sessions/"+parent.ID+"/fork", `{"turn": 9}`)
	s.refuses(http.StatusBadRequest, "invalid", "the turn", "POST /sessions/"+parent.ID+"/fork", `{}`)
}

func TestOfRacingStartsOneWinsAndRacingRetriesAllSucceed(t *testing.T) {
	s := newService(t, "default: allow", script.Script(script.Say("Hi.")))
	race := func(route, body string, key func(int) string) (taken int) {
		statuses := make(chan int)
		for i := range 8 {
			go func() {
				response, err := s.server.Client().Do(s.request(route, body, "Idempotency-Key", key(i)))
				check(cmp.Or(err, response.Body.Close()))
				statuses <- response.StatusCode
			}()
		}
		for range 8 {
			if status := <-statuses; status < 300 {
				taken++
			} else if status != http.StatusConflict {
				t.Errorf("%s: %d", route, status)
			}
		}
		return taken
	}
	same := func(int) string { return "k" }
	equal(t, "starts", race("POST /sessions", `{"id": "s", "text": "Go."}`, strconv.Itoa), 1)
	equal(t, "retries", race("POST /sessions", `{"id": "t", "text": "Go."}`, same), 8)
	equal(t, "forks", race("POST /sessions/s/fork", `{"turn": 0}`, same), 8)
	equal(t, "sessions and messages", []int{len(s.ids("")), len(recorded[*eventlog.UserSpoke](s, "s")), len(recorded[*eventlog.UserSpoke](s, "t"))}, []int{3, 1, 1})
}

func TestAnAmendmentCanAskNotToUndoAnother(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(1)))
	s.start("s")
	seen := strconv.Quote(decode[document.Checkpoint](s.call(http.StatusOK, "GET /sessions/s/checkpoint", "")).Policy)
	s.post("/sessions/s/amend", `{"policy": "default: deny", "expects": `+seen+`}`)
	s.refuses(http.StatusConflict, "changed", "meanwhile", "POST /sessions/s/amend", `{"policy": "default: allow", "expects": `+seen+`}`)
}

func TestTheKillSwitch(t *testing.T) {
	s := newService(t, "default: allow", script.Script(pays(1), script.Say("Done.")))
	s.call(http.StatusOK, "POST /kill", `{"why": "Fraud."}`)
	equal(t, "switch", string(s.call(http.StatusOK, "GET /kill", "")), `{"killed":true,"by":"kim","why":"Fraud."}`+"\n")
	s.start("s")
	equal(t, "stop", *s.comesTo("s", projector.StatusStopped).StopReason, eventlog.StopKilled)
	equal(t, "paid", s.paid.Load(), 0)
	equal(t, "listed", s.ids(""), []string{"s"})
	s.refuses(http.StatusNotFound, "not_found", "no such session", "GET /sessions/"+eventlog.SystemPrefix+"kill-switch", "")

	s.call(http.StatusOK, "POST /kill/lift", "")
	s.post("/sessions/s/resume", "")
	s.comesTo("s", projector.StatusCompleted)
}

func TestBadRequestsAreToldWhyAndRecordNothing(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(1)))
	s.start("s")
	before := s.comesTo("s", projector.StatusWaiting)
	call := "POST /sessions/s/calls/" + url.PathEscape(before.Pending[0].Call)
	for _, c := range []struct{ route, body, says string }{
		{call + "/approve", `{"arguments": {}}`, `the field "arguments"`},
		{call + "/approve", `{"by": "the boss"}`, `the field "by"`},
		{call + "/approve", `{"args": {"n": "all"}}`, "cannot be edited so"},
		{call + "/approve", `{"for_session": "yes"}`, `"/for_session" is of the wrong type`},
		{call + "/approve", `{"why": "a", "why": "b"}`, "not JSON"},
		{call + "/approve", `{} {}`, "not JSON"},
		{call + "/approve", `[]`, "a JSON object"},
		{call + "/approve?for_session=true", ``, `the parameter "for_session"`},
		{call + "/resolve", `{"as": "ok"}`, "done, not-done or unknown"},
		{"POST /sessions/s/messages", `{"text": " "}`, "needs a text"},
		{"POST /sessions/s/amend", `{}`, "needs policy"},
		{"POST /sessions/s/amend", `{"policy": "defolt: ask"}`, "default"},
		{"POST /sessions/s/amend", `{"set": {"budget.turns": "many"}}`, "budget.turns"},
		{"POST /sessions/s/labels", `{"labels": {"outcome": "fine"}}`, "passed, failed or unknown"},
		{"POST /sessions", `{"text": "Go.", "id": "a b"}`, "without spaces"},
		{"GET /sessions?statsu=waiting", ``, `the parameter "statsu"`},
		{"GET /sessions?status=done", ``, "want one of"},
		{"GET /sessions?label=team", ``, "KEY=VALUE"},
		{"GET /sessions?limit=0", ``, "from 1 to 1000"},
		{"GET /sessions?after=nobody", ``, "no session"},
		{"GET /sessions?q=%zz", ``, "cannot be read"},
		{"GET /sessions/s/events?after=999", ``, "want a number from 0 to"},
	} {
		s.refuses(http.StatusBadRequest, "invalid", c.says, c.route, c.body)
	}
	s.refuses(http.StatusRequestEntityTooLarge, "too_large", "4096 KiB", "POST /sessions/s/messages", `{"text": "`+strings.Repeat("a", 4<<20)+`"}`)
	s.refuses(http.StatusMethodNotAllowed, "method_not_allowed", "takes POST", "GET /sessions/s/cancel", "")
	for _, route := range []string{"GET /nothing", "GET /sessions/t", "GET /sessions/t/events", "GET /sessions/t/checkpoint", "POST /sessions/t/pause", "POST /sessions/t/calls/c/deny"} {
		s.refuses(http.StatusNotFound, "not_found", "", route, "")
	}
	equal(t, "the session", s.state("s"), before)
	equal(t, "listed", s.ids(""), []string{"s"})
}

func TestARefusalForUnknownSecretsHasItsOwnCodeAndIsStillInvalid(t *testing.T) {
	e := control.ErrorOf(eventlog.Invalid(runtime.ErrSecretsUnknown))
	if e.Code != "secrets_unknown" || !errors.Is(e, runtime.ErrSecretsUnknown) || !errors.Is(e, eventlog.ErrInvalid) {
		t.Errorf("the answer is %#v", e)
	}
}
