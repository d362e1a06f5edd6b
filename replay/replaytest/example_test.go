package replaytest_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/replay/replaytest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// A refund is declared safe to repeat and is not, so a crash pays it twice. The model is scripted.
func ExampleCrashEverywhere() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	t := printer{dir: dir} // in a test, its *testing.T

	replaytest.CrashEverywhere(t, func() replaytest.World {
		var paid []string
		refund := func(context.Context, runtime.Call, struct{}) (string, error) {
			paid = append(paid, "a refund")
			return "refunded", nil
		}
		agent := runtime.Agent{
			Name: "support", Policy: policy.MustParse("default: allow"),
			Model: runtimetest.Script(runtimetest.Call("refund", "{}"), runtimetest.Say("Refunded.")),
			Tools: []runtime.Tool{runtime.Func("refund", "Refund the order", refund, runtime.Idempotent)},
		}
		return replaytest.World{
			Agent:   func() runtime.Agent { return agent },
			Effects: func() ([]string, error) { return paid, nil },
		}
	}, "Please refund my order.")
	// Output:
	// a crash just before append 3 (the result of refund, request 2) was stored:
	// repeated: "a refund" happened 2 times, and 1 without a crash
	// refund was started again under the same Call.Key, since it is declared idempotent
}

// printer prints what would fail a test.
type printer struct {
	testing.TB
	dir string
}

func (printer) Errorf(format string, args ...any) {
	why, _, _ := strings.Cut(fmt.Sprintf(format, args...), "effects (") // a diff follows
	fmt.Print(why)
}

func (printer) Logf(string, ...any)      {}
func (printer) Helper()                  {}
func (printer) Context() context.Context { return context.Background() }
func (p printer) TempDir() string        { return p.dir }
