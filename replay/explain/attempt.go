package explain

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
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
	Committed = Result(timeline.Committed)
	// Rejected is for a reply that a hook rejected, and for an answer to an auxiliary call that could not be used.
	Rejected = Result(timeline.Rejected)
	// Answered is for the answer to an auxiliary call, and for a reply that is neither committed nor rejected.
	Answered = Result(timeline.Answered)
	Failed   = Result(timeline.Failed)
	// Unanswered is for a request that was interrupted, or whose reply is still awaited.
	Unanswered = Result(timeline.Unanswered)
)

// Attempt is one call of a model. If it has a Purpose, it is an auxiliary call before the turn, such as a summary.
// Otherwise it asks for the turn's reply.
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
	// Digest is the digest of the request, as it was recorded.
	Digest string           `json:"digest,omitzero"`
	Check  Check            `json:"check"`
	Result Result           `json:"result"`
	Error  string           `json:"error,omitzero"`
	Reply  eventlog.Content `json:"reply,omitempty"`
	Usage  *eventlog.Usage  `json:"usage"`

	paired  *timeline.Attempt
	request *projector.Request
	entries []fold.Entry
}

// attemptOf rebuilds the request of an attempt that has just begun. [Attempt.complete] adds what came of it.
func attemptOf(s *fold.State, step *timeline.Step) Attempt {
	request, asked := (*projector.State)(s).Request(), step.Attempt.Asked
	a := Attempt{Event: step.Seq, Purpose: request.Purpose, Model: cmp.Or(asked.Model, s.Model()), Digest: asked.Digest, paired: step.Attempt}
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
	if !step.Attempt.Aside {
		a.request = &request
	}
	return a
}

// complete adds the model's answer and its fate, once the whole turn has been read.
func (a *Attempt) complete() {
	a.Result, a.Error = Result(a.paired.Result), a.paired.Error
	if reply := a.paired.Reply; reply != nil {
		a.Model, a.Reply, a.Usage = cmp.Or(reply.Model, a.Model), reply.Content, reply.Usage
		a.MaxOutput, a.FilesLeftOut, a.ThinkingOff = cmp.Or(reply.MaxOutput, a.MaxOutput), reply.FilesLeftOut, reply.ThinkingOff
	}
	if failure := a.paired.Failure; failure != nil {
		a.Usage = failure.Usage
	}
}

// Request is all that a model was shown, in no provider's form.
type Request struct {
	Prompt   string    `json:"prompt"`
	Tools    []Tool    `json:"tools"`
	Messages []Message `json:"messages"`
	// Stale is that of [projector.Request].
	Stale int `json:"stale"`
}

// Tool is what a model is shown of a tool.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Schema      string `json:"schema"`
}

// Message is a message of a request, with where it came from. An auxiliary call has one message, which came from no
// event.
type Message struct {
	// Events has the message's event, or one event for each of its results. A result that was struck has 0.
	Events []uint64 `json:"events"`
	Turn   int      `json:"turn"`
	Kind   Kind     `json:"kind,omitzero"`
	eventlog.Message
}

// Request returns what the model was shown. It returns nil for a subagent's turn in a transcript, whose context is not
// the session's.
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
			m.Events, m.Turn, m.Kind = eventsOf(entry), entry.Turn, Kind(entry.Kind)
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
