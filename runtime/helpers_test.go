package runtime_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	say      = runtimetest.Say
	call     = runtimetest.Call
	together = runtimetest.Together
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

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// rig is an agent with a scripted model and one session, named s, which must replay exactly when the test ends.
type rig struct {
	*testing.T
	log   eventlog.Log
	agent runtime.Agent

	mu  sync.Mutex
	ran []string
}

type anyArgs struct {
	N int `json:"n,omitempty"`
}

func newRig(t *testing.T, rules string, replies ...runtime.Reply) *rig {
	log := logtest.Open(t)
	r := &rig{T: t, log: log}
	r.agent = runtime.Agent{Name: "a", Model: runtimetest.Script(replies...), Policy: policy.MustParse(rules)}
	r.agent.Tools = []runtime.Tool{r.tool("look", nil, runtime.Read), r.tool("pay", nil)}
	t.Cleanup(func() {
		ctx := context.Background()
		if must(log.Head(ctx, "s")).Seq == 0 {
			return
		}
		if result := replay.Exact("s", eventlog.Events(log.Read(ctx, "s", 0))); result.Verdict == replay.Changed {
			t.Errorf("the session does not replay exactly: %+v", result)
		}
	})
	return r
}

// tool notes each run, and then does what do says, or succeeds.
func (r *rig) tool(name string, do func(context.Context, runtime.Call) error, options ...runtime.ToolOption) runtime.Tool {
	return runtime.Func(name, "", func(ctx context.Context, c runtime.Call, _ anyArgs) (string, error) {
		r.mu.Lock()
		r.ran = append(r.ran, name)
		r.mu.Unlock()
		if do == nil {
			return "done", nil
		}
		return "done", do(ctx, c)
	}, options...)
}

func (r *rig) add(tools ...runtime.Tool) { r.agent.Tools = append(r.agent.Tools, tools...) }

func (r *rig) open() *runtime.Runtime { return r.openOn(r.log) }

func (r *rig) openOn(log eventlog.Log) *runtime.Runtime {
	rt := must(runtime.Open(r.Context(), log, r.agent, runtime.WithLogger(slog.New(slog.DiscardHandler))))
	r.Cleanup(func() { check(rt.Close()) })
	return rt
}

func (r *rig) state() *projector.State { return must(projector.Load(r.Context(), r.log, "s")) }

func (r *rig) expectRan(want ...string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	equal(r.T, "tools that ran", slices.Clone(r.ran), want)
}

// results is what the model was told of each call.
func (r *rig) results() (results []string) {
	for _, m := range r.state().Request().Messages {
		for _, b := range m.Content {
			if b.Result != nil {
				results = append(results, fmt.Sprintf("%s: %s", b.Result.Outcome, b.Result.Content.Text()))
			}
		}
	}
	return results
}

func (r *rig) expectResults(prefixes ...string) {
	r.Helper()
	if got := r.results(); !slices.EqualFunc(got, prefixes, strings.HasPrefix) {
		r.Errorf("results:\n got %.300q\nwant %q", got, prefixes)
	}
}

// gatedTool returns a tool body that says when it has started, and waits to be let through or cancelled.
func gatedTool() (do func(context.Context, runtime.Call) error, started <-chan runtime.Call, letThrough func()) {
	starts, gate := make(chan runtime.Call, 16), make(chan struct{})
	return func(ctx context.Context, c runtime.Call) error {
		starts <- c
		select {
		case <-gate:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}, starts, func() { close(gate) }
}

// sendInBackground returns a function that waits for the answer.
func (r *rig) sendInBackground(rt *runtime.Runtime, text string) func() (runtime.Result, error) {
	var (
		result runtime.Result
		err    error
		sender sync.WaitGroup
	)
	sender.Go(func() { result, err = rt.Send(r.Context(), "s", text) })
	return func() (runtime.Result, error) {
		sender.Wait()
		return result, err
	}
}

func (r *rig) awaitState(holds func(*projector.State) bool) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	for head := range must(r.log.Watch(ctx, "s")) {
		if head.Seq > 0 && holds(r.state()) {
			return
		}
	}
}
