package simulation

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to run, in place of the quick set")
	keepGoing = flag.Bool("keep-going", false, "go on after a seed has failed, and print no histories")
)

const (
	quickSeeds = 600
	shortSeeds = 150
)

func seeds() (first, count uint64) {
	switch {
	case *seedCount > 0:
		return *firstSeed, *seedCount
	case testing.Short():
		return *firstSeed, shortSeeds
	}
	return *firstSeed, quickSeeds
}

func TestSeedsKeepTheInvariants(t *testing.T) {
	first, count := seeds()
	t.Setenv("GODEBUG", os.Getenv("GODEBUG")+",tracebacklabels=1")
	reached, steps := map[situation]int{}, 0
	for seed := first; seed < first+count; seed++ {
		s := run(t, seed)
		if f := s.failure; f != nil {
			verdict := fmt.Sprintf("seed %d breaks %s: %s", seed, f.check, f.detail)
			if !*keepGoing {
				t.Fatalf("%s\n\n%s\n%s\nTo run it again: go test ./properties/simulation -run Seeds -seed %d -seeds 1 -cpu 1 -count 100 -failfast",
					&s.scenario, &s.history, verdict, seed)
			}
			t.Errorf("%.300s", verdict)
		}
		steps += s.step
		for situation, times := range s.reached {
			reached[situation] += times
		}
	}
	var report strings.Builder
	for _, situation := range situations {
		fmt.Fprintf(&report, "\n%9d %s", reached[situation], situation)
		if reached[situation] == 0 && count >= shortSeeds {
			t.Errorf("no seed reaches %s", situation)
		}
	}
	t.Logf("%d seeds, %d steps%s", count, steps, &report)
}

// Each of these seeds has broken a check that the quick set does not reach.
func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{4548, 8141, 49780, 50409} {
		if f := run(t, seed).failure; f != nil {
			t.Errorf("seed %d breaks %s: %s", seed, f.check, f.detail)
		}
	}
}

// run plays a seed out in a bubble of its own.
func run(t *testing.T, seed uint64) (s *sim) {
	sc := scenarioOf(seed)
	var on disk = newMemoryDisk()
	if sc.onFile {
		dir, err := os.MkdirTemp("", "agentlog-simulation")
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(dir)
		file, err := openFileDisk(filepath.Join(dir, "log.db"))
		if err != nil {
			t.Fatal(err)
		}
		defer func() {
			if err := file.close(); err != nil {
				s.fail(nothingLost, "the file is not whole: %v", err)
			}
		}()
		on = file
	}
	defer func() {
		if blocked := recover(); blocked != nil { // synctest's way to say so
			s.fail(noLeak, "%v", blocked)
		}
	}()
	// A panic on one of the runtime's goroutines ends the test binary. The label puts the seed in its traceback.
	pprof.Do(context.Background(), pprof.Labels("seed", strconv.FormatUint(seed, 10)), func(context.Context) {
		synctest.Test(t, func(*testing.T) { s = simulate(sc, on) })
	})
	return s
}

// The seed fixes every choice but Go's own, such as that of a select with two cases ready, so a few runs differ.
func TestMostRunsLeaveTheSameLogTwice(t *testing.T) {
	first, count := seeds()
	if *seedCount == 0 {
		count /= 10
	}
	var same uint64
	for seed := first; seed < first+count; seed++ {
		if slices.EqualFunc(run(t, seed).books, run(t, seed).books, func(a, b *book) bool { return a.state.Head() == b.state.Head() }) {
			same++
		}
	}
	if t.Logf("%d of %d seeds leave the same bytes twice", same, count); same < count/3 {
		t.Error("that is too few to run a failure again")
	}
}
