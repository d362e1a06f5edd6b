package replaytest_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/replaytest"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// report stands in for a user's test, and keeps its failures.
type report struct {
	testing.TB
	failures []string
}

func (r *report) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

// says expects one failure for each text, which has all of its parts between bars, whatever the spacing.
func (r *report) says(want ...string) {
	r.Helper()
	all := strings.Join(r.failures, "\n")
	if len(r.failures) != len(want) {
		r.Fatalf("got %d failures, want %q:\n%s", len(r.failures), want, all)
	}
	for i, failure := range r.failures {
		for part := range strings.SplitSeq(want[i], "|") {
			if !strings.Contains(strings.Join(strings.Fields(failure), " "), part) {
				r.TB.Errorf("%q is not in:\n%s", part, failure)
			}
		}
	}
}

func check(t *testing.T, agent runtime.Agents, path string, options ...replaytest.Option) *report {
	t.Helper()
	r := &report{TB: t}
	replaytest.Check(r, agent, path, options...)
	return r
}

type order struct {
	Cents int `json:"cents"`
}

// shop is an agent whose scripted model looks, pays 10, pays 90 and answers. It counts what it does.
type shop struct {
	runtime.Agent
	calls int
}

const askOver50 = "default: allow\nrules: [{name: large, tool: pay, when: args.cents > 50, then: ask}]\n"

func newShop() *shop {
	s := new(shop)
	replies := script.Script(script.Call("look", "{}"), script.Call("pay", `{"cents":10}`), script.Call("pay", `{"cents":90}`), script.Say("paid"))
	s.Agent = runtime.Agent{
		Name: "shop", Prompt: "Be kind.\nBe brief.", Policy: policy.MustParse(askOver50),
		Model: script.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
			s.calls++
			return replies(ctx, request)
		}),
		Tools: []runtime.Tool{s.look("card 4242"), s.pay()},
	}
	return s
}

func (s *shop) look(result string) runtime.Tool {
	return runtime.Func("look", "Look", func(context.Context, runtime.Call, struct{}) (string, error) { s.calls++; return result, nil }, runtime.Read)
}

func (s *shop) pay(options ...runtime.ToolOption) runtime.Tool {
	return runtime.Func("pay", "Pay", func(context.Context, runtime.Call, order) (string, error) { s.calls++; return "ok", nil }, options...)
}

// desk records sessions, and keeps them as exports in dir.
type desk struct {
	*testing.T
	*runtime.Runtime
	log *eventlog.File
	dir string
}

func newDesk(t *testing.T, agent runtime.Agents, options ...runtime.Option) *desk {
	d := &desk{T: t, log: logtest.Open(t), dir: t.TempDir()}
	d.restart(agent, options...)
	t.Cleanup(func() { must(0, d.Close()) })
	return d
}

func (d *desk) restart(agent runtime.Agents, options ...runtime.Option) {
	if d.Runtime != nil {
		must(0, d.Close())
	}
	d.Runtime = must(runtime.Open(d.Context(), d.log, agent, append(options, runtime.OnDemand())...))
}

func (d *desk) send(id string) *desk {
	must(d.Send(d.Context(), id, "go"))
	return d
}

// keep approves whatever the session waits for, and exports it.
func (d *desk) keep(id string) (dir string) {
	for result := must(d.Wait(d.Context(), id)); len(result.Pending) > 0; result = must(d.Wait(d.Context(), id)) {
		must(0, d.Approve(d.Context(), id, result.Pending[0].Call))
	}
	return d.export(id)
}

func (d *desk) export(id string) (dir string) {
	var export bytes.Buffer
	must(0, transcript.Export(&export, id, d.log.Read(d.Context(), id, 0)))
	must(0, os.WriteFile(filepath.Join(d.dir, id+".jsonl"), export.Bytes(), 0o600))
	return d.dir
}

func kept(t *testing.T, agent runtime.Agent) (dir string) {
	return newDesk(t, agent).send("s").keep("s")
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
