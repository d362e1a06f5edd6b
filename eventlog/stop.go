package eventlog

// StopReason is why a session ended.
type StopReason string

// The model ended it.
const (
	StopFinalAnswer StopReason = "final_answer"
	StopResult      StopReason = "result"        // it handed in a result that fits the schema
	StopGoalMet     StopReason = "goal_met"      // and the agent's check agreed
	StopExplicit    StopReason = "explicit_stop" // it called a tool that stops the task
	StopTruncated   StopReason = "truncated"     // the answer was cut off
	StopRefusal     StopReason = "refusal"
)

// The model could not be used.
const (
	StopModelAuth        StopReason = "model_auth"
	StopModelQuota       StopReason = "model_quota"
	StopModelUnavailable StopReason = "model_unavailable" // a transient fault outlasted the retries
	StopContextTooLong   StopReason = "context_too_long"
	StopModelError       StopReason = "model_error"
)

// A control or a person ended it.
const (
	StopGoalUnmet   StopReason = "goal_unmet" // the check of the goal failed too often
	StopRejected    StopReason = "rejected"   // a hook would not let it go on
	StopSafety      StopReason = "safety"     // a hook halted it
	StopPolicy      StopReason = "policy"
	StopDrift       StopReason = "drift"
	StopCancelled   StopReason = "cancelled"
	StopKilled      StopReason = "killed"       // by the log's kill switch
	StopSystemLimit StopReason = "system_limit" // a limit on all sessions together refused it
)

// A budget was spent.
const (
	StopTurns           StopReason = "budget_turns"
	StopTurnsPerMessage StopReason = "budget_turns_per_message"
	StopTokens          StopReason = "budget_tokens"
	StopCost            StopReason = "budget_cost"
	StopTime            StopReason = "budget_time"
	StopModelCalls      StopReason = "budget_model_calls"
	StopToolCalls       StopReason = "budget_tool_calls"
)

// StopTranscriptEnd means that an imported transcript has no more.
const StopTranscriptEnd StopReason = "transcript_end"

// ByModel reports whether the model's own reply ended the session.
func (r StopReason) ByModel() bool {
	return r == StopFinalAnswer || r == StopResult || r == StopGoalMet || r == StopExplicit || r == StopTruncated || r == StopRefusal
}

// Failure reports whether the model could not be used.
func (r StopReason) Failure() bool {
	return r == StopModelAuth || r == StopModelQuota || r == StopModelUnavailable || r == StopContextTooLong || r == StopModelError
}

// Budget reports whether a budget was spent.
func (r StopReason) Budget() bool {
	switch r {
	case StopTurns, StopTurnsPerMessage, StopTokens, StopCost, StopTime, StopModelCalls, StopToolCalls:
		return true
	}
	return false
}

// Final reports whether the session accepts no more messages. After any other reason, a new message restarts it.
func (r StopReason) Final() bool {
	return r == StopSafety || r == StopPolicy || r == StopDrift || r.Budget() && r != StopTurnsPerMessage
}

// Resumable reports whether the cause can be fixed from outside, so that the session can be [Resumed] where it stopped.
func (r StopReason) Resumable() bool {
	return r.Failure() || r.Budget() || r == StopKilled || r == StopSystemLimit || r == StopRejected || r == StopGoalUnmet
}
