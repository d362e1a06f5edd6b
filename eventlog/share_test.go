//go:build linux || darwin

package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/livetext"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/lease"
)

func share(tb testing.TB, path string) *eventlog.Attached {
	log := must(eventlog.Share(path))
	tb.Cleanup(func() { _ = log.Close() }) // some tests take its file away
	return log
}

func takeLease(tb testing.TB, log eventlog.Log, session string) (release func()) {
	_, release, err := log.Lease(tb.Context(), session)
	if err != nil {
		tb.Fatal(err)
	}
	return release
}

// driverRole shares a log, and leases the session "theirs".
func driverRole(path string) (io.Closer, error) {
	log, err := eventlog.Share(path)
	if err == nil {
		_, _, err = log.Lease(context.Background(), "theirs")
	}
	return log, err
}

// shortWriterRole is writeOnce, and holds nothing afterwards.
func shortWriterRole(path string) (io.Closer, error) { return io.NopCloser(nil), writeOnce(path) }

// writeOnce does what a hook does: it opens the log, reads a snapshot, appends, stores a snapshot and closes.
func writeOnce(path string) error {
	log, err := eventlog.Share(path)
	if err != nil {
		return err
	}
	snapshot := log.Cache().Get(context.Background(), "count", "calls")
	for err = eventlog.ErrConflict; errors.Is(err, eventlog.ErrConflict); {
		_, err = add(log, "calls", note(fmt.Sprint(os.Getpid())))
	}
	log.Cache().Put(context.Background(), "count", "calls", append(slices.Clip(snapshot), 'x'))
	return errors.Join(err, log.Close())
}

func TestASharedLogIsALog(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]func(path string) io.Closer{
		"alone":           func(string) io.Closer { return io.NopCloser(nil) },
		"through another": func(path string) io.Closer { return must(eventlog.Share(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			logtest.Run(t, func(t *testing.T) func() eventlog.Log {
				path := filepath.Join(t.TempDir(), "log.db")
				holder, log := first(path), share(t, path)
				t.Cleanup(func() { check(errors.Join(attach(t, path).Check(context.Background()), holder.Close())) })
				return func() eventlog.Log {
					check(log.Close())
					log = share(t, path)
					return log
				}
			})
		})
	}
}

func TestALeaseOutlastsHandOversAndEndsWithItsProcess(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	service := must(eventlog.Open(path))
	head := must(add(service, "theirs", note("first")))
	driver, log := start(t, "driver", "", path).succeeded(t), share(t, path)
	decision := eventlog.Event{Body: &eventlog.ModelAsked{}}
	refused := func(log eventlog.Log) {
		t.Helper()
		if _, err := eventlog.Append(t.Context(), log, "theirs", head, decision); !errors.Is(err, eventlog.ErrBusy) {
			t.Errorf("a decision without the lease: got %v", err)
		}
	}
	if _, _, err := service.Lease(t.Context(), "theirs"); !errors.Is(err, eventlog.ErrBusy) || !strings.Contains(err.Error(), fmt.Sprint(driver.Process.Pid)) {
		t.Errorf("got %v, want ErrBusy and the driver's process", err)
	}
	refused(log)
	check(service.Close())
	refused(attach(t, path))
	refused(log)
	head = must(eventlog.Append(t.Context(), log, "theirs", head, note("an input needs no lease")))
	driver.kill()
	takeLease(t, log, "theirs")
	must(eventlog.Append(t.Context(), log, "theirs", head, decision))
}

func TestARemovedLockFileIsMadeAgain(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	log := share(t, path)
	takeLease(t, log, "s")
	check(os.Remove(filepath.Join(filepath.Dir(path), ".log.db.lock")))
	lease.Of(log).Repair()
	if _, _, err := share(t, path).Lease(t.Context(), "s"); !errors.Is(err, eventlog.ErrBusy) {
		t.Errorf("got %v", err)
	}
}

// Each holder is killed or stopped while appends are under way, so some replies are lost before their commits and some
// after.
func TestAppendsAreStoredOnceWhileHoldersDie(t *testing.T) {
	t.Parallel()
	const sessions, each = 4, 20
	path := newLog(t)
	for round := range 6 {
		holder, log := start(t, "driver", "", path).succeeded(t), share(t, path)
		changes := must(log.Changes(t.Context()))
		var writers sync.WaitGroup
		for i := range sessions {
			writers.Go(func() {
				session := fmt.Sprint(round, "-", i)
				var head eventlog.Head
				for n := range each {
					var err error
					if head, err = eventlog.Append(t.Context(), log, session, head, note(fmt.Sprint(n))); err != nil {
						t.Error(err)
					}
				}
			})
		}
		for seen, gone := uint64(0), false; seen < sessions*each && !t.Failed(); {
			change := <-changes
			if seen += change.Head.Seq - change.After; seen > uint64(5*round) && !gone {
				[]func(){holder.kill, holder.kill, holder.stop}[round%3]()
				gone = true
			}
		}
		writers.Wait()
		check(errors.Join(log.Check(t.Context()), log.Close()))
	}
}

func TestADriverWaitsForASuspendedHolder(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a holder's silence")
	}
	t.Parallel()
	path := newLog(t)
	holder := start(t, "driver", "", path).succeeded(t)
	driver, other := share(t, path), share(t, path)
	takeLease(t, driver, "s")
	head, refused := must(driver.Head(t.Context(), "s")), make(chan error)
	// The holder stores the first try once it is resumed, so the second has to find that.
	resume := sync.OnceFunc(func() {
		if err := <-refused; !errors.Is(err, eventlog.ErrBusy) || !strings.Contains(err.Error(), "suspended") {
			t.Errorf("a process with no lease: got %v", err)
		}
		check(holder.Process.Signal(syscall.SIGCONT))
	})
	storage.EngineOf(driver).(interface{ OnWait(func(error)) }).OnWait(func(error) { resume() })
	holder.suspend()
	go func() {
		_, err := other.Head(t.Context(), "s")
		refused <- err
	}()
	if head, err := eventlog.Append(t.Context(), driver, "s", head, note("kept")); err != nil || head.Seq != 2 || must(driver.Head(t.Context(), "s")) != head {
		t.Errorf("got %v at %v", err, head)
	}
}

func TestTwentyShortWritersMakeOneLogAndAllSucceed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log.db")
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			writer := start(t, "short writer", "", path)
			if writer.stop(); writer.said != "<nil>" {
				t.Error(writer.said)
			}
		})
	}
	writers.Wait()
	if n, files := eventsIn(t, path, "calls"), must(os.ReadDir(filepath.Dir(path))); n != 20 || len(files) != 1 {
		t.Errorf("there are %d events, and the files %v", n, files)
	}
}

func TestAFileThatIsSwappedBetweenHoldersIsLost(t *testing.T) {
	t.Parallel()
	for want, swap := range map[string]func(path string, older []byte) error{
		"removed":     func(path string, _ []byte) error { return os.Remove(path) },
		"replaced":    func(path string, _ []byte) error { return os.Rename(newLog(t), path) },
		"overwritten": func(path string, older []byte) error { return os.WriteFile(path, older, 0o600) },
	} {
		path := newLog(t)
		older := must(os.ReadFile(path))
		holder, log := start(t, "driver", "", path).succeeded(t), share(t, path)
		must(add(log, "s", note("second")))
		holder.suspend() // so that it notices nothing
		check(swap(path, older))
		holder.kill()
		_, err := add(log, "other", note("refused"))
		for _, err := range []error{err, log.Close()} {
			if !errors.Is(err, eventlog.ErrDamaged) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v", want, err)
			}
		}
	}
}

func TestASharedFileIsNotMovedBetweenHolders(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	between := lease.NewTable(storage.Locate(path))
	check(between.Join())
	defer between.Close()
	err := logfile.Rewrite(t.Context(), path, func(eventlog.Upkeep, eventlog.Log) error { return nil })
	if !errors.Is(err, eventlog.ErrBusy) || eventsIn(t, path, "s") != 1 {
		t.Errorf("got %v", err)
	}
}

func TestTheHighWaterMarkIsNotedThroughTheHolder(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	if (storage.Locate(newLogWithMark(t)).HighWaterMark() == storage.HighWaterMark{}) {
		t.Skip("this file system has no extended attributes")
	}
	holder, log := share(t, path), share(t, path)
	head := must(add(log, "s", note("second")))
	check(holder.Close())
	copymark.NoteHighWaterMark(log)
	if mark := storage.Locate(path).HighWaterMark(); mark.Session != "s" || !mark.Is(head) {
		t.Errorf("the mark is %v", mark)
	}
}

func newLogWithMark(t *testing.T) string {
	path := newLog(t)
	storage.Locate(path).SetHighWaterMark(eventlog.Stream{Session: "s"})
	return path
}

func TestLiveTextPassesThroughTheHolderAndEndsWithItsWriter(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	share(t, path)
	writer, reader := share(t, path), livetext.Of(attach(t, path)).Listen("s", t)
	defer reader.Close()
	takeLease(t, writer, "s")
	piece := livetext.Piece{Session: "s", After: 1, Text: "Hello"}
	livetext.Of(writer).Put(t, piece)
	for _, want := range []livetext.Piece{piece, {Session: "s", After: 1, Ends: true}} {
		<-reader.Ready()
		if got := reader.Take(); len(got) != 1 || got[0] != want {
			t.Fatalf("got %v, want %v", got, want)
		}
		check(writer.Close())
	}
}

// newLargeLog makes a closed log of about so many megabytes.
func newLargeLog(tb testing.TB, megabytes int) string {
	path := newLog(tb)
	log := must(eventlog.Open(path))
	events := slices.Repeat([]eventlog.Event{note(noise(rand.New(rand.NewPCG(4, 4)), 100_000))}, 10)
	for i := range megabytes {
		must(add(log, fmt.Sprint("large-", i), events...))
	}
	check(log.Close())
	return path
}

// A large file is not checked again if it is as its last writer left it.
func TestALargeFileWithADamagedFreelistIsStillRefused(t *testing.T) {
	t.Parallel()
	path := newLargeLog(t, 10)
	check(writeOnce(path))
	data, written := must(os.ReadFile(path)), must(os.Stat(path)).ModTime()
	for page := range slices.Chunk(data, 4096) {
		if page[8] == 0x10 && page[9] == 0 { // a freelist now lists only a page that is in use, in the middle of the file
			page[10], page[11] = 1, 0
			copy(page[16:], []byte{0, 4, 0, 0, 0, 0, 0, 0})
		}
	}
	check(errors.Join(os.WriteFile(path, data, 0o600), os.Chtimes(path, written, written)))
	if err := writeOnce(path); !errors.Is(err, eventlog.ErrDamaged) || !strings.Contains(err.Error(), "free pages") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkShortWriter times writeOnce, without the start of a process, and then twenty processes at once.
func BenchmarkShortWriter(b *testing.B) {
	for _, megabytes := range []int{1, 300} {
		path := newLargeLog(b, megabytes)
		run := func(b *testing.B, once func()) {
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				once()
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
		}
		b.Run(fmt.Sprintf("%dMB/open and close", megabytes), func(b *testing.B) {
			run(b, func() { check(must(eventlog.Share(path)).Close()) })
		})
		b.Run(fmt.Sprintf("%dMB/alone", megabytes), func(b *testing.B) { run(b, func() { check(writeOnce(path)) }) })
		b.Run(fmt.Sprintf("%dMB/through a holder", megabytes), func(b *testing.B) {
			share(b, path)
			run(b, func() { check(writeOnce(path)) })
		})
		b.Run(fmt.Sprintf("%dMB/twenty processes", megabytes), func(b *testing.B) {
			run(b, func() {
				var writers sync.WaitGroup
				for range 20 {
					writer := exec.CommandContext(b.Context(), must(os.Executable()), path)
					writer.Env = []string{roleVariable + "=short writer"}
					writers.Go(func() {
						if said := string(must(writer.Output())); said != "<nil>\n" {
							b.Error(said)
						}
					})
				}
				writers.Wait()
			})
		})
	}
}
