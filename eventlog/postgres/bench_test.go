package postgres_test

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
)

// BenchmarkAppend finds where one database ends. Each log stands for a process, and an append has about half a turn's bytes.
func BenchmarkAppend(b *testing.B) {
	for _, shape := range []struct{ logs, sessions int }{{1, 1}, {1, 64}, {1, 512}, {8, 64}, {8, 512}} {
		b.Run(fmt.Sprintf("logs=%d/sessions=%d", shape.logs, shape.sessions), func(b *testing.B) {
			url, logs := postgrestest.URL(b), make([]eventlog.Log, shape.logs)
			for i := range logs {
				logs[i] = postgrestest.Open(b, url)
			}
			var (
				writers errgroup.Group
				begun   atomic.Int64
			)
			b.ResetTimer()
			for session := range shape.sessions {
				writers.Go(func() error {
					return appendWhile(b, logs[session%len(logs)], strconv.Itoa(session), func() bool { return begun.Add(1) <= int64(b.N) })
				})
			}
			if err := writers.Wait(); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "appends/s")
		})
	}
}

// BenchmarkWatch measures how long another process's append takes to reach a watcher, on a busy log and on one that has been quiet.
func BenchmarkWatch(b *testing.B) {
	for _, pause := range []time.Duration{20 * time.Millisecond, 500 * time.Millisecond} {
		b.Run(fmt.Sprint("pause=", pause), func(b *testing.B) {
			url := postgrestest.URL(b)
			writer, changes := postgrestest.Open(b, url), must(postgrestest.Open(b, url).Changes(b.Context()))
			var (
				head   eventlog.Head
				waited time.Duration
			)
			for b.Loop() {
				time.Sleep(pause + pause*time.Duration(head.Seq%10)/20) // so that appends do not keep step with the polls
				head = must(eventlog.Append(b.Context(), writer, "s", head, note("x")))
				committed := time.Now()
				<-changes
				waited += time.Since(committed)
			}
			b.ReportMetric(waited.Seconds()*1000/float64(b.N), "ms/wake-up")
		})
	}
}

func appendWhile(b *testing.B, log eventlog.Log, session string, more func() bool) error {
	var text string
	for len(text) < 1000 {
		text += rand.Text()
	}
	for head := (eventlog.Head{}); more(); {
		records, err := eventlog.Seal(session, head, eventlog.Event{Body: &eventlog.UserSpoke{Content: eventlog.Text(text)}})
		if err == nil {
			err = log.Append(b.Context(), session, head, records)
		}
		if err != nil {
			return err
		}
		head = records[0].Head
	}
	return nil
}
