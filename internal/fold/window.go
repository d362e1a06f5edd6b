package fold

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
)

// ServerWindow is what a session has found out about the window of one model on its server. Each is in tokens, and is
// zero if it is not known. It is forgotten when the agent changes, and when the server shows that it takes more.
type ServerWindow struct {
	// Told is the window that the server lists for the model, and Learned the one that a refusal named.
	Told, Learned int
	// Longest bounds a request where no window was named. It is the length of one that was too long, or the most that a
	// server was seen to read of one.
	Longest int
	// Suspected is the length of a request that was refused in unknown words, and was accepted once it was compacted.
	// That may be chance, so it becomes Longest only if it happens again before a longer one is accepted.
	Suspected int
}

// ServerWindow is what the session has found out about a model's window.
func (s *State) ServerWindow(model string) ServerWindow { return s.f.Windows[model] }

// windowTold starts afresh when the server lists another window, since it has then been set up anew.
func (s *State) windowTold(tokens int) {
	if model := s.f.Asked.Model; tokens > 0 && tokens != s.f.Windows[model].Told {
		put(&s.f.Windows, model, ServerWindow{Told: tokens})
	}
}

// overflowed takes a failure that was, or may have been, for the length of the request.
func (s *State) overflowed(b *eventlog.ModelFailed) {
	if w := s.f.Windows[s.f.Asked.Model]; b.Window > 0 || b.Read > 0 {
		w.Learned, w.Longest = cmp.Or(b.Window, w.Learned), cmp.Or(b.Read, w.Longest)
		put(&s.f.Windows, s.f.Asked.Model, w)
	}
	if s.f.Errand == nil {
		s.f.Pressure = Pressure{
			Overflows: s.f.Pressure.Overflows + 1, Refused: s.Estimate(), Error: b.Error,
			Unnamed: b.Refused > 0, Guessed: b.Fault != eventlog.FaultTooLong, CutShort: b.Read > 0,
		}
	}
}

// requestAccepted learns from a turn's request that has been answered. usage may be nil.
func (s *State) requestAccepted(usage *eventlog.Usage) {
	model, pressure, estimate := s.f.Asked.Model, s.f.Pressure, s.f.Asked.Estimate
	s.f.Gauge.Accepted = s.f.History.Tokens
	w, input := s.f.Windows[model], estimate
	if usage != nil {
		input = int(usage.Input)
	}
	for _, limit := range []*int{&w.Told, &w.Learned, &w.Longest, &w.Suspected} {
		if *limit < min(input, estimate) {
			*limit = 0
		}
	}
	switch {
	case pressure.CutShort && input < estimate*3/4: // The server counts too little of a short request too, so it cut nothing.
		w.Longest = 0
	case !pressure.Unnamed:
	case !pressure.Guessed:
		w.Longest = pressure.Refused
	case w.Told > 0 || s.Listing(model) != nil: // What is listed counts for more than a guess.
	case w.Suspected == 0:
		w.Suspected = pressure.Refused
	default:
		w.Longest, w.Suspected = max(w.Suspected, pressure.Refused), pressure.Refused
	}
	if w != s.f.Windows[model] {
		put(&s.f.Windows, model, w)
	}
}

// Size is the length of a turn's request, beside what the model's server has made of earlier ones.
type Size struct {
	// Estimate is [State.ContextEstimate], of which Unseen is output that the model did not show. Counted is [State.Counted].
	Estimate, Unseen, Counted int
	// Accepted is the length by [Tokens] of the last request that this model answered, or zero.
	Accepted int
	// Most is the highest count that the provider has reported of any request.
	Most int
	// Base is the provider's count of the last request at which that count had kept up with ours, and Added estimates
	// the tokens that have come since. Both are zero unless the count was credible, and the context has only grown since.
	Base, Added int
	// Tracked says that the provider's counts have been seen to grow with the context.
	Tracked bool
}

// Size is the length of the next turn's request.
func (s *State) Size() Size {
	g := &s.f.Gauge
	size := Size{Estimate: s.ContextEstimate(), Unseen: g.Unseen, Counted: s.Counted()}
	if g.Model != s.Model() {
		return size
	}
	if size.Accepted, size.Most = g.Accepted, g.Most; g.Replied {
		size.Base, size.Added, size.Tracked = g.Base, g.sinceBase(size.Counted), g.Grown > g.GrownByCount/2
	}
	return size
}
