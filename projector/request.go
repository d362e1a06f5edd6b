package projector

import (
	"fmt"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Request is what a model is asked, in no provider's form. It shares memory with the state that made it,
// which is why making one costs the same at any turn: read it, and change nothing.
type Request struct {
	Session string
	Turn    int
	// Purpose is set if the model is asked for something other than a reply, before that turn, or for an interim reply
	// while the calls of that turn wait.
	Purpose  eventlog.Purpose
	Prompt   string
	Tools    []eventlog.ToolDef
	Messages []eventlog.Message
	// Stale counts the leading messages that were made under another prompt or other tools, or after
	// messages that have since changed. Reasoning whose signature covers what came before it is no longer valid in them.
	Stale int
	// MaxOutput, unless it is zero, is the most tokens of a reply that can be paid for, reasoning included.
	// It may be more than the model is able to write. A reply that it cuts off has [eventlog.FinishLength].
	MaxOutput int `json:",omitzero"`
	// Settings, unless they are zero, take the place of the model's own. Only a replay sets them.
	Settings eventlog.Settings `json:",omitzero"`
	// Narrowed is set if the session keeps to a context window that it learned from the server earlier. The adapter
	// should then report the server's present window.
	Narrowed bool `json:"-"`
	// AfterInterim is set if the model's latest words were an interim reply, so that it is still in the middle of its task.
	AfterInterim bool `json:",omitzero"`
}

// Request is the request of the turn under way, or of the summary, handoff or review that is being made before it.
// Between turns, it is the request of the next one.
func (s *State) Request() Request {
	f := s.folded()
	aux := f.AuxCall()
	if aux == nil {
		return s.turnRequest()
	}
	if f.InInterim() {
		r := s.turnRequest()
		r.Purpose, r.Messages = aux.Purpose, append(r.Messages, f.InterimMessages()...)
		return r
	}
	r := s.emptyRequest()
	r.Purpose, r.Prompt, r.Messages = aux.Purpose, aux.Prompt, []eventlog.Message{f.AuxMessage()}
	return r
}

// turnRequest is the request for the model's reply to the history.
func (s *State) turnRequest() Request {
	f, r := s.folded(), s.emptyRequest()
	r.Prompt, r.Tools = f.Setup().Prompt, f.Setup().Tools
	var entries []fold.Entry
	r.Messages, entries = f.Context()
	for i := len(entries) - 1; i >= 0 && entries[i].Kind != fold.KindReply; i-- {
		r.AfterInterim = r.AfterInterim || entries[i].Kind == fold.KindInterim
	}
	r.Stale = min(f.StaleMessages(), len(r.Messages))
	return r
}

// emptyRequest has what every request has, whatever its purpose.
func (s *State) emptyRequest() Request {
	f := s.folded()
	r := Request{Session: f.Session(), Turn: f.Turn(), Narrowed: f.ServerWindow(f.Model()) != fold.ServerWindow{}}
	if phase := f.Phase(); phase == fold.PhaseAsked || phase == fold.PhaseReplied {
		limit, _ := f.OutputLimit()
		r.MaxOutput = limit.Tokens
	}
	return r
}

// RequestAt rebuilds the last request that the model was asked in a turn.
// For the turn that comes next and has not been asked, it is the request as it stands.
func RequestAt(session string, events iter.Seq2[eventlog.Event, error], turn int) (Request, error) {
	var asked *Request
	s := New(session)
	f := s.folded()
	for e, err := range events {
		if err == nil {
			err = f.Apply(e)
		}
		if err != nil {
			return Request{}, err
		}
		if f.Phase() == fold.PhaseAsked && f.AuxCall() == nil && f.Turn() == turn {
			asked = new(s.turnRequest())
		}
		if f.Counts().Turns >= turn {
			break
		}
	}
	switch {
	case asked != nil:
		return *asked, f.CheckVersion()
	case f.Turn() == turn:
		return s.turnRequest(), f.CheckVersion()
	}
	return Request{}, eventlog.Invalid(fmt.Errorf("session %s has no turn %d", session, turn))
}
