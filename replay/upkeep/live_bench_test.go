//go:build linux || darwin

package upkeep_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/replay/upkeep"
)

// BenchmarkErase erases one customer from an open file of sessions with 2 kB of text each, while eight other sessions
// append without a pause. It reports how long those appends took, and the same for as long again with no erasure.
func BenchmarkErase(b *testing.B) {
	for _, sessions := range []int{5000, 100_000} {
		b.Run(fmt.Sprint(sessions), func(b *testing.B) {
			ctx, rng, path := context.Background(), rand.New(rand.NewPCG(6, 7)), filepath.Join(b.TempDir(), "log.db")
			check(logfile.Create(ctx, path, func(log eventlog.Log) error {
				for i := range sessions {
					must(eventlog.Append(ctx, log, fmt.Sprintf("%016x", rng.Uint64()), eventlog.Head{},
						eventlog.Event{Body: &eventlog.Started{Labels: customer(fmt.Sprint(i / 5))}},
						noted(noise(rng, 2000)), eventlog.Event{Body: &eventlog.Ended{Reason: eventlog.StopFinalAnswer}}))
				}
				return nil
			}))
			must(upkeep.Rebuild(ctx, path))
			size, log := must(os.Stat(path)).Size(), must(eventlog.Open(path))
			defer log.Close()
			during := whileAppending(ctx, log, func() {
				for i := 0; b.Loop(); i++ {
					must(upkeep.Erase(ctx, log, ofCustomer(fmt.Sprint(i))))
				}
			})
			without := whileAppending(ctx, log, func() { time.Sleep(b.Elapsed()) })
			b.ReportMetric(float64(size)/1e6, "MB")
			for name, took := range map[string][]time.Duration{"erasing": during, "otherwise": without} {
				b.ReportMetric(took[len(took)*99/100].Seconds()*1e3, "p99-ms-"+name)
				b.ReportMetric(took[len(took)-1].Seconds()*1e3, "longest-ms-"+name)
			}
		})
	}
}

// whileAppending returns the sorted times of the appends that were made during some work.
func whileAppending(ctx context.Context, log eventlog.Log, work func()) []time.Duration {
	var (
		took      [8][]time.Duration
		stop      atomic.Bool
		appenders sync.WaitGroup
	)
	for i := range took {
		appenders.Go(func() {
			var session string
			var head eventlog.Head
			for n := 0; n == 0 || !stop.Load(); n++ {
				event, began := noted("A short event."), time.Now()
				if n%100 == 0 {
					session, head, event = fmt.Sprintf("%016x", rand.Uint64()), eventlog.Head{}, eventlog.Event{Body: &eventlog.Started{}}
				}
				head = must(eventlog.Append(ctx, log, session, head, event))
				took[i] = append(took[i], time.Since(began))
			}
		})
	}
	work()
	stop.Store(true)
	appenders.Wait()
	return slices.Sorted(slices.Values(slices.Concat(took[:]...)))
}
