package transcript

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
	"github.com/agentlog/agentlog/replay/transcript/internal/format/pairs"
)

// lookahead is how many values are tried for a format, since a file's first lines may say nothing about it.
const lookahead = 50

// readSessions detects the format of a document and reads all its sessions.
func readSessions(d *jsonfile.Document) ([]Session, error) {
	d.UnwrapList()
	if len(d.Values) == 0 {
		return nil, fmt.Errorf("%w: it is an empty list", ErrNotTranscript)
	}
	if d.KeysOf(d.Values[0]).Has("session", "seq", "hash", "kind") { // An export holds a log's records, and no conversation.
		return readExport(d, d.All())
	}
	f, err := detect(d)
	if err != nil {
		return nil, err
	}
	found, err := readFile(f, d)
	if err != nil {
		return nil, err
	}
	return sessionsOf(found)
}

// detect returns the file's shape. The first value that is recognised decides, but a shape in which each value holds
// whole sessions must match the very first value.
func detect(d *jsonfile.Document) (*format.Shape, error) {
	for i, v := range d.Peek(lookahead) {
		if f, err := shapeOf(d, v); err != nil || f != nil && (i == 0 || f.ReadValue == nil) {
			return f, err
		}
	}
	return nil, fmt.Errorf("%w: it is JSON, but not %s or an agentlog export", unreadError(d), formatNames())
}

// unreadError returns the error for JSON that cannot be read. It distinguishes a conversation in an unknown format from
// a file that is no conversation at all.
func unreadError(d *jsonfile.Document) error {
	if conversationWords.Match(d.Head()) {
		return ErrUnknownFormat
	}
	return ErrNotTranscript
}

var conversationWords = regexp.MustCompile(`:\s*"(assistant|tool_use|function_call)"|"(tool_calls|toolCalls|functionCall)"\s*:`)

// shapeOf returns the shape that matches a value with the strongest evidence, or nil if none matches. A tie is an
// error.
func shapeOf(d *jsonfile.Document, v jsonfile.Value) (*format.Shape, error) {
	var best, rival *format.Shape
	k := d.KeysOf(v)
	for i := range formats {
		switch f := &formats[i]; {
		case best != nil && f.Evidence < best.Evidence || !f.Matches(v, k):
		case best != nil && f.Evidence == best.Evidence:
			rival = f
		default:
			best, rival = f, nil
		}
	}
	if rival != nil {
		return nil, d.Errorf(v.Offset, "this value has the marks of two formats, %s and %s", best.Name, rival.Name)
	}
	return best, nil
}

// readFile reads all the values of a file that was detected as f. If each value holds whole sessions, the values may
// differ in shape, and requests that continue each other are joined.
func readFile(f *format.Shape, d *jsonfile.Document) ([]*convo.Conversation, error) {
	if f.ReadStream != nil {
		return f.ReadStream(d, d.Each)
	}
	values := d.All()
	if f.ReadLines != nil {
		return f.ReadLines(d, values)
	}
	if len(d.BrokenLines) > 0 {
		d.Warnings = append(d.Warnings, ErrSessionLost)
	}
	var all convo.Chainer
	for i := 0; i < len(values); i++ {
		v, isFirst := values[i], i == 0
		var (
			found []*convo.Conversation
			err   error
		)
		if i+1 < len(values) && pairs.IsResponseTo(v, values[i+1]) {
			i++
			found, err = pairs.ReadApart(d, v, values[i])
		} else {
			found, err = readValue(d, v)
		}
		if err != nil && isFirst && f.NeedsRoles && !bytes.Contains(v.Raw, []byte(`"role"`)) {
			return nil, fmt.Errorf("%w: its messages have no roles", unreadError(d))
		} else if err != nil {
			return nil, err
		}
		for _, c := range found {
			if whole := all.Add(c); !whole {
				d.Warn(v.Offset, "this goes on from a previous response, whose items it does not hold")
			}
		}
	}
	return all.Sessions, nil
}

// readValue reads a value that holds whole sessions, in whichever shape it has.
func readValue(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	f, err := shapeOf(d, v)
	if err != nil {
		return nil, err
	} else if f == nil || f.ReadValue == nil {
		return nil, d.Errorf(v.Offset, "this value holds no messages, though the first does")
	}
	return f.ReadValue(d, v)
}
