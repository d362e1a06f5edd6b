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

// readBody passes a body to an assembler. It tells JSON from a stream of events by the first character, because servers
// often send the wrong Content-Type.
func readBody(body io.Reader, into Assembler) error {
	buffered := bufio.NewReader(body)
	for {
		first, _, err := buffered.ReadRune()
		switch {
		case errors.Is(err, io.EOF):
			return ErrIncomplete
		case err != nil:
			return err
		case first == ' ', first == '\t', first == '\r', first == '\n', first == '\uFEFF':
			continue
		}
		if err := buffered.UnreadRune(); err != nil {
			return err
		}
		if first != '{' {
			return readEvents(buffered, into)
		}
		whole, err := io.ReadAll(buffered)
		if err != nil {
			return err
		}
		return into.Body(whole)
	}
}

// readEvents reads server-sent events. A standard parser will not do, because some servers report a failure on an
// "error:" line, which the standard says to skip.
func readEvents(body io.Reader, into Assembler) error {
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
	into   Assembler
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
