//go:build linux || darwin

package eventlog_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

const (
	roleVariable = "EVENTLOG_TEST_ROLE"
	nobody       = 65534
)

// Each role does its work, prints a line, and holds what it has until its input ends.
var roles = map[string]func(path string) (hold io.Closer, err error){
	"writer":       func(path string) (io.Closer, error) { return eventlog.Open(path) },
	"driver":       driverRole,
	"short writer": shortWriterRole,
	"reader": func(path string) (io.Closer, error) {
		log, err := eventlog.Attach(path)
		if err != nil {
			return nil, err
		}
		return log, log.Check(context.Background())
	},
	"dialer": func(path string) (io.Closer, error) {
		return new(net.Dialer).DialContext(context.Background(), "unix", path)
	},
	"listener": func(path string) (io.Closer, error) {
		return new(net.ListenConfig).Listen(context.Background(), "unix", path)
	},
}

func init() {
	role, asNobody := strings.CutPrefix(os.Getenv(roleVariable), "nobody's ")
	if role == "" {
		return
	}
	otherProcess = func() {
		if asNobody {
			check(errors.Join(syscall.Setgid(nobody), syscall.Setuid(nobody)))
		}
		hold, err := roles[role](os.Args[1])
		fmt.Println(err)
		if err == nil {
			check(os.Chdir("/"))
			must(io.Copy(io.Discard, os.Stdin))
			check(hold.Close())
		}
	}
}

type process struct {
	*exec.Cmd
	input io.Closer
	said  string
}

// start runs this test binary in a role. It shares no environment with the test.
func start(t *testing.T, role, dir, path string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), must(os.Executable()), path, "--token=hunter2")}
	p.Dir, p.Stderr = dir, os.Stderr
	p.Env = []string{roleVariable + "=" + role, "TMPDIR=/none", "HOME=/none", "XDG_RUNTIME_DIR=/none", "GORACE=atexit_sleep_ms=0"}
	p.input = must(p.StdinPipe())
	output := bufio.NewReader(must(p.StdoutPipe()))
	check(p.Start())
	t.Cleanup(p.kill)
	p.said = strings.TrimSpace(must(output.ReadString('\n')))
	return p
}

func (p *process) succeeded(t *testing.T) *process {
	t.Helper()
	if p.said != "<nil>" {
		t.Fatal(p.said)
	}
	return p
}

func startWriter(t *testing.T, path string) *process {
	t.Helper()
	return start(t, "writer", "", path).succeeded(t)
}

func (p *process) stop() { check(errors.Join(p.input.Close(), p.Wait())) }

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()
}

func (p *process) suspend() {
	check(p.Process.Signal(syscall.SIGSTOP))
	must(syscall.Wait4(p.Process.Pid, nil, syscall.WUNTRACED, nil))
}

func TestALongPathIsFoundByAnyName(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, strings.Repeat("d", 150))
	path := filepath.Join(dir, strings.Repeat("f", 150))
	check(errors.Join(os.Mkdir(dir, 0o700), os.Symlink(path, root+"/link"), os.Mkdir(dir+"/sub", 0o700), os.Symlink(dir+"/sub", root+"/sub")))
	writer := start(t, "writer", dir, filepath.Base(path)).succeeded(t)
	t.Chdir(root + "/sub")
	for i, name := range []string{path, root + "/link", "../" + filepath.Base(path)} {
		if head := must(add(attach(t, name), "s", note("x"))); head.Seq != uint64(i+1) {
			t.Errorf("%s: the head is %d", name, head.Seq)
		}
	}
	if info := must(os.Lstat(filesBeside(path)[0])); info.Mode() != fs.ModeSocket|0o600 {
		t.Errorf("the socket's mode is %v", info.Mode())
	}
	writer.stop()
	if beside := filesBeside(path); len(beside) != 1 {
		t.Errorf("left %v, want only the folder", beside)
	}
}

func TestASecondWriterIsToldWhoHasTheLog(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	writer := startWriter(t, path)
	_, err := eventlog.Open(path)
	if !errors.Is(err, eventlog.ErrBusy) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v, want ErrBusy with no arguments", err)
	}
	for _, want := range []string{fmt.Sprint("process ", writer.Process.Pid), filepath.Base(writer.Path), "since 20", "stop that process"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q lacks %q", err, want)
		}
	}
}

func TestASuspendedWriterIsAnError(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	writer := startWriter(t, path)
	reader, appender := attach(t, path), attach(t, path)
	head := must(appender.Head(t.Context(), "s"))
	writer.suspend()
	errs := make([]error, 4)
	inParallel(len(errs), func(i int) {
		switch i {
		case 0:
			_, errs[i] = reader.Head(t.Context(), "s")
		case 1:
			_, errs[i] = eventlog.Append(t.Context(), appender, "s", head, note("x"))
		case 2:
			_, errs[i] = eventlog.Attach(path)
		case 3:
			_, errs[i] = eventlog.Open(path)
		}
	})
	for i, err := range errs {
		if text := fmt.Sprint(err); !errors.Is(err, eventlog.ErrBusy) ||
			!strings.Contains(text, fmt.Sprint("process ", writer.Process.Pid)) || !strings.Contains(text, "suspended") {
			t.Errorf("%d: got %v", i, err)
		}
	}
}

func TestASuspendedReaderKeepsNoWriterOut(t *testing.T) {
	path := newLog(t)
	start(t, "reader", "", path).succeeded(t).suspend()
	if head := addLong(open(t, path), "s"); head.Seq != 41 {
		t.Errorf("the head is %d", head.Seq)
	}
}

// handOvers are what may happen to a log, in order. Each is followed by an append.
func handOvers(t *testing.T, path string) []func() {
	var writer *process
	begin := func() { writer = startWriter(t, path) }
	return []func(){begin, func() { writer.kill() }, begin, func() { writer.stop() }, func() {}, begin}
}

func addOnce(path, session string) eventlog.Head {
	log := must(eventlog.Attach(path))
	defer log.Close()
	return must(add(log, session, note("x")))
}

func TestAReadGoesOnAcrossWriters(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	log := open(t, path)
	addLong(log, "long")
	want := addLong(log, "long")
	check(log.Close())
	steps := handOvers(t, path)
	var last eventlog.Head
	for record, err := range attach(t, path).Read(t.Context(), "long", 0) {
		check(errors.Join(err, eventlog.CheckChain("long", last, record)))
		last = record.Head
		if last.Seq%13 == 1 && len(steps) > 0 {
			steps[0]()
			steps = steps[1:]
			addOnce(path, "long")
		}
	}
	if last != want || len(steps) > 0 {
		t.Errorf("read to event %d, want the %d that were there at the start", last.Seq, want.Seq)
	}
}

func TestAListingGoesOnAcrossWriters(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log.db")
	log := open(t, path)
	const sessions = 3600
	inParallel(sessions, func(i int) { must(add(log, fmt.Sprint("s", i), note("x"))) })
	check(log.Close())
	steps, seen, count := handOvers(t, path), map[string]bool{}, 0
	for stream, err := range attach(t, path).Sessions(t.Context()) {
		check(err)
		if count%600 == 0 {
			steps[count/600]()
			addOnce(path, fmt.Sprint("new", count))
		}
		seen[stream.Session] = true
		count++
	}
	if count != sessions || len(seen) != sessions {
		t.Errorf("listed %d sessions, %d of them distinct, want %d", count, len(seen), sessions)
	}
}

func TestWatchesMissNothingAcrossWriters(t *testing.T) {
	t.Parallel()
	path := newLog(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	log := attach(t, path)
	heads, changes := must(log.Watch(ctx, "s")), must(log.Changes(ctx))
	<-heads
	for i, step := range handOvers(t, path) {
		step()
		want := addOnce(path, "s")
		if head, change := <-heads, <-changes; head != want || change.Head != want || change.After != want.Seq-1 {
			t.Fatalf("step %d: got head %d and change %v, want %d", i, head.Seq, change, want.Seq)
		}
	}
}

// sharedLog is a log in a folder that every user may write. Only root can test with two users.
func sharedLog(t *testing.T) (dir, path string) {
	if os.Geteuid() != 0 {
		t.Skip("acting as a second user needs root")
	}
	path = newLog(t)
	dir = filepath.Dir(path)
	check(errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777|fs.ModeSticky)))
	return dir, path
}

func TestOnlyTheOwnerConnects(t *testing.T) {
	dir, path := sharedLog(t)
	writer := open(t, path)
	socket := filesBeside(path)[0]
	if said := start(t, "nobody's dialer", dir, filepath.Base(socket)).said; !strings.Contains(said, "permission denied") {
		t.Errorf("another user's dial: got %s", said)
	}
	check(os.Chmod(socket, 0o666))
	if said := start(t, "nobody's reader", dir, path).said; said == "<nil>" {
		t.Error("another user read through a socket whose mode was loosened")
	}
	check(errors.Join(writer.Close(), os.Chown(path, nobody, nobody)))
	open(t, path)
	start(t, "nobody's reader", dir, path).succeeded(t)
}

func TestAnotherUsersSocketIsIgnored(t *testing.T) {
	dir, path := sharedLog(t)
	writer := open(t, path)
	socket := filepath.Base(filesBeside(path)[0])
	check(writer.Close())
	start(t, "nobody's listener", dir, socket).succeeded(t)
	if head := addOnce(path, "s"); head.Seq != 2 {
		t.Errorf("the head is %d, want 2", head.Seq)
	}
}

func TestAReadOnlyFolderCanBeRead(t *testing.T) {
	dir, path := sharedLog(t)
	check(errors.Join(os.Chmod(path, 0o444), os.Chmod(dir, 0o555)))
	start(t, "nobody's reader", dir, path).succeeded(t)
}
