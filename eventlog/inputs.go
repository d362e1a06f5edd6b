package eventlog

// Started is the first event of every session. It holds all that a replay needs to know about the agent.
type Started struct {
	input
	Agent string `json:"agent,omitempty"`
	Setup
	// Policy is the policy file as JSON text. An imported session has none.
	Policy string `json:"policy,omitempty"`
	// Goal defaults to the text of the first user message.
	Goal        string            `json:"goal,omitempty"`
	Criteria    []string          `json:"criteria,omitempty"`
	Constraints []string          `json:"constraints,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	// Parent is the session that started this one as its child.
	Parent string `json:"parent,omitempty"`
	// Origin is set for an imported session.
	Origin *Origin `json:"origin,omitempty"`
	// Mark identifies the marks from [MarkCopy] that the log had for the session when it started. Those marks are older
	// than the session, so they do not make it a copy.
	Mark string `json:"mark,omitempty"`
}

// Origin describes the transcript that a session was imported from.
type Origin struct {
	Format string `json:"format"`
	// Reads names the harness's well-known tools that change nothing.
	Reads []string `json:"reads,omitempty"`
	// HiddenCalls is set when some calls are written as text, or in an unknown form, where no control can see them.
	HiddenCalls bool `json:"hidden_calls,omitempty"`
	// Recorded is set if the session is a program's model traffic, and not a transcript. Conversation and Subagent are
	// then the program's own names for it, if headers had them.
	Recorded     bool   `json:"recorded,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	Subagent     string `json:"subagent,omitempty"`
	// Side is set if a recorded session holds requests that a known client makes for its own ends, such as a title.
	Side bool `json:"side,omitempty"`
	// Guarded is set if the session was not imported, but written by the hook that judged its calls.
	Guarded bool `json:"guarded,omitempty"`
	// MissingContent is set when a trace left out messages, arguments or results, or cut them short.
	MissingContent bool `json:"missing_content,omitempty"`
	// Reader is the version of the code that read the transcript. It is zero for the first release, and for a session
	// that was read back from an export in another format.
	Reader int `json:"reader,omitempty"`
}

// Forked ends the events that a fork copied from its parent, which are marked as observed.
type Forked struct {
	input
	Parent string `json:"parent"`
	// Seq and Hash are the parent's head at the end of Turn.
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
	Turn int    `json:"turn"`
	Author
}

// Claimed says that a driver took the session. Whatever an earlier driver had in flight is lost.
type Claimed struct {
	input
	Rules int `json:"rules"` // the version of the rules by which the driver decides
	// WorkedUntil is when the children of the calls in flight last worked, so that their working time still counts.
	WorkedUntil Time `json:"worked_until,omitempty"`
	// Clock is the driver's own time, if that is behind the session's. Two drivers could otherwise write the same bytes,
	// and after a failed append each would take the claim for its own.
	Clock Time `json:"clock,omitempty"`
	// Host identifies the machine or container, if the agent runs commands. One may go on there after the driver has
	// died.
	Host string `json:"host,omitempty"`
}

// AgentChanged follows a claim by an agent that is not set up as the session last recorded.
type AgentChanged struct {
	input
	Setup
}

// Woke says that the time which the session was waiting for has come.
type Woke struct{ input }

// Released says that the driver gave up an unfinished session. Nothing is decided until the next claim.
type Released struct{ input }

// UserSpoke is a message from the user. It enters the history when the next turn begins.
type UserSpoke struct {
	input
	// Answers is the call whose question the message answers. The message is then that call's result.
	Answers string `json:"answers,omitempty"`

	Content Content `json:"content"`
	// By is who sent it, if that was given. The model is not told.
	By string `json:"by,omitempty"`
}

// ContextAdded is a message that a harness put in the history: neither typed by the user nor a turn.
type ContextAdded struct {
	input
	Role    Role    `json:"role"`
	Content Content `json:"content"`
	// Pinned is set for a message that states the goal. It is never removed from the context.
	Pinned bool `json:"pinned,omitempty"`
	// Attachment is the harness's name for the kind of thing that it attached, such as "file".
	Attachment string `json:"attachment,omitempty"`
}

// Finish is why a model ended its reply. A provider's value that matches no constant is kept verbatim.
type Finish string

// The finishes.
const (
	FinishComplete Finish = ""        // it said what it had to say, with or without calls
	FinishLength   Finish = "length"  // it was cut off
	FinishFull     Finish = "full"    // it was cut off by the end of its window
	FinishRefusal  Finish = "refusal" // it declined, or was filtered
	FinishPaused   Finish = "paused"  // it is to be sent its own reply, and will go on from there
)

// Fault is the class of a model's error, which says what can fix it. An error with no class is not retried.
type Fault string

// The faults.
const (
	FaultTransient Fault = "passing"  // a lost connection, an overload or a rate limit: a retry may succeed
	FaultAuth      Fault = "auth"     // the key is missing or wrong, or may not do this
	FaultQuota     Fault = "quota"    // the account has no credit left
	FaultTooLong   Fault = "too_long" // the request does not fit the model's window
	FaultRequest   Fault = "request"  // the provider will not take the request as it is
	FaultBreaker   Fault = "breaker"  // the model was not called, since its circuit breaker is open
)

// Transient reports whether the fault is transient, so that a later retry may succeed.
func (f Fault) Transient() bool { return f == FaultTransient || f == FaultBreaker }

// ModelReplied is a model's answer to a [ModelAsked]. It is a candidate until it is committed.
type ModelReplied struct {
	input
	Request int     `json:"request"`
	Model   string  `json:"model,omitempty"`
	Content Content `json:"content,omitempty"`
	Finish  Finish  `json:"finish,omitempty"`
	Usage   *Usage  `json:"usage,omitempty"`
	Cost    *Money  `json:"cost,omitempty"`
	// Identity is set for an imported reply if its transcript identifies it uniquely. Two replies that share an entry
	// are copies of the same reply.
	Identity []string `json:"identity,omitempty"`
	// Passes break Usage down if the provider ran a model several times for this reply, as it does to ask an advisor or
	// to compact. A pass that names no model used the reply's model. The last pass finished the reply.
	Passes []ModelUsage `json:"passes,omitempty"`
	// Window is the model's context window as its server lists it, if the session did not know that yet.
	Window int `json:"window,omitempty"`
	// MaxOutput is set if the provider refused the output limit in the [ModelAsked]. It is the limit that applied
	// instead.
	MaxOutput int `json:"max_output,omitempty"`
	// FilesLeftOut are the request's files that were replaced by a note.
	FilesLeftOut []FilesLeftOut `json:"files_left_out,omitempty"`
	// ThinkingOff says why the model did not get to think, although its settings ask for that.
	ThinkingOff string `json:"thinking_off,omitempty"`
	// Received is set if the reply was to another program, and was recorded.
	Received *Received `json:"received,omitempty"`
	// HiddenCalls is as in [Origin], for a reply that was recorded after its session had started.
	HiddenCalls bool `json:"hidden_calls,omitempty"`
}

// FilesLeftOut is a run of a request's files that were replaced by notes, all for one reason.
type FilesLeftOut struct {
	// First and Last count the [Media] of the request's messages from 1, in order, with those in results.
	First int    `json:"first"`
	Last  int    `json:"last"`
	Why   string `json:"why"`
	// ForRoom is set if there was nothing wrong with the files, but the request could not hold so many.
	ForRoom bool `json:"for_room,omitempty"`
}

// ModelFailed says that a [ModelAsked] got no usable reply. It may have been paid for all the same.
type ModelFailed struct {
	input
	Request    int      `json:"request"`
	Model      string   `json:"model,omitempty"`
	Error      string   `json:"error"`
	Fault      Fault    `json:"fault,omitempty"`
	RetryAfter Duration `json:"retry_after,omitempty"`
	// Begun is set if the provider had begun to answer.
	Begun bool   `json:"begun,omitempty"`
	Usage *Usage `json:"usage,omitempty"`
	Cost  *Money `json:"cost,omitempty"`
	// Streamed is our count of the reply's tokens that had arrived.
	Streamed int `json:"streamed,omitempty"`
	// Window is the most tokens that a request may have, if the failure showed that.
	Window int `json:"window,omitempty"`
	// Refused is our estimate of the request's tokens. It is set if the request may have been refused for its length,
	// and no Window is known.
	Refused int `json:"refused,omitempty"`
	// Read is set if the server answered, but its usage showed that it had dropped part of the prompt. It is the most
	// tokens that the server was seen to read.
	Read int `json:"read,omitempty"`
	// NeverReached is set if the connection failed, and neither the session nor its runtime had ever had an answer from
	// that server.
	NeverReached bool `json:"never_reached,omitempty"`
	// Received is set if the request was another program's, and its response was recorded.
	Received *Received `json:"received,omitempty"`
}

// ToolReturned is the outcome of a call that started.
type ToolReturned struct {
	input
	Call    string  `json:"call"`
	Outcome Outcome `json:"outcome"`
	Content Content `json:"content,omitempty"`
	// InDoubt leaves the call open, to be resolved as after a crash. Hung says that its tool is still running.
	InDoubt bool `json:"in_doubt,omitempty"`
	Hung    bool `json:"hung,omitempty"`
}

// UsageReported gives the totals of a transcript that does not break them down by turn.
type UsageReported struct {
	input
	Usage *Usage `json:"usage,omitempty"`
	Cost  *Money `json:"cost,omitempty"`
}

// Labelled sets labels on the session. An empty value removes its key.
type Labelled struct {
	input
	Labels map[string]string `json:"labels"`
	Author
}

// Noted keeps something that belongs to the session but not to its history, such as a result with no call.
type Noted struct {
	input
	About   string  `json:"about"`
	Content Content `json:"content,omitempty"`
	// Cut says that a transcript's harness took messages out of the context here, and did not record which.
	Cut bool `json:"cut,omitempty"`
	// Subagent is a child that a transcript names.
	Subagent *Subagent `json:"subagent,omitempty"`
}

// Subagent is a session that worked for an imported one. The log may not have it.
type Subagent struct {
	Session string `json:"session"`
	// Call is the parent's call that started it, if the transcript says so.
	Call string `json:"call,omitempty"`
}

func (*Started) Kind() string       { return "started" }
func (*Claimed) Kind() string       { return "claimed" }
func (*Forked) Kind() string        { return "forked" }
func (*AgentChanged) Kind() string  { return "agent_changed" }
func (*Woke) Kind() string          { return "woke" }
func (*Released) Kind() string      { return "released" }
func (*UserSpoke) Kind() string     { return "user_spoke" }
func (*ContextAdded) Kind() string  { return "context_added" }
func (*ModelReplied) Kind() string  { return "model_replied" }
func (*ModelFailed) Kind() string   { return "model_failed" }
func (*ToolReturned) Kind() string  { return "tool_returned" }
func (*UsageReported) Kind() string { return "usage_reported" }
func (*Labelled) Kind() string      { return "labelled" }
func (*Noted) Kind() string         { return "noted" }
