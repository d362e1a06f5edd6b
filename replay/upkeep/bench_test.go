package upkeep_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/replay/upkeep"
)

// BenchmarkUpkeep looks after a file of 100,000 sessions with three events and 2 kB of text each.
func BenchmarkUpkeep(b *testing.B) {
	ctx, rng, dir := context.Background(), rand.New(rand.NewPCG(5, 7)), b.TempDir()
	path, scratch := filepath.Join(dir, "log.db"), filepath.Join(dir, "copy.db")
	check(logfile.Create(ctx, path, func(log eventlog.Log) error {
		for i := range 100_000 {
			must(eventlog.Append(ctx, log, fmt.Sprintf("%016x", rng.Uint64()), eventlog.Head{},
				eventlog.Event{Body: &eventlog.Started{Labels: map[string]string{"half": fmt.Sprint(i % 2)}}},
				noted(noise(rng, 2000)), eventlog.Event{Body: &eventlog.Ended{Reason: eventlog.StopFinalAnswer}}))
		}
		return nil
	}))
	must(upkeep.Rebuild(ctx, path))
	b.Logf("%d MB", must(os.Stat(path)).Size()/1e6)
	run := func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
	run("open", func() { check(must(eventlog.Open(path)).Close()) })
	run("attach", func() { check(must(eventlog.Attach(path)).Close()) })
	log := must(eventlog.Open(path))
	run("backup", func() {
		must(upkeep.Backup(ctx, log, scratch))
		check(os.Remove(scratch))
	})
	check(log.Close())
	run("salvage", func() {
		must(upkeep.Salvage(ctx, path, scratch))
		check(os.Remove(scratch))
	})
	b.Run("prune half", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			check(os.WriteFile(scratch, must(os.ReadFile(path)), 0o600))
			b.StartTimer()
			must(upkeep.Prune(ctx, scratch, upkeep.Selection{Labels: map[string]string{"half": "0"}}))
		}
	})
}
