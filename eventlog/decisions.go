package eventlog

import "slices"

// TurnBegan opens a turn. Turns count from 1; one that got no reply is begun again under the same number.
type TurnBegan struct {
	decision
	Turn int `json:"turn"`
	// Aside marks a subagent's turn that a transcript recorded inline. It counts, but stays out of the history.
	Aside bool `json:"aside,omitempty"`
}

// ModelAsked must be durable before the model is called. The request is not stored: the fold rebuilds it.
type ModelAsked struct {
	decision
	// Request counts the session's model calls from 1. A turn may take several.
	Request int `json:"request"`
	// Digest identifies the request in its provider-neutral form. An imported session has none.
	Digest string `json:"digest,omitempty"`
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
	VerdictRemind Verdict = "remind" // add a message to the call's result
	VerdictWarn   Verdict = "warn"   // tell the operator; the model sees nothing
)

// Advisory reports whether v only comments, and leaves the gate to another ruling.
func (v Verdict) Advisory() bool { return v == VerdictRemind || v == VerdictWarn }

// Admits reports whether a call with this verdict may come to run.
func (v Verdict) Admits() bool { return v == VerdictAllow || v == VerdictAsk }

// Strictness orders verdicts, from allow up to stop.
func (v Verdict) Strictness() int {
	return slices.Index([]Verdict{VerdictAllow, VerdictWarn, VerdictRemind, VerdictAsk, VerdictBlock, VerdictDeny, VerdictStop}, v)
}

// Ruled is one control's verdict at a gate: on a call, or, with no call, on beginning a turn.
//
// A gate gets any number of advisory rulings and then one that decides it. A turn that may begin
// needs no ruling: its [TurnBegan] decides the gate.
type Ruled struct {
	decision
	Call    string  `json:"call,omitempty"`
	Control string  `json:"control,omitempty"` // a path in the policy file, such as rules.no-push
	Verdict Verdict `json:"verdict"`
	// Message is shown to the model for deny, block and remind, and to people otherwise.
	Message string     `json:"message,omitempty"`
	Reason  StopReason `json:"reason,omitempty"` // for stop
}

// CallStarted must be durable before the tool runs. A call with this and no outcome may have taken effect.
type CallStarted struct {
	decision
	Call string `json:"call"`
}

// CallDoubted holds a call that lost its driver and is not safe to run again, until a person resolves it.
type CallDoubted struct {
	decision
	Call string `json:"call"`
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

// Compacted replaces the history with a summary.
type Compacted struct {
	decision
	Summary Content `json:"summary,omitempty"`
	Trigger string  `json:"trigger,omitempty"`
}

// StopReason is why a session ended.
type StopReason string

// The reasons.
const (
	StopFinalAnswer     StopReason = "final_answer"
	StopTruncated       StopReason = "truncated" // the answer was cut off
	StopRefusal         StopReason = "refusal"
	StopModelError      StopReason = "model_error"
	StopPolicy          StopReason = "policy"
	StopDrift           StopReason = "drift"
	StopTurns           StopReason = "budget_turns"
	StopTurnsPerMessage StopReason = "budget_turns_per_message"
	StopTokens          StopReason = "budget_tokens"
	StopCost            StopReason = "budget_cost"
	StopTime            StopReason = "budget_time"
	StopModelCalls      StopReason = "budget_model_calls"
	StopToolCalls       StopReason = "budget_tool_calls"
	StopTranscriptEnd   StopReason = "transcript_end" // an imported transcript has no more
)

// Final reports whether the session is over for good. After any other reason, a user message takes it up again.
func (r StopReason) Final() bool {
	switch r {
	case "", StopFinalAnswer, StopTruncated, StopRefusal, StopModelError, StopTurnsPerMessage, StopTranscriptEnd:
		return false
	default:
		return true
	}
}

// Ended brings the session to rest, with no call open.
type Ended struct {
	decision
	Reason  StopReason `json:"reason"`
	Control string     `json:"control,omitempty"`
	Message string     `json:"message,omitempty"`
}

func (*TurnBegan) Kind() string      { return "turn_began" }
func (*ModelAsked) Kind() string     { return "model_asked" }
func (*ReplyCommitted) Kind() string { return "reply_committed" }
func (*Ruled) Kind() string          { return "ruled" }
func (*CallStarted) Kind() string    { return "call_started" }
func (*CallDoubted) Kind() string    { return "call_doubted" }
func (*CallClosed) Kind() string     { return "call_closed" }
func (*TurnEnded) Kind() string      { return "turn_ended" }
func (*Compacted) Kind() string      { return "compacted" }
func (*Ended) Kind() string          { return "ended" }
