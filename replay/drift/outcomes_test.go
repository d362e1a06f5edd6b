package drift_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

var paysOne = script(call("pay", `{"n":1}`), say("Paid."))

// paid records sessions that pay 1, with ids that begin with a prefix, and gives each the same label.
func (s *shop) paid(prefix string, sessions int, label, value string) *shop {
	for i := range sessions {
		id := fmt.Sprint(prefix, i)
		s.record(id, allowAll, paysOne, "Pay.")
		must(must(runtime.Operate(s.log)).Label(s.Context(), id, map[string]string{label: value}))
	}
	return s
}

// paysTwoIn is a scripted model that departs from the sessions whose ids begin with a prefix.
func paysTwoIn(prefix string) runtimetest.ModelFunc {
	return func(ctx context.Context, r runtime.Request) (runtime.Reply, error) {
		if strings.HasPrefix(r.Session, prefix) {
			return script(call("pay", `{"n":2}`), say("Paid."))(ctx, r)
		}
		return paysOne(ctx, r)
	}
}

func TestADifferenceInASessionThatHadFailedIsNoRegression(t *testing.T) {
	s := newShop(t).paid("bad", 6, "outcome", "failed")
	eachWay := func(model runtime.Model) (verdicts []replay.Verdict) {
		for _, options := range []drift.Options{{}, {Baseline: paysOne}, {Free: true}, {Free: true, Baseline: paysOne}} {
			options.Model = model
			verdicts = append(verdicts, s.replay(options).Summary.Verdict(0))
		}
		return verdicts
	}
	equal(t, "only failed sessions", fmt.Sprint(eachWay(paysTwoIn("bad"))), "[unchanged unchanged unchanged unchanged]")
	capped := s.replay(drift.Options{Model: paysTwoIn("bad"), MaxCalls: 3})
	equal(t, "with questions left unasked", capped.Summary.Verdict(0), replay.Inconclusive)

	s.paid("good", 5, "outcome", "passed")
	equal(t, "the failed ones differ", fmt.Sprint(eachWay(paysTwoIn("bad"))), "[unchanged unchanged unchanged unchanged]")
	equal(t, "the passed ones differ", fmt.Sprint(eachWay(paysTwoIn("good"))), "[changed changed inconclusive changed]")

	report := s.replay(drift.Options{Model: paysTwoIn("bad"), Baseline: paysOne})
	sum := report.Summary
	equal(t, "apart", sum.HadFailed, drift.HadFailed{Steps: 12, StepsDiffering: 6, WritesDiffering: 6})
	equal(t, "totals", []int{sum.Steps, sum.ChangedFailed, len(findings(report)), len(sum.Kinds), sum.Noise.Sessions}, []int{22, 6, 6, 0, 5})

	// One step differs, of the ten that count. The failed sessions do not thin that out.
	equal(t, "a threshold", s.replay(drift.Options{Model: paysTwoIn("good0")}).Summary.Verdict(0.09), replay.Changed)
}

func TestTheTrialsOfATaskAreResampledTogether(t *testing.T) {
	s := newShop(t).paid("a", 12, "task", "a")
	options := drift.Options{Model: paysTwoIn("a"), Baseline: paysOne}
	equal(t, "twelve trials of one task", s.replay(options).Summary.Verdict(0), replay.Inconclusive)
	sum := s.paid("own", 6, "other", "label").replay(options).Summary
	equal(t, "one task of seven differs", fmt.Sprint(sum.Noise.Sessions, sum.Noise.Tasks, " ", sum.Verdict(0)), "18 7 unchanged")
}

func TestEqualSessionsGiveAnIntervalWithWidth(t *testing.T) {
	s := newShop(t).paid("s", drift.MinSessions, "other", "label")
	interval := func(model, baseline runtime.Model) string {
		e := s.replay(drift.Options{Model: model, Baseline: baseline}).Summary.Noise.Writes
		return fmt.Sprintf("%.2f in %.2f to %.2f", e.Excess, *e.Low, *e.High)
	}
	equal(t, "none differs", interval(paysOne, paysOne), "0.00 in 0.00 to 0.43")
	equal(t, "each differs alike", interval(paysTwoIn("s"), paysOne), "0.50 in 0.28 to 0.72")
	equal(t, "the baseline does too", interval(paysTwoIn("s"), paysTwoIn("s")), "0.00 in -0.22 to 0.22")
}
