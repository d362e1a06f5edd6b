package explain

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// Check is how a rebuilt request compares with the digest that was recorded when it was sent.
type Check string

// The checks.
const (
	Matches    Check = "matches"
	Differs    Check = "differs"
	Unrecorded Check = "unrecorded"
)

// Result is what came of asking a model.
type Result string

// The results.
const (
	Committed Result = "committed"
	Rejected  Result = "rejected" // by a hook; or the answer to an errand could not be used
	// Answered is an errand's answer, or a reply that is neither committed nor rejected.
	Answered   Result = "answered"
	Failed     Result = "failed"
	Unanswered Result = "unanswered" // it was interrupted, or is awaited still
)

// Attempt is one call of a model: for the turn's reply, or with a Purpose, an errand before it.
type Attempt struct {
	Event   uint64           `json:"event"`
	Purpose eventlog.Purpose `json:"purpose,omitzero"`
	Model   string           `json:"model,omitzero"`
	// Settings are the model's, and MaxOutput is the most tokens that its reply could have, if that is known.
	Settings  eventlog.Settings `json:"settings,omitzero"`
	MaxOutput int               `json:"max_output,omitzero"`
	// FilesLeftOut and ThinkingOff are those of [eventlog.ModelReplied].
	FilesLeftOut []eventlog.FilesLeftOut `json:"files_left_out,omitempty"`
	ThinkingOff  string                  `json:"thinking_off,omitzero"`
	// Digest is the recorded one.
	Digest string           `json:"digest,omitzero"`
	Check  Check            `json:"check"`
	Result Result           `json:"result"`
	Error  string           `json:"error,omitzero"`
	Reply  eventlog.Content `json:"reply,omitempty"`
	Usage  *eventlog.Usage  `json:"usage"`

	number  int
	request *projector.Request
	entries []fold.Entry
}

func attemptOf(s *fold.State, event uint64, asked *eventlog.ModelAsked, aside bool) Attempt {
	request := (*projector.State)(s).Request()
	a := Attempt{Event: event, Purpose: request.Purpose, Model: cmp.Or(asked.Model, s.Model()), Digest: asked.Digest, Result: Unanswered, number: asked.Request}
	a.Settings, a.MaxOutput = s.Settings(), allowance.Lowest(asked.MaxOutput, asked.Limit.Tokens)
	switch asked.Digest {
	case "":
		a.Check = Unrecorded
	case s.Digest():
		a.Check = Matches
	default:
		a.Check = Differs
	}
	if request.Purpose == "" {
		_, a.entries = s.Context()
	}
	if !aside {
		a.request = &request
	}
	return a
}

// follow notes what an event, which has been applied, says of an attempt.
func (t *Turn) follow(s *fold.State, body eventlog.Body) {
	if len(t.Attempts) == 0 {
		return
	}
	last := &t.Attempts[len(t.Attempts)-1]
	switch b := body.(type) {
	case *eventlog.ModelReplied:
		if a := t.awaiting(b.Request); a != nil {
			a.Model, a.Reply, a.Usage = cmp.Or(b.Model, a.Model), b.Content, b.Usage
			a.MaxOutput, a.FilesLeftOut, a.ThinkingOff = cmp.Or(b.MaxOutput, a.MaxOutput), b.FilesLeftOut, b.ThinkingOff
			if s.Reply() == b { // else it came too late
				a.Result = Answered
			}
		}
	case *eventlog.ModelFailed:
		if a := t.awaiting(b.Request); a != nil {
			a.Result, a.Error, a.Usage = Failed, b.Error, b.Usage
		}
	case *eventlog.ReplyCommitted:
		last.Result = Committed
	case *eventlog.ReplyRejected:
		last.Result = Rejected
	case *eventlog.ErrandFailed:
		if last.Result == Answered && last.Purpose == b.Purpose {
			last.Result, last.Error = Rejected, b.Message
		}
	}
}

func (t *Turn) awaiting(request int) *Attempt {
	if i := request - t.Attempts[0].number; i >= 0 && i < len(t.Attempts) && t.Attempts[i].Result == Unanswered {
		return &t.Attempts[i]
	}
	return nil
}

// Request is all that a model was shown, in no provider's form.
type Request struct {
	Prompt   string    `json:"prompt"`
	Tools    []Tool    `json:"tools"`
	Messages []Message `json:"messages"`
	// Stale is that of [projector.Request].
	Stale int `json:"stale"`
}

// Tool is what a model is shown of one.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Schema      string `json:"schema"`
}

// Message is a message, and where it came from. The one message of an errand came from no event.
type Message struct {
	// Events has one, or one for each result. A result that was struck has 0.
	Events []uint64       `json:"events"`
	Turn   int            `json:"turn"`
	Kind   fold.EntryKind `json:"kind,omitzero"`
	eventlog.Message
}

// Request is nil for a subagent's turn in a transcript, whose context is not the session's.
func (a *Attempt) Request() *Request {
	if a.request == nil {
		return nil
	}
	r := &Request{Prompt: a.request.Prompt, Stale: a.request.Stale}
	for _, def := range a.request.Tools {
		r.Tools = append(r.Tools, Tool{def.Name, def.Description, def.Schema})
	}
	for i, message := range a.request.Messages {
		m := Message{Turn: a.request.Turn, Message: message}
		if a.entries != nil {
			entry := &a.entries[i]
			m.Events, m.Turn, m.Kind = eventsOf(entry), entry.Turn, entry.Kind
		}
		r.Messages = append(r.Messages, m)
	}
	return r
}

func eventsOf(entry *fold.Entry) (events []uint64) {
	if entry.Kind != fold.KindResults {
		return []uint64{entry.Seq}
	}
	for _, part := range entry.Parts {
		events = append(events, part.Source)
	}
	return events
}
