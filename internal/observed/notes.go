package observed

import "github.com/agentlog/agentlog/eventlog"

// AboutRevert marks the note that separates two segments.
const AboutRevert = "a revert"

// UndoNote returns the event for a place where the user undid the latest turns. about is the client's word for that.
func UndoNote(about string) *eventlog.Noted {
	return &eventlog.Noted{About: about, Content: eventlog.Text("The latest turns were undone."), Cut: true}
}

// SubagentNote returns the event that names a subagent of the session.
func SubagentNote(link eventlog.Subagent) *eventlog.Noted {
	return &eventlog.Noted{About: "a subagent", Subagent: &link}
}

// IsAttachment reports whether an event holds something that a client attached to a message. The first release imported
// no such events.
func IsAttachment(body eventlog.Body) bool {
	added, ok := body.(*eventlog.ContextAdded)
	return ok && added.Attachment != ""
}
