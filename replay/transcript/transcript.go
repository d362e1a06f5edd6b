// Package transcript reads other agents' transcripts as sessions, and moves sessions in and out of a log.
//
// Transcripts are irregular, so the events made from one say what was seen, are marked as observed,
// and never pass through the runtime's Decide. docs/reference/transcripts.md lists the formats and the limits.
package transcript

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

// MaxSize bounds a file, once it is decompressed. The longest Claude Code sessions reach some hundred megabytes.
const MaxSize = 1 << 30

// ErrNotTranscript means that a file is something else, as opposed to a transcript that is broken.
var ErrNotTranscript = errors.New("not a transcript")

// ErrEmpty is the [ErrNotTranscript] of a file that holds nothing.
var ErrEmpty = fmt.Errorf("%w: the file is empty", ErrNotTranscript)

// ErrUnknownFormat is the [ErrNotTranscript] of JSON that seems to hold a conversation, in a format that is not read.
var ErrUnknownFormat = fmt.Errorf("%w in a known format", ErrNotTranscript)

// ErrSessionLost is the warning that a line was left out of a file in which each line is a session.
var ErrSessionLost = errors.New("each line that is left out held a whole session")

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
	formatOTLP      = "otlp"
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
	// Skimmed is set if Events lack some of their texts: see [Options.Skim].
	Skimmed bool
	// Formers are for [Import].
	Formers []Former
}

// Parse detects the format of a file's content and reads it. An error names the line and the cause.
func Parse(data []byte) (*File, error) {
	return Read(bytes.NewReader(data), Options{Size: int64(len(data))})
}

// Options say how to read a file.
type Options struct {
	// Size is the length of the content, if that is known.
	Size int64
	// Skim lets a reader leave out arguments, results, reasoning and media, which are most of a file. The sessions then
	// serve only for their summaries and their rows of usage, which are the same as without it, as are the warnings.
	Skim bool
}

// documents keeps the memory that reading one file took for the next.
var documents = sync.Pool{New: func() any { return new(document) }}

// Read is [Parse] for a stream. It holds only a few lines at a time of a Claude Code or Codex file.
func Read(r io.Reader, options Options) (*File, error) {
	if options.Size > MaxSize {
		return nil, ErrTooLarge
	}
	peeker := bufio.NewReaderSize(r, otlp.SniffLen)
	if head, _ := peeker.Peek(otlp.SniffLen); otlp.IsProtobuf(head) { // The next read meets the same error.
		return readProtobuf(peeker, options.Size)
	}
	doc := documents.Get().(*document)
	doc.skim = options.Skim
	if err := doc.open(peeker, int(options.Size)); err != nil {
		return nil, err
	}
	sessions, err := doc.sessions()
	if err = cmp.Or(doc.err, err); err != nil {
		return nil, err
	}
	file := &File{Sessions: sessions, Warnings: doc.warnings}
	if len(doc.values) == 0 && cap(doc.text) <= maxKeptWindow { // The file was streamed, so nothing points into its text.
		*doc = document{window: window{text: doc.text[:0]}, index: doc.index}
		documents.Put(doc)
	}
	return file, nil
}
