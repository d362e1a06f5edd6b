package controls_test

import (
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
)

// failingUnder fails every request of a session that is decided by one version of the rules, and lists what follows each failure.
func failingUnder(t *testing.T, version int, retry, fallback string, fault eventlog.Fault) string {
	s := newSession(t, "default: allow\nretry: "+retry)
	s.apply(&eventlog.Claimed{Rules: version}, &eventlog.AgentChanged{Setup: eventlog.Setup{Model: "first", Fallback: fallback}})
	var steps []string
	for len(steps) < 6 && s.state.Ended() == nil {
		decisions := decide.Next(s.state, s.policy)
		if len(decisions) == 0 {
			s.now = s.state.Deadline()
			s.apply(&eventlog.Woke{})
		}
		for _, decision := range decisions {
			s.apply(decision)
			switch d := decision.(type) {
			case *eventlog.ModelAsked:
				steps = append(steps, d.Model)
				s.apply(&eventlog.ModelFailed{Request: d.Request, Fault: fault, RetryAfter: eventlog.DurationOf(20 * time.Second)})
			case *eventlog.Ended:
				steps = append(steps, "end")
			}
		}
	}
	return strings.Join(steps, " ")
}

func TestASessionOfTheFirstReleaseIsRetriedAsItWasThen(t *testing.T) {
	for _, c := range []struct {
		retry, fallback string
		fault           eventlog.Fault
		then, now       string
	}{
		{"{attempts: 2}", "spare", eventlog.FaultTransient, "first first spare spare end", "first spare spare first end"},
		{"{attempts: 2}", "", eventlog.FaultBreaker, "first first end", "first first first first first first"},
		{"{attempts: 9, within: 30s}", "", eventlog.FaultBreaker, "first first end", "first first first end"},
	} {
		for version, want := range map[int]string{1: c.then, decide.RulesVersion: c.now} {
			if got := failingUnder(t, version, c.retry, c.fallback, c.fault); got != want {
				t.Errorf("%s with a fault of %s, under version %d: got %q, want %q", c.retry, c.fault, version, got, want)
			}
		}
	}
}
