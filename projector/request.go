package projector

import (
	"encoding/hex"
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
)

// Request is what a model is asked, in no provider's form. It shares memory with the state that made it,
// which is why making one costs the same at any turn: read it, and change nothing.
type Request struct {
	Session string
	Turn    int
	// Purpose is set if the model is asked for something other than a reply, before that turn.
	Purpose  eventlog.Purpose
	Prompt   string
	Tools    []eventlog.ToolDef
	Messages []eventlog.Message
	// Stale counts the leading messages that were made under another prompt or other tools, or after
	// messages that have since changed.
	// Reasoning whose signature covers what came before it is no longer valid in them.
	Stale int
	// MaxOutput, unless it is zero, is the most tokens of a reply that can be paid for, reasoning included.
	// It may be more than the model is able to write. A reply that it cuts off has [eventlog.FinishLength].
	MaxOutput int `json:",omitzero"`
	// Settings, unless they are zero, take the place of the model's own. Only a replay sets them.
	Settings eventlog.Settings `json:",omitzero"`
	// Narrowed says that the session keeps to a window that the server once had, so the adapter should tell the present one.
	Narrowed bool `json:"-"`
}

// Request is the request of the turn or the errand under way, or between them, of the next turn.
func (s *State) Request() Request {
	r := Request{Session: s.f.Session, Turn: s.Turn(), Narrowed: s.f.Windows[s.Model()] != ServerWindow{}}
	if s.f.Phase == PhaseAsked || s.f.Phase == PhaseReplied {
		r.MaxOutput = s.f.Asked.Limit.Tokens
	}
	if errand := s.f.Errand; errand != nil {
		r.Purpose, r.Prompt, r.Messages = errand.Purpose, errand.Prompt, []eventlog.Message{s.errandMessage()}
		return r
	}
	r.Prompt, r.Tools = s.f.Setup.Prompt, s.f.Setup.Tools
	r.Messages, _ = s.Context()
	r.Stale = min(s.f.History.Stale, len(r.Messages))
	return r
}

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

// RequestAt rebuilds the last request that the model was asked in a turn.
// For the turn that comes next and has not been asked, it is the request as it stands.
func RequestAt(session string, events iter.Seq2[eventlog.Event, error], turn int) (Request, error) {
	var asked *Request
	s := New(session)
	for e, err := range events {
		if err == nil {
			err = s.Apply(e)
		}
		if err != nil {
			return Request{}, err
		}
		if s.f.Phase == PhaseAsked && s.f.Errand == nil && s.Turn() == turn {
			asked = new(s.Request())
		}
		if s.f.Counts.Turns >= turn {
			break
		}
	}
	switch {
	case asked != nil:
		return *asked, s.Understood()
	case s.Turn() == turn:
		s.f.Errand = nil
		return s.Request(), s.Understood()
	}
	return Request{}, eventlog.Invalid(fmt.Errorf("session %s has no turn %d", session, turn))
}
