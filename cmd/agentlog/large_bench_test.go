//go:build unix

package main_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// BenchmarkLargeLog times the binary, from its start to its end, on a log of 100,000 sessions.
// The log is live if another process has it open.
func BenchmarkLargeLog(b *testing.B) {
	path := filepath.Join(b.TempDir(), "agentlog.db")
	log := must(eventlog.Open(path))
	fillLog(b.Context(), log, 100_000)
	for _, mode := range []string{"live", "idle"} {
		if mode == "idle" {
			check(log.Close())
		}
		for _, command := range []string{"list --limit 50", "show book-54321", "show k-54321", "list --json", "stats", "replay --set budget.turns=2", "replay --set budget.turns=2 --json"} {
			b.Run(mode+"/"+command, func(b *testing.B) { timeCommand(b, append(strings.Fields(command), "--log", path)) })
		}
	}
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			check(must(eventlog.Open(path)).Close())
		}
	})
}

// heapTrace matches the size of the heap as each collection ends, garbage included.
var heapTrace = regexp.MustCompile(`\d+->(\d+)->\d+ MB`)

func timeCommand(b *testing.B, args []string) {
	var busy time.Duration
	heaps := []int{0}
	for b.Loop() {
		var trace strings.Builder
		cmd := exec.CommandContext(b.Context(), binary, args...)
		cmd.Env, cmd.Stderr = []string{"GODEBUG=gctrace=1"}, &trace
		if err := cmd.Run(); err != nil {
			b.Fatal(err, trace.String())
		}
		busy += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		for _, match := range heapTrace.FindAllStringSubmatch(trace.String(), -1) {
			heaps = append(heaps, must(strconv.Atoi(match[1])))
		}
	}
	b.ReportMetric(busy.Seconds()/b.Elapsed().Seconds(), "cores")
	b.ReportMetric(float64(slices.Max(heaps)), "peak-heap-MiB")
}
