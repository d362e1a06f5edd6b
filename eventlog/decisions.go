package eventlog

import "slices"

// TurnBegan opens a turn. Turns count from 1; one that got no reply is begun again under the same number.
type TurnBegan struct {
	decision
	Turn int `json:"turn"`
	// Aside marks a subagent's turn that a transcript recorded inline. It counts, but stays out of the history.
	Aside bool `json:"aside,omitempty"`
	// Folder is set if a transcript shows that the session has moved since the turn before.
	Folder *Folder `json:"folder,omitempty"`
}

// ModelAsked must be durable before the model is called. The request is not stored: the fold rebuilds it.
type ModelAsked struct {
	decision
	// Request counts the session's model calls from 1. A turn may take several.
	Request int `json:"request"`
	// Digest identifies the request in its provider-neutral form. An imported session has none.
	Digest string `json:"digest,omitempty"`
	Model  string `json:"model,omitempty"`
	// Estimate is its input tokens, as far as they could be told before it was sent.
	Estimate int `json:"estimate,omitempty"`
	// Limit is set if only so long a reply can be paid for. The driver lowers it for the limit on all sessions' cost.
	Limit OutputLimit `json:"limit,omitempty"` //nolint:modernize // the log's codec leaves out an empty struct by this tag
	// MaxOutput is the longest reply that the model gives by itself, if it tells. The driver adds it.
	MaxOutput int `json:"max_output,omitempty"`
}

// Retried has a turn whose model call failed begin again.
type Retried struct {
	decision
	Control string `json:"control"`
	Until   Time   `json:"until,omitempty"` // the turn waits for this
	// Fallback hands the turn to the agent's fallback model, and Back returns it to the first.
	Fallback bool `json:"fallback,omitempty"`
	Back     bool `json:"back,omitempty"`
	// Shorter has the request compacted first. It is the last resort when passing faults have not passed.
	Shorter bool `json:"shorter,omitempty"`
	// GivesUp is the latest time for any further attempt, if there is one.
	GivesUp Time `json:"gives_up,omitempty"`
}

// ReplyRejected keeps the candidate reply out of the history, and has its turn begin again.
type ReplyRejected struct {
	decision
	Control string `json:"control"`
	Message string `json:"message"` // what the model is told
}

// ReplyCommitted puts the candidate reply in the history, and gives each of its calls an id.
type ReplyCommitted struct {
	decision
	Calls []string `json:"calls,omitempty"`
}

// Verdict is what a control says at a gate.
type Verdict string

// The verdicts.
const (
	VerdictAllow  Verdict = "allow"
	VerdictAsk    Verdict = "ask"    // hold the call for a person's approval
	VerdictDeny   Verdict = "deny"   // a rule forbids the call
	VerdictBlock  Verdict = "block"  // a drift control keeps the call from running
	VerdictStop   Verdict = "stop"   // end the session; nothing more starts
	VerdictRemind Verdict = "remind" // tell the model, and let it go on
	VerdictWarn   Verdict = "warn"   // tell the operator; the model sees nothing
)

// The heavier corrections of drift. At a call, each also keeps it from running.
const (
	VerdictReplan   Verdict = "replan"   // have the model plan again from what is confirmed
	VerdictRollback Verdict = "rollback" // rewind the context to the latest checkpoint
	VerdictCompact  Verdict = "compact"
	VerdictReset    Verdict = "reset"
	VerdictPause    Verdict = "pause" // wait for a person
)

// Admits reports whether a call with this verdict may come to run.
func (v Verdict) Admits() bool { return v == VerdictAllow || v == VerdictAsk }

// Strictness orders verdicts, from allow up to stop.
func (v Verdict) Strictness() int {
	return slices.Index([]Verdict{
		VerdictAllow, VerdictWarn, VerdictRemind, VerdictAsk, VerdictReplan, VerdictBlock, VerdictDeny,
		VerdictRollback, VerdictCompact, VerdictReset, VerdictPause, VerdictStop,
	}, v)
}

// Ruled is one control's verdict at a gate: on a call, or, with no call, on beginning a turn.
//
// A gate gets any number of advisory rulings and then one that decides it. A turn that may begin
// needs no ruling: its [TurnBegan] decides the gate. After a correction, a turn comes to its gate again.
type Ruled struct {
	decision
	Call    string  `json:"call,omitempty"`
	Control string  `json:"control,omitempty"` // a path in the policy file, such as rules.no-push
	Verdict Verdict `json:"verdict"`
	// Message is shown to people for ask, warn and stop, and otherwise to the model.
	Message string     `json:"message,omitempty"`
	Reason  StopReason `json:"reason,omitempty"` // for stop
	Until   Time       `json:"until,omitempty"`  // for ask: when the request lapses
	// Undecided is set for an ask that stands in for a condition which could not be evaluated.
	Undecided bool `json:"undecided,omitempty"`
	// Ancestor is the session whose policy has Control, if that is not this one.
	Ancestor string `json:"ancestor,omitempty"`
	// Again is set if the call had been let through, and this was ruled when it was judged again just before its start.
	Again bool `json:"again,omitempty"`
}

// Advises reports whether the ruling only comments, and leaves the gate to another.
func (r *Ruled) Advises() bool {
	return r.Verdict == VerdictWarn || r.Verdict == VerdictRemind && r.Call != ""
}

// Closes reports whether the ruling itself gives its call the outcome [OutcomeNotRun].
func (r *Ruled) Closes() bool {
	return r.Call != "" && !r.Advises() && !r.Verdict.Admits() && r.Verdict != VerdictStop
}

// CallHeld asks a person about a call that the policy allowed.
type CallHeld struct {
	decision
	Call    string `json:"call"`
	Control string `json:"control"`
	Message string `json:"message,omitempty"`
	Until   Time   `json:"until,omitempty"` // when the request lapses
}

// CallCleared lets a held call run, since a person approved its like for the rest of the session.
type CallCleared struct {
	decision
	Call string `json:"call"`
	Like string `json:"like"` // the call that the person approved
}

// CallDeferred keeps a concurrent call from starting beside the others of its reply, until it can be judged against how they ended.
type CallDeferred struct {
	decision
	Call string `json:"call"`
}

// CallStarted must be durable before the tool runs. A call with this and no outcome may have taken effect.
type CallStarted struct {
	decision
	Call string `json:"call"`
	// Effect is what the tool is taken to be now. A later agent or policy cannot make this start safe to repeat.
	Effect Effect `json:"effect,omitempty"`
	// Child is the session that does the work, if the tool is an agent.
	Child string `json:"child,omitempty"`
}

// CallDoubted holds a call that may have taken effect and is not safe to run again, until a person resolves it.
type CallDoubted struct {
	decision
	Call    string `json:"call"`
	Message string `json:"message,omitempty"`
	Until   Time   `json:"until,omitempty"` // when the tool's own check is asked again
}

// CallClosed gives an outcome to a call that will get none from its tool.
type CallClosed struct {
	decision
	Call    string  `json:"call"`
	Control string  `json:"control"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message"` // what the model is told
}

// TurnEnded puts the results of the turn's calls in the history, in call order.
type TurnEnded struct{ decision }

// SentBack has the model go on with a task that it took for finished.
type SentBack struct {
	decision
	Control string `json:"control"`
	Message string `json:"message"` // what the model is told
}

// Paused holds the session at a safe point, with nothing in flight, until it is [Resumed].
type Paused struct {
	decision
	Control string `json:"control"`
	Message string `json:"message,omitempty"`
}

// Ended brings the session to rest, with no call open.
type Ended struct {
	decision
	Reason  StopReason `json:"reason"`
	Control string     `json:"control,omitempty"`
	Message string     `json:"message,omitempty"`
	// Ancestor is that of the [Ruled] which it carries out.
	Ancestor string `json:"ancestor,omitempty"`
}

func (*TurnBegan) Kind() string      { return "turn_began" }
func (*ModelAsked) Kind() string     { return "model_asked" }
func (*ReplyCommitted) Kind() string { return "reply_committed" }
func (*Retried) Kind() string        { return "retried" }
func (*ReplyRejected) Kind() string  { return "reply_rejected" }
func (*CallHeld) Kind() string       { return "call_held" }
func (*CallCleared) Kind() string    { return "call_cleared" }
func (*SentBack) Kind() string       { return "sent_back" }
func (*Paused) Kind() string         { return "paused" }
func (*Ruled) Kind() string          { return "ruled" }
func (*CallDeferred) Kind() string   { return "call_deferred" }
func (*CallStarted) Kind() string    { return "call_started" }
func (*CallDoubted) Kind() string    { return "call_doubted" }
func (*CallClosed) Kind() string     { return "call_closed" }
func (*TurnEnded) Kind() string      { return "turn_ended" }
func (*Ended) Kind() string          { return "ended" }
