package main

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

// paceCollector suits the garbage collector to reading transcripts, unless the user has set GOGC. Little outlives a small
// file, so by default the collector would run every few megabytes and take a third of the time. Most of a large file
// stays, so by default it would take twice the memory.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		setPace(struct{}{})
	}
})

// setPace runs again after each collection.
func setPace(struct{}) {
	const smallHeap = 8 << 20 // Go scales its own least heap by the percentage too.
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(minGrowth, int(100*minHeadroom/max(live[0].Value.Uint64(), smallHeap))))
	runtime.AddCleanup(new([32]byte), setPace, struct{}{})
}
