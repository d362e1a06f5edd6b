package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
)

// padding is what may surround the JSON. A crash can leave zero bytes, DOS tools a Ctrl-Z, and each of several files
// that were joined a byte order mark.
const padding = " \t\r\n\x00\x1a\uFEFF"

// maxTornLines is more than crashes explain. It also bounds the work, since each may be parsed to the end of the file.
const maxTornLines = 100

// ahead yields the first n values, and reads no more of the file than it is asked for.
func (d *document) ahead(n int) iter.Seq2[int, value] {
	return func(yield func(int, value) bool) {
		for i := 0; i < n && (i < len(d.values) || d.keepNext()) && yield(i, d.values[i]); {
			i++
		}
	}
}

// all reads the rest of the file into memory, and returns every value.
func (d *document) all() []value {
	d.reserveAll()
	for d.keepNext() {
	}
	return d.values
}

// each yields every value, and can be gone through once. A value's bytes are overwritten after its turn.
func (d *document) each(yield func(value) bool) {
	for _, v := range d.values {
		if !yield(v) {
			return
		}
	}
	d.values = nil
	for d.next() && yield(d.latest) {
	}
}

func (d *document) keepNext() bool {
	found := d.next()
	if found {
		d.values = append(d.values, d.latest)
	}
	return found
}

// readMore is [window.more], which keeps what may yet be needed.
func (d *document) readMore() bool {
	if len(d.values) == 0 {
		return d.more(d.offset)
	}
	return d.more(d.start)
}

// next makes the next value the latest, and reports whether there was one. Values may follow each other in any layout,
// which covers one document, JSON Lines, and files joined end to end.
func (d *document) next() bool {
	for afterTear := false; d.err == nil && d.skipPadding(); {
		d.latest = value{} // The scan overwrites its layout.
		scanned, err := d.index.Scan(d.rest(d.offset))
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) && d.readMore():
		case err == nil && !d.isFragment(scanned.Raw(), afterTear):
			d.accept(scanned)
			return true
		case !d.mendNumbers():
			d.reject(err)
			afterTear = true
		}
	}
	return false
}

// skipPadding reports whether anything follows it.
func (d *document) skipPadding() bool {
	for {
		rest := d.rest(d.offset)
		if bytes.HasPrefix(rest, []byte("\n{")) { // This is all the padding that most lines have.
			d.offset++
			return true
		}
		left := len(bytes.TrimLeft(rest, padding))
		if d.offset += len(rest) - left; left > 0 || !d.readMore() {
			return left > 0
		}
	}
}

// isFragment reports whether a line only happens to begin with a value, as the second half of a torn line may.
func (d *document) isFragment(raw jsontext.Value, afterTear bool) bool {
	if !d.byLines || raw[0] != '{' && raw[0] != '[' {
		return d.byLines
	}
	return afterTear && len(raw) < len(firstLine(d.rest(d.offset)))
}

// firstLine leaves out the padding at the end of the line.
func firstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return bytes.TrimRight(line, padding)
}

func (d *document) accept(scanned jsonscan.Value) {
	raw := scanned.Raw()
	if !d.begun {
		d.begun, d.byLines = true, !bytes.Contains(raw, []byte("\n"))
	}
	if !d.index.IsUTF8() && !d.notUTF8 {
		d.notUTF8 = true
		d.warn(d.offset+firstInvalid(raw), "the text is not UTF-8; what is invalid is read as U+FFFD")
	}
	d.latest, d.scanned = value{raw, d.offset}, scanned
	d.offset += len(raw)
}

func firstInvalid(text []byte) (offset int) {
	for {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size <= 1 {
			return offset
		}
		offset += size
	}
}

// reject deals with text that is no value. A file of lines loses the rest of that line. Any other file cannot be read.
func (d *document) reject(scanErr error) {
	for bytes.Count(d.rest(d.offset), []byte("\n")) < 3 && d.readMore() { // The next lines tell what kind of file it is.
	}
	if d.err != nil {
		return
	}
	rest := d.rest(d.offset)
	line := firstLine(rest)
	following := bytes.TrimLeft(rest[len(line):], padding)
	if !d.begun && errors.Is(scanErr, jsonscan.ErrSyntax) && line[0] == '{' && beginsWithLines(following) {
		d.begun, d.byLines = true, true
	}
	_, lineErr := d.index.Scan(line)
	switch isCut := errors.Is(lineErr, io.ErrUnexpectedEOF); {
	case d.begun && isCut && len(following) == 0 && d.ended:
		d.cutShort = true
		d.warn(d.offset, "the last line is half written, and is left out")
	case !d.byLines:
		d.err = d.unlessOtherFile(d.syntaxError(bytes.TrimRight(rest, padding)))
	case len(d.tears) == maxTornLines:
		d.err = d.unlessOtherFile(fmt.Errorf("%w; over %d lines are broken", d.tears[0], maxTornLines))
	default:
		tear := d.errorf(d.offset, "the line is cut short")
		if !isCut {
			tear = d.syntaxError(line)
		}
		d.tears, d.warnings = append(d.tears, tear), append(d.warnings, fmt.Errorf("%w; it is left out", tear))
	}
	d.offset += len(line)
}

// beginsWithLines reports whether text begins with an object on a line of its own, and goes on with another or ends.
func beginsWithLines(text []byte) bool {
	line := firstLine(text)
	first, _ := jsonscan.Parse(line)
	following := bytes.TrimLeft(text[len(line):], padding)
	return first.Kind() == '{' && len(first.Raw()) == len(line) && (len(following) == 0 || following[0] == '{')
}

var stringOrNonNumber = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"?|NaN|-?Infinity`)

// mendNumbers reads as null the NaN and Infinity that Python writes, in the whole lines that have been read from the
// offset on. It reports whether there were any.
func (d *document) mendNumbers() (mended bool) {
	lines := d.rest(d.offset)
	end := d.offset + len(lines)
	if end <= d.mendedTo || !bytes.Contains(lines, []byte("NaN")) && !bytes.Contains(lines, []byte("Infinity")) {
		return false
	}
	text := stringOrNonNumber.ReplaceAllFunc(lines, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		mended = true
		return []byte("null")
	})
	d.text, d.mendedTo = slices.Replace(d.text, d.offset-d.start, end-d.start, text...), d.offset+len(text)
	return mended
}

// syntaxError says what is wrong with text, which begins at the offset.
func (d *document) syntaxError(text []byte) error {
	_, err := jsontext.NewDecoder(bytes.NewBuffer(text), lenient).ReadValue()
	at := 0
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		at, err = int(syntax.ByteOffset), syntax.Err
	}
	switch {
	case err == nil:
		return d.errorf(d.offset, "the line is only a part of one")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return d.errorf(d.offset+len(text), "the file ends in the middle of a JSON value")
	case strings.Contains(err.Error(), "max depth"):
		return d.errorf(d.offset+at, "values nest deeper than the limit of 10,000 levels")
	}
	before := d.text[:d.offset-d.start+at]
	column := utf8.RuneCount(bytes.TrimPrefix(before[bytes.LastIndexByte(before, '\n')+1:], []byte("\uFEFF"))) + 1
	return d.errorf(d.offset+at, "not valid JSON at column %d: %w", column, err)
}
