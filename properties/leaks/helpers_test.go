//go:build linux

package leaks_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var (
	quiet    = slog.New(slog.DiscardHandler)
	allowAll = policy.MustParse("default: allow")
)

func logPath(t *testing.T) string { return filepath.Join(t.TempDir(), "agentlog.db") }

// calling is an agent whose scripted model calls a tool, and then answers.
func calling(tool, args string, tools ...runtime.Tool) runtime.Agent {
	return runtime.Agent{Name: tool, Policy: allowAll, Tools: tools, Model: runtimetest.Script(runtimetest.Call(tool, args), runtimetest.Say("Done."))}
}

// stall is work that says when it has begun, and goes on until it is cancelled.
type stall chan struct{}

func newStall() stall { return make(stall, 1) }

func (s stall) work(ctx context.Context) error {
	select {
	case s <- struct{}{}:
	default:
	}
	<-ctx.Done()
	return ctx.Err()
}

func (s stall) agent() runtime.Agent {
	return calling("wait", "{}", runtime.Func("wait", "", func(ctx context.Context, _ runtime.Call, _ struct{}) (string, error) { return "", s.work(ctx) }))
}

func (s stall) await(t *testing.T) {
	t.Helper()
	until(t, "the work to begin", func() bool { return len(s) > 0 })
}

// until has a limit only to end a test that has hung.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func awaitFile(t *testing.T, path string) {
	t.Helper()
	until(t, path, func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// closeAmidst runs an agent on a log, and closes the runtime once underWay returns. A caller is waiting for the session all the while.
func closeAmidst(t *testing.T, log eventlog.Log, agent runtime.Agent, underWay func(*runtime.Runtime)) {
	t.Helper()
	rt, sent := must(runtime.Open(t.Context(), log, agent, runtime.WithLogger(quiet))), make(chan error, 1)
	go func() {
		_, err := rt.Send(t.Context(), "s", "Begin.")
		sent <- err
	}()
	underWay(rt)
	check(rt.Close())
	if err := <-sent; !errors.Is(err, runtime.ErrClosed) {
		t.Errorf("the session was not under way: its caller got %v", err)
	}
}

// closeInTool is closeAmidst in a tool call, once meanwhile has returned.
func closeInTool(t *testing.T, log eventlog.Log, meanwhile func(*runtime.Runtime)) {
	t.Helper()
	tool := newStall()
	closeAmidst(t, log, tool.agent(), func(rt *runtime.Runtime) {
		tool.await(t)
		meanwhile(rt)
	})
}

func expectError(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil {
		t.Errorf("%s did not fail", what)
	}
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
