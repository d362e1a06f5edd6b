package jsonfile

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
)

// MaxSize bounds a file, once it is decompressed. The longest Claude Code sessions reach some hundred megabytes.
const MaxSize = 1 << 30

// ErrNotTranscript means that a file is something else, as opposed to a transcript that is broken.
var ErrNotTranscript = errors.New("not a transcript")

// ErrEmpty is the [ErrNotTranscript] of a file that holds nothing.
var ErrEmpty = fmt.Errorf("%w: the file is empty", ErrNotTranscript)

// ErrTooLarge is the [eventlog.ErrTooLarge] of a file that is past [MaxSize].
var ErrTooLarge = fmt.Errorf("the file is %w: the limit is %d GiB", eventlog.ErrTooLarge, MaxSize>>30)
