package fold

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
)

// sizing is the part that learns how large requests are in the provider's tokens, and how large they may be.
type sizing struct {
	Calibration calibration
	Windows     map[string]ServerWindow // by model
	Pressure    Pressure
}

// ServerWindow is what a session has found out about the context window of one model on its server. Each field is in
// tokens, and is zero if it is not known. It is forgotten when the agent changes, and when the server accepts more.
type ServerWindow struct {
	// Listed is the window that the server lists for the model.
	Listed int
	// Learned is the window that a refusal named.
	Learned int
	// Longest bounds a request where no window was named. It is the length of one that was too long, or the most that a
	// server was seen to read of one.
	Longest int
	// Suspected is the length of a request that was refused in unknown words, and was accepted once it was compacted.
	// That may be chance, so it becomes Longest only if it happens again before a longer request is accepted.
	Suspected int
}

// Pressure is what it has taken so far to make the coming turn's request fit the window.
type Pressure struct {
	// Overflows counts the times that the provider refused the request as too long. The fields up to CutShort describe
	// the latest: Refused is our estimate of that request, and Error is the provider's message.
	Overflows int
	Refused   int
	Error     string
	// Unnamed is set if the refusal named no limit, and Guessed if it may not have been for the length at all.
	Unnamed, Guessed bool
	// CutShort is set if it was no refusal, but a reply whose usage showed that the server left out part of the request.
	CutShort bool
	// Cuts counts the clips and compactions since then, and Compacted is set if any of them was a compaction.
	Cuts      int
	Compacted bool
	// AuxFailures counts the summaries and handoffs that failed.
	AuxFailures int
	// LastAuxFailure is the latest of those failures.
	LastAuxFailure *eventlog.AuxCallFailed
}

func (z *sizing) countClip() { z.Pressure.Cuts++ }

func (z *sizing) countCompaction() {
	z.Pressure.Cuts++
	z.Pressure.Compacted = true
}

func (z *sizing) auxCallFailed(b *eventlog.AuxCallFailed) {
	z.Pressure.AuxFailures++
	z.Pressure.LastAuxFailure = b
}

// countOverflow records that a turn's request, of the estimated length, was too long or may have been.
func (z *sizing) countOverflow(b *eventlog.ModelFailed, estimate int) {
	z.Pressure = Pressure{
		Overflows: z.Pressure.Overflows + 1, Refused: estimate, Error: b.Error,
		Unnamed: b.Refused > 0, Guessed: b.Fault != eventlog.FaultTooLong, CutShort: b.Read > 0,
	}
}

// windowListed starts afresh when the server lists another window, since the server has then been set up anew.
func (z *sizing) windowListed(model string, tokens int) {
	if tokens > 0 && tokens != z.Windows[model].Listed {
		put(&z.Windows, model, ServerWindow{Listed: tokens})
	}
}

// learnWindow keeps what a failure has shown of a model's window.
func (z *sizing) learnWindow(model string, b *eventlog.ModelFailed) {
	if w := z.Windows[model]; b.Window > 0 || b.Read > 0 {
		w.Learned, w.Longest = cmp.Or(b.Window, w.Learned), cmp.Or(b.Read, w.Longest)
		put(&z.Windows, model, w)
	}
}

// requestAccepted learns from a turn's request that has been answered. reported may be nil, counted is our own count of
// the request, and hasListing says that the session has recorded a listing for the model.
func (z *sizing) requestAccepted(r *request, reported *eventlog.Usage, counted int, hasListing bool) {
	w, input := z.Windows[r.Model], r.Estimate
	if reported != nil {
		input = int(reported.Input)
	}
	for _, limit := range []*int{&w.Listed, &w.Learned, &w.Longest, &w.Suspected} {
		if *limit < min(input, r.Estimate) {
			*limit = 0
		}
	}
	switch pressure := &z.Pressure; {
	case pressure.CutShort && input < r.Estimate*3/4: // The server undercounts a short request too, so it cut nothing.
		w.Longest = 0
	case !pressure.Unnamed:
	case !pressure.Guessed:
		w.Longest = pressure.Refused
	case w.Listed > 0 || hasListing: // A listed window counts for more than a guess.
	case w.Suspected == 0:
		w.Suspected = pressure.Refused
	default:
		w.Longest, w.Suspected = max(w.Suspected, pressure.Refused), pressure.Refused
	}
	if w != z.Windows[r.Model] {
		put(&z.Windows, r.Model, w)
	}
	z.Calibration.Accepted, z.Pressure = counted, Pressure{}
}

func (z *sizing) forgetCalibration() { z.Calibration = calibration{} }

func (z *sizing) forgetWindows() { z.Windows = nil }

func (z *sizing) endRun() { z.Pressure = Pressure{} }

// overflowed takes a failure that was, or may have been, for the length of the request.
func (s *State) overflowed(b *eventlog.ModelFailed) {
	s.sizing.learnWindow(s.turn.Request.Model, b)
	if s.turn.AuxCall == nil {
		s.sizing.countOverflow(b, s.Estimate())
	}
}

// A provider's count is seldom less than minDensity or more than maxDensity times ours. A count outside that range may
// be of something else, such as the part that a server did not cut off, or a prompt that a transcript lacks. So no
// message is dropped on the word of such a count alone.
const minDensity, maxDensity = 0.5, 1.5

// The ratio between the two counts is learned from how much each grows between requests. Growth of more than maxGrowth
// times ours is ignored. priorTokens are added to both, which keeps the first turns from swaying the ratio.
const priorTokens, maxGrowth = 500, 3

// calibration holds the provider's count of the history beside our own, to estimate the provider's next count.
type calibration struct {
	// Model is the model whose counts these are.
	Model string
	// Reported and Counted are the provider's count and ours of one history, which ends with a reply if Replied is set.
	Reported, Counted int
	Replied           bool
	// Unseen is the output of that reply beyond our count of it, such as reasoning that is not shown.
	Unseen int
	// Accepted is our count of the latest request that was answered.
	Accepted int
	// Base and BaseCounted are the two counts of the latest request at which the provider's had grown by at least half as
	// much as ours. They stay behind once a server drops as much as is added.
	Base, BaseCounted int
	// Most is the highest count that the provider has reported.
	Most int
	// Grown and GrownByCount are the two counts of all that came between one reply and the next request.
	Grown, GrownByCount int
}

// measure takes a model's usage for a request that our count puts at counted, and our count of the reply. It returns
// how much of the previous reply's unseen output the provider has carried into this request. Those tokens belong to that
// reply, and leave the context with it.
func (c *calibration) measure(model string, usage *eventlog.Usage, counted, reply int) (carried int) {
	c.Model = model
	if usage == nil || float64(usage.Input) < minDensity*float64(counted) {
		c.Unseen, c.Replied = 0, false
		return 0
	}
	input := int(usage.Input)
	carried = min(max(input-c.visible(counted), 0), c.Unseen)
	grown, byCount := input-c.Reported-carried, counted-c.Counted
	if c.Replied && byCount > 0 && grown > 0 && grown < priorTokens+maxGrowth*byCount {
		c.Grown, c.GrownByCount = c.Grown+grown, c.GrownByCount+byCount
	}
	c.Most = max(c.Most, input)
	if keptUp := !c.Replied || input-c.Base >= c.sinceBase(counted)/2; keptUp {
		c.Base, c.BaseCounted = input, counted+carried
	}
	c.Reported, c.Counted, c.Replied, c.Unseen = input+reply, counted+carried+reply, true, max(int(usage.Output)-reply, 0)
	return carried
}

// shrink follows a compaction from one count of ours to another. It takes what is left to be as dense as the whole was.
func (c *calibration) shrink(before, after int) {
	c.Reported, c.Counted, c.Replied, c.Unseen = int(c.density(before)*float64(after)), after, false, 0
}

// scaled converts what has been added by our count into the provider's tokens.
func (c *calibration) scaled(added int) int {
	learned := float64(priorTokens+c.Grown) / float64(priorTokens+c.GrownByCount)
	return int(float64(added) * learned)
}

// visible estimates the provider's count of a history, without the latest reply's unseen output.
func (c *calibration) visible(counted int) int { return max(c.Reported+c.scaled(counted-c.Counted), 0) }

func (c *calibration) sinceBase(counted int) int { return c.scaled(counted - c.BaseCounted) }

func (c *calibration) estimate(counted int) int { return c.visible(counted) + c.Unseen }

func (c *calibration) density(counted int) float64 {
	return min(max(float64(c.visible(counted))/float64(max(counted, 1)), minDensity), maxDensity)
}

// Pressure is what it has taken so far to make the coming turn's request fit the window.
func (s *State) Pressure() Pressure { return s.sizing.Pressure }

// ServerWindow is what the session has found out about a model's window.
func (s *State) ServerWindow(model string) ServerWindow { return s.sizing.Windows[model] }

// CountedTokens is the length of the next turn's request by our own count alone, which is that of package tokencount.
func (s *State) CountedTokens() int {
	counted := s.history.Tokens
	for i := range s.inbox.Queue {
		counted += s.inbox.Queue[i].Tokens
	}
	return counted
}

// Density is how many of the provider's tokens one of ours has turned out to be.
func (s *State) Density() float64 { return s.sizing.Calibration.density(s.CountedTokens()) }

// ContextEstimate is the input tokens of the next turn: the last usage that was reported, plus an estimate of what is new.
func (s *State) ContextEstimate() int { return s.sizing.Calibration.estimate(s.CountedTokens()) }

// Estimate is the input tokens of the next request, which may be an aux call's.
func (s *State) Estimate() int {
	aux := s.turn.AuxCall
	if aux == nil {
		return s.ContextEstimate()
	}
	if s.InInterim() {
		return s.interimEstimate()
	}
	counted := tokencount.Text(aux.Prompt) + tokencount.PerMessage + tokencount.Content(s.AuxMessage().Content)
	return int(s.Density() * float64(counted))
}

// UnconfirmedTokens is the part of [State.Estimate] that comes from our own count. The provider has counted the rest itself.
func (s *State) UnconfirmedTokens() int {
	c, estimate := &s.sizing.Calibration, s.Estimate()
	if s.turn.AuxCall != nil || !c.Replied || c.Model != s.Model() {
		return estimate
	}
	return max(estimate-c.Reported-c.Unseen, 0)
}

// Size is the length of a turn's request, beside what the model's server has made of earlier ones.
type Size struct {
	// Estimate is [State.ContextEstimate], of which Unseen is output that the model did not show. Counted is our own count.
	Estimate, Unseen, Counted int
	// Accepted is our count of the last request that this model answered, or zero.
	Accepted int
	// Most is the highest count that the provider has reported of any request.
	Most int
	// Base is the provider's count of the last request at which that count had kept up with ours, and Added estimates
	// the tokens that have come since. Both are zero unless the count was credible, and the context has only grown since.
	Base, Added int
	// Tracked is set if the provider's counts have been seen to grow with the context.
	Tracked bool
}

// Size is the length of the next turn's request.
func (s *State) Size() Size {
	c := &s.sizing.Calibration
	size := Size{Estimate: s.ContextEstimate(), Unseen: c.Unseen, Counted: s.CountedTokens()}
	if c.Model != s.Model() {
		return size
	}
	size.Accepted, size.Most = c.Accepted, c.Most
	if c.Replied {
		size.Base, size.Added, size.Tracked = c.Base, c.sinceBase(size.Counted), c.Grown > c.GrownByCount/2
	}
	return size
}
