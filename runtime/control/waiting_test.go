package control_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// notice reads the next notice, and holds it to the API's description.
func (s *service) notice(from *stream) runtime.Notice {
	s.Helper()
	m := from.next()
	if err := description().schemas["#/$defs/Notice"].Validate(decode[any]([]byte(m.data))); err != nil {
		s.Errorf("%s is not as described: %v", m.data, err)
	}
	n := decode[runtime.Notice]([]byte(m.data))
	equal(s, "the message's id", m.id, n.Cursor)
	return n
}

func (s *service) sendAs(customer, id string) {
	must(s.rt.Send(s.Context(), id, "Pay.", runtime.Labels(map[string]string{"customer": customer})))
}

func TestTheFeedOfWhatWaitsIsFilteredAndResumed(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(5), script.Say("Paid.")))
	s.sendAs("b", "theirs")
	s.sendAs("a", "ours")
	feed := s.stream("/waiting?label=customer%3Da", "Authorization", "Bearer "+readToken)
	held := s.notice(feed)
	equal(t, "the item", []string{string(held.Kind), held.Session, held.Agent, held.Call.Args}, []string{"approval", "ours", "till", `{"n":5}`})
	caughtUp := s.notice(feed)
	equal(t, "then", caughtUp.Kind, runtime.NoticeCaughtUp)

	s.post("/sessions/theirs/cancel", "")
	s.post("/sessions/ours/calls/"+held.Call.Call+"/approve", "")
	cleared := s.notice(feed)
	equal(t, "after the approval", []string{string(cleared.Kind), cleared.ID}, []string{"cleared", held.ID})
	equal(t, "resumed", s.notice(s.stream("/waiting?label=customer%3Da&after=ignored", "Last-Event-ID", caughtUp.Cursor)), cleared)

	once := string(s.call(http.StatusOK, "GET /waiting?follow=false", ""))
	equal(t, "notices when nothing waits", strings.Count(once, "data: "), 1)
}

func TestTheFeedOfWhatWaitsRefusesBadRequests(t *testing.T) {
	s := newService(t, "default: ask", script.Script(pays(5)))
	s.refuses(http.StatusBadRequest, "bad_cursor", "not one that the feed has given", "GET /waiting?after=7", "")
	s.refuses(http.StatusBadRequest, "bad_cursor", "another log", "GET /waiting?after=w1-2-2-0011223344556677", "")
	s.refuses(http.StatusBadRequest, "invalid", "KEY=VALUE", "GET /waiting?label=a", "")
	s.refuses(http.StatusBadRequest, "invalid", "true or false", "GET /waiting?follow=maybe", "")
	s.refuses(http.StatusBadRequest, "invalid", "no use for", "GET /waiting?status=paused", "")
	s.refuses(http.StatusUnauthorized, "unauthorized", "token", "GET /waiting", "", "Authorization", "")
}

func TestAFilteredFeedLearnsOnlyTheIDOfAPrunedItem(t *testing.T) {
	s := newService(t, "{default: allow, budget: {turns: 1}}", script.Script(pays(5), pays(6)))
	s.sendAs("a", "spent")
	feed := s.stream("/waiting")
	stopped := s.notice(feed)
	check(feed.Close())
	s.server.Close()
	check(s.rt.Close())
	check(s.log.(*eventlog.File).Close())
	must(upkeep.Prune(t.Context(), s.path, upkeep.Selection{Sessions: []string{"spent"}}))
	log := must(eventlog.Open(s.path))
	t.Cleanup(func() { check(log.Close()) })
	s.mount(control.Config{Log: log, Authorize: tokens})

	cleared := s.notice(s.stream("/waiting?label=customer%3Db&after=" + stopped.Cursor))
	equal(t, "the notice", cleared, runtime.Notice{Kind: runtime.NoticeCleared, ID: stopped.ID, Cursor: cleared.Cursor})
}
