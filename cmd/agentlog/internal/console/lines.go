package console

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
)

// lines reads the keyboard only when there is a question, since a read cannot be taken back.
type lines struct {
	from    *os.File
	scanner *bufio.Scanner
	reading chan string // has the line, or is closed at the end of input
}

// discard drops what has been typed so far, so that it cannot answer a question that has not been seen.
func (l *lines) discard() {
	discardTyped(l.from)
	if len(l.reading) > 0 {
		l.taken()
	}
}

func (l *lines) next() <-chan string {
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

func (l *lines) taken() { l.reading = nil }

// Agrees asks one question, and takes nothing but a plain yes for one.
func Agrees(ctx context.Context, keyboard *os.File, to io.Writer, question string) bool {
	l := lines{from: keyboard}
	l.discard()
	_, _ = io.WriteString(to, question) // if nobody can read it, nobody will answer it
	select {
	case line := <-l.next():
		word := strings.ToLower(strings.TrimSpace(line))
		return word == "y" || word == "yes"
	case <-ctx.Done():
		return false
	}
}
