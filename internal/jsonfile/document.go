package jsonfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/internal/charset"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
)

// Document is a file's text, which is divided into its top-level JSON values as it is read.
type Document struct {
	window
	Offset int // where the next value is looked for
	Values []Value
	Skim   bool

	// latest is the value that was read last. It decodes faster than the others, because scanned holds its layout.
	latest  Value
	scanned jsonscan.Value
	index   jsonscan.Index

	begun      bool // a value or a broken line has been read
	byLines    bool // the first value took one line, so the file is read as JSON Lines
	NotUTF8    bool
	repairedTo int

	CutShort    bool    // the last line was half written, and is not among the values
	BrokenLines []error // what is wrong with each of the other lines that were left out
	Warnings    []error
}

// MayBeJSON reports whether a file that begins with head may be a JSON object or list.
func MayBeJSON(head []byte) bool {
	text := bytes.TrimLeft(head, padding)
	return len(text) == 0 || text[0] == '{' || text[0] == '['
}

// documents keeps the memory that reading one file took for the next.
var documents = sync.Pool{New: func() any { return new(Document) }}

// Open reads a file as far as its first value. size is the length of the file, or 0 if that is unknown.
func Open(r io.Reader, size int) (*Document, error) {
	d := documents.Get().(*Document)
	if err := d.open(r, size); err != nil {
		return nil, err
	}
	return d, nil
}

// Release lets the next document reuse this one's memory, if the file was streamed and so nothing points into its text.
// The document must not be used afterwards.
func (d *Document) Release() {
	if len(d.Values) == 0 && cap(d.text) <= maxKeptWindow {
		*d = Document{window: window{text: d.text[:0]}, index: d.index}
		documents.Put(d)
	}
}

// UnwrapList makes the elements of a list the document's values, if the whole file is that one list.
func (d *Document) UnwrapList() {
	if d.latest.Raw.Kind() == '[' && !d.appendNext() {
		d.Values = d.Values[0].Elements()
	}
}

// Head returns the beginning of the text that is in memory.
func (d *Document) Head() []byte { return d.text[:min(len(d.text), windowSize)] }

// TooBroken reports whether reading has stopped because too many lines are not JSON.
func (d *Document) TooBroken() bool { return d.Err != nil && len(d.BrokenLines) == maxBrokenLines }

func (d *Document) open(r io.Reader, size int) error {
	d.from, d.Size = charset.NewReader(r), size
	d.reserve(windowSize)
	d.readMore()
	switch {
	case d.Err != nil:
	case MayBeJSON(d.text) && !d.skipPadding() && d.Err == nil:
		return ErrEmpty
	case MayBeJSON(d.text[d.Offset-d.start:]):
		d.appendNext()
	case transcriptWords.Match(d.text):
		return errors.New("line 1: it holds messages, but does not begin with { or [")
	default:
		return fmt.Errorf("%w: it does not begin with { or [", ErrNotTranscript)
	}
	return d.Err
}

// transcriptWords distinguishes a broken transcript from some other file that is not valid JSON.
var transcriptWords = regexp.MustCompile(`["'](role|sessionId|parentUuid|simulations|traj|trajectory|trajectory_format|model_stats|seq|step_id|call_id|cli_version|responses_create_params|resourceSpans)["']\s*:|"ATIF-v`)

// unlessOtherFile returns a syntax error as it is if the file seems to be a transcript, and otherwise wraps it in
// [ErrNotTranscript].
func (d *Document) unlessOtherFile(err error) error {
	if d.lines > 0 && d.begun || transcriptWords.Match(d.text) { // Only a transcript has lines that were read and dropped.
		return err
	}
	return fmt.Errorf("%w: %w", ErrNotTranscript, err)
}

// Errorf returns an error that names the line of an offset.
func (d *Document) Errorf(offset int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", d.line(offset), fmt.Errorf(format, args...))
}

// Warn adds a warning that names the line of an offset.
func (d *Document) Warn(offset int, text string) {
	d.Warnings = append(d.Warnings, d.Errorf(offset, "%s", text))
}

// Decode unmarshals a value. An error names the line and the JSON path, and no Go type.
func (d *Document) Decode(v Value, into any) error {
	if d.isLatest(v) && d.scanned.Decode(into) == nil {
		return nil
	}
	err := json.Unmarshal(v.Raw, into, loose.Lenient)
	if err == nil {
		return nil
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return d.Errorf(v.Offset, "%w", err)
	}
	cause := loose.CauseOf(semantic)
	if semantic.JSONPointer != "" {
		cause = fmt.Errorf("at %.200s: %w", semantic.JSONPointer, cause)
	}
	return d.Errorf(v.Offset+int(semantic.ByteOffset), "%w", cause)
}

// Member is like [Value.Member], but faster for the value that was read last.
func (d *Document) Member(v Value, name string) Value {
	if d.isLatest(v) {
		return Value{Raw: d.scanned.Member(name).Raw()}
	}
	return v.Member(name)
}

// KeysOf is like [KeysOf], but faster for the value that was read last.
func (d *Document) KeysOf(v Value) Keys {
	if !d.isLatest(v) || v.Raw.Kind() != '{' {
		return KeysOf(v)
	}
	found := Keys{}
	for name := range d.scanned.Members() {
		found[string(name)] = true
	}
	return found
}

func (d *Document) isLatest(v Value) bool {
	return len(v.Raw) > 0 && len(v.Raw) == len(d.latest.Raw) && &v.Raw[0] == &d.latest.Raw[0]
}
