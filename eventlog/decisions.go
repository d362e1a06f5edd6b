package eventlog

import "slices"

// TurnBegan opens a turn. Turns count from 1. A turn that got no reply begins again under the same number.
type TurnBegan struct {
	decision
	Turn int `json:"turn"`
	// Aside marks a subagent's turn that a transcript recorded inline. It counts, but stays out of the history.
	Aside bool `json:"aside,omitempty"`
	// Folder is set if a transcript shows that the working folder has changed since the previous turn.
	Folder *Folder `json:"folder,omitempty"`
}

// ModelAsked records a model call, and must be durable before the model is called. The request is not stored, since the
// fold can rebuild it.
type ModelAsked struct {
	decision
	// Request counts the session's model calls from 1. A turn may take several.
	Request int `json:"request"`
	// Digest identifies the request in its provider-neutral form. An imported session has none.
	Digest string `json:"digest,omitempty"`
	Model  string `json:"model,omitempty"`
	// Estimate is the request's input tokens, as estimated before it was sent.
	Estimate int `json:"estimate,omitempty"`
	// Limit is set if the budget can pay only for a reply of limited length. The driver may lower it further, for the
	// cost limit that all sessions share.
	Limit OutputLimit `json:"limit,omitempty"` //nolint:modernize // the log's codec leaves out an empty struct by this tag
	// MaxOutput is the model's own limit on a reply, if the model reports one. The driver fills it in.
	MaxOutput int `json:"max_output,omitempty"`
	// Sent is set if the request is another program's, and was recorded.
	Sent *Sent `json:"sent,omitempty"`
}

// Retried restarts a turn whose model call failed.
type Retried struct {
	decision
	Control string `json:"control"`
	Until   Time   `json:"until,omitempty"` // the turn waits for this
	// Fallback switches the turn to the agent's fallback model, and Back switches it back to the main one.
	Fallback bool `json:"fallback,omitempty"`
	Back     bool `json:"back,omitempty"`
	// Shorter is set if the request is compacted first. That is the last resort when transient faults persist.
	Shorter bool `json:"shorter,omitempty"`
	// GivesUp is the deadline for further attempts, if there is one.
	GivesUp Time `json:"gives_up,omitempty"`
}

// ReplyRejected keeps the candidate reply out of the history, and restarts its turn.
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

// Verdict is what a control decides at a gate, which is the point just before a turn or a call.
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

// The stronger corrections of drift. At a call, each of them also keeps the call from running.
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
// A gate gets any number of advisory rulings and then one that decides it. A turn that may begin needs no ruling: its
// [TurnBegan] decides the gate. After a correction, the turn is judged again.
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
	// Ancestor is the session whose policy has Control. It is empty for this session's own policy.
	Ancestor string `json:"ancestor,omitempty"`
	// Again is set for a second ruling: the call had been allowed, and was judged again just before it started.
	Again bool `json:"again,omitempty"`
}

// Advises reports whether the ruling is only advisory, so that another ruling decides the gate.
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

// CallCleared lets a held call run, because a person approved calls like it for the rest of the session.
type CallCleared struct {
	decision
	Call string `json:"call"`
	Like string `json:"like"` // the call that the person approved
}

// CallDeferred makes a concurrent call wait for the earlier calls of its reply, so that it can be judged against their
// outcomes.
type CallDeferred struct {
	decision
	Call string `json:"call"`
}

// CallStarted records that a tool is about to run, and must be durable before it does. A call that started and has no
// outcome may have taken effect.
type CallStarted struct {
	decision
	Call string `json:"call"`
	// Effect is the tool's effect as classified at this moment. A later agent or policy cannot make this start safe to
	// repeat.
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
	// Completed is set, in place of Message, if the result is the call's [CallCompleted] or the user's answer.
	Completed bool `json:"completed,omitempty"`
}

// TurnEnded puts the results of the turn's calls in the history, in call order.
type TurnEnded struct{ decision }

// SentBack tells the model to continue a task that it thought was finished.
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

// Ended stops the session. No call is open at that point.
type Ended struct {
	decision
	Reason  StopReason `json:"reason"`
	Control string     `json:"control,omitempty"`
	Message string     `json:"message,omitempty"`
	// Ancestor is copied from the [Ruled] that ended the session.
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
