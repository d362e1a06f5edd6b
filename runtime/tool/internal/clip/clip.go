// Package clip shortens what tools show to a model.
//
// The runtime masks only whole secrets, so where a cut falls matters. It is made between lines if it can be,
// else between words, and never inside a character or one of the secrets given, however that is spelled.
package clip

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/internal/spelling"
)

// breaks are the characters to cut after, best first.
var breaks = []string{"\n", " \t\r\"',;&<>()[]{}"}

// Head returns the start of text, in at most limit bytes.
func Head(text string, limit int, secrets []string) string {
	if len(text) <= limit {
		return text
	}
	cut := limit
	for cut > max(0, limit-utf8.UTFMax) && !utf8.RuneStart(text[cut]) {
		cut--
	}
	for _, chars := range breaks {
		if i := strings.LastIndexAny(text[limit/2:limit], chars); i >= 0 {
			cut = limit/2 + i + 1
			break
		}
	}
	for set := spelling.New(secrets...); ; {
		start, _, found := set.Across(text, cut)
		if !found {
			return text[:cut]
		}
		cut = start
	}
}

// Tail returns the end of text, in at most limit bytes.
func Tail(text string, limit int, secrets []string) string {
	if len(text) <= limit {
		return text
	}
	return text[cutAfter(text, len(text)-limit, limit/2, secrets):]
}

// Around returns at most limit bytes of text that begin a little before an offset, and where they begin.
func Around(text string, at, limit int, secrets []string) (part string, start int) {
	if lead := limit / 4; at > lead {
		start = cutAfter(text, at-lead, lead, secrets)
	}
	return Head(text[start:], limit, secrets), start
}

// cutAfter finds a place to cut at first or after it, and looks for a break no further than reach.
func cutAfter(text string, first, reach int, secrets []string) int {
	cut := first
	for cut < min(len(text), first+utf8.UTFMax) && !utf8.RuneStart(text[cut]) {
		cut++
	}
	for _, chars := range breaks {
		if i := strings.IndexAny(text[first-1:first+reach], chars); i >= 0 {
			cut = first + i
			break
		}
	}
	for set := spelling.New(secrets...); ; {
		_, end, found := set.Across(text, cut)
		if !found {
			return cut
		}
		cut = end
	}
}

// Buffer keeps the start and the end of what is written to it, about Limit bytes in all.
type Buffer struct {
	Limit   int
	Secrets []string

	// Each keeps twice what is shown of it, so that a secret across the cut can be seen whole.
	head, tail []byte
	size       int64
}

// Write never fails, so that a command is not stopped for being talkative.
func (b *Buffer) Write(p []byte) (int, error) {
	b.size += int64(len(p))
	b.head = append(b.head, p[:min(len(p), b.Limit-len(b.head))]...)
	b.tail = append(b.tail, p[max(0, len(p)-b.Limit):]...)
	if len(b.tail) > 2*b.Limit {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-b.Limit:]...)
	}
	return len(p), nil
}

// Text returns what was kept. If the middle was left out, a line says so, and gives the advice.
func (b *Buffer) Text(advice string) string {
	if b.size <= int64(b.Limit) {
		return string(b.head)
	}
	head, tail := Head(string(b.head), b.Limit/2, b.Secrets), Tail(string(b.tail), b.Limit/2, b.Secrets)
	return Note(head, "%d bytes are left out here. %s", b.size-int64(len(head)+len(tail)), advice) + "\n" + tail
}

// Note adds a remark of the tool's own to text, in brackets and on its own line.
func Note(text, format string, args ...any) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + "[" + fmt.Sprintf(format, args...) + "]"
}
