package web_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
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

func TestTheChartDividesASessionAmongItsDays(t *testing.T) {
	r := newRig(t)
	var day atomic.Int64
	now := func() time.Time { return time.Date(2026, 3, int(day.Load()), 12, 0, 0, 0, time.Local) }
	rt := must(runtime.Open(t.Context(), r.log, runtime.Agent{
		Name: "clerk", Policy: policy.MustParse("default: allow"),
		Model: script.Script(script.Using(1000, 0, script.Say("One.")), script.Using(3000, 0, script.Say("Two."))),
	}, runtime.WithClock(now)))
	defer rt.Close()
	for _, n := range []int64{10, 12} {
		day.Store(n)
		must(rt.Send(t.Context(), "s", "Go."))
	}
	page := r.shows("/", "Tokens by day and model scripted 4k", "2026-03-10: scripted 1k", "2026-03-11: nothing", "2026-03-12: scripted 3k")
	if bars := strings.Count(page, `<rect x=`); bars != 2 {
		t.Errorf("the chart has %d bars", bars)
	}
}

// imports adds a session that has one reply, which costs $0.30.
func (r *rig) imports(session, parent string, at time.Time) {
	var events []eventlog.Event
	for _, body := range []eventlog.Body{
		&eventlog.Started{Parent: parent, Setup: eventlog.Setup{Model: "claude-sonnet-4-6"}, Origin: &eventlog.Origin{Format: "claude-code"}},
		&eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 1, Model: "claude-sonnet-4-6"},
		&eventlog.ModelReplied{Request: 1, Model: "claude-sonnet-4-6", Identity: []string{session}, Usage: &eventlog.Usage{Input: 100_000}},
		&eventlog.ReplyCommitted{}, &eventlog.TurnEnded{},
	} {
		events = append(events, eventlog.Event{Observed: len(events) > 0, At: eventlog.At(at), Body: body})
	}
	must(eventlog.Append(r.Context(), r.log, session, eventlog.Head{}, events...))
}

func TestASearchOfTheListKeepsSubagentsAndTheirCost(t *testing.T) {
	r := newRig(t)
	for session, parent := range map[string]string{"ef958": "", "helper": "ef958", "inner": "helper", "other": ""} {
		r.imports(session, parent, time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local))
	}
	r.shows("/?q=ef958", "Sessions 3", "Cost $0.9000", "2 subagents", "!other")
	r.shows("/?q=helper", "Sessions 2", "Cost $0.6000", "1 subagent", "!ef958")
}

func TestTheChartDrawsAllTheSpendOfALongTime(t *testing.T) {
	r := newRig(t)
	for i, step := range []struct {
		daysBack    int
		unit, first string
	}{
		{0, "day", "2026-03-11"}, {89, "day", "2025-12-12"}, {90, "week", "Week of 2025-12-08"},
		{1000, "month", "June 2023"}, {9000, "month", "July 2001"},
	} {
		r.imports(fmt.Sprint("s", i), "", time.Date(2026, 3, 11-step.daysBack, 12, 0, 0, 0, time.Local))
		r.shows("/", fmt.Sprintf("Cost by %s and model claude-sonnet-4-6 $%.2f", step.unit, 0.3*float64(i+1)), step.first+": claude", "!Not drawn")
	}
	r.shows("/", "Months with no spend are left out")
}
