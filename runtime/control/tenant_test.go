package control_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestATenantsCallerReachesOnlyItsOwnSessions(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(1)))
	s.mount(control.Config{Log: s.log, Runtime: s.rt, Authorize: control.Bearer(map[string]control.Grant{
		"acme": {Who: "kim", Access: control.Steer, Tenant: "acme"}, "zeta": {Who: "kim", Access: control.Steer, Tenant: "zeta"},
		steerToken: {Who: "owner", Access: control.Steer},
	})})
	as := func(tenant string) []string {
		return []string{"Authorization", "Bearer " + tenant, "Idempotency-Key", "1"}
	}
	s.call(http.StatusCreated, "POST /sessions", `{"id":"secret-plan","text":"Pay"}`, as("acme")...)
	s.call(http.StatusCreated, "POST /sessions", `{"id":"no-tenant","text":"Pay"}`)
	s.call(http.StatusCreated, "POST /sessions", `{"text":"Pay"}`, as("acme")...)
	own := decode[state](s.call(http.StatusCreated, "POST /sessions", `{"text":"Pay"}`, as("zeta")...)) // the same caller's name and key
	equal(t, "its labels", own.Labels, map[string]string{"tenant": "zeta"})
	call := must(s.rt.Wait(t.Context(), "secret-plan")).Pending[0].Call

	for _, session := range []string{"secret-plan", "no-tenant", "not-yet"} {
		for route, body := range map[string]string{
			"GET @": "", "GET @/checkpoint": "", "GET @/events": "", "POST @/messages": `{"text":"Hi"}`, "POST @/cancel": "{}",
			"POST @/fork": `{"turn":0}`, "POST @/labels": `{"labels":{"tenant":"zeta"}}`, "POST @/calls/" + call + "/approve": "{}",
		} {
			s.refuses(http.StatusNotFound, "not_found", session, strings.Replace(route, "@", "/sessions/"+session, 1), body, as("zeta")...)
		}
	}
	s.refuses(http.StatusConflict, "exists", "", "POST /sessions", `{"id":"secret-plan","text":"Pay"}`, as("zeta")...)
	for route, body := range map[string]string{
		"GET /kill": "", "POST /kill": "{}", "GET /sessions?label=tenant=acme": "", "POST /sessions": `{"text":"Pay","labels":{"tenant":"acme"}}`,
		"POST /sessions/" + own.ID + "/labels": `{"labels":{"tenant":""}}`, "POST /sessions/" + own.ID + "/amend": `{"set":{"default":"allow"}}`,
	} {
		s.refuses(http.StatusForbidden, "forbidden", "tenant", route, body, as("zeta")...)
	}
	for token, want := range map[string]int{"acme": 2, "zeta": 1, steerToken: 4} {
		equal(t, token+"'s list", len(decode[struct{ Sessions []document.Session }](s.call(http.StatusOK, "GET /sessions", "", as(token)...)).Sessions), want)
		equal(t, token+"'s total", decode[struct{ Sessions int }](s.call(http.StatusOK, "GET /stats", "", as(token)...)).Sessions, want)
	}
	s.call(http.StatusOK, "POST /sessions/secret-plan/calls/"+call+"/deny", "{}", as("acme")...)
	s.refuses(http.StatusBadRequest, "invalid", `no agent named "sales"`, "POST /sessions", `{"text":"Pay","agent":"sales"}`)
}

func TestTenantsKeepTheirChatsAndTheirFeedsApart(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(1)))
	s.mount(control.Config{Log: s.log, Runtime: s.rt, Authorize: control.Bearer(map[string]control.Grant{
		"acme-user": {Access: control.Chat, Tenant: "acme", Owner: "42"}, "acme-staff": {Access: control.Read, Tenant: "acme"},
		"zeta-user": {Access: control.Chat, Tenant: "zeta", Owner: "42"}, "zeta-staff": {Access: control.Read, Tenant: "zeta"},
		"by-label": {Access: control.Chat, Labels: &map[string]string{"tenant": "zeta"}, Owner: "42"},
	})})
	as := func(token string) []string { return []string{"Authorization", "Bearer " + token} }
	s.call(http.StatusOK, "POST /chat", `{"text":"Pay"}`, as("acme-user")...)
	session := decode[struct{ Sessions []document.Session }](s.call(http.StatusOK, "GET /sessions", "", as("acme-staff")...)).Sessions[0].ID
	s.call(http.StatusOK, "GET /chat/"+session, "", as("acme-user")...)
	for _, token := range []string{"zeta-user", "zeta-staff", "by-label"} {
		s.refuses(http.StatusNotFound, "not_found", "no such conversation", "GET /chat/"+session, "", as(token)...)
	}
	for token, want := range map[string]bool{"acme-staff": true, "zeta-staff": false} {
		equal(t, token+" is told", strings.Contains(string(s.call(http.StatusOK, "GET /waiting?follow=false", "", as(token)...)), session), want)
	}
}

func TestAChatFollowsItsGrantAndItsResolver(t *testing.T) {
	var tier, down atomic.Value
	s := newService(t, "default: allow", script.Script())
	model := script.ModelFunc(func(_ context.Context, r runtime.Request) (runtime.Reply, error) { return script.Say(r.Prompt), nil })
	rt := must(runtime.Open(t.Context(), s.log, runtime.Resolver{
		Names: []string{"desk"}, Policy: policy.MustParse("default: allow"),
		Resolve: func(_ context.Context, session runtime.Session) (agent runtime.Agent, err error) {
			if session.Labels["tier"] == "tin" {
				err = eventlog.Invalid(errors.New("no tier of that name"))
			} else if down.Load() == true {
				err = errors.New("db.internal is down")
			}
			return runtime.Agent{Model: model, Prompt: "tier " + session.Labels["tier"]}, err
		},
	}, runtime.WithLogger(slog.New(slog.DiscardHandler))))
	defer rt.Close()
	s.mount(control.Config{Log: s.log, Runtime: rt, Authorize: func(*http.Request) (control.Grant, error) {
		return control.Grant{Access: control.Chat, Owner: "ann", Labels: &map[string]string{"tier": tier.Load().(string)}}, nil
	}})
	chat := func(route, inTier, key string) (session string) {
		t.Helper()
		tier.Store(inTier)
		answer := string(s.call(http.StatusOK, route, `{"text":"Hi"}`, "Idempotency-Key", key))
		if !strings.Contains(answer, "tier "+inTier) {
			t.Errorf("in the tier %s, the answer is %s", inTier, answer)
		}
		return regexp.MustCompile(`[0-9a-z]{26}`).FindString(answer)
	}
	first := chat("POST /chat", "gold", "1")
	chat("POST /chat/"+first+"/messages", "free", "2")
	down.Store(true)
	s.refuses(http.StatusServiceUnavailable, "unavailable", "not available", "POST /chat/"+first+"/messages", `{"text":"Hi"}`)
	down.Store(false)
	tier.Store("tin")
	s.refuses(http.StatusBadRequest, "invalid", "no agent for you", "POST /chat", `{"text":"Hi"}`)

	must(upkeep.Erase(t.Context(), s.log, upkeep.Selection{Sessions: []string{first}}))
	if again := chat("POST /chat", "gold", "1"); again == first || chat("POST /chat", "gold", "1") != again {
		t.Error("after an erasure, the key does not begin one new conversation")
	}
}
