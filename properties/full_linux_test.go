package properties

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// onSmallDisk runs a test in a process of its own, where a folder is a real file system of 8 MiB.
func onSmallDisk(t *testing.T, test func(dir string)) {
	const variable = "AGENTLOG_TEST_SMALL_DISK"
	if dir := os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"); err != nil {
			t.Skip(err)
		}
		test(dir)
		return
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch out, err := cmd.CombinedOutput(); {
	case cmd.Process == nil || strings.Contains(string(out), "--- SKIP"):
		t.Skipf("this system lets no user mount a file system: %v\n%s", err, out)
	case err != nil || !strings.Contains(string(out), "--- PASS"):
		t.Fatalf("%v\n%s", err, out)
	}
}

// fill takes all the room in a folder's file system but so many bytes, and returns a function that gives it back.
func fill(dir string, spare int) (free func()) {
	ballast := filepath.Join(dir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		panic(fmt.Sprint("the disk is not full: ", err))
	}
	check(os.Truncate(ballast, must(os.Stat(ballast)).Size()-int64(spare)))
	return func() { check(os.Remove(ballast)) }
}

func incompressible(rng *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = byte('!' + rng.IntN(90))
	}
	return string(text)
}

func TestALogGoesOnAfterAFullDisk(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		rng, log := rand.New(rand.NewPCG(1, 1)), must(eventlog.Open(filepath.Join(dir, "log.db")))
		defer log.Close()
		var head eventlog.Head
		add := func() (err error) {
			head, err = eventlog.Append(ctx, log, "s", head, eventlog.Event{Body: &eventlog.Noted{About: incompressible(rng, rng.IntN(9000))}})
			return err
		}
		for spare := range 12 { // so that commits are cut off at each of their pages
			free, err := fill(dir, spare*4096), error(nil)
			for i := 0; i < 2000 && err == nil; i++ {
				err = add()
			}
			if !errors.Is(err, syscall.ENOSPC) || !strings.HasSuffix(err.Error(), "log.db: no space left on device; nothing was stored") {
				t.Fatalf("got %v", err)
			}
			if got := must(log.Head(ctx, "s")); got != head {
				t.Fatalf("the head is event %d, and %d were acknowledged", got.Seq, head.Seq)
			}
			free()
			check(errors.Join(add(), log.Check(ctx)))
		}
		check(log.Close())
		log = must(eventlog.Open(log.Path()))
		defer log.Close()
		var last eventlog.Head
		for record, err := range log.Read(ctx, "s", 0) {
			last = must(record, err).Head
		}
		if last != head {
			t.Errorf("%d events are left of %d", last.Seq, head.Seq)
		}
	})
}

func TestAWriteIsNotRepeatedAfterAFullDisk(t *testing.T) {
	onSmallDisk(t, func(dir string) {
		log := must(eventlog.Open(filepath.Join(dir, "log.db")))
		defer log.Close()
		frees := make(chan func(), 2)
		refund := runtime.Func("refund", "", func(context.Context, runtime.Call, struct{}) (string, error) {
			frees <- fill(dir, 0)
			return incompressible(rand.New(rand.NewPCG(2, 2)), 2<<20), nil
		})
		rt := must(runtime.Open(ctx, log, runtime.Agent{
			Name: "a", Model: script.Script(script.Call("refund", "{}"), script.Say("done")), Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{refund},
		}))
		defer rt.Close()
		if _, err := rt.Send(ctx, "s", "go"); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("got %v, want the full disk", err)
		}
		(<-frees)()
		check(rt.Resume(ctx, "s"))
		pending := must(rt.Wait(ctx, "s")).Pending
		if len(pending) != 1 || pending[0].Reason != "in_doubt" {
			t.Fatalf("pending: %+v", pending)
		}
		check(rt.Resolve(ctx, "s", pending[0].Call, eventlog.OutcomeOK))
		if result := must(rt.Wait(ctx, "s")); result.Text != "done" || len(frees) > 0 {
			t.Errorf("the answer is %q, after %d more refunds", result.Text, len(frees))
		}
		if result := replay.Exact("s", eventlog.Events(log.Read(ctx, "s", 0))); result.Verdict != replay.Unchanged {
			t.Errorf("%+v", result)
		}
	})
}
