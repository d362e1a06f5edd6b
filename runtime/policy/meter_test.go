package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/runtime/policy"
)

// meter asks a meter on behalf of sessions, at a time that the test moves. A model call is expected to cost a dollar.
type meter struct {
	*controls.Meter
	now  eventlog.Time
	seq  uint64
	wake map[string]chan struct{}
}

func newMeter(limits string) *meter {
	p := policy.MustParse("default: allow\nprices: {m: {input: 1000, output: 0}}\nsystem: {" + limits + "}")
	return &meter{Meter: (*controls.Policy)(p).NewMeter(), now: eventlog.At(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)), wake: map[string]chan struct{}{}}
}

func (m *meter) ask(session string, need controls.Need) string {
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

func (m *meter) model(session string, request int) string {
	verdict := m.ask(session, controls.Need{Model: "m", Request: request, Usage: eventlog.Usage{Input: 1000}})
	if verdict == "go" {
		m.see(session, &eventlog.ModelAsked{Request: request, Model: "m", Estimate: 1000})
	}
	return verdict
}

func (m *meter) see(session string, body eventlog.Body) {
	m.seq++
	m.Observe(session, eventlog.Event{Head: eventlog.Head{Seq: m.seq}, At: m.now, Body: body})
}

func (m *meter) finish(session string, tokens int64) {
	m.see(session, &eventlog.ModelReplied{Request: 1, Model: "m", Usage: &eventlog.Usage{Input: tokens}})
	m.SetUse(session, controls.Use{})
}

func (m *meter) woken(session string) string { return fmt.Sprint(len(m.wake[session]) > 0) }

func expect(t *testing.T, want string, got ...string) {
	t.Helper()
	if got := strings.Join(got, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPlacesAreGivenInOrder(t *testing.T) {
	m := newMeter("model_calls: 1")
	expect(t, "go model_calls model_calls true go", m.model("a", 1), m.model("b", 1), m.model("a", 2), m.woken("b"), m.model("b", 1))

	m = newMeter("tool_calls: 2")
	tools := func(session string, n int) string { return m.ask(session, controls.Need{Call: "c", ToolCalls: n}) }
	expect(t, "go go tool_calls tool_calls", tools("a", 1), tools("b", 1), tools("a", 2), tools("c", 1))
	m.SetUse("b", controls.Use{})
	expect(t, "go true", tools("a", 1), m.woken("c")) // its first call has ended, so it needs no more
}

func TestCallsThatWaitedForAPlaceKeepToTheRate(t *testing.T) {
	m := newMeter("model_calls: 1, rates: {m: {requests: 1, per: 1s}}")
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
	m := newMeter("cost: {usd: 1.5, per: 24h}")
	expect(t, "go cost", m.model("a", 1), m.model("b", 1))
	m.finish("a", 10)
	expect(t, "true go", m.woken("b"), m.model("b", 1))
	m.see("b", &eventlog.Ended{Reason: eventlog.StopCancelled})
	m.SetUse("b", controls.Use{})
	m.now += 48 * 3600e6
	expect(t, "go", m.model("with a wrong clock", 1))
	m.finish("with a wrong clock", 10)
	m.now -= 48 * 3600e6
	expect(t, "refused", m.model("c", 1))
}
