package meter_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/meter"
)

// harness asks a meter on behalf of sessions, at a time that the test moves. A model call is expected to cost a dollar.
type harness struct {
	*meter.Meter
	now  eventlog.Time
	seq  uint64
	wake map[string]chan struct{}
}

func newHarness(t *testing.T, limits string) *harness {
	p, err := controls.Parse([]byte("default: allow\nprices: {m: {input: 1000, output: 0}}\nsystem: {" + limits + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return &harness{Meter: meter.New(p), now: eventlog.At(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)), wake: map[string]chan struct{}{}}
}

func (m *harness) ask(session string, need meter.Need) string {
	m.wake[session] = make(chan struct{}, 1)
	need.Session, need.Wake = session, m.wake[session]
	switch t := m.Admit(m.now, need); {
	case t == nil:
		return "go"
	case t.Refused:
		return "refused"
	default:
		return strings.TrimPrefix(t.Control, "system.")
	}
}

func (m *harness) model(session string, request int) string {
	verdict := m.ask(session, meter.Need{Model: "m", Request: request, Usage: eventlog.Usage{Input: 1000}})
	if verdict == "go" {
		m.see(session, &eventlog.ModelAsked{Request: request, Model: "m", Estimate: 1000})
	}
	return verdict
}

func (m *harness) see(session string, body eventlog.Body) {
	m.seq++
	m.Observe(session, eventlog.Event{Head: eventlog.Head{Seq: m.seq}, At: m.now, Body: body})
}

func (m *harness) finish(session string, tokens int64) {
	m.see(session, &eventlog.ModelReplied{Request: 1, Model: "m", Usage: &eventlog.Usage{Input: tokens}})
	m.SetUse(session, meter.Use{})
}

func (m *harness) woken(session string) string { return fmt.Sprint(len(m.wake[session]) > 0) }

func expect(t *testing.T, want string, got ...string) {
	t.Helper()
	if got := strings.Join(got, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPlacesAreGivenInOrder(t *testing.T) {
	m := newHarness(t, "model_calls: 1")
	expect(t, "go model_calls model_calls true go", m.model("a", 1), m.model("b", 1), m.model("a", 2), m.woken("b"), m.model("b", 1))

	m = newHarness(t, "tool_calls: 2")
	tools := func(session string, n int) string { return m.ask(session, meter.Need{Call: "c", ToolCalls: n}) }
	expect(t, "go go tool_calls tool_calls", tools("a", 1), tools("b", 1), tools("a", 2), tools("c", 1))
	m.SetUse("b", meter.Use{})
	expect(t, "go true", tools("a", 1), m.woken("c")) // its first call has ended, so it needs no more
}

func TestCallsThatWaitedForAPlaceKeepToTheRate(t *testing.T) {
	m := newHarness(t, "model_calls: 1, rates: {m: {requests: 1, per: 1s}}")
	expect(t, "go model_calls model_calls", m.model("a", 1), m.model("b", 1), m.model("c", 1))
	m.now += 60e6
	m.finish("a", 1)
	expect(t, "go", m.model("b", 1))
	m.finish("b", 1)
	expect(t, "rates", m.model("c", 1))
	m.now += 1e6
	expect(t, "go", m.model("c", 1))
}

func TestCostInFlightIsWaitedForAndCostCutShortCounts(t *testing.T) {
	m := newHarness(t, "cost: {usd: 1.5, per: 24h}")
	expect(t, "go cost", m.model("a", 1), m.model("b", 1))
	m.finish("a", 10)
	expect(t, "true go", m.woken("b"), m.model("b", 1))
	m.see("b", &eventlog.Ended{Reason: eventlog.StopCancelled})
	m.SetUse("b", meter.Use{})
	m.now += 48 * 3600e6
	expect(t, "go", m.model("with a wrong clock", 1))
	m.finish("with a wrong clock", 10)
	m.now -= 48 * 3600e6
	expect(t, "refused", m.model("c", 1))
}
