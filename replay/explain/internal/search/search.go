// Package search finds the few parts of a context that bring a call about, from noisy answers to one question: does the
// call come with these parts? It knows the parts only by their numbers, and has no randomness or I/O of its own, so the
// same answers always lead to the same questions. Start at [Run].
//
// The parts stand in a fixed order. The search looks for the shortest run from the start with which the call still
// comes, whose last part must then be needed. It keeps that part, and looks again among those before it, until what it
// has kept is enough. No single answer is trusted: each only shifts the odds (bisect.go).
package search

import (
	"errors"
	"math"
	"slices"
)

// Form is how much of a part a request has.
type Form uint8

// The forms.
const (
	Out Form = iota
	In
	// Values leaves nothing of a part but the values that it shares with the call's arguments.
	Values
)

// Problem is a context to search.
type Problem struct {
	// Size is how many parts there are. The first Setup of them are the prompt and the tools.
	Size, Setup int
	// HoldsValue reports whether a part has a value of the call's arguments.
	HoldsValue func(part int) bool
	// Ask puts the question once, with one form for each part. An error ends the search.
	Ask func([]Form) (came bool, err error)
}

// Verdict is how a search ended.
type Verdict string

// The verdicts, which the package explain documents.
const (
	Found         Verdict = "found"
	NotReproduced Verdict = "not_reproduced"
	Regardless    Verdict = "regardless"
	Unclear       Verdict = "unclear"
	Stopped       Verdict = "stopped"
)

// Result is what a search has learned.
type Result struct {
	Verdict Verdict
	// Parts were found to be needed. Suppliers are those among them of which only the values are.
	Parts, Suppliers []int
	// Suspects are where the next part most likely was, if the search ended while it was looking for one.
	Suspects []int
	// KeptSetup is set if the call came with nothing at all, but not with the setup alone, which was then always kept.
	KeptSetup bool
	// Whole is how often the call came with every part, and Bare with none. Only and Without are from new answers, once
	// the parts were chosen: with only those, and with all but those that are no mere suppliers.
	Whole, Bare, Only, Without Rate
}

const (
	// MaxQuestions bounds a search, and maxParts the size of what it finds.
	MaxQuestions = 300
	maxParts     = 6
	// A rate is measured with fewSamples, or with up to manySamples if those leave it in doubt.
	fewSamples, manySamples = 10, 24
	// attempts is how often the search is begun, if what it finds does not stand the check.
	attempts = 2
)

var errExhausted = errors.New("the search has asked all that it may")

// Expected returns about how many questions it takes to find two parts, if the model seldom strays.
func Expected(parts int) int {
	const perHalving, besides = 3, 4*fewSamples + 10
	return besides + 2*perHalving*int(math.Ceil(math.Log2(float64(parts+1))))
}

// searcher is one search under way. Once err is set it asks nothing more, and every loop ends.
type searcher struct {
	Problem
	Result
	asked int
	err   error
	// with and lacking count the answers to requests that are taken to have had the cause, and to have lacked it.
	with, lacking Rate
}

// Run searches. With an error, which is that of Ask, the result has what was known by then.
func Run(p Problem) (Result, error) {
	s := &searcher{Problem: p}
	s.Verdict = s.run()
	switch {
	case errors.Is(s.err, errExhausted):
		s.Verdict, s.err = Unclear, nil
	case s.err != nil:
		s.Verdict = Stopped
	}
	return s.Result, s.err
}

func (s *searcher) run() Verdict {
	if s.sample(&s.Whole, s.all(), fewSamples); s.Whole.Share() < 0.7 {
		s.sample(&s.Whole, s.all(), manySamples)
	}
	if s.Whole.Share() < 0.25 {
		return NotReproduced
	}
	if !s.findFloor() {
		if s.Bare.Share() < 0.75*s.Whole.Share() {
			return Unclear
		}
		return Regardless
	}
	s.with = s.Whole
	for attempt := 0; attempt < attempts && s.err == nil; attempt++ {
		s.Only = Rate{}
		s.gather()
		s.prune()
		if len(s.Parts) > 0 && s.check() {
			s.findSuppliers()
			s.measureWithout()
			return Found
		}
	}
	return Unclear
}

// findFloor looks for a context with which the call comes clearly less often than with the whole. A model that is left
// with one tool and no rules may call it for that reason alone, so the setup is tried as well as nothing at all.
func (s *searcher) findFloor() bool {
	if s.fallsWith(&s.Bare, s.only(nil)) {
		s.lacking = s.Bare
		return true
	}
	if s.Setup > 0 && s.Setup < s.Size {
		s.KeptSetup = true
		s.KeptSetup = s.fallsWith(&s.lacking, s.only(nil))
	}
	return s.KeptSetup
}

// fallsWith samples a context until it is clear whether the call comes less often with it than with the whole.
func (s *searcher) fallsWith(rate *Rate, forms []Form) bool {
	for n := fewSamples / 2; n <= manySamples && s.err == nil; n++ {
		s.sample(rate, forms, n)
		s.sample(&s.Whole, s.all(), n)
		if chance(s.Whole, *rate) < 0.01 {
			return true
		}
		if n >= fewSamples && rate.Share() >= s.Whole.Share() {
			return false
		}
	}
	return s.err == nil && chance(s.Whole, *rate) < 0.05
}

// gather adds parts until those that it has are enough.
func (s *searcher) gather() {
	for before := s.Size; len(s.Parts) < maxParts; {
		part, found := s.bisect(before)
		if !found {
			return
		}
		s.Parts, before = append(s.Parts, part), part
	}
}

// prune drops each part that the call comes without. Noise may have added such a part before the right one was found.
func (s *searcher) prune() {
	for i := 0; i < len(s.Parts) && len(s.Parts) > 1; {
		if rest := slices.Delete(slices.Clone(s.Parts), i, i+1); s.comes(s.only(rest)) {
			s.Parts = rest
		} else {
			i++
		}
	}
}

// check measures how often the call comes with only the parts found, and reports whether they account for it.
func (s *searcher) check() bool {
	holds := func() bool {
		with, lacking := s.rates()
		return s.Only.Share() >= (with+lacking)/2 && chance(s.Only, s.lacking) < 0.01
	}
	if s.sample(&s.Only, s.only(s.Parts), fewSamples); !holds() && s.Only.Share() > 0.2 {
		s.sample(&s.Only, s.only(s.Parts), manySamples)
	}
	return s.err == nil && holds()
}

// findSuppliers finds the parts that matter only for the values in them. That must hold in the whole context as well as
// in the smallest, where a bare value may be all the hint that a model has.
func (s *searcher) findSuppliers() {
	for _, part := range s.Parts {
		if !s.HoldsValue(part) {
			continue
		}
		least, whole := s.only(s.Parts), s.all()
		if least[part], whole[part] = Values, Values; s.comes(least) && s.comes(whole) {
			s.Suppliers = append(s.Suppliers, part)
		}
	}
}

// measureWithout leaves the suppliers in, unless there is nothing else, since it is no news that the call needs them.
func (s *searcher) measureWithout() {
	forms := s.all()
	for _, part := range s.Parts {
		if len(s.Suppliers) == len(s.Parts) || !slices.Contains(s.Suppliers, part) {
			forms[part] = Out
		}
	}
	s.sample(&s.Without, forms, fewSamples)
}

func (s *searcher) all() []Form { return slices.Repeat([]Form{In}, s.Size) }

// only returns the context of some parts, and of the setup if that is always kept.
func (s *searcher) only(parts []int) []Form {
	forms := make([]Form, s.Size)
	for i := 0; s.KeptSetup && i < s.Setup; i++ {
		forms[i] = In
	}
	for _, part := range parts {
		forms[part] = In
	}
	return forms
}

// ask puts one question, and counts its answer in rate.
func (s *searcher) ask(rate *Rate, forms []Form) (came bool) {
	if s.err == nil && s.asked == MaxQuestions {
		s.err = errExhausted
	}
	if s.err != nil {
		return false
	}
	s.asked++
	if came, s.err = s.Ask(forms); s.err != nil {
		return false
	}
	if rate.Asked++; came {
		rate.Came++
	}
	return came
}

// sample asks until a rate has n answers.
func (s *searcher) sample(rate *Rate, forms []Form, n int) {
	for rate.Asked < n && s.err == nil {
		s.ask(rate, forms)
	}
}
