package proptest_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/replay/proptest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// report keeps what a check would have failed its test with.
type report struct {
	testing.TB
	text, logged string
}

func (r *report) Logf(format string, args ...any) { r.logged += fmt.Sprintf(format, args...) }

func (r *report) Errorf(format string, args ...any) { r.text += fmt.Sprintf(format, args...) }

func (r *report) says(parts ...string) *report {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(r.text, part) {
			r.Fatalf("%q is not in:\n%s", part, r.text)
		}
	}
	return r
}

func (r *report) passes() {
	r.Helper()
	if r.text != "" {
		r.Fatal(r.text)
	}
}

// check has a fixed seed, so that these tests do not depend on luck.
func check(t *testing.T, fresh func() proptest.World, options proptest.Options) *report {
	t.Helper()
	r := &report{TB: t}
	options.Seed, options.Cases, options.Dir = cmp.Or(options.Seed, 1), cmp.Or(options.Cases, 1000), cmp.Or(options.Dir, t.TempDir())
	proptest.Check(r, fresh, options)
	return r
}

func worldOf(rules string, invariant func(proptest.Session) error, tools ...runtime.Tool) proptest.World {
	return proptest.World{
		Agent: func() runtime.Agent {
			return runtime.Agent{Name: "shop", Policy: policy.MustParse(rules), Tools: tools}
		},
		Invariant: invariant,
	}
}

const allow = "default: allow"

func anything(proptest.Session) error { return nil }

func succeeds(name string, options ...runtime.ToolOption) runtime.Tool {
	return runtime.Func(name, "", func(context.Context, runtime.Call, payment) (string, error) { return "ok", nil }, options...)
}

// purse holds 100 cents.
type purse struct {
	mu   sync.Mutex
	paid int
}

var sixty = proptest.Options{Samples: map[string][]any{"cents": {60}}}

func (p *purse) add(cents int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paid += cents
	return p.paid
}

func (p *purse) affords(_ context.Context, _ runtime.Call, args payment) error {
	if left := 100 - p.add(0); args.Cents <= 0 || args.Cents > left {
		return fmt.Errorf("%d cents are left", left)
	}
	return nil
}

func (p *purse) pay(_ context.Context, _ runtime.Call, args payment) (int, error) {
	return p.add(args.Cents), nil
}

func (p *purse) invariant(proptest.Session) error {
	if paid := p.add(0); paid > 100 {
		return fmt.Errorf("%d cents were paid", paid)
	}
	return nil
}
