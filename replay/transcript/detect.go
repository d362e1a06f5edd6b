package transcript

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// lookahead allows for first lines that say nothing of the format.
const lookahead = 50

func (d *document) sessions() ([]Session, error) {
	if d.latest.raw.Kind() == '[' && !d.keepNext() { // The file is one list.
		d.values = d.values[0].elements()
	}
	if len(d.values) == 0 {
		return nil, fmt.Errorf("%w: it is an empty list", ErrNotTranscript)
	}
	if d.keysOf(d.values[0]).has("session", "seq", "hash", "kind") { // An export holds a log's records, and no conversation.
		return d.exported(d.all())
	}
	f, err := d.detect()
	if err != nil {
		return nil, err
	}
	found, err := f.read(d)
	if err != nil {
		return nil, err
	}
	return sessionsOf(found)
}

// detect returns the file's format. The first value that is recognised decides.
func (d *document) detect() (*format, error) {
	for i, v := range d.ahead(lookahead) {
		if f, err := d.formatOf(v); err != nil || f != nil && (i == 0 || f.readValue == nil) {
			return f, err
		}
	}
	return nil, fmt.Errorf("%w: it is JSON, but not %s or an agentlog export", d.unreadKind(), formatNames())
}

// unreadKind tells a conversation in a format that we do not know from a file that is no conversation at all.
func (d *document) unreadKind() error {
	if conversationWords.Match(d.text[:min(len(d.text), windowSize)]) {
		return ErrUnknownFormat
	}
	return ErrNotTranscript
}

var conversationWords = regexp.MustCompile(`:\s*"(assistant|tool_use|function_call)"|"(tool_calls|toolCalls|functionCall)"\s*:`)

// formatOf returns the format that recognises a value with the strongest evidence, or nil if none recognises it.
func (d *document) formatOf(v value) (*format, error) {
	var best, rival *format
	k := d.keysOf(v)
	for i := range formats {
		switch f := &formats[i]; {
		case best != nil && f.evidence < best.evidence || !f.matches(v, k):
		case best != nil && f.evidence == best.evidence:
			rival = f
		default:
			best, rival = f, nil
		}
	}
	if rival != nil {
		return nil, d.errorf(v.offset, "this value has the marks of two formats, %s and %s", best.name, rival.name)
	}
	return best, nil
}

// read reads all the values of a file that was detected as f. Values that hold whole sessions may differ in format.
func (f *format) read(d *document) ([]*conversation, error) {
	if f.readStream != nil {
		return f.readStream(d, d.each)
	}
	values := d.all()
	if f.readLines != nil {
		return f.readLines(d, values)
	}
	if len(d.tears) > 0 {
		d.warnings = append(d.warnings, ErrSessionLost)
	}
	var all chains
	for i := 0; i < len(values); i++ {
		v, isFirst := values[i], i == 0
		var (
			found []*conversation
			err   error
		)
		if i+1 < len(values) && isResponseTo(v, values[i+1]) {
			i++
			found, err = d.pairApart(v, values[i])
		} else {
			found, err = d.readValue(v)
		}
		if err != nil && isFirst && f.needsRoles && !bytes.Contains(v.raw, []byte(`"role"`)) {
			return nil, fmt.Errorf("%w: its messages have no roles", d.unreadKind())
		} else if err != nil {
			return nil, err
		}
		for _, c := range found {
			if whole := all.add(c); !whole {
				d.warn(v.offset, "this goes on from a previous response, whose items it does not hold")
			}
		}
	}
	return all.sessions, nil
}

func (d *document) readValue(v value) ([]*conversation, error) {
	f, err := d.formatOf(v)
	if err != nil {
		return nil, err
	} else if f == nil || f.readValue == nil {
		return nil, d.errorf(v.offset, "this value holds no messages, though the first does")
	}
	return f.readValue(d, v)
}

func formatNames() string {
	var names []string
	for _, f := range formats {
		if !f.unlisted && !slices.Contains(names, f.name) {
			names = append(names, f.name)
		}
	}
	return strings.Join(names, ", ")
}
