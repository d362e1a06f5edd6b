package transcript

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/charset"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/traces"
	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

// File is what one file holds.
type File struct {
	Sessions []Session
	// Warnings say what was left out or repaired, such as a half-written last line.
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
	// Formers are to be passed to [Import].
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
	// Skim lets a reader leave out arguments, results, reasoning and media, which are most of a file. The sessions are
	// then good only for summaries and totals of usage. Those, and the warnings, are the same as without Skim.
	Skim bool
}

// Read is [Parse] for a stream. It holds only a few lines at a time of a Claude Code or Codex file.
func Read(r io.Reader, options Options) (*File, error) {
	if options.Size > MaxSize {
		return nil, ErrTooLarge
	}
	peeker := bufio.NewReaderSize(r, otlp.SniffLen)
	if head, _ := peeker.Peek(otlp.SniffLen); otlp.IsProtobuf(head) { // The next read meets the same error.
		return readProtobuf(peeker, options.Size)
	}
	doc, err := jsonfile.Open(peeker, int(options.Size))
	if err != nil {
		return nil, err
	}
	doc.Skim = options.Skim
	sessions, err := readSessions(doc)
	if err = cmp.Or(doc.Err, err); err != nil {
		return nil, err
	}
	file := &File{Sessions: sessions, Warnings: doc.Warnings}
	doc.Release()
	return file, nil
}

// MaxSize is the size in bytes of the largest file that can be read, once it is decompressed. It is 1 GiB.
const MaxSize = jsonfile.MaxSize

// readProtobuf reads the one format that is not JSON. The size is 0 if it is not known.
func readProtobuf(r io.Reader, size int64) (*File, error) {
	data := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if n, err := data.ReadFrom(io.LimitReader(r, MaxSize+1)); err != nil {
		return nil, err
	} else if n > MaxSize {
		return nil, ErrTooLarge
	}
	found, warnings, err := traces.ReadProtobuf(data.Bytes())
	if err != nil {
		return nil, err
	}
	sessions, err := sessionsOf(found)
	if err != nil {
		return nil, err
	}
	return &File{Sessions: sessions, Warnings: warnings}, nil
}

// Sniff reports whether a file that starts with head may be a transcript, and is worth reading.
func Sniff(head []byte) bool {
	return jsonfile.MayBeJSON(charset.ToUTF8(head)) || otlp.IsProtobuf(head)
}

// RulesOut reports whether head, a long prefix of a file, proves that the file is no transcript, whatever follows. It
// parses head, and so can tell more than [Sniff].
func RulesOut(head []byte) bool {
	if otlp.IsProtobuf(head) {
		return false
	}
	d, err := jsonfile.Open(bytes.NewReader(head), len(head))
	if err != nil {
		return errors.Is(err, ErrEmpty) || !Sniff(head)
	}
	_, err = readSessions(d)
	return errors.Is(err, ErrNotTranscript) && len(d.Values) >= lookahead || d.TooBroken()
}
