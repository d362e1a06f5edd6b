//go:build unix

package eventlog_test

import (
	"errors"
	"os"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

// A log rotator cuts a file that is in use, and cp overwrites one.
func TestAFileSpoiledWhileOpenGivesErrorsAndCloses(t *testing.T) {
	for name, spoil := range map[string]func(*os.File) error{
		"zeroed past its meta pages": func(f *os.File) error { _, err := f.WriteAt(make([]byte, 1<<19), 2<<12); return err },
		"emptied":                    func(f *os.File) error { return f.Truncate(0) },
		"cut short":                  func(f *os.File) error { return f.Truncate(3 << 12) },
		"overwritten":                func(f *os.File) error { _, err := f.WriteAt(make([]byte, 2<<12), 0); return err },
	} {
		for _, appendFirst := range []bool{false, true} {
			path := newLog(t)
			log := must(eventlog.Open(path))
			must(add(log, "s", note("one")))
			file := must(os.OpenFile(path, os.O_WRONLY, 0))
			check(errors.Join(spoil(file), file.Close()))

			read := func() error { _, err := log.Heads(t.Context()); return err }
			write := func() error {
				_, err := eventlog.Append(t.Context(), log, "new", eventlog.Head{}, note("two"))
				return err
			}
			steps := []func() error{read, write, read, func() error { return log.Check(t.Context()) }, log.Close}
			if appendFirst {
				steps = steps[1:]
			}
			for i, step := range steps {
				if err := step(); !errors.Is(err, eventlog.ErrDamaged) {
					t.Errorf("%s: step %d gives %v", name, i, err)
				}
			}
			if _, err := eventlog.Open(path); err == nil || errors.Is(err, eventlog.ErrBusy) {
				t.Errorf("%s: opening it again gives %v", name, err)
			}
		}
	}
}

func TestAnOlderCopyWrittenOverAnOpenFileIsNoticed(t *testing.T) {
	path := newLog(t)
	log := must(eventlog.Open(path))
	must(add(log, "old", note("one")))
	older := must(os.ReadFile(path))
	must(add(log, "lost", note("two")))
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	must(file.Write(older))
	check(file.Close())

	_, err := eventlog.Append(t.Context(), log, "new", eventlog.Head{}, note("three"))
	for _, err := range []error{err, log.Check(t.Context()), log.Close()} {
		if !errors.Is(err, eventlog.ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}
