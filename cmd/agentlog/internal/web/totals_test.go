package web_test

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

func TestThePageCountsACopiedReplyOnceAndPricesIt(t *testing.T) {
	r := newRig(t)
	for session, parent := range map[string]string{"main": "", "aside": "main"} {
		events := []eventlog.Event{{Body: &eventlog.Started{Parent: parent, Origin: &eventlog.Origin{Format: "claude-code"}}}}
		for _, body := range []eventlog.Body{
			&eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 1},
			&eventlog.ModelReplied{Request: 1, Model: "claude-sonnet-4-6", Identity: []string{"x"}, Usage: &eventlog.Usage{Input: 100_000}},
			&eventlog.ReplyCommitted{}, &eventlog.TurnEnded{},
		} {
			events = append(events, eventlog.Event{Observed: true, Body: body})
		}
		must(eventlog.Append(t.Context(), r.log, session, eventlog.Head{}, events...))
	}
	for range 2 { // The second time, the rows have been kept.
		r.shows("/", "Sessions 2", "Turns 1 without 1 copied", "Cost $0.3000 at list prices")
	}
	r.shows("/sessions/main", "Sessions 2", "Turns 1", "Cost $0.3000")
	r.shows("/sessions/aside", "Turns 1", "Cost $0.3000")
}
