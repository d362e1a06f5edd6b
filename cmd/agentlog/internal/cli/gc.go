package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// The heap may grow by minHeadroom between collections, or by minGrowth percent if that is more.
const (
	minHeadroom = 96 << 20
	minGrowth   = 40
)

// tuneGC suits the garbage collector to reading transcripts, unless the user has set GOGC. Little outlives a small
// file, so by default the collector would run every few megabytes and take a third of the time. Most of a large file
// stays live, so by default the process would take twice the memory.
var tuneGC = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		setGCPercent(struct{}{})
	}
})

// TuneGC is for a command that reads a transcript without [Sources].
func TuneGC() { tuneGC() }

// setGCPercent sets the percentage from the size of the live heap, and arranges to run again after the next collection.
func setGCPercent(struct{}) {
	const smallHeap = 8 << 20 // Go scales its minimum heap size by the percentage too.
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(minGrowth, int(100*minHeadroom/max(live[0].Value.Uint64(), smallHeap))))
	runtime.AddCleanup(new([32]byte), setGCPercent, struct{}{})
}
