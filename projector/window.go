package projector

import "github.com/agentlog/agentlog/eventlog"

// ServerWindow is what a session has found out about the window of one model on its server. Each is in tokens, and is
// zero if it is not known. It is forgotten when the agent changes, and when the session ends for lack of room, since
// the user may then give the server a larger one.
type ServerWindow struct {
	// Told is what the server lists for the model.
	Told int
	// Learned is the limit that a refusal named, or at which the server was found to cut requests short.
	Learned int
	// Refused is the smallest request that was too long, where no limit was named.
	Refused int
	// Suspected is the size of a request that was refused in unknown words, and was accepted once it was compacted.
	// That may be chance, so it becomes Refused only if it happens again.
	Suspected int
}

// ServerWindow is what the session has found out about a model's window.
func (s *State) ServerWindow(model string) ServerWindow { return s.f.Windows[model] }

func (s *State) windowTold(tokens int) {
	w := s.f.Windows[s.f.Asked.Model]
	if tokens <= 0 || tokens == w.Told {
		return
	}
	if w.Told != 0 { // The server has been set up anew.
		w = ServerWindow{}
	}
	w.Told = tokens
	put(&s.f.Windows, s.f.Asked.Model, w)
}

// overflowed takes a failure that was, or may have been, for the length of the request.
func (s *State) overflowed(b *eventlog.ModelFailed) {
	if b.Window > 0 {
		w := s.f.Windows[s.f.Asked.Model]
		w.Learned = b.Window
		put(&s.f.Windows, s.f.Asked.Model, w)
	}
	if s.f.Errand == nil {
		s.f.Pressure = Pressure{
			Overflows: s.f.Pressure.Overflows + 1, Refused: s.Estimate(), Error: b.Error,
			Unnamed: b.Refused > 0, Guessed: b.Fault != eventlog.FaultTooLong,
		}
	}
}

// requestAccepted learns from a request that was refused until it was made shorter.
func (s *State) requestAccepted() {
	s.f.Gauge.Accepted = s.f.History.Tokens
	pressure, w := s.f.Pressure, s.f.Windows[s.f.Asked.Model]
	switch {
	case !pressure.Unnamed:
		return
	case !pressure.Guessed:
		w.Refused = pressure.Refused
	case w.Suspected == 0:
		w.Suspected = pressure.Refused
	default:
		w.Refused, w.Suspected = max(w.Suspected, pressure.Refused), pressure.Refused
	}
	put(&s.f.Windows, s.f.Asked.Model, w)
}

// Size is the length of a turn's request, beside that of the last one that was answered.
type Size struct {
	// Estimate is [State.ContextEstimate], of which Unseen is output that the model did not show. Counted is [State.Counted].
	Estimate, Unseen, Counted int
	// Accepted is the length of that last request by [Tokens], or zero if this model has answered none.
	Accepted int
	// LastInput is the provider's count of it. It is zero unless that was credible, and the context has only grown since.
	LastInput int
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
	if size.Accepted = g.Accepted; g.Replied {
		size.LastInput, size.Tracked = g.Input, g.Grown > g.GrownByCount/2
	}
	return size
}
