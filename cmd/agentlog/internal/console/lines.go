package console

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
)

// lineReader reads the keyboard only while a question is open, since a read cannot be cancelled.
type lineReader struct {
	from    *os.File
	scanner *bufio.Scanner
	reading chan string // delivers the next line, or is closed at the end of input
}

// discard drops what has been typed so far, so that it cannot answer a question that the person has not seen.
func (l *lineReader) discard() {
	discardTyped(l.from)
	if len(l.reading) > 0 {
		l.taken()
	}
}

func (l *lineReader) next() <-chan string {
	if l.scanner == nil {
		l.scanner = bufio.NewScanner(l.from)
	}
	if l.reading == nil {
		reading := make(chan string, 1)
		l.reading = reading
		go func() {
			if l.scanner.Scan() {
				reading <- l.scanner.Text()
			} else {
				close(reading)
			}
		}()
	}
	return l.reading
}

func (l *lineReader) taken() { l.reading = nil }

// Confirm asks one question, and reports whether the answer was a plain yes.
func Confirm(ctx context.Context, keyboard *os.File, to io.Writer, question string) bool {
	l := lineReader{from: keyboard}
	l.discard()
	_, _ = io.WriteString(to, question) // If the prompt cannot be written, nobody will answer it.
	select {
	case line := <-l.next():
		word := strings.ToLower(strings.TrimSpace(line))
		return word == "y" || word == "yes"
	case <-ctx.Done():
		return false
	}
}
