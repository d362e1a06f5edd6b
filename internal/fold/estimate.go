package fold

import "github.com/agentlog/agentlog/eventlog"

// Tokenizers seldom differ from our count by more than this. A report that does may be of something else: the part
// that a server did not cut off, or a prompt that a transcript lacks. So nothing is given up on its word alone.
const minDensity, maxDensity = 0.5, 1.5

// What the history grows by is learned from, unless it is out of all proportion. The prior keeps the first turns from swaying that.
const priorTokens, maxGrowth = 500, 3

// gauge holds the provider's count of the history beside our own.
type gauge struct {
	// Reported and Counted are the same history's, which ends with a reply if Replied is set.
	Reported, Counted int
	Replied           bool
	// Accepted is our count of the latest request that was answered.
	Accepted int
	// Base and BaseCounted are the two counts of the latest request at which the provider's had grown by at least half as
	// much as ours. They stay behind once a server drops as much as is added.
	Base, BaseCounted int
	// Most is the highest count that the provider has reported.
	Most int
	// Model is the model that reported it.
	Model string
	// Unseen is what that reply's output had beyond our count, such as reasoning that is not shown.
	Unseen int
	// Grown and GrownByCount are what came between one reply and the next request, over the session.
	Grown, GrownByCount int
}

// measure takes the usage of the request that the history now is, and the reply that is to follow it.
func (g *gauge) measure(h *history, usage *eventlog.Usage, reply int) {
	if usage == nil || float64(usage.Input) < minDensity*float64(h.Tokens) {
		g.Unseen, g.Replied = 0, false
		return
	}
	// As far as the provider has carried the unseen output along, it is part of its reply, and leaves with it.
	carried := min(max(int(usage.Input)-g.seen(h.Tokens), 0), g.Unseen)
	grown, byCount := int(usage.Input)-g.Reported-carried, h.Tokens-g.Counted
	if g.Replied && byCount > 0 && grown > 0 && grown < priorTokens+maxGrowth*byCount {
		g.Grown, g.GrownByCount = g.Grown+grown, g.GrownByCount+byCount
	}
	g.Most = max(g.Most, int(usage.Input))
	keptUp := !g.Replied || int(usage.Input)-g.Base >= g.sinceBase(h.Tokens)/2
	if h.addToLastReply(carried); keptUp {
		g.Base, g.BaseCounted = int(usage.Input), h.Tokens
	}
	g.Reported, g.Counted, g.Replied, g.Unseen = int(usage.Input)+reply, h.Tokens+reply, true, max(int(usage.Output)-reply, 0)
}

func (g *gauge) seen(counted int) int {
	return max(g.Reported+g.scaled(counted-g.Counted), 0)
}

// scaled turns what has been added by our count into the provider's tokens.
func (g *gauge) scaled(added int) int {
	learned := float64(priorTokens+g.Grown) / float64(priorTokens+g.GrownByCount)
	return int(float64(added) * learned)
}

func (g *gauge) sinceBase(counted int) int { return g.scaled(counted - g.BaseCounted) }

func (g *gauge) estimate(counted int) int { return g.seen(counted) + g.Unseen }

func (g *gauge) density(counted int) float64 {
	return min(max(float64(g.seen(counted))/float64(max(counted, 1)), minDensity), maxDensity)
}

// cut takes what is left of a history to be as dense as the whole was.
func (g *gauge) cut(before, after int) {
	g.Reported, g.Counted, g.Replied, g.Unseen = int(g.density(before)*float64(after)), after, false, 0
}

// Counted is the length of the next turn's request by [Tokens] alone.
func (s *State) Counted() int {
	counted := s.f.History.Tokens
	for i := range s.f.Inbox {
		counted += s.f.Inbox[i].Tokens
	}
	return counted
}

// Density is how many of the provider's tokens one of [Tokens] has turned out to be.
func (s *State) Density() float64 { return s.f.Gauge.density(s.Counted()) }

// ContextEstimate is the input tokens of the next turn: the last usage that was reported, plus an estimate of what is new.
func (s *State) ContextEstimate() int { return s.f.Gauge.estimate(s.Counted()) }

// Estimate is the input tokens of [State.Request], which may be an errand's.
func (s *State) Estimate() int {
	if s.f.Errand == nil {
		return s.ContextEstimate()
	}
	return int(s.Density() * float64(Tokens(s.f.Errand.Prompt)+messageTokens+ContentTokens(s.errandMessage().Content)))
}

// Guessed is the part of [State.Estimate] that rests on our own count. The provider has counted the rest itself.
func (s *State) Guessed() int {
	g, estimate := &s.f.Gauge, s.Estimate()
	if s.f.Errand != nil || !g.Replied || g.Model != s.Model() {
		return estimate
	}
	return max(estimate-g.Reported-g.Unseen, 0)
}
