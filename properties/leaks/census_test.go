//go:build linux

package leaks_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, serveMCPArgument) {
		serveMCP()
		return
	}
	debug.SetGCPercent(-1)                                     // or a finalizer would close what was forgotten
	check(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) // so that an orphan becomes our child, and is seen

	r, w, err := os.Pipe() // Go's poller opens its descriptors on first use, for good
	check(errors.Join(err, r.Close(), w.Close()))
	m.Run()
}

// census is what the process held at one time.
type census struct {
	goroutines goleak.Option
	held       []string
}

func takeCensus() census { return census{goleak.IgnoreCurrent(), holdings()} }

func holdings() []string { return slices.Concat(descriptors(), mappedFiles(), children()) }

// gained lists what the process has now, and did not have then. Each round gives what is ending about half a second more.
func (c census) gained(rounds int) (gained []string) {
	const looksEach, pause = 50, 10 * time.Millisecond
	running := goleak.Find(c.goroutines) // which itself looks for that long
	for n := 1; n < rounds && running != nil; n++ {
		running = goleak.Find(c.goroutines)
	}
	for range rounds * looksEach {
		if gained = slices.DeleteFunc(holdings(), func(held string) bool { return slices.Contains(c.held, held) }); len(gained) == 0 {
			break
		}
		time.Sleep(pause)
	}
	if running != nil {
		gained = append(gained, running.Error())
	}
	return gained
}

// nothingOutlives is deferred, as nothingOutlives(t)(). It then looks before the test's context ends and its clean-ups run,
// either of which could hide a leak.
func nothingOutlives(t *testing.T) (look func()) {
	const rounds = 4 // a writer finds at its next heartbeat that a watcher has gone, and the shortest idle timeout is three seconds
	before := takeCensus()
	return func() {
		t.Helper()
		for _, leak := range before.gained(rounds) {
			t.Error("left behind:", leak)
		}
	}
}

func descriptors() (open []string) {
	for _, entry := range must(os.ReadDir("/proc/self/fd")) {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil { // the listing's own is closed by now
			open = append(open, fmt.Sprintf("descriptor %s, of %s", entry.Name(), target))
		}
	}
	return open
}

// mappedFiles are the shared mappings, which is how bbolt reads. One stays when its descriptor is closed.
func mappedFiles() (mapped []string) {
	for line := range strings.Lines(string(must(os.ReadFile("/proc/self/maps")))) {
		if fields := strings.Fields(line); strings.HasSuffix(fields[1], "s") {
			mapped = append(mapped, "mapping of "+fields[len(fields)-1])
		}
	}
	return mapped
}

// children leaves out the orphans that have ended, which init would have collected.
// What agentlog itself starts leads a session, and counts until it has been waited for.
func children() (found []string) {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, _ := os.ReadFile(path) // it may have gone
		named, rest, _ := bytes.Cut(stat, []byte(") "))
		pid, name, _ := strings.Cut(string(named), " (")
		fields := strings.Fields(string(rest))
		if len(fields) < 4 {
			continue
		}
		if state, parent, session := fields[0], fields[1], fields[3]; parent == strconv.Itoa(os.Getpid()) && (state != "Z" || session == pid) {
			found = append(found, fmt.Sprintf("process %s, %s", pid, name))
		}
	}
	return found
}

func TestTheCensusSeesEachKindOfLeak(t *testing.T) {
	defer nothingOutlives(t)()
	before := takeCensus()

	stop := make(chan struct{})
	defer close(stop)
	go func() { <-stop }()
	file := must(os.Create(filepath.Join(t.TempDir(), "forgotten")))
	defer file.Close()
	mapping := must(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED))
	defer func() { check(unix.Munmap(mapping)) }()
	orphan := strings.TrimSpace(string(must(exec.CommandContext(t.Context(), "sh", "-c", "sleep 600 >&- 2>&- & echo $!").Output())))
	defer func() { check(unix.Kill(must(strconv.Atoi(orphan)), unix.SIGKILL)) }()

	gained := strings.Join(before.gained(1), "\n")
	for _, want := range []string{"unexpected goroutines", ", of " + file.Name(), "mapping of " + file.Name(), "process " + orphan} {
		if !strings.Contains(gained, want) {
			t.Errorf("no %q in\n%s", want, gained)
		}
	}
}
