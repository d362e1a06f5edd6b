package eventlog

// Author says who made a request from outside, and why.
type Author struct {
	By  string `json:"by,omitempty"`
	Why string `json:"why,omitempty"`
}

// ApprovalGiven is a person's yes or no to a held call.
type ApprovalGiven struct {
	input
	Call string `json:"call"`
	// Digest is the [ToolCall.Digest] of the call that the person saw. If it does not match the held call, the answer
	// is kept only as a note.
	Digest  string `json:"digest"`
	Granted bool   `json:"granted"`
	// Args replaces the call's arguments, which are then judged again. Message tells the model so.
	Args    string `json:"args,omitempty"`
	Message string `json:"message,omitempty"`
	// Standing also approves the later calls of this tool that are held by the same control for the same reason.
	// With SameArgs, it approves only those that also have the same arguments.
	Standing bool `json:"standing,omitempty"`
	SameArgs bool `json:"same_args,omitempty"`
	Author
}

// Grant is an approval for the rest of a session and its children. It covers the calls of Tool that Control holds with
// Message.
type Grant struct {
	Tool    string `json:"tool"`
	Control string `json:"control"`
	Message string `json:"message,omitempty"`
	Call    string `json:"call"` // the one that was approved
	// Args, if set, are the only arguments that it covers.
	Args string `json:"args,omitempty"`
}

// DoubtResolved is a person's finding about a call in doubt: OutcomeOK, OutcomeNotRun or OutcomeUnknown.
type DoubtResolved struct {
	input
	Call    string  `json:"call"`
	Outcome Outcome `json:"outcome"`
	Author
}

// PauseRequested asks the session to pause at its next safe point.
type PauseRequested struct {
	input
	Author
}

// Resumed lifts a pause, or restarts a session that ended for a reason that is [StopReason.Resumable].
type Resumed struct {
	input
	// Message is shown to the model if the history would otherwise end with the model's own reply.
	Message string `json:"message,omitempty"`
	Author
}

// StopRequested asks the session to end at once, with StopCancelled or StopKilled. Nothing starts after it.
type StopRequested struct {
	input
	Reason StopReason `json:"reason"`
	Author
}

// Amended changes the session's policy from here on. Calls that have not started are judged again by the new policy.
// The change is a person's, unless Agent or Copy is set.
type Amended struct {
	input
	Policy string `json:"policy"` // the whole policy, as JSON text
	// Revokes withdraws the approvals of the calls that have not started, and those given for the rest of the session.
	Revokes bool `json:"revokes,omitempty"`
	// Resets discards the earlier amendments. Policy then stands for the agent's own.
	Resets bool `json:"resets,omitempty"`
	// Agent is set when the session adopts its agent's current policy, and holds that policy. Policy is then the result
	// of applying the session's earlier amendments to it.
	Agent string `json:"agent,omitempty"`
	// Copy is set when the session is found to be a copy, and identifies the marks from [MarkCopy] that it
	// acknowledges. The policy does not change. An unfinished session pauses, and each write that was open in it needs
	// a new approval.
	Copy string `json:"copy,omitempty"`
	Author
}

// FollowsAgent reports whether the runtime gave the session its agent's policy, with no person asking for that.
func (a *Amended) FollowsAgent() bool { return a.Agent != "" || a.Resets && a.By == "" }

// KillSwitched turns the kill switch of a whole log on or off. It is stored in one of the log's own streams.
type KillSwitched struct {
	input
	On bool `json:"on"`
	Author
}

func (*ApprovalGiven) Kind() string  { return "approval_given" }
func (*DoubtResolved) Kind() string  { return "doubt_resolved" }
func (*PauseRequested) Kind() string { return "pause_requested" }
func (*Resumed) Kind() string        { return "resumed" }
func (*StopRequested) Kind() string  { return "stop_requested" }
func (*Amended) Kind() string        { return "amended" }
func (*KillSwitched) Kind() string   { return "kill_switched" }
