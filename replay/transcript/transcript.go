// Package transcript reads other agents' transcripts as sessions, and moves sessions in and out of a log.
//
// Transcripts are irregular, so the events made from one say what was seen, are marked as observed,
// and never pass through the runtime's Decide. docs/reference/transcripts.md lists the formats and the limits.
package transcript

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
)

// MaxSize bounds a file, which is read whole. The longest Claude Code sessions reach some hundred megabytes.
const MaxSize = 1 << 30

// ErrNotTranscript means that a file is something else, as opposed to a transcript that is broken.
var ErrNotTranscript = errors.New("not a transcript")

// ErrTooLarge is the [eventlog.ErrTooLarge] of a file that is past [MaxSize].
var ErrTooLarge = fmt.Errorf("the file is %w: the limit is %d GiB", eventlog.ErrTooLarge, MaxSize>>30)

// The formats, as a session's origin names them.
const (
	formatOpenAI    = "openai-chat"
	formatAnthropic = "anthropic-messages"
	formatClaude    = "claude-code"
	formatTau       = "tau-bench"
	formatTau2      = "tau2-bench"
	formatSWE       = "swe-agent"
	formatMiniSWE   = "mini-swe-agent"
	formatCodex     = "codex"
	formatResponses = "openai-responses"
	formatATIF      = "atif"
)

// File is what one file holds.
type File struct {
	Sessions []Session
	// Warnings say what was left out or mended, such as a half-written last line.
	Warnings []error
}

// Session is one session of a file. A transcript gives Events, and an agentlog export gives Records.
type Session struct {
	// ID is the transcript's own if it has a unique one, and otherwise derives from its content.
	ID string
	// Events have sequence numbers, but no hashes until they are sealed.
	Events []eventlog.Event
	// Records have had their chain checked. They end where Damage begins, if it is set.
	Records []eventlog.Record
	Damage  error
}

// Parse detects the format of a file's content and reads it. An error names the line and the cause.
func Parse(data []byte) (*File, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	doc, err := newDocument(data)
	if err != nil {
		return nil, err
	}
	sessions, err := doc.sessions()
	if err != nil {
		return nil, err
	}
	return &File{Sessions: sessions, Warnings: doc.warnings}, nil
}
