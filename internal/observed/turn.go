package observed

import "github.com/agentlog/agentlog/eventlog"

// Turn is one reply of the model, with the calls that it made.
type Turn struct {
	Reply  eventlog.ModelReplied
	At     eventlog.Time
	Aside  bool
	Folder *eventlog.Folder
	Calls  []*Call

	Identity []string // recognises a copy of the reply in another session
	Task     string   // the client's id for the task that the turn belongs to, if it has one
}

// Call is one tool call of a turn. Its arguments are in the turn's reply.
type Call struct {
	Turn   *Turn
	Tool   string
	Result *eventlog.ToolResult // nil if the transcript has none
	At     eventlog.Time
}

// IsOpen reports whether the call has no result yet.
func (c *Call) IsOpen() bool { return c.Result == nil }

// ResultText returns the text of the call's result, or "" if it has none.
func (c *Call) ResultText() string {
	if c.Result == nil {
		return ""
	}
	return c.Result.Content.Text()
}

const noResultMessage = "The transcript has no result for this call."

// IsNoResult reports whether an outcome and its content are what [Writer.AddTurn] writes for a call with no result. An
// export may bring those back as if they were a result.
func IsNoResult(outcome eventlog.Outcome, content eventlog.Content) bool {
	return outcome == eventlog.OutcomeUnknown && content.Text() == noResultMessage
}
