package proptest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/runtime"
)

// finding is a failed case, after shrinking.
type finding struct {
	*outcome
	test         string
	number       int // of the case, from 1
	seed         uint64
	callsAtFirst int
	repeats      bool
}

// report saves the session in a folder, and returns what to tell the reader of the test's output.
func (f *finding) report(dir string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v\n\nCase %d, with a scripted model. Calls: %d, and %d before shrinking.\n\n", f.failure, f.number, len(f.calls), f.callsAtFirst)
	for _, line := range f.story {
		fmt.Fprintf(&text, "  %s\n", line)
	}
	if !f.repeats {
		text.WriteString("\nThe same case did not fail when it was run again. Check that each world is fresh, and that no tool " +
			"goes by chance, by the real time or by the order of goroutines.\n")
	}
	if path, err := f.save(dir); err != nil {
		fmt.Fprintf(&text, "\nThe session could not be saved: %v\n", err)
	} else {
		fmt.Fprintf(&text, "\nTo look at it:\n  agentlog show %s %s\n  agentlog replay %[2]s\n", sessionID, shellWord(path))
	}
	var levels []string
	for level := range strings.SplitSeq(f.test, "/") {
		levels = append(levels, "^"+regexp.QuoteMeta(level)+"$")
	}
	fmt.Fprintf(&text, "To run it again, in the test's folder:\n  go test -run %s -rapid.seed=%d", shellWord(strings.Join(levels, "/")), f.seed)
	return text.String()
}

var unfitForFileName = regexp.MustCompile(`[^\w.-]+`)

// save writes the session and its children as an export. Its name has the seed, so it replaces no other failure.
func (f *finding) save(dir string) (path string, err error) {
	ctx := context.Background()
	operator, err := runtime.Operate(f.log, runtime.AllowUnmasked()) // The label is a fixed text.
	if err != nil {
		return "", err
	}
	var sessions []string
	for stream, err := range f.log.Sessions(ctx) {
		if err != nil {
			return "", err
		}
		// The label comes last, where no rule or resolver has seen it.
		if _, err := operator.Label(ctx, stream.Session, map[string]string{"proptest": "scripted-model"}); err != nil {
			return "", err
		}
		sessions = append(sessions, stream.Session)
	}
	var export []byte
	for _, session := range slices.Backward(sessions) {
		for record, err := range f.log.Read(ctx, session, 0) {
			if err != nil {
				return "", err
			}
			line, err := eventlog.Line{Session: session, Record: record}.MarshalJSON()
			if err != nil {
				return "", err
			}
			export = append(append(export, line...), '\n')
		}
	}
	name := fmt.Sprintf("%.150s-%d.jsonl", unfitForFileName.ReplaceAllString(f.test, "_"), f.seed)
	if path, err = filepath.Abs(filepath.Join(dir, name)); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	return path, atomicfile.Write(path, export)
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
