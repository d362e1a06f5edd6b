package control_test

import (
	"net/http"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestTheCallerIsTheAuthorOfMessagesLabelsAndForks(t *testing.T) {
	s := newService(t, "default: allow", script.Script(script.Say("Hi."), script.Say("Bye.")))
	s.start("s")
	must(s.rt.Wait(t.Context(), "s"))
	s.post("/sessions/s/messages", `{"text":"More"}`)
	s.post("/sessions/s/labels", `{"labels":{"a":"1"}}`)
	s.call(http.StatusCreated, "POST /sessions/s/fork", `{"id":"f","turn":1}`)
	spoke := recorded[*eventlog.UserSpoke](s, "s")
	equal(t, "the authors", []string{spoke[0].By, spoke[1].By, recorded[*eventlog.Labelled](s, "s")[0].By, recorded[*eventlog.Forked](s, "f")[0].By},
		[]string{"kim", "kim", "kim", "kim"})
}
