package projector

import (
	"slices"
	"time"

	"github.com/agentlog/agentlog/internal/fold"
)

// WaitReason is what a pending call waits for.
type WaitReason string

// The reasons.
const (
	WaitApproval WaitReason = "approval"
	WaitInDoubt  WaitReason = "in_doubt"
	// WaitQuestion is a question to the user, whose next message answers it.
	WaitQuestion WaitReason = "question"
	// WaitCompletion is a call that its tool has suspended. It waits for something outside to complete it, and for no person.
	WaitCompletion WaitReason = "completion"
)

// Pending is a call that waits: for a person, for the user, or for a result from outside.
type Pending struct {
	// Session made the call: this one, or a descendant. The answer may be given to either.
	Session string     `json:"session"`
	Call    string     `json:"call"`
	Tool    string     `json:"tool"`
	Args    string     `json:"args"`
	Reason  WaitReason `json:"reason"`
	// Control held the call for approval. Message says why, or what is known of a call in doubt, or what a
	// suspended call waits for. For a question it is the question.
	Control string `json:"control,omitempty"`
	Message string `json:"message,omitempty"`
	// Choices are the answers that a question suggests.
	Choices []string `json:"choices,omitempty"`
	// Repeats is an earlier call like this one, whose outcome is unknown.
	Repeats string `json:"repeats,omitempty"`
	// Until is when the request for approval lapses, a suspended call stops waiting, or the tool is asked again about a call in doubt.
	Until time.Time `json:"until,omitzero"`
	// Unheard is what the user has said since the model last heard them: see [State.Unheard]. Show it to whoever answers.
	Unheard []UnheardMessage `json:"unheard,omitempty"`
}

// Pending is the calls that wait, in order, with those of descendants.
func (s *State) Pending() (pending []Pending) {
	unheard := s.Unheard()
	for _, w := range s.folded().PendingCalls() {
		p := Pending{
			Session: w.Session, Call: w.Call, Tool: w.Tool, Args: w.Args, Reason: WaitApproval,
			Control: w.Control, Message: w.Message, Repeats: w.Repeats, Until: w.Until.Time(), Unheard: unheard,
		}
		switch {
		case w.InDoubt:
			p.Reason = WaitInDoubt
		case w.Question:
			p.Reason, p.Choices = WaitQuestion, slices.Clone(w.Choices)
		case w.Suspended:
			p.Reason = WaitCompletion
		}
		pending = append(pending, p)
	}
	return pending
}

// UnheardMessage is something that the user has said, and that the model had not heard when it made a call. Its Text is
// the message, and Seq the event that holds it. Cut is set if the middle of a long text is left out, and Skipped counts
// the messages just before this one that are left out.
type UnheardMessage = fold.UnheardMessage

// Unheard is what the user has said since the model last heard them, the earliest first. Of more than ten messages,
// it has the first five and the last five. For a child with a pending call, it is what the user has said to the root.
func (s *State) Unheard() []UnheardMessage { return s.folded().Unheard() }

// LastSeq is the sequence number of the latest of some unheard messages, or zero if there are none.
func LastSeq(messages []UnheardMessage) uint64 {
	if len(messages) == 0 {
		return 0
	}
	return messages[len(messages)-1].Seq
}
