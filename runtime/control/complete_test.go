package control_test

import (
	"net/http"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestSuspendedCallsAreCompletedAndQuestionsAnswered(t *testing.T) {
	ships := script.Call("ship", "{}")
	s := newService(t, "default: allow", script.Script(script.Call("ask_user", `{"question":"Which?","choices":["a"]}`), ships, ships, ships, ships))
	s.start("s")
	equal(t, "choices", s.comesTo("s", projector.StatusWaiting).Pending[0].Choices, []string{"a"})
	s.post("/sessions/s/messages", `{"text": "a"}`)

	first := s.answer("s", "complete", `{"result": {"b": 1, "a": "`+secret+`"}}`) + "/complete"
	s.post(first, `{"result":{"a":"`+secret+`","b":1}}`)
	s.refuses(http.StatusConflict, "not_pending", "another result", "POST "+first, `{"result": "other"}`)
	for _, body := range []string{`{}`, `{"result": null}`, `{"result": 1, "error": "e"}`} {
		s.refuses(http.StatusBadRequest, "invalid", "either a result or an error", "POST "+first, body)
	}
	s.answer("s", "complete", `{"result": "Shipped."}`)
	s.answer("s", "complete", `{"error": "Lost."}`)
	last := s.comesTo("s", projector.StatusWaiting).Pending[0].Call
	s.post("/sessions/s/cancel", "")
	s.refuses(http.StatusConflict, "late", "kept in the log", "POST /sessions/s/calls/"+last+"/complete", `{"result": false}`)

	var got []string
	for _, c := range recorded[*eventlog.CallCompleted](s, "s") {
		got = append(got, c.By+" "+string(c.Outcome)+" "+c.Content.Text())
	}
	equal(t, "completions", got, []string{`kim ok {"a":"` + eventlog.Masked + `","b":1}`, "kim ok Shipped.", "kim error Lost.", "kim ok false"})
}
