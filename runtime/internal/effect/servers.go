package effect

import (
	"errors"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Servers remembers which models' servers have answered, even with an error. The zero value is ready to use.
type Servers struct {
	mu      sync.Mutex
	reached map[string]bool // by the name of the model
}

// hasAnswered reports whether a model's server has ever answered, after noting whether it has just now.
func (s *Servers) hasAnswered(model string, justNow bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reached == nil {
		s.reached = map[string]bool{}
	}
	if justNow {
		s.reached[model] = true
	}
	return s.reached[model]
}

// classify tells a server that has gone away, which is worth waiting for, from one that was never there, as after a
// mistyped URL. It takes the error of a call, and returns one that is Unreachable only in the second case. A server was
// there if the session has had a reply, or if that model has answered any session of the runtime.
func (s *Servers) classify(model string, hadReply bool, err error) error {
	classed, ok := errors.AsType[*ModelError](err)
	unreachable := ok && classed.Unreachable
	heard := s.hasAnswered(model, err == nil || ok && !unreachable)
	if unreachable && (heard || hadReply) {
		return &ModelError{Fault: eventlog.FaultTransient, RetryAfter: classed.RetryAfter, Err: err}
	}
	return err
}

// hadReply goes by what the session has spent. A fork does not inherit that, which is right, since it may have another
// server.
func hadReply(s *fold.State) bool {
	spend := s.Spend()
	return spend.Usage != nil || spend.Unmetered > 0
}
