//go:build linux || darwin

package runtime_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/replay/upkeep"
)

func hasAttributes(t *testing.T) bool {
	return unix.Setxattr(t.TempDir(), "user.probe", []byte("1"), 0) == nil
}

func TestAFileThatOtherToolsCopiedIsNoticed(t *testing.T) {
	ctx := t.Context()
	cp := func(from, to string) { check(os.WriteFile(to, must(os.ReadFile(from)), 0o600)) }
	for name, c := range map[string]struct {
		isCopy bool
		// do is given the log with an approved call, and a function that lets the session finish in it.
		do func(path string, finish func()) string
	}{
		"restarted": {false, func(path string, _ func()) string { return path }},
		"renamed":   {false, func(path string, _ func()) string { check(os.Rename(path, path+"2")); return path + "2" }},
		"migrated":  {false, func(path string, _ func()) string { check(logfile.Move(path, path+"2")); return path + "2" }},
		"rebuilt":   {false, func(path string, _ func()) string { must(upkeep.Rebuild(ctx, path)); return path }},
		"copied":    {true, func(path string, _ func()) string { cp(path, path+"2"); return path + "2" }},
		"salvaged":  {true, func(path string, _ func()) string { must(upkeep.Salvage(ctx, path, path+"2")); return path + "2" }},
		"rebuilt, then copied": {true, func(path string, _ func()) string {
			must(upkeep.Rebuild(ctx, path))
			cp(path, path+"2")
			return path + "2"
		}},
		"copied, then rebuilt": {true, func(path string, _ func()) string {
			cp(path, path+"2")
			must(upkeep.Rebuild(ctx, path+"2"))
			return path + "2"
		}},
		"overwritten with an older copy": {true, func(path string, finish func()) string {
			cp(path, path+"2")
			finish()
			cp(path+"2", path)
			return path
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r, path := newRig(t, asksToPay, call("pay", "{}"), say("done")), newPath(t)
			if strings.HasPrefix(name, "overwritten") && !hasAttributes(t) {
				t.Skip("this file system has no extended attributes")
			}
			use := func(do func(*rig)) {
				log := must(eventlog.Open(path))
				do(&rig{T: t, log: log, agent: r.agent, adapters: r.adapters})
				check(log.Close())
			}
			use(func(r *rig) { r.approveUndriven() })
			after := r.on(openAt(t, c.do(path, func() {
				use(func(r *rig) {
					rt := r.open()
					r.wait(rt)
					check(rt.Close())
				})
			})))
			rt := after.open()
			if c.isCopy {
				after.expectPausedAsCopy(rt)
				check(rt.Approve(ctx, "s", after.resume(rt).Pending[0].Call))
				after.wait(rt)
				rt = after.restart(rt) // which must not take it for a copy again
				equal(t, "whether it is a copy still", folded(after.state()).CopyAmendment() != nil, false)
			}
			equal(t, "the answer", after.wait(rt).Text, "done")
		})
	}
}
