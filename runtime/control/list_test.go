package control_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

type page struct {
	Sessions []document.Session
	Next     *string
	Damaged  int
	Damage   []string
}

func (s *service) page(query string) page {
	s.Helper()
	return decode[page](s.call(http.StatusOK, "GET /sessions?"+query, ""))
}

func (s *service) ids(query string) (ids []string) {
	s.Helper()
	for _, session := range s.page(query).Sessions {
		ids = append(ids, session.ID)
	}
	return ids
}

func (s *service) appendTo(id string, bodies ...eventlog.Body) {
	for _, body := range bodies {
		must(eventlog.Append(s.Context(), s.log, id, must(s.log.Head(s.Context(), id)), eventlog.Event{Body: body, Observed: true}))
	}
}

func TestSessionsAreFilteredAndPaged(t *testing.T) {
	s := newService(t, "default: ask", script.Script(script.Using(10, 1, pays(1)), script.Say("Done.")))
	for _, id := range []string{"a", "b", "c", "d"} {
		must(s.rt.Send(t.Context(), id, "Refund <b>ÖRDER</b> "+id+"-1", runtime.Labels(map[string]string{"team": "x=y"})))
	}
	equal(t, "waiting", s.ids("status=waiting"), []string{"d", "c", "b", "a"})
	s.answer("b", "approve", "")
	s.comesTo("b", projector.StatusCompleted)
	s.post("/sessions/b/labels", `{"labels": {"outcome": "passed", "team": ""}}`)
	s.post("/sessions/c/pause", "")
	origin := &eventlog.Origin{Format: "atif"}
	s.appendTo("e", &eventlog.Started{Origin: origin})
	s.appendTo("old", &eventlog.Started{Origin: origin, Labels: map[string]string{projector.LabelSuperseded: "e"}})
	for query, want := range map[string]string{
		"": "e d c b a", "status=&label=&q=": "e d c b a", "status=completed&status=imported": "e b", "pending=true": "d c a",
		"outcome=passed": "b", "outcome=unknown&pending=false": "e", "label=team=x=y": "d c a", "label=team=x=y&label=shop=1": "",
		"q=%C3%B6rder+C-1": "c", "q=PAY+till": "d c b a", "q=team=x&limit=2": "d c", "after=d&status=waiting&status=paused": "c a",
	} {
		equal(t, query, strings.Join(s.ids(query), " "), want)
	}

	first := s.page("limit=3")
	s.start("f")
	equal(t, "the next page, which a new session does not shift", s.ids("limit=2&after="+*first.Next), []string{"b", "a"})
	equal(t, "after the last", s.page("limit=2&after="+*first.Next).Next, nil)

	stats := decode[document.Stats](s.call(http.StatusOK, "GET /stats?q=refund", ""))
	equal(t, "stats", []int{stats.Sessions, stats.Turns, int(*stats.InputTokens), stats.CallsByTool["pay"]}, []int{4, 5, 40, 4})
	equal(t, "cost", stats.CostUSD, nil)
	if text := string(s.call(http.StatusOK, "GET /sessions/a", "")); strings.Contains(text, "<b>") {
		t.Errorf("markup in %s", text)
	}
	s.refuses(http.StatusConflict, "not_ours", "only be forked", "POST /sessions/e/messages", `{"text": "Hi."}`)
}

func TestADamagedSessionIsCountedAndTheRestAreListed(t *testing.T) {
	s := newService(t, "default: allow", script.Script(script.Say("Hi.")))
	s.start("whole")
	s.appendTo("broken", &eventlog.Started{}, &eventlog.Started{})
	listed := s.page("")
	equal(t, "listed, and not", []int{len(listed.Sessions), listed.Damaged, len(listed.Damage)}, []int{1, 1, 1})
	s.refuses(http.StatusInternalServerError, "damaged", "out of place", "GET /sessions/broken", "")
}
