package runtime_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// BenchmarkLiveText times a scripted model's deltas. Under "unheard" nobody listens, which gives what a delta costs the
// model. Under "relayed" each is written once the one before has reached a subscriber on another handle of the log, which
// gives the longest usual delay.
func BenchmarkLiveText(b *testing.B) {
	for _, backend := range []string{"file", "postgres"} {
		open := func(b *testing.B) (own, other eventlog.Log) {
			if backend == "postgres" {
				url := postgrestest.URL(b)
				return postgrestest.Open(b, url), postgrestest.Open(b, url)
			}
			path := filepath.Join(b.TempDir(), "log.db")
			file := must(eventlog.Open(path))
			attached := must(eventlog.Attach(path))
			b.Cleanup(func() { check(attached.Close()); check(file.Close()) })
			return file, attached
		}
		b.Run(backend+"/unheard", func(b *testing.B) {
			own, _ := open(b)
			timeDeltas(b, own, func() {})
		})
		b.Run(backend+"/relayed", func(b *testing.B) {
			own, other := open(b)
			arrived := make(chan struct{})
			go func() {
				for u, err := range must(runtime.Operate(other)).Subscribe(b.Context(), "s", 0) {
					if err == nil && u.Delta.Text == "word " {
						arrived <- struct{}{}
					}
				}
			}()
			timeDeltas(b, own, func() { <-arrived })
		})
	}
}

func timeDeltas(b *testing.B, log eventlog.Log, afterEach func()) {
	rt := must(runtime.Open(b.Context(), log, runtime.Agent{Name: "a", Policy: policy.MustParse("default: allow"),
		Model: writer(func(_ context.Context, _ runtime.Request, write func(string)) (runtime.Reply, error) {
			b.ResetTimer()
			for range b.N {
				write("word ")
				afterEach()
			}
			b.StopTimer()
			return say("Done."), nil
		})}))
	defer rt.Close()
	must(rt.Send(b.Context(), "s", "go"))
}
