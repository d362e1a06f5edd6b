package runtime_test

import (
	"context"
	"errors"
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
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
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

// rig is an agent with a scripted model and a session named s. Every session must replay exactly when the test ends.
type rig struct {
	*testing.T
	log     eventlog.Log
	agent   runtime.Agent
	options []runtime.Option
	// adapters reach a strict server, which is shown every request, unless live says that the model is itself behind one.
	adapters []runtime.Model
	live     bool

	mu  sync.Mutex
	ran []string
}

type anyArgs struct {
	N int `json:"n,omitempty"`
}

func newRig(t *testing.T, rules string, replies ...runtime.Reply) *rig {
	log := logtest.Open(t)
	r := &rig{T: t, log: log}
	_, r.adapters = strictServer(t, func(modelserver.Request) modelserver.Answer { return modelserver.Answer{Reply: say("ok")} })
	r.agent = runtime.Agent{Name: "a", Model: runtimetest.Script(replies...), Policy: policy.MustParse(rules)}
	r.agent.Tools = []runtime.Tool{r.tool("look", nil, runtime.Read), r.tool("pay", nil)}
	t.Cleanup(func() {
		ctx := context.Background()
		for stream, err := range log.Sessions(ctx) {
			if id := must(stream, err).Session; !strings.HasPrefix(id, eventlog.SystemPrefix) {
				if result := replay.Exact(id, eventlog.Events(log.Read(ctx, id, 0))); result.Verdict == replay.Changed {
					t.Errorf("session %s does not replay exactly: %+v", id, result)
				}
			}
		}
	})
	return r
}

// strictServer fails the test if a request is one that a real API would reject. It has an adapter for each API.
func strictServer(t *testing.T, script modelserver.Script) (*modelserver.Server, []runtime.Model) {
	server := modelserver.Start(t, script)
	t.Cleanup(func() {
		for _, request := range server.Requests() {
			if request.Rejected != "" {
				t.Errorf("%s rejects turn %d: %s", request.Path, request.Turn, request.Rejected)
			}
		}
	})
	key, url := openai.APIKey("none"), openai.BaseURL(server.URL)
	return server, []runtime.Model{
		anthropic.New("scripted", anthropic.APIKey("none"), anthropic.BaseURL(server.URL)), openai.Responses("scripted", key, url), openai.Chat("scripted", key, url),
	}
}

type strict struct {
	runtime.Model
	adapters []runtime.Model
}

func (s strict) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	for _, adapter := range s.adapters {
		_, _ = adapter.Reply(ctx, request, func(runtime.Delta) {}) // the server keeps what it rejects
	}
	return s.Model.Reply(ctx, request, emit)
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
	agent := r.agent
	if !r.live {
		agent.Model = strict{agent.Model, r.adapters}
	}
	rt := must(runtime.Open(r.Context(), log, agent, append(r.options, runtime.WithLogger(slog.New(slog.DiscardHandler)))...))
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

func (r *rig) awaitCompletion() {
	r.awaitState(func(s *projector.State) bool { return s.Status() == projector.StatusCompleted })
}

func (r *rig) count(tool string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(r.ran), func(ran string) bool { return ran != tool }))
}

// recorded is the session's events of one kind.
func recorded[B eventlog.Body](r *rig) (bodies []B) {
	for e, err := range eventlog.Events(r.log.Read(r.Context(), "s", 0)) {
		if body, ok := must(e, err).Body.(B); ok {
			bodies = append(bodies, body)
		}
	}
	return bodies
}

func (r *rig) kinds() (kinds []string) {
	for _, body := range recorded[eventlog.Body](r) {
		kinds = append(kinds, body.Kind())
	}
	return kinds
}

// beforeReply has the model call see with each request.
func (r *rig) beforeReply(see func(runtime.Request)) {
	script := r.agent.Model
	r.agent.Model = runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		see(request)
		return script.Reply(ctx, request, func(runtime.Delta) {})
	})
}

// inOrder gives the replies one for each request, whatever its turn.
func inOrder(replies ...runtime.Reply) runtimetest.ModelFunc {
	return func(context.Context, runtime.Request) (reply runtime.Reply, _ error) {
		reply, replies = replies[0], replies[1:]
		return reply, nil
	}
}

// history is the text of each message that is not a tool's, with its role.
func (r *rig) history() (texts []string) {
	for _, m := range r.state().Request().Messages {
		if text := m.Content.Text(); text != "" {
			texts = append(texts, string(m.Role)+": "+text)
		}
	}
	return texts
}

func (r *rig) send(rt *runtime.Runtime) runtime.Result { return must(rt.Send(r.Context(), "s", "go")) }

func (r *rig) wait(rt *runtime.Runtime) runtime.Result { return must(rt.Wait(r.Context(), "s")) }

func (r *rig) restart(rt *runtime.Runtime) *runtime.Runtime {
	check(rt.Close())
	return r.open()
}

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func (r *rig) backtest(rules string) replay.Result { return r.backtestOf("s", rules) }

func (r *rig) backtestOf(session, rules string) replay.Result {
	return replay.Backtest(session, eventlog.Events(r.log.Read(r.Context(), session, 0)), replay.Under(policy.MustParse(rules)))
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
