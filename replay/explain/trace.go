package explain

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Trace is what became of a text in a session.
type Trace struct {
	Session string `json:"id"`
	Text    string `json:"text"`
	// Imported is set for a transcript, whose harness may have cut or added what it does not record.
	Imported bool `json:"imported"`
	// Turn is the turn at whose request the trace ends, or 0 if the trace runs to the end of the session.
	Turn int `json:"turn,omitzero"`
	// InContext says whether some place is still [Present] at that point. It is nil if none is, but one is [Uncertain].
	InContext *bool `json:"in_context"`
	// Shown says that some turn's request had the text. AuxCalls are the auxiliary calls whose requests had it.
	Shown    bool      `json:"shown"`
	Places   []Place   `json:"places"`
	AuxCalls []AuxCall `json:"errands"`
}

// AuxCall is an auxiliary call of a model: a request for a summary, a handoff or a review.
type AuxCall struct {
	Event   uint64           `json:"event"`
	Turn    int              `json:"turn"`
	Purpose eventlog.Purpose `json:"purpose"`
}

// Kind is what holds a text.
type Kind string

// The kinds of message.
const (
	KindGoal    = Kind(fold.KindGoal)
	KindUser    = Kind(fold.KindUser)
	KindRuntime = Kind(fold.KindRuntime)
	KindReply   = Kind(fold.KindReply)
	KindInterim = Kind(fold.KindInterim) // a reply to the user while calls waited
	KindResults = Kind(fold.KindResults) // all the results of one reply, as one message
	KindSummary = Kind(fold.KindSummary)
	KindNote    = Kind(fold.KindNote)
)

// The other kinds.
const (
	KindPrompt   Kind = "prompt"
	KindTools    Kind = "tools"
	KindResult   Kind = "result"
	KindReminder Kind = "reminder" // which the runtime added to a result
	KindAnswer   Kind = "answer"   // to an auxiliary call
	KindSubagent Kind = "subagent" // a reply or a result in a subagent's turn
	KindRecord   Kind = "record"   // words that are meant for people, such as a warning or a model's error
)

// State is where a place stands at the end of a trace.
type State string

// The states.
const (
	Present State = "present" // it is in the context, or waits to enter it
	Struck  State = "struck"  // it is in the context, but leaves before the next request
	Removed State = "removed" // it was in a turn's request, and has been taken out
	Unshown State = "unshown" // it is in the log, and was in no turn's request
	// Uncertain is for what may have left: a transcript says that the context was cut, and not what was taken out.
	Uncertain State = "uncertain"
)

// Place is a message, a result or a part of the setup that has the text, once or more.
type Place struct {
	Event   uint64 `json:"event"`
	Turn    int    `json:"turn"`
	Kind    Kind   `json:"kind"`
	Tool    string `json:"tool,omitzero"`
	Excerpt string `json:"excerpt"`
	State   State  `json:"state"`
	// FirstShown and LastShown are the turns whose requests are known to have had it, or 0.
	FirstShown int `json:"first_shown,omitzero"`
	LastShown  int `json:"last_shown,omitzero"`
	// Exit is what took the text out of the context or kept it out, if anything did. For an [Uncertain] place it is the
	// cut.
	Exit *Exit `json:"exit"`
}

// Exit is a decision by which a text left the context, or never came into it.
type Exit struct {
	Event uint64 `json:"event"`
	Turn  int    `json:"turn"`
	// Action is clip, summarize, drop, reset, rollback or strike; compact or cut, in a transcript;
	// reject, for a reply; replace, for a result; or agent_changed, for the prompt and the tools.
	Action  string `json:"action"`
	Control string `json:"control"`
	Reason  string `json:"reason,omitzero"`
	// CarriedBy lists what the same event put in the text's place, if that has the text too.
	CarriedBy []Kind `json:"carried_by"`
}
