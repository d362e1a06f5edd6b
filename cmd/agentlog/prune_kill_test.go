//go:build unix

package main_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/replay/upkeep"
)

var pruneKills = flag.Int("prune.kills", 3, "how many prunes to kill, of a file and of a database")

const families = 16

// fillWithFamilies gives each parent a child, and labels every other one.
func (u *user) fillWithFamilies(log eventlog.Upkeep) []eventlog.Stream {
	for i := range families {
		parent, prompt := fmt.Sprint("parent", i), strings.Repeat(fmt.Sprint("prompt", i), 2000)
		for _, s := range [][2]string{{parent, ""}, {fmt.Sprint("child", i), parent}} {
			start := &eventlog.Started{Setup: eventlog.Setup{Prompt: prompt}, Parent: s[1], Labels: map[string]string{"half": fmt.Sprint(i % 2)}}
			must(eventlog.Append(u.Context(), log, s[0], eventlog.Head{}, eventlog.Event{Body: start}, eventlog.Event{Body: &eventlog.Ended{Reason: eventlog.StopFinalAnswer}}))
		}
	}
	return must(log.Heads(u.Context()))
}

func (u *user) hasDraft() bool { return len(must(filepath.Glob(u.path(".*.draft*")))) > 0 }

// logToPrune makes a log, and a function that tells when a prune has begun to write.
func (u *user) logToPrune(n int, inFile bool) (name string, heads []eventlog.Stream, begun func() bool) {
	if !inFile {
		name = postgrestest.URL(u.T)
		db := postgrestest.Open(u.T, name)
		return name, u.fillWithFamilies(db), func() bool {
			gone := must(db.Head(u.Context(), "parent0")).Seq == 0
			return gone && db.Close() == nil
		}
	}
	name = u.path(fmt.Sprint(n, ".db"))
	log := must(eventlog.Open(name))
	heads = u.fillWithFamilies(log)
	check(log.Close())
	old := must(os.Stat(name))
	return name, heads, func() bool { return u.hasDraft() || !os.SameFile(old, must(os.Stat(name))) }
}

// prunedOf expects each family to be whole or gone, and only those with the label to be gone.
func (u *user) prunedOf(heads []eventlog.Stream, log string) int {
	check(upkeep.WriteHeads(u.path("heads.json"), heads))
	gone := map[string]bool{}
	for _, s := range decode[struct {
		Heads struct{ Sessions []struct{ ID string } }
	}](u.run(0, "verify", log, "--heads", "heads.json", "--json")).Heads.Sessions {
		gone[s.ID] = true
	}
	for i := range families {
		if parent, child := gone[fmt.Sprint("parent", i)], gone[fmt.Sprint("child", i)]; parent != child || parent && i%2 == 1 {
			u.Errorf("of family %d, the parent is gone: %v, and the child: %v", i, parent, child)
		}
	}
	return len(gone) / 2
}

func TestAPruneThatIsKilledLosesNothing(t *testing.T) {
	onFileAndDatabase(t, func(u *user, inFile bool) {
		rng, outcomes, kills := rand.New(rand.NewPCG(1, 9)), map[string]int{}, *pruneKills
		if testing.Short() {
			kills /= 3
		}
		var whole time.Duration // of the first, which is left to finish. It only spreads the kills
		for n := range kills + 1 {
			log, heads, begun := u.logToPrune(n, inFile)
			prune := []string{"prune", "--label", "half=0", "--log", log}
			p := u.start(prune...)
			until(u.T, "the prune to begin", begun)
			if began := time.Now(); n == 0 {
				p.ends(0)
				whole = time.Since(began)
				continue
			}
			time.Sleep(time.Duration(rng.Float64() * float64(whole)))
			check(p.Process.Kill())
			_ = p.Wait() // it was killed, or had just finished
			switch gone := u.prunedOf(heads, log); {
			case gone == families/2:
				outcomes["done"]++
			case gone > 0 && inFile:
				u.Errorf("%d families are gone from a file", gone)
			default:
				outcomes["under way"]++
			}
			if u.run(0, prune...); u.prunedOf(heads, log) != families/2 || u.hasDraft() {
				u.Error("a second prune has not finished the work")
			}
		}
		u.Log(outcomes)
	})
}
