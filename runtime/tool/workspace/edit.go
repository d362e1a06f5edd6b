package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/runtime"
)

type editArgs struct {
	Path string `json:"path" jsonschema:"The file, relative to the workspace"`
	Old  string `json:"old_string" jsonschema:"The text to replace, exactly as it stands, with enough around it to be unique"`
	New  string `json:"new_string" jsonschema:"The text to put in its place"`
}

func (w *Workspace) editFile(ctx context.Context, _ runtime.Call, args editArgs) (_ string, err error) {
	defer explain(&err, "edit", args.Path)
	w.writing.Lock()
	defer w.writing.Unlock()
	at, err := w.locate(ctx, args.Path)
	if err != nil {
		return "", err
	}
	text, err := w.readText(at)
	if err != nil {
		return "", err
	}
	start, end, err := findOnce(text, args.Old)
	if err != nil {
		return "", err
	}
	replacement := args.New
	if text[:start] == byteOrderMark {
		replacement = strings.TrimPrefix(replacement, byteOrderMark)
	}
	if endsInCRLF(text, start) {
		replacement = strings.ReplaceAll(toLF(replacement), "\n", "\r\n")
	}
	if replacement == text[start:end] {
		return "", errors.New("new_string is the same as old_string")
	}
	done := fmt.Sprintf("Edited %s at line %d.", display(at.name), 1+strings.Count(text[:start], "\n"))
	return done, w.replace(at, text[:start]+replacement+text[end:])
}

// findOnce finds the only place where piece occurs in text. It treats CRLF and LF as equal, since a model rarely writes
// a carriage return. A match never includes a byte order mark.
func findOnce(text, piece string) (start, end int, err error) {
	plain, piece := toLF(text), strings.TrimPrefix(toLF(piece), byteOrderMark)
	if piece == "" {
		return 0, 0, errors.New("old_string is empty; to replace a whole file, use write_file")
	}
	at := strings.Index(plain, piece)
	if at < 0 {
		return 0, 0, errors.New("old_string is not in the file; read the file, and copy the text exactly, with its white space")
	}
	if strings.Contains(plain[at+1:], piece) {
		return 0, 0, errors.New("old_string is in the file more than once; add some of the text around it")
	}
	start = advance(text, 0, at)
	return start, advance(text, start, len(piece)), nil
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// advance moves n bytes on from at, counting CRLF as one.
func advance(text string, at, n int) int {
	for range n {
		if strings.HasPrefix(text[at:], "\r\n") {
			at++
		}
		at++
	}
	return at
}

// endsInCRLF tells how the line at an offset ends. A last line with no end goes by the one before it.
func endsInCRLF(text string, at int) bool {
	end := strings.LastIndexByte(text, '\n')
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		end = at + i
	}
	return end > 0 && text[end-1] == '\r'
}
