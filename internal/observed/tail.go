package observed

import "github.com/agentlog/agentlog/eventlog"

// Place is a point in a transcript from which reading can go on. The zero value is the transcript's start.
type Place struct {
	Offset int64 `json:"offset,omitzero"`
	// Reader is what the format's reader knew there.
	Reader string `json:"reader,omitzero"`
}

// Step is a turn of a transcript, or an event between turns.
type Step struct {
	// Place is at the start of the step's first line. Reading can go on from it only if the step is a turn.
	Place
	At   eventlog.Time
	Body eventlog.Body
	Turn *Turn
	// Inherited is set for a step that is known to be a copy from the session that this one was forked from.
	Inherited bool
}

// ReadTail reads whole lines of a Claude Code or Codex transcript that is still being written. They begin at from. It
// passes over a line that it cannot read. Package transcript sets it, since it has the readers.
var ReadTail func(format string, lines []byte, from Place) []Step
