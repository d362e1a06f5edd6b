package compare

import (
	"math"
	"slices"
)

// Verdict is what the outcomes of two sets come to.
type Verdict string

// The verdicts.
const (
	Regression  Verdict = "regression"
	Improvement Verdict = "improvement"
	WithinNoise Verdict = "within_noise"
	// Inconclusive means that no regression was found, but that there was too little to find one, or that one may be
	// hidden in the sessions without an outcome.
	Inconclusive Verdict = "inconclusive"
)

// Test is how a p-value was found.
type Test string

// The tests. All are exact and two-sided.
const (
	McNemar Test = "mcnemar" // one trial of each task
	// SignFlip is on each task's difference in pass rate.
	SignFlip Test = "sign_flip"
	// SignFlipAndShuffle is for tasks with more trials on one side than on the other.
	SignFlipAndShuffle Test = "sign_flip_and_shuffle"
)

// Summary counts the pairs by their [Change], and judges them.
type Summary struct {
	Pairs      int `json:"pairs"`
	BothPassed int `json:"both_passed"`
	BothFailed int `json:"both_failed"`
	BothMixed  int `json:"both_mixed"`
	Fixed      int `json:"fixed"`
	Broken     int `json:"broken"`
	NoOutcome  int `json:"no_outcome"`
	// Missing counts the tasks that passed in A, in any trial, and that B lacks.
	Missing int `json:"missing"`
	// PassRateA and PassRateB are means over the pairs with outcomes. They and PValue are nil if there are none.
	PassRateA *float64 `json:"pass_rate_a"`
	PassRateB *float64 `json:"pass_rate_b"`
	PValue    *float64 `json:"p_value"`
	Test      Test     `json:"test,omitzero"`
	Alpha     float64  `json:"alpha"`
	MaxBroken *int     `json:"max_broken"`
	// BeyondNoise says that PValue is at most Alpha.
	BeyondNoise bool `json:"beyond_noise"`
	// TooFew says that B did worse, and that A passed in so few pairs that losing them all would not have been beyond noise.
	TooFew bool `json:"too_few"`
	// Incomplete says that B has more sessions than A with no outcome, or with no task. They may be the ones that failed.
	Incomplete bool    `json:"incomplete"`
	Verdict    Verdict `json:"verdict"`
}

// OverLimit reports whether more pairs are broken than [Options.MaxBroken] allows.
func (s *Summary) OverLimit() bool { return s.MaxBroken != nil && s.Broken > *s.MaxBroken }

func (s *Summary) sumUp(pairs []Pair) {
	counts := map[Change]*int{
		BothPassed: &s.BothPassed, BothFailed: &s.BothFailed, BothMixed: &s.BothMixed, Fixed: &s.Fixed, Broken: &s.Broken, NoOutcome: &s.NoOutcome,
	}
	for i := range pairs {
		*counts[pairs[i].Change]++
	}
	s.Pairs, s.Verdict = len(pairs), Inconclusive
	judged := slices.DeleteFunc(slices.Clone(pairs), func(p Pair) bool { return p.Change == NoOutcome })
	if len(judged) == 0 {
		return
	}
	var a, b float64
	breakable := 0
	for i := range judged {
		a, b = a+judged[i].A.rate(), b+judged[i].B.rate()
		breakable += min(len(judged[i].A.Passed), 1)
	}
	n := float64(len(judged))
	p, gain, test := testOutcomes(judged)
	s.PassRateA, s.PassRateB, s.PValue, s.Test, s.BeyondNoise = new(a/n), new(b/n), &p, test, p <= s.Alpha
	s.TooFew = gain < 0 && math.Exp2(float64(1-breakable)) > s.Alpha
	switch {
	case s.BeyondNoise && gain < 0, s.OverLimit():
		s.Verdict = Regression
	case s.NoOutcome > 0, s.Missing > 0, s.Incomplete, s.TooFew && s.MaxBroken == nil:
	case s.BeyondNoise:
		s.Verdict = Improvement
	default:
		s.Verdict = WithinNoise
	}
}
