//go:build linux

package leaks_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay/source"
)

func note(t *testing.T, log eventlog.Log, session string) {
	head := must(log.Head(t.Context(), session))
	check(log.Append(t.Context(), session, head, must(eventlog.Seal(session, head, eventlog.Event{Body: &eventlog.Noted{About: "a"}}))))
}

// leaveWatches begins watches that nobody reads or ends, and a read that stops early.
func leaveWatches(t *testing.T, log eventlog.Log) {
	must(log.Watch(t.Context(), "a"))
	must(log.Changes(t.Context()))
	for record, err := range log.Read(t.Context(), "a", 0) {
		must(record, err)
		break
	}
}

// useFully leaves all that a log's own process can leave under way.
func useFully(t *testing.T, log eventlog.Log) {
	note(t, log, "a")
	leaveWatches(t, log)
	_, _, err := log.Lease(t.Context(), "a")
	check(err)
	note(t, log, "a")
	log.Cache().Put(t.Context(), "name", "a", []byte("value"))
}

func closedLog(t *testing.T, sessions ...string) (path string) {
	path = logPath(t)
	log := must(eventlog.Open(path))
	for _, session := range sessions {
		note(t, log, session)
	}
	check(log.Close())
	return path
}

func expectAlone(t *testing.T, path string) {
	t.Helper()
	if entries := must(os.ReadDir(filepath.Dir(path))); len(entries) != 1 {
		t.Errorf("the log's folder has %v", entries)
	}
}

func TestAFileLog(t *testing.T) {
	defer nothingOutlives(t)()
	log := must(eventlog.Open(logPath(t)))
	useFully(t, log)
	check(errors.Join(log.Check(t.Context()), log.Close()))
	expectAlone(t, log.Path())
}

func TestALogThatIsAttachedToAWriter(t *testing.T) {
	for name, writerFirst := range map[string]bool{"the writer closes first": true, "the writer stays": false} {
		t.Run(name, func(t *testing.T) {
			defer nothingOutlives(t)()
			writer := must(eventlog.Open(logPath(t)))
			defer writer.Close()
			defer nothingOutlives(t)()
			attached := must(eventlog.Attach(writer.Path()))
			note(t, attached, "a")
			leaveWatches(t, attached)
			note(t, writer, "a")
			if writerFirst {
				check(writer.Close())
				note(t, attached, "a")
			}
			check(attached.Close())
		})
	}
}

func TestALogThatIsAttachedToAFile(t *testing.T) {
	for name, writes := range map[string]bool{"reading": false, "in its turn at writing": true} {
		t.Run(name, func(t *testing.T) {
			defer nothingOutlives(t)()
			path := closedLog(t, "a")
			attached := must(eventlog.Attach(path))
			leaveWatches(t, attached)
			if writes {
				note(t, attached, "a")
			}
			check(errors.Join(attached.Check(t.Context()), attached.Close()))
			expectAlone(t, path)
		})
	}
}

func TestWatchesEndWithTheirContext(t *testing.T) {
	attached := must(eventlog.Attach(closedLog(t, "a")))
	defer attached.Close()
	for _, log := range []eventlog.Log{logtest.Open(t), attached} {
		look := nothingOutlives(t)
		ctx, cancel := context.WithCancel(t.Context())
		must(log.Watch(ctx, "a"))
		must(log.Changes(ctx))
		cancel()
		look()
	}
}

func TestAFileThatCannotBeOpened(t *testing.T) {
	defer nothingOutlives(t)()
	path := closedLog(t, "a")
	whole := must(os.ReadFile(path))
	blank := slices.Concat(whole[:8192], make([]byte, len(whole)-8192))
	for name, content := range map[string][]byte{"text": []byte("no log"), "two pages": whole[:8192], "blank pages": blank} {
		check(os.WriteFile(path, content, 0o600))
		_, err := eventlog.Open(path)
		expectError(t, "opening "+name, err)
		_, err = eventlog.Attach(path)
		expectError(t, "attaching to "+name, err)
	}
	expectAlone(t, path)
}

func TestAReadOfSourcesThatStopsEarly(t *testing.T) {
	defer nothingOutlives(t)()
	var sessions []string
	for i := range 40 {
		sessions = append(sessions, fmt.Sprint("s", i))
	}
	set, seen := must(source.Find(t.Context(), closedLog(t, sessions...), closedLog(t, "a"))), 0
	must(source.Each(t.Context(), set, func(*source.Recording) error {
		seen++
		return source.ErrStop
	}))
	if seen != 1 {
		t.Errorf("it read %d sessions", seen)
	}
}
