//go:build linux || darwin

package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// ownStateFolder returns a function that lists the logs which have been saved there.
func ownStateFolder(t *testing.T) (rescued func() []string) {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	return func() []string { return must(filepath.Glob(filepath.Join(state, "agentlog/rescued/*/[^.]*"))) }
}

func eventsIn(t *testing.T, path, session string) uint64 {
	log := attach(t, path)
	check(log.Check(t.Context()))
	return must(log.Head(t.Context(), session)).Seq
}

func TestAWriterWhoseFileIsGoneStopsAndSavesIt(t *testing.T) {
	for name, lose := range map[string]func(path string) error{
		"removed":        os.Remove,
		"renamed over":   func(path string) error { return os.Rename(newLog(t), path) },
		"folder removed": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			rescued, path := ownStateFolder(t), newLog(t)
			log := must(eventlog.Open(path))
			head := must(eventlog.Append(t.Context(), log, "a", eventlog.Head{}, note("one")))
			check(lose(path))
			_, first := eventlog.Append(t.Context(), log, "a", head, note("the result of the call that did it"))
			_, second := eventlog.Append(t.Context(), log, "b", eventlog.Head{}, note("refused"))
			closed, saved := log.Close(), rescued()
			if len(saved) != 1 {
				t.Fatalf("the copies are %v", saved)
			}
			for _, err := range []error{first, second, closed} {
				if !errors.Is(err, eventlog.ErrDamaged) || !strings.Contains(err.Error(), saved[0]) {
					t.Errorf("got %v", err)
				}
			}
			if a, b := eventsIn(t, saved[0], "a"), eventsIn(t, saved[0], "b"); a != 2 || b != 0 {
				t.Errorf("the copy has %d and %d events", a, b)
			}
			if mode := must(os.Stat(saved[0])).Mode(); mode != 0o600 {
				t.Errorf("the copy has the mode %v", mode)
			}
		})
	}
}

func TestAnIdleWriterSavesItsRemovedFile(t *testing.T) {
	rescued, path := ownStateFolder(t), newLog(t)
	log := must(eventlog.Open(path))
	head := must(eventlog.Append(t.Context(), log, "a", eventlog.Head{}, note("one")))
	check(os.Remove(path))
	<-log.Lost()
	if got := eventsIn(t, rescued()[0], "a"); got != 1 {
		t.Errorf("the copy has %d events", got)
	}
	_, err := eventlog.Append(t.Context(), log, "a", head, note("two"))
	if !errors.Is(err, eventlog.ErrDamaged) || log.Close() == nil || len(rescued()) != 1 || eventsIn(t, rescued()[0], "a") != 2 {
		t.Errorf("got %v, and the copies %v", err, rescued())
	}
}

func TestAFileRemovedAfterTheLastAppendIsSavedOnClosing(t *testing.T) {
	blocked, temp, path := newLog(t), t.TempDir(), newLog(t)
	t.Setenv("XDG_STATE_HOME", blocked) // a file, so that only the temporary folder is left
	t.Setenv("TMPDIR", temp)
	log := must(eventlog.Open(path))
	check(os.Remove(path))
	if err, saved := log.Close(), must(filepath.Glob(temp+"/*/*")); err == nil || len(saved) != 1 || !strings.Contains(err.Error(), saved[0]) {
		t.Errorf("got %v, and the copies %v", err, saved)
	}
}

func TestAMovedFileStopsItsWriterAndIsNotCopied(t *testing.T) {
	rescued, path := ownStateFolder(t), newLog(t)
	log := must(eventlog.Open(path))
	check(os.Rename(path, path+".moved"))
	_, err := eventlog.Append(t.Context(), log, "a", eventlog.Head{}, note("one"))
	if !errors.Is(err, eventlog.ErrDamaged) || !strings.Contains(log.Close().Error(), "moved away") {
		t.Errorf("got %v", err)
	}
	if eventsIn(t, path+".moved", "a") != 1 || len(rescued()) > 0 {
		t.Errorf("the event is missing, or there are the copies %v", rescued())
	}
}

func TestOverwritingIsNoticedBeforeTheFirstCommitAndWithALongerLog(t *testing.T) {
	grown := func(commits int) string {
		path := newLog(t)
		log := must(eventlog.Open(path))
		for i := range commits {
			must(eventlog.Append(t.Context(), log, fmt.Sprint("s", i), eventlog.Head{}, note("one")))
		}
		check(log.Close())
		return path
	}
	for _, commits := range []int{1, 4, 6} {
		path := grown(3)
		log := must(eventlog.Open(path))
		check(os.WriteFile(path, must(os.ReadFile(grown(commits))), 0o600))
		_, err := eventlog.Append(t.Context(), log, "new", eventlog.Head{}, note("two"))
		if closed := log.Close(); !errors.Is(err, eventlog.ErrDamaged) || !errors.Is(closed, eventlog.ErrDamaged) {
			t.Errorf("with %d commits: got %v and %v", commits, err, closed)
		}
	}
}

// The test ends only if no reader, no writer and no Close is left waiting for a lock that a fault has left held.
// Goroutines inside bbolt may be, so it runs in a process of its own.
func TestSpoilingABusyFilesMetaPagesHangsNothing(t *testing.T) {
	start(t, "spoiler", "", t.TempDir()).succeeded(t).stop()
}

func init() {
	roles["spoiler"] = func(dir string) (_ io.Closer, err error) {
		for i := 0; i < 30 && err == nil; i++ {
			err = spoilWhileBusy(filepath.Join(dir, fmt.Sprint(i, ".db")))
		}
		return io.NopCloser(nil), err
	}
}

func spoilWhileBusy(path string) error {
	ctx, log := context.Background(), must(eventlog.Open(path))
	var busy, done sync.WaitGroup
	for i := range 8 {
		busy.Add(1)
		done.Go(func() {
			var err error
			started := sync.OnceFunc(busy.Done)
			for n := 0; err == nil; n++ {
				if i < 2 {
					_, err = eventlog.Append(ctx, log, fmt.Sprint(i, "-", n), eventlog.Head{}, note("one"))
				} else {
					_, err = log.Head(ctx, "s")
				}
				started()
			}
		})
	}
	busy.Wait()
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	defer file.Close()
	for spoiled := false; !spoiled; { // a commit may write a good meta page again
		must(file.WriteAt(make([]byte, 2<<12), 0))
		_, err := log.Head(ctx, "s")
		spoiled = errors.Is(err, boltfile.ErrWedged)
	}
	done.Wait()
	if err := log.Close(); !errors.Is(err, eventlog.ErrDamaged) {
		return fmt.Errorf("closing gives %w", err)
	}
	return nil
}
