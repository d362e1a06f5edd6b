package control_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/control"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestThereIsNoOpenHandler(t *testing.T) {
	s := newService(t, "default: allow", script.Script())
	for says, config := range map[string]control.Config{
		"Authorizer": {Log: s.log},
		"Log":        {Authorize: tokens},
		"only one":   {Log: s.log, Authorize: tokens, Runtime: s.rt, Operator: s.rt.Operator},
		"an origin":  {Log: s.log, Authorize: tokens, Origins: []string{"admin.example.com/"}},
	} {
		if _, err := control.New(config); !errors.Is(err, eventlog.ErrInvalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestEveryRouteNeedsATokenAndOnlyReadsTakeAReaders(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(5)))
	s.start("s")
	before := s.comesTo("s", projector.StatusWaiting)
	for _, route := range append(s.handler.Routes(), "GET /nothing", "DELETE /sessions") {
		route = strings.NewReplacer("{id}", "s", "{call}", before.Pending[0].Call).Replace(route)
		for _, header := range []string{"", "Bearer", "Bearer ", "Bearer wrong", "Basic " + steerToken, steerToken} {
			s.refuses(http.StatusUnauthorized, "unauthorized", "token", route, "", "Authorization", header)
		}
		if strings.HasPrefix(route, "POST") {
			s.refuses(http.StatusForbidden, "forbidden", "only read", route, "", "Authorization", "Bearer "+readToken)
		}
	}
	after := decode[state](s.call(http.StatusOK, "GET /sessions/s", "", "Authorization", "bearer "+readToken))
	equal(t, "the session", after, before)
}

func TestTheHostAndTheOriginAreChecked(t *testing.T) {
	s := newService(t, "default: allow", script.Script())
	s.mount(control.Config{Log: s.log, Authorize: tokens, Hosts: []string{"agents.example.com"}, Origins: []string{"https://admin.example.com"}})
	for _, route := range []string{"GET /kill", "POST /kill/lift"} {
		for _, headers := range [][]string{
			{"Host", "LOCALHOST:1"}, {"Host", "[::1]:1"}, {"Host", "Agents.example.com:443"},
			{"Origin", s.server.URL}, {"Origin", "https://admin.example.com", "Sec-Fetch-Site", "same-site"},
			{"Origin", "https://proxy.example.com", "Sec-Fetch-Site", "same-origin"},
		} {
			s.call(http.StatusOK, route, "", headers...)
		}
		for _, headers := range [][]string{
			{"Host", "other.example.com"}, {"Host", "localhost.example.com"}, {"Host", "127.0.0.1.example.com"},
			{"Host", "other.example.com", "Origin", "http://other.example.com", "Sec-Fetch-Site", "same-origin"},
			{"Origin", "https://other.example.com"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
		} {
			s.refuses(http.StatusForbidden, "forbidden", "", route, "", headers...)
		}
	}
	s.refuses(http.StatusForbidden, "forbidden", "another site", "POST /kill", "", "Sec-Fetch-Site", "cross-site")
}

func TestAnAuthorizerMayGoByTheSession(t *testing.T) {
	s := newService(t, "default: allow", script.Script(script.Say("Hi.")))
	s.start("mine")
	s.mount(control.Config{Log: s.log, Runtime: s.rt, Authorize: func(r *http.Request) (control.Grant, error) {
		switch r.PathValue("id") {
		case "mine":
			return control.Grant{Who: "kim", Access: control.Steer}, nil
		case "down":
			return control.Grant{Access: control.Steer}, errors.New("the directory at a private address is down")
		}
		return control.Grant{Who: "kim"}, nil
	}})
	s.state("mine")
	s.refuses(http.StatusForbidden, "forbidden", "may not see", "POST /sessions/mine/fork", `{"id": "theirs", "turn": 0}`)
	s.refuses(http.StatusForbidden, "forbidden", "may not see", "GET /sessions", "")
	if answer := s.call(http.StatusServiceUnavailable, "GET /sessions/down", ""); strings.Contains(string(answer), "private") {
		t.Errorf("a stranger was told %s", answer)
	}
}

func TestARefusalCanBeTestedForOnEitherSide(t *testing.T) {
	s := newService(t, "default: allow", script.Script())
	for token, want := range map[string]error{"wrong": control.ErrUnauthorized, readToken: control.ErrForbidden, steerToken: nil} {
		if _, err := s.handler.Admit(s.request("GET /", "", "Authorization", "Bearer "+token), control.Steer); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", token, err, want)
		}
	}
	decoded := decode[struct{ Error *control.Error }](s.call(http.StatusNotFound, "GET /sessions/s", "")).Error
	equal(t, "not found, and pruned", []bool{errors.Is(decoded, eventlog.ErrNotFound), errors.Is(decoded, eventlog.ErrPruned)}, []bool{true, false})
}
