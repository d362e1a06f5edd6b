package transcript

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/internal/jsonfile"
)

// ErrNotTranscript means that a file is something else, as opposed to a transcript that is broken.
var ErrNotTranscript = jsonfile.ErrNotTranscript

// ErrEmpty is the [ErrNotTranscript] of a file that holds nothing.
var ErrEmpty = jsonfile.ErrEmpty

// ErrUnknownFormat is the [ErrNotTranscript] of JSON that seems to hold a conversation, in a format that is not read.
var ErrUnknownFormat = fmt.Errorf("%w in a known format", ErrNotTranscript)

// ErrSessionLost is the warning that a line was left out of a file in which each line is a session.
var ErrSessionLost = errors.New("each line that is left out held a whole session")

// ErrTooLarge is the [eventlog.ErrTooLarge] of a file that is past [MaxSize].
var ErrTooLarge = jsonfile.ErrTooLarge

// ErrCannotSkim means that a file must be read again without [Options.Skim], because its id derives from all its text.
var ErrCannotSkim = errors.New("the file cannot be skimmed")
