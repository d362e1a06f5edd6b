package expect_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

var (
	say      = runtimetest.Say
	together = runtimetest.Together
	script   = runtimetest.Script
	look     = runtimetest.Call("look", `{}`)
)

const (
	allowAll  = "default: allow"
	paidTwice = `tool == "pay" && calls.exists(c, c.tool == "pay" && c.ok && c.args.n == args.n)`
)

func pay(n int) runtime.Reply { return runtimetest.Call("pay", fmt.Sprintf(`{"n":%d}`, n)) }

func never(condition string) expect.Expectation { return expect.Expectation{Never: condition} }

func atEnd(condition string) expect.Expectation { return expect.Expectation{Expect: condition} }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// shop is a log of sessions with a scripted model. A payment of 13 fails.
type shop struct {
	*testing.T
	log eventlog.Log
}

func newShop(t *testing.T) *shop { return &shop{t, logtest.Open(t)} }

func (s *shop) open(rules string, model runtime.Model) *runtime.Runtime {
	type args struct {
		N int `json:"n,omitempty"`
	}
	tool := func(_ context.Context, _ runtime.Call, a args) (string, error) {
		if a.N == 13 {
			return "", errors.New("declined")
		}
		return "done", nil
	}
	return must(runtime.Open(s.Context(), s.log, runtime.Agent{Name: "shop", Model: model, Policy: policy.MustParse(rules), Tools: []runtime.Tool{
		runtime.Func("look", "Looks.", tool, runtime.Read), runtime.Func("pay", "Pays.", tool),
	}}, runtime.OnDemand()))
}

// record sends one message, and leaves any held call waiting.
func (s *shop) record(id, rules string, replies ...runtime.Reply) *shop {
	rt := s.open(rules, script(replies...))
	defer rt.Close()
	if result, err := rt.Send(s.Context(), id, "go"); result.Status == "" {
		s.Fatal(err)
	}
	return s
}

func (s *shop) set() *source.Set { return source.FromLog(s.log, "log") }

// transcripts writes files, and returns them as a set.
func transcripts(t *testing.T, files map[string]string) *source.Set {
	dir := t.TempDir()
	for name, text := range files {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return must(source.Find(t.Context(), dir))
}

func judge(t *testing.T, set *source.Set, list ...expect.Expectation) *replay.Report {
	reports, _, err := replay.Run(t.Context(), set, replay.Options{Expectations: list})
	return &must(reports, err)[0]
}

// told words an expectation's status, and then each session in which it did not hold.
func told(t *testing.T, set *source.Set, e expect.Expectation) string {
	report := judge(t, set, e)
	parts := []string{string(expect.Overall(report.Summary.Expectations))}
	for _, session := range report.Sessions {
		for _, r := range session.Expectations {
			parts = append(parts, strings.Join(strings.Fields(fmt.Sprintln(r.Status, r.Turn, r.Tool, r.Args, r.Outcome)), " "))
		}
	}
	return strings.Join(parts, "; ")
}
