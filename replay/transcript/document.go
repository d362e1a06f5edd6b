package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

var lenient = jsonscan.Lenient

// document is a file's text, which is cut into its top-level JSON values as it is read.
type document struct {
	window
	offset int // where the next value is looked for
	values []value
	skim   bool

	// latest is the value that was read last. It decodes faster than the others, since scanned has its layout.
	latest  value
	scanned jsonscan.Value
	index   jsonscan.Index

	begun    bool // a value or a torn line has been met
	byLines  bool // and it took one line
	notUTF8  bool
	mendedTo int

	cutShort bool    // the last line was half written, and is not among the values
	tears    []error // what is wrong with each of the other lines that are not
	warnings []error
}

// value is a JSON value, with its offset in the document.
type value struct {
	raw    jsontext.Value
	offset int
}

// Sniff reports whether a file that starts with head may be a transcript, and is worth reading.
func Sniff(head []byte) bool { return mayBeJSON(toUTF8(head)) || otlp.IsProtobuf(head) }

func toUTF8(data []byte) []byte {
	text, _ := io.ReadAll(asUTF8(bytes.NewReader(data))) // Reading memory cannot fail.
	return bytes.TrimPrefix(text, []byte("\uFEFF"))
}

// RulesOut reports whether a long head shows that no transcript begins with it, however it goes on. It parses the head,
// and so knows more than [Sniff].
func RulesOut(head []byte) bool {
	if otlp.IsProtobuf(head) {
		return false
	}
	var d document
	if err := d.open(bytes.NewReader(head), len(head)); err != nil {
		return errors.Is(err, ErrEmpty) || !Sniff(head)
	}
	_, err := d.sessions()
	return errors.Is(err, ErrNotTranscript) && len(d.values) >= lookahead || d.err != nil && len(d.tears) == maxTornLines
}

func mayBeJSON(head []byte) bool {
	text := bytes.TrimLeft(head, padding)
	return len(text) == 0 || text[0] == '{' || text[0] == '['
}

// open reads as far as the first value. The size of the file is 0 if it is not known.
func (d *document) open(r io.Reader, size int) error {
	d.from, d.size = asUTF8(r), size
	d.reserve(windowSize)
	d.readMore()
	switch {
	case d.err != nil:
	case mayBeJSON(d.text) && !d.skipPadding() && d.err == nil:
		return ErrEmpty
	case mayBeJSON(d.text[d.offset-d.start:]):
		d.keepNext()
	case transcriptWords.Match(d.text):
		return errors.New("line 1: it holds messages, but does not begin with { or [")
	default:
		return fmt.Errorf("%w: it does not begin with { or [", ErrNotTranscript)
	}
	return d.err
}

// transcriptWords tells a broken transcript from some other file that is not valid JSON.
var transcriptWords = regexp.MustCompile(`["'](role|sessionId|parentUuid|simulations|traj|trajectory|trajectory_format|model_stats|seq|step_id|call_id|cli_version|responses_create_params|resourceSpans)["']\s*:|"ATIF-v`)

// unlessOtherFile marks an error of syntax as [ErrNotTranscript] if nothing suggests that the file is one.
func (d *document) unlessOtherFile(err error) error {
	if d.lines > 0 && d.begun || transcriptWords.Match(d.text) { // Only a transcript has lines that were read and dropped.
		return err
	}
	return fmt.Errorf("%w: %w", ErrNotTranscript, err)
}

func (d *document) errorf(offset int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", d.line(offset), fmt.Errorf(format, args...))
}

func (d *document) warn(offset int, text string) {
	d.warnings = append(d.warnings, d.errorf(offset, "%s", text))
}

// decode unmarshals a value, and puts an error in the file's terms and not Go's.
func (d *document) decode(v value, into any) error {
	if d.isLatest(v) && d.scanned.Decode(into) == nil {
		return nil
	}
	err := json.Unmarshal(v.raw, into, lenient)
	if err == nil {
		return nil
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return d.errorf(v.offset, "%w", err)
	}
	cause := causeOf(semantic)
	if semantic.JSONPointer != "" {
		cause = fmt.Errorf("at %.200s: %w", semantic.JSONPointer, cause)
	}
	return d.errorf(v.offset+int(semantic.ByteOffset), "%w", cause)
}

// member is [value.member], but quick for the latest value.
func (d *document) member(v value, name string) value {
	if d.isLatest(v) {
		return value{raw: d.scanned.Member(name).Raw()}
	}
	return v.member(name)
}

// keysOf is [keysOf], but quick for the latest value.
func (d *document) keysOf(v value) keys {
	if !d.isLatest(v) || v.raw.Kind() != '{' {
		return keysOf(v)
	}
	found := keys{}
	for name := range d.scanned.Members() {
		found[string(name)] = true
	}
	return found
}

func (d *document) isLatest(v value) bool {
	return len(v.raw) > 0 && len(v.raw) == len(d.latest.raw) && &v.raw[0] == &d.latest.raw[0]
}

func causeOf(semantic *json.SemanticError) error {
	if semantic.Err == nil {
		return fmt.Errorf("%s does not belong here", describe(semantic.JSONKind))
	}
	return semantic.Err
}

func describe(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		return "text"
	case '0':
		return "a number"
	default:
		return kind.String()
	}
}

// elements cuts an array, which is known to be valid, into its values.
func (v value) elements() (items []value) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.raw), lenient)
	for _, err := dec.ReadToken(); err == nil && dec.PeekKind() != ']'; {
		var raw jsontext.Value
		raw, err = dec.ReadValue()
		start := int(dec.InputOffset()) - len(raw)
		items = append(items, value{v.raw[start:][:len(raw)], v.offset + start})
	}
	return items
}
