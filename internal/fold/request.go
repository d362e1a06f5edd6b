package fold

import (
	"encoding/hex"

	"github.com/agentlog/agentlog/eventlog"
)

// AuxMessage is the one message that the model is shown in the errand under way.
func (s *State) AuxMessage() eventlog.Message { return s.errandMessage() }

// StaleMessages counts the leading messages of the history that were made under another prompt or other tools, or after
// messages that have since changed.
func (s *State) StaleMessages() int { return s.f.History.Stale }

// Digest identifies the request, once its turn or errand has begun.
func (s *State) Digest() string {
	h := &s.f.History
	if errand := s.f.Errand; errand != nil {
		h = new(history)
		h.setUp(&eventlog.Setup{Prompt: errand.Prompt})
		h.add(item{Message: s.errandMessage()})
	}
	h.catchUp()
	return hex.EncodeToString(h.Digest[:8])
}
