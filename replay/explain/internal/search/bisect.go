package search

import (
	"math"
	"slices"
)

const (
	// A bisection ends when one place has the probability sure, or after maxSteps answers.
	sure     = 0.98
	maxSteps = 70
	// passedOver is the weight of a part that an earlier bisection has ruled out, against 1 for any other. It is not zero,
	// since that bisection may have been wrong.
	passedOver  = 0.02
	maxSuspects = 5
)

// bisection is a binary search that bears wrong answers. Place n means that the call comes with the first n candidates,
// and not with fewer. Place 0 thus means that no candidate is needed.
type bisection struct {
	candidates []int
	odds       []float64 // the probability of each place
	answers    []Rate    // by the number of candidates that the request had
}

// bisect finds one more part that is needed beside those found. It expects that part before the given one.
func (s *searcher) bisect(before int) (part int, found bool) {
	b := s.newBisection(before)
	if len(b.candidates) == 0 {
		return 0, false
	}
	with, lacking := s.rates()
	for step := 0; step < maxSteps && slices.Max(b.odds) < sure && s.err == nil; step++ {
		n := b.middle()
		came := s.ask(&b.answers[n], s.only(slices.Concat(s.Parts, b.candidates[:n])))
		switch {
		case s.err != nil:
			s.Suspects = b.suspects()
		case came:
			b.weigh(n, with, lacking)
		default:
			b.weigh(n, 1-with, 1-lacking)
		}
	}
	if s.err != nil {
		return 0, false
	}
	place := slices.Index(b.odds, slices.Max(b.odds))
	for n, rate := range b.answers {
		if n >= place {
			s.with.add(rate)
		} else {
			s.lacking.add(rate)
		}
	}
	if place == 0 {
		return 0, false
	}
	return b.candidates[place-1], true
}

func (s *searcher) newBisection(before int) *bisection {
	b := &bisection{odds: []float64{0}}
	var total float64
	for part, form := range s.only(s.Parts) {
		if form == In {
			continue
		}
		weight := 1.0
		if part > before {
			weight = passedOver
		}
		b.candidates, b.odds, total = append(b.candidates, part), append(b.odds, weight), total+weight
	}
	if len(s.Parts) > 0 { // What has been found is as likely to be enough as not.
		b.odds[0] = max(total, 1)
	}
	b.answers = make([]Rate, len(b.odds))
	b.weigh(0, 1, 1)
	return b
}

// middle returns the number of candidates to ask with next: that with which the call is most nearly as likely as not.
func (b *bisection) middle() (best int) {
	sum, nearest := 0.0, math.Inf(1)
	for n, p := range b.odds[:len(b.candidates)] {
		if sum += p; math.Abs(sum-0.5) < nearest {
			best, nearest = n, math.Abs(sum-0.5)
		}
	}
	return best
}

// weigh applies Bayes' rule to an answer with n candidates, given how likely that answer is if they are enough, and if
// they are not.
func (b *bisection) weigh(n int, ifEnough, ifNot float64) {
	var total float64
	for place := range b.odds {
		if place <= n {
			b.odds[place] *= ifEnough
		} else {
			b.odds[place] *= ifNot
		}
		total += b.odds[place]
	}
	for place := range b.odds {
		b.odds[place] /= total
	}
}

// suspects returns the likeliest candidates, if a few of them are together more likely than not.
func (b *bisection) suspects() (parts []int) {
	odds, sum := slices.Clone(b.odds[1:]), 0.0
	for len(parts) < min(maxSuspects, len(odds)) && sum < 0.9 {
		i := slices.Index(odds, slices.Max(odds))
		parts, sum, odds[i] = append(parts, b.candidates[i]), sum+odds[i], -1
	}
	if sum < 0.5 {
		return nil
	}
	return parts
}

// rates estimates how often the call comes with its cause, and without. Neither is taken as certain, however the
// answers have gone so far, and the two are kept apart.
func (s *searcher) rates() (with, lacking float64) {
	const least = 0.05
	with = min(max(s.with.estimate(), 3*least), 1-least)
	return with, max(min(s.lacking.estimate(), with-2*least), least)
}

// comes asks until it is clear whether a context brings the call about. In doubt it says no, since a yes takes a part
// off the list of causes.
func (s *searcher) comes(forms []Form) bool {
	const oddsForYes, oddsForNo = 200, 100
	with, lacking := s.rates()
	var rate Rate
	for odds := 1.0; rate.Asked < manySamples && odds > 1.0/oddsForNo && s.err == nil; {
		if s.ask(&rate, forms) {
			odds *= with / lacking
		} else {
			odds *= (1 - with) / (1 - lacking)
		}
		if odds >= oddsForYes {
			return true
		}
	}
	return false
}
