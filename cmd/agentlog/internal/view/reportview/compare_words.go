package reportview

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay/compare"
)

func pValueText(p float64) string {
	if p < 1e-12 {
		return "<1e-12"
	}
	return fmt.Sprintf("%.2g", p)
}

// selfComparisonWarning is empty unless the two sets hold exactly the same sessions.
func (c *Comparison) selfComparisonWarning() string {
	if r := c.Report; r.Shared > 0 && r.Shared == r.A.Sessions && r.Shared == r.B.Sessions {
		return "A and B are the same sessions: this compares a set with itself, and can find no change."
	}
	return ""
}

func (c *Comparison) headline() string {
	switch s := &c.Report.Summary; {
	case s.Pairs == 0:
		return fmt.Sprintf("Inconclusive: no session of A could be paired with one of B by the label %s.", c.Report.PairBy)
	case s.PValue == nil:
		return "Inconclusive: no pair has an outcome on both sides. agentlog label ID outcome=passed sets one."
	case s.OverLimit():
		return fmt.Sprintf("A regression: %s broken, and the limit is %d.", screen.Count(s.Broken, "pair"), *s.MaxBroken)
	case s.Verdict == compare.Regression:
		return "A regression: B passes less than A, beyond noise."
	case s.Verdict == compare.Improvement:
		return "An improvement: B passes more than A, beyond noise."
	case s.Verdict == compare.WithinNoise:
		return "No change in outcomes beyond noise."
	case s.Incomplete && c.Report.B.NoOutcome > c.Report.A.NoOutcome:
		return "Inconclusive: B has more sessions with no outcome than A, and they may have failed."
	case s.Incomplete:
		return fmt.Sprintf("Inconclusive: B has more sessions with no label %s than A, and they could not be compared.", c.Report.PairBy)
	case s.TooFew:
		return "Inconclusive: B passes less than A, but A passes in too few pairs to tell that from noise."
	case s.BeyondNoise:
		return "Inconclusive: B passes more than A, beyond noise, but some tasks could not be judged."
	}
	return "Inconclusive: no change in outcomes beyond noise, but some tasks could not be judged."
}

func (c *Comparison) outcomeSentences() []string {
	s := &c.Report.Summary
	if s.PValue == nil {
		return nil
	}
	counts := fmt.Sprintf("%s by %s: %s passed in both, %s failed in both, %s fixed, %s broken",
		screen.Count(s.Pairs, "pair"), c.Report.PairBy,
		screen.Number(s.BothPassed), screen.Number(s.BothFailed), screen.Number(s.Fixed), screen.Number(s.Broken))
	if s.BothMixed > 0 {
		counts += ", " + screen.Number(s.BothMixed) + " mixed alike"
	}
	if s.NoOutcome > 0 {
		counts += ", " + screen.Number(s.NoOutcome) + " with no outcome"
	}
	test := map[compare.Test]string{
		compare.McNemar: "McNemar test", compare.SignFlip: "sign-flip test by task",
		compare.SignFlipAndShuffle: "sign-flip and shuffle tests by task",
	}[s.Test]
	p := strings.Replace("= "+pValueText(*s.PValue), "= <", "< ", 1)
	sentences := []string{counts + ".", fmt.Sprintf("Pass rate %.1f%% → %.1f%%; p %s (exact %s, two-sided; alpha %g).",
		100**s.PassRateA, 100**s.PassRateB, p, test, s.Alpha)}
	if s.Test != compare.McNemar {
		sentences = append(sentences, "A task's trials make one pair, which is fixed if its pass rate rose, and broken if it fell.")
	}
	return sentences
}

// leftOut says what could not be paired or judged.
func (c *Comparison) leftOut(full bool) (sentences []string) {
	r := c.Report
	say := func(n int, noun, format string, args ...any) {
		if n > 0 {
			sentences = append(sentences, screen.Count(n, noun)+fmt.Sprintf(format, args...))
		}
	}
	for i, side := range []*compare.Side{&r.A, &r.B} {
		name := "AB"[i : i+1]
		if side.Sessions == 0 {
			sentences = append(sentences, name+" has no session.")
		}
		say(len(side.Unlabelled), "session", " of %s left out, with no label %s: %s.", name, r.PairBy, view.FirstFew(side.Unlabelled, full))
		say(len(side.Unpaired), "task", " only in %s: %s.", name, view.FirstFew(side.Unpaired, full))
		say(side.NoOutcome, "paired session", " of %s with no outcome, and so in no pass rate.", name)
	}
	say(r.Summary.Missing, "task", " that passed in A could not be checked in B.")
	say(r.Shared, "session", " in both A and B, which hides differences; --a-label and --b-label keep the sets apart.")
	return sentences
}
