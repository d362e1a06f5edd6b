package properties

import (
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"runtime/metrics"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/policy"
)

// BenchmarkTurns runs the workload on a fresh log, with every step synced.
func BenchmarkTurns(b *testing.B) {
	sourceText()
	for _, size := range []struct{ sessions, turns int }{{1, 50}, {1, 200}, {1, 1000}, {1, 2000}, {64, 50}} {
		b.Run(fmt.Sprintf("sessions=%d/turns=%d", size.sessions, size.turns), func(b *testing.B) {
			turns, grown := size.sessions*size.turns, 0
			for b.Loop() {
				b.StopTimer()
				path := filepath.Join(b.TempDir(), "log.db")
				check(must(eventlog.Open(path)).Close())
				empty, log := usedBytes(path), must(eventlog.Open(path))
				b.StartTimer()
				runWorkload(log, size.sessions, size.turns)
				b.StopTimer()
				check(log.Close())
				grown = usedBytes(path) - empty
				b.StartTimer()
			}
			b.ReportMetric(float64(b.N*turns)/b.Elapsed().Seconds(), "turns/s")
			b.ReportMetric(float64(grown)/float64(turns), "bytes/turn")
			b.ReportMetric(float64(grown)/float64(turns*payloadSize), "disk/payload")
		})
	}
}

// BenchmarkExactReplay reads a session from its log, checks its chain, and decides every step again.
func BenchmarkExactReplay(b *testing.B) {
	for _, turns := range []int{50, 200, 1000} {
		b.Run(fmt.Sprint("turns=", turns), func(b *testing.B) {
			log := logtest.Open(b)
			runWorkload(log, 1, turns)
			for b.Loop() {
				if result := replay.Exact("0", eventlog.Events(log.Read(ctx, "0", 0))); result.Verdict != replay.Unchanged {
					b.Fatalf("%+v", result)
				}
			}
			b.ReportMetric(float64(b.N*turns)/b.Elapsed().Seconds(), "turns/s")
		})
	}
}

// BenchmarkBacktestCorpus backtests copies of the public transcripts, as the text report does.
func BenchmarkBacktestCorpus(b *testing.B) {
	transcripts := corpus(b)
	options := replay.Options{Examples: 3, Candidates: []*replay.Candidate{replay.Under(must(policy.Load("../fixtures/policies/claude-code.yaml")))}}
	for _, copies := range []int{1, 10} {
		b.Run(fmt.Sprint("copies=", copies), func(b *testing.B) {
			dir := b.TempDir()
			for i := range copies {
				check(os.CopyFS(filepath.Join(dir, fmt.Sprint(i)), os.DirFS(transcripts)))
			}
			goruntime.GC()
			live, peak, sessions := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0), 0
			metrics.Read(live)
			before := live[0].Value.Uint64()
			for b.Loop() {
				set := must(source.Find(ctx, dir))
				set.Progress = func(float64) {
					metrics.Read(live)
					peak = max(peak, live[0].Value.Uint64())
				}
				reports, _, err := replay.Run(ctx, set, options)
				sessions = must(reports, err)[0].Summary.Sessions
			}
			b.ReportMetric(float64(sessions), "sessions")
			b.ReportMetric(float64(peak-min(before, peak))/1e6, "peak-heap-MB")
		})
	}
}
