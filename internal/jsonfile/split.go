package jsonfile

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

	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
)

// padding is what may surround the JSON. A crash can leave zero bytes, DOS tools a Ctrl-Z, and each of several files
// that were joined a byte order mark.
const padding = " \t\r\n\x00\x1a\uFEFF"

// maxBrokenLines is more broken lines than crashes can explain. It also bounds the work, since each may be parsed to
// the end of the file.
const maxBrokenLines = 100

// Peek yields the first n values without consuming them, and reads no more of the file than it must.
func (d *Document) Peek(n int) iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		for i := 0; i < n && (i < len(d.Values) || d.appendNext()) && yield(i, d.Values[i]); {
			i++
		}
	}
}

// All reads the rest of the file into memory, and returns every value.
func (d *Document) All() []Value {
	d.reserveAll()
	for d.appendNext() {
	}
	return d.Values
}

// Each yields every value, and can be used only once. A value's bytes are overwritten once yield returns.
func (d *Document) Each(yield func(Value) bool) {
	for _, v := range d.Values {
		if !yield(v) {
			return
		}
	}
	d.Values = nil
	for d.next() && yield(d.latest) {
	}
}

// appendNext reads one more value into Values, and reports whether there was one.
func (d *Document) appendNext() bool {
	found := d.next()
	if found {
		d.Values = append(d.Values, d.latest)
	}
	return found
}

// readMore reads more of the file, and keeps the text that Values still point into.
func (d *Document) readMore() bool {
	if len(d.Values) == 0 {
		return d.more(d.Offset)
	}
	return d.more(d.start)
}

// next reads the next value into latest, and reports whether there was one.
func (d *Document) next() bool {
	for afterBroken := false; d.Err == nil && d.skipPadding(); {
		d.latest = Value{} // The scan overwrites its layout.
		scanned, err := d.index.Scan(d.rest(d.Offset))
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) && d.readMore():
		case err == nil && !d.isFragment(scanned.Raw(), afterBroken):
			d.accept(scanned)
			return true
		case !d.repairNumbers():
			d.reject(err)
			afterBroken = true
		}
	}
	return false
}

// skipPadding moves past padding, and reports whether anything follows it.
func (d *Document) skipPadding() bool {
	for {
		rest := d.rest(d.Offset)
		if bytes.HasPrefix(rest, []byte("\n{")) { // This is all the padding that most lines have.
			d.Offset++
			return true
		}
		left := len(bytes.TrimLeft(rest, padding))
		if d.Offset += len(rest) - left; left > 0 || !d.readMore() {
			return left > 0
		}
	}
}

// isFragment reports whether a line only happens to begin with a value, as the second half of a broken line may.
func (d *Document) isFragment(raw jsontext.Value, afterBroken bool) bool {
	if !d.byLines || raw[0] != '{' && raw[0] != '[' {
		return d.byLines
	}
	return afterBroken && len(raw) < len(firstLine(d.rest(d.Offset)))
}

// firstLine returns the first line of a text, without the padding at its end.
func firstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return bytes.TrimRight(line, padding)
}

func (d *Document) accept(scanned jsonscan.Value) {
	raw := scanned.Raw()
	if !d.begun {
		d.begun, d.byLines = true, !bytes.Contains(raw, []byte("\n"))
	}
	if !d.index.IsUTF8() && !d.NotUTF8 {
		d.NotUTF8 = true
		d.Warn(d.Offset+firstInvalid(raw), "the text is not UTF-8; what is invalid is read as U+FFFD")
	}
	d.latest, d.scanned = Value{raw, d.Offset}, scanned
	d.Offset += len(raw)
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

// reject handles text that is not a JSON value. A file of lines loses the rest of that line, and any other file fails.
func (d *Document) reject(scanErr error) {
	for bytes.Count(d.rest(d.Offset), []byte("\n")) < 3 && d.readMore() { // The next lines tell what kind of file it is.
	}
	if d.Err != nil {
		return
	}
	rest := d.rest(d.Offset)
	line := firstLine(rest)
	following := bytes.TrimLeft(rest[len(line):], padding)
	if !d.begun && errors.Is(scanErr, jsonscan.ErrSyntax) && line[0] == '{' && beginsWithLines(following) {
		d.begun, d.byLines = true, true
	}
	_, lineErr := d.index.Scan(line)
	switch isCut := errors.Is(lineErr, io.ErrUnexpectedEOF); {
	case d.begun && isCut && len(following) == 0 && d.ended:
		d.CutShort = true
		d.Warn(d.Offset, "the last line is half written, and is left out")
	case !d.byLines:
		d.Err = d.unlessOtherFile(d.syntaxError(bytes.TrimRight(rest, padding)))
	case len(d.BrokenLines) == maxBrokenLines:
		d.Err = d.unlessOtherFile(fmt.Errorf("%w; over %d lines are broken", d.BrokenLines[0], maxBrokenLines))
	default:
		broken := d.Errorf(d.Offset, "the line is cut short")
		if !isCut {
			broken = d.syntaxError(line)
		}
		d.BrokenLines, d.Warnings = append(d.BrokenLines, broken), append(d.Warnings, fmt.Errorf("%w; it is left out", broken))
	}
	d.Offset += len(line)
}

// beginsWithLines reports whether text begins with an object on a line of its own, and goes on with another or ends.
func beginsWithLines(text []byte) bool {
	line := firstLine(text)
	first, _ := jsonscan.Parse(line)
	following := bytes.TrimLeft(text[len(line):], padding)
	return first.Kind() == '{' && len(first.Raw()) == len(line) && (len(following) == 0 || following[0] == '{')
}

var stringOrNonNumber = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"?|NaN|-?Infinity`)

// repairNumbers replaces by null the NaN and Infinity that Python writes, in the complete lines from the offset on. It
// reports whether there were any.
func (d *Document) repairNumbers() (repaired bool) {
	lines := d.rest(d.Offset)
	end := d.Offset + len(lines)
	if end <= d.repairedTo || !bytes.Contains(lines, []byte("NaN")) && !bytes.Contains(lines, []byte("Infinity")) {
		return false
	}
	text := stringOrNonNumber.ReplaceAllFunc(lines, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		repaired = true
		return []byte("null")
	})
	d.text, d.repairedTo = slices.Replace(d.text, d.Offset-d.start, end-d.start, text...), d.Offset+len(text)
	return repaired
}

// syntaxError says what is wrong with text, which begins at the offset.
func (d *Document) syntaxError(text []byte) error {
	_, err := jsontext.NewDecoder(bytes.NewBuffer(text), loose.Lenient).ReadValue()
	at := 0
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		at, err = int(syntax.ByteOffset), syntax.Err
	}
	switch {
	case err == nil:
		return d.Errorf(d.Offset, "the line is only a part of one")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return d.Errorf(d.Offset+len(text), "the file ends in the middle of a JSON value")
	case strings.Contains(err.Error(), "max depth"):
		return d.Errorf(d.Offset+at, "values nest deeper than the limit of 10,000 levels")
	}
	before := d.text[:d.Offset-d.start+at]
	column := utf8.RuneCount(bytes.TrimPrefix(before[bytes.LastIndexByte(before, '\n')+1:], []byte("\uFEFF"))) + 1
	return d.Errorf(d.Offset+at, "not valid JSON at column %d: %w", column, err)
}
