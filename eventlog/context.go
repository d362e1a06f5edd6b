package eventlog

// Span is the positions from From up to, but not including, To.
type Span struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Method is a way to take messages out of the context.
type Method string

// The methods.
const (
	MethodSummarize Method = "summarize"
	MethodDrop      Method = "drop"
	MethodReset     Method = "reset"
	MethodRollback  Method = "rollback"
	MethodStrike    Method = "strike" // on an operator's request
)

// Compacted takes messages out of the context. They stay in the log.
// In an imported session it has no Method, and its Summary stands for the whole history.
type Compacted struct {
	decision
	Control string `json:"control,omitempty"`
	Method  Method `json:"method,omitempty"`
	Why     string `json:"why,omitempty"`
	// Dropped has the positions of the removed messages in the request before compaction, in order. Kept counts the
	// other messages.
	Dropped []Span `json:"dropped,omitempty"`
	Kept    int    `json:"kept,omitempty"`
	// FirstTurn and LastTurn are the turns of the first and last dropped replies, if any reply is dropped.
	FirstTurn int `json:"first_turn,omitempty"`
	LastTurn  int `json:"last_turn,omitempty"`
	// Before and After are the estimated tokens of the request.
	Before int `json:"before,omitempty"`
	After  int `json:"after,omitempty"`
	// Summary is written by a model, and Note by the runtime. They take the place of the last dropped message.
	Summary Content  `json:"summary,omitempty"`
	Note    string   `json:"note,omitempty"`
	Handoff *Handoff `json:"handoff,omitempty"`
	// ForgetsCalls lets the fold forget the calls so far, since no rule reads them.
	ForgetsCalls bool `json:"forgets_calls,omitempty"`
}

// Clipped shortens what the model is shown of some results or messages. The log keeps them whole.
type Clipped struct {
	decision
	Control string `json:"control"`
	Why     string `json:"why,omitempty"`
	Clips   []Clip `json:"clips"`
	// Before and After are the estimated tokens of what is clipped.
	Before int `json:"before,omitempty"`
	After  int `json:"after,omitempty"`
}

// Clip is what the model is shown in place of one result or message.
type Clip struct {
	// Source is the sequence number of the event that holds the whole.
	Source uint64 `json:"source"`
	// Omitted is the range of bytes that is left out of its text.
	Omitted Span    `json:"omitted"`
	Content Content `json:"content"`
}

// Struck asks to remove what an event added to the context, before the model is next called.
type Struck struct {
	input
	Event uint64 `json:"event"`
	Author
}

// Purpose is what an auxiliary model call is for.
type Purpose string

// The purposes.
const (
	PurposeSummary Purpose = "summary"
	PurposeHandoff Purpose = "handoff"
	PurposeReview  Purpose = "review"
	// PurposeInterim is a reply to the user while a turn's calls wait. Unlike the others, its request has the agent's own
	// prompt, tools and history, with placeholders for the results that have not come.
	PurposeInterim Purpose = "interim"
)

// AuxCallBegan opens an auxiliary model call, such as for a summary, which is not a turn. The model gets Prompt, no
// tools, and one message: a transcript of part of the context, followed by Task. Its kind is errand_began.
type AuxCallBegan struct {
	decision
	Control string  `json:"control"`
	Purpose Purpose `json:"purpose"`
	Why     string  `json:"why,omitempty"`
	Prompt  string  `json:"prompt"`
	Task    string  `json:"task"`
	// Covers has the positions of the messages to transcribe. Tokens limits the transcript's length.
	Covers []Span `json:"covers,omitempty"`
	Tokens int    `json:"tokens"`
}

// AuxCallFailed ends an auxiliary model call that got no usable answer. Its kind is errand_failed.
type AuxCallFailed struct {
	decision
	Control string  `json:"control"`
	Purpose Purpose `json:"purpose"`
	Message string  `json:"message"`
	// Again is set if the model is to be asked once more.
	Again bool `json:"again,omitempty"`
}

// Reviewed ends a review with its verdict on whether the work still serves the goal.
type Reviewed struct {
	decision
	Control string `json:"control"`
	OnTrack bool   `json:"on_track"`
	Reason  string `json:"reason,omitempty"`
}

func (*Compacted) Kind() string     { return "compacted" }
func (*Clipped) Kind() string       { return "clipped" }
func (*Struck) Kind() string        { return "struck" }
func (*AuxCallBegan) Kind() string  { return "errand_began" }
func (*AuxCallFailed) Kind() string { return "errand_failed" }
func (*Reviewed) Kind() string      { return "reviewed" }
