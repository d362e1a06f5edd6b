package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// maxLine bounds one line of a stream. The providers' own SDKs have the same bound.
const maxLine = 32 << 20

// EventSink takes the data of one server-sent event at a time, and reports whether that event ends the stream.
type EventSink interface {
	Event(data []byte) (last bool, err error)
}

// readBody passes a body to an assembler.
func readBody(body io.Reader, into Assembler) error {
	buffered := bufio.NewReader(body)
	switch streamed, err := IsStream(buffered); {
	case err != nil:
		return err
	case streamed:
		return ReadEvents(buffered, into)
	}
	whole, err := io.ReadAll(buffered)
	if err != nil {
		return err
	}
	return into.Body(whole)
}

// IsStream skips the space at the start of a body, and tells a stream of events from JSON by the first character,
// because servers often send the wrong Content-Type.
func IsStream(body *bufio.Reader) (bool, error) {
	for {
		first, _, err := body.ReadRune()
		switch {
		case errors.Is(err, io.EOF):
			return false, ErrIncomplete
		case err != nil:
			return false, err
		case first == ' ', first == '\t', first == '\r', first == '\n', first == '\uFEFF':
			continue
		}
		return first != '{', body.UnreadRune()
	}
}

// ReadEvents reads server-sent events, and asks body for no more once it has the last. A standard parser will not do,
// because some servers report a failure on an "error:" line, which the standard says to skip.
func ReadEvents(body io.Reader, into EventSink) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxLine)
	stream := eventParser{into: into}
	for lines.Scan() {
		last, err := stream.line(lines.Bytes())
		if last || err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%w: a line is over %d MiB", ErrTooLarge, maxLine>>20)
	}
	if lines.Err() != nil {
		return lines.Err()
	}
	_, err := stream.dispatch() // the last event may lack its blank line
	return err
}

// eventParser collects the lines of one event at a time.
type eventParser struct {
	into   EventSink
	failed bool // the current event is named "error"
	data   []byte
}

func (e *eventParser) line(line []byte) (last bool, err error) {
	if len(line) == 0 {
		return e.dispatch()
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch string(field) {
	case "event":
		e.failed = string(value) == "error"
	case "error":
		return true, ParseError(value)
	case "data":
		first := len(e.data) == 0
		e.data = append(append(e.data, value...), '\n')
		if first && jsontext.Value(value).IsValid() { // not every server sends the blank line
			return e.dispatch()
		}
	}
	return false, nil
}

func (e *eventParser) dispatch() (last bool, err error) {
	data, failed := bytes.TrimSpace(e.data), e.failed
	e.data, e.failed = e.data[:0], false
	switch {
	case len(data) == 0:
		return false, nil
	case failed:
		return true, ParseError(data)
	}
	return e.into.Event(data)
}
