package proptest

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"pgregory.net/rapid"
)

// maxShrinkRuns bounds the search by a count and not by time, so that a seed gives the same result on any machine.
const maxShrinkRuns = 3000

// shrinker edits a plan in place. It keeps each edit after which the case still fails in the same way.
type shrinker struct {
	plan      *plan
	best      *outcome
	play      func(*plan) *outcome
	samplesOf func(path string) []any
	runsLeft  int
	kept      int // edits
}

// shrink returns the outcome of the simplest failing plan that it finds, and whether that fails again when it is repeated.
// A case that hangs is not shrunk, since each try would take the whole timeout.
func shrink(p *plan, found *outcome, play func(*plan) *outcome, samplesOf func(string) []any) (best *outcome, repeats bool) {
	if found.failure.kind == hung {
		return found, true
	}
	s := &shrinker{plan: p, best: found, play: play, samplesOf: samplesOf, runsLeft: maxShrinkRuns}
	for before := -1; before != s.kept; {
		before = s.kept
		if s.dropParts(); before == s.kept {
			s.tradeSamples()
		}
	}
	s.plan.eachReplies(s.separate)
	for _, c := range p.calls() {
		s.editArguments(c, s.simplify)
	}
	if s.dropParts(); s.runsLeft < 0 {
		return s.best, true
	}
	again := play(p)
	return s.best, again.failure != nil && again.failure.kind == s.best.failure.kind
}

func (s *shrinker) stillFails() bool {
	if s.runsLeft <= 0 {
		return false
	}
	s.runsLeft--
	o := s.play(s.plan)
	if o.failure != nil && o.failure.kind == hung {
		s.runsLeft = -1
	}
	if o.failure == nil || o.failure.kind != s.best.failure.kind {
		return false
	}
	s.best = o
	s.kept++
	return true
}

// try sets a part of the plan, and puts it back unless the case still fails.
func try[T any](s *shrinker, part *T, simpler T) bool {
	if s.runsLeft <= 0 { // a run that has hung may still be reading the plan
		return false
	}
	was := *part
	*part = simpler
	kept := s.stillFails()
	if !kept && s.runsLeft >= 0 {
		*part = was
	}
	return kept
}

// drop tries a list without each of its items, the last first, and leaves it at least so many.
func drop[T any](s *shrinker, list *[]T, least int) {
	for i := len(*list) - 1; i >= 0 && len(*list) > least; i-- {
		try(s, list, slices.Delete(slices.Clone(*list), i, i+1))
	}
}

func (s *shrinker) dropCalls() {
	drop(s, &s.plan.exchanges, 1)
	s.plan.eachReplies(func(replies *[]*reply) {
		drop(s, replies, 0)
		for _, r := range *replies {
			drop(s, &r.calls, 1)
		}
	})
}

func (s *shrinker) dropParts() {
	s.dropCalls()
	for i := len(s.plan.exchanges) - 1; i > 0; i-- {
		first, second := s.plan.exchanges[i-1], s.plan.exchanges[i]
		joined := &exchange{message: first.message, replies: slices.Concat(first.replies, second.replies)}
		try(s, &s.plan.exchanges, slices.Replace(slices.Clone(s.plan.exchanges), i-1, i+1, joined))
	}
	for _, c := range s.plan.calls() {
		drop(s, &c.crashes, 0)
		drop(s, &c.answers, 0)
		if c.givesWay != 0 {
			try(s, &c.givesWay, 0)
		}
		if c.overlaps {
			try(s, &c.overlaps, false)
		}
	}
}

// separate gives calls replies of their own, so that those which stay together are known to need that.
func (s *shrinker) separate(replies *[]*reply) {
	for i := 0; i < len(*replies); i++ {
		calls := (*replies)[i].calls
		for at := 1; at < len(calls); at++ {
			if try(s, replies, slices.Replace(slices.Clone(*replies), i, i+1, &reply{calls[:at]}, &reply{calls[at:]})) {
				break
			}
		}
	}
}

// tradeSamples looks for another sample for some argument with which fewer calls are enough, as when one large amount
// does what three small ones did.
func (s *shrinker) tradeSamples() {
	const maxTraded = 8 // samples for one argument
	calls, kept := s.plan.calls(), s.kept
	if len(calls) < 2 {
		return
	}
	for _, c := range calls {
		args := objectOf(decode(c.args))
		for _, name := range slices.Sorted(maps.Keys(args)) {
			samples := s.samplesOf(c.tool + "." + name)
			for _, sample := range samples[:min(len(samples), maxTraded)] {
				if _, generates := sample.(*rapid.Generator[any]); generates || encode(sample) == encode(args[name]) || s.runsLeft <= 0 {
					continue
				}
				was, traded := c.args, maps.Clone(args)
				traded[name] = sample
				c.args = encode(traded)
				s.keepReplyOf(c)
				if s.dropCalls(); s.kept != kept || s.runsLeft < 0 {
					return
				}
				c.args = was
			}
		}
	}
}

// keepReplyOf tries the reply that has a call without all the others, which may be of no use to drop one at a time.
// Failing that, it tries the call twice over, since a call that is held for its amount races only with another such.
func (s *shrinker) keepReplyOf(c *call) {
	for _, e := range s.plan.exchanges {
		i := slices.IndexFunc(e.replies, func(r *reply) bool { return slices.Contains(r.calls, c) })
		if i >= 0 && len(s.plan.exchanges)+len(e.replies) > 2 {
			only := func(r *reply) bool {
				return try(s, &s.plan.exchanges, []*exchange{{message: e.message, replies: []*reply{r}}})
			}
			if !only(e.replies[i]) && len(s.plan.calls()) > 2 {
				only(&reply{[]*call{{tool: c.tool, args: c.args}, {tool: c.tool, args: c.args, overlaps: true}}})
			}
			return
		}
	}
}

// editArguments has edit try other arguments for a call, unless those that it has are no JSON object.
func (s *shrinker) editArguments(c *call, edit func(path string, value any, use func(any) bool)) {
	if args := objectOf(decode(c.args)); args != nil {
		edit(c.tool, args, func(simpler any) bool { return try(s, &c.args, encode(simpler)) })
	}
}

// simplify offers use ever simpler values in place of one. It leaves samples alone, since the reader knows them.
func (s *shrinker) simplify(path string, value any, use func(any) bool) {
	samples := s.samplesOf(path)
	if slices.ContainsFunc(samples, func(sample any) bool { return encode(sample) == encode(value) }) {
		return
	}
	switch v := value.(type) {
	case object:
		s.simplifyObject(path, v, use)
	case []any:
		s.simplifyArray(path, v, use)
	case string:
		for n := 1; n < len([]rune(v)) && !use(string([]rune(v)[:n])); {
			n *= 2
		}
	case json.Number:
		simplifyNumber(v, use)
	}
}

func (s *shrinker) simplifyObject(path string, o object, use func(any) bool) {
	adopt := func(edited object) bool {
		kept := use(edited)
		if kept {
			o = edited
		}
		return kept
	}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if !adopt(without(o, name)) {
			s.simplify(path+"."+name, o[name], func(simpler any) bool {
				edited := maps.Clone(o)
				edited[name] = simpler
				return adopt(edited)
			})
		}
	}
}

func (s *shrinker) simplifyArray(path string, items []any, use func(any) bool) {
	adopt := func(edited []any) bool {
		kept := use(edited)
		if kept {
			items = edited
		}
		return kept
	}
	for i, item := range slices.Backward(items) {
		if !adopt(slices.Delete(slices.Clone(items), i, i+1)) {
			s.simplify(path, item, func(simpler any) bool { return adopt(slices.Replace(slices.Clone(items), i, i+1, simpler)) })
		}
	}
}

// simplifyNumber searches for the whole number nearest to zero that still fails.
func simplifyNumber(number json.Number, use func(any) bool) {
	useInt := func(n int64) bool { return use(json.Number(strconv.FormatInt(n, 10))) }
	fails, err := number.Int64()
	if err != nil {
		f, _ := number.Float64()
		if fails = int64(max(min(f, 1e18), -1e18)); !useInt(fails) {
			return
		}
	}
	if fails == 0 || useInt(0) {
		return
	}
	for passes := int64(0); (fails-passes)/2 != 0; {
		if middle := passes + (fails-passes)/2; useInt(middle) {
			fails = middle
		} else {
			passes = middle
		}
	}
}
