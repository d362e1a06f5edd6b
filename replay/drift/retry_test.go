package drift

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// It goes to the asker itself, since a replay reads a log, whose socket would keep synctest's clock from moving.
func TestAReplayOutlastsAnOverloadButWaitsInVainOnlyOnce(t *testing.T) {
	const second, minute, forever = time.Second, time.Minute, 1000 * time.Hour
	for name, c := range map[string]struct {
		fault             runtime.ModelError
		lasts             time.Duration
		least, most       time.Duration // for three questions
		answered, noticed bool
	}{
		"an overload":            {runtime.ModelError{}, 8 * minute, 8 * minute, 9 * minute, true, true},
		"a rate limit":           {runtime.ModelError{RetryAfter: 3 * minute}, minute, 3 * minute, 3*minute + second, true, true},
		"an outage that lasts":   {runtime.ModelError{}, forever, 9 * minute, 10*minute + 5*second, false, true},
		"a daily quota":          {runtime.ModelError{RetryAfter: 24 * time.Hour}, forever, 0, 0, false, false},
		"a server that is not":   {runtime.ModelError{Unreachable: true}, forever, second, 5 * second, false, false},
		"replies that break off": {runtime.ModelError{Begun: true, CallTokens: 9}, forever, second, 5 * second, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, noticed := time.Now(), false
			c.fault.Fault, c.fault.Err = eventlog.FaultTransient, errors.New("busy")
			a := newAsker(&Options{
				Waiting: func(_, why string, _ time.Duration) { noticed = why == "busy" },
				Model: runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
					if time.Since(began) < c.lasts {
						return runtime.Reply{}, &c.fault
					}
					return runtimetest.Say("Done."), nil
				}),
			})
			for range 3 {
				if _, err := a.ask(t.Context(), question{prices: (*controls.Policy)(policy.MustParse("default: allow"))}); (err == nil) != c.answered {
					t.Errorf("%s: got %v", name, err)
				}
			}
			if took := time.Since(began); took < c.least || took > c.most || noticed != c.noticed {
				t.Errorf("%s: it took %s, with a notice: %t", name, took, noticed)
			}
		})
	}
}
