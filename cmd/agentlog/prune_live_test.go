//go:build linux || darwin

package main_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

func TestALogIsPrunedWhileItIsDriven(t *testing.T) {
	onFileAndDatabase(t, func(u *user, _ bool) {
		u.run(0, "import", fixture("sessions"))
		u.run(4, append(u.scripted(executes("ls")), "--id", "waits", "--label", "task=refund")...)
		running := u.start(allowing(u.scripted(blocked, say("Done.")))...)
		u.awaitMarks(1)
		tail := u.start("tail", "s")
		tail.stdout.await(u.T, "echo ran")
		u.run(3, "prune", "--label", "task=refund").says("Pruned 5 sessions", "waits stays: it is waiting")
		u.run(2, "prune", "--older-than", "1d", "--cancel").complains("only by id or label")
		u.run(0, "prune", "--label", "task=refund", "--cancel").says("Pruned 1 session")
		u.run(2, "send", "waits", "Hello").complains("waits was pruned")
		u.letThrough()
		running.ends(0)
		tail.ends(0).says("Done.")
		u.run(0, "verify").says("Whole")
		u.run(0, "replay", "--session", "s")
	})
}

// appendUntilItFails returns the last head that was acknowledged.
func (u *user) appendUntilItFails(log eventlog.Log, stop <-chan struct{}) (head eventlog.Head) {
	for event := (eventlog.Event{Body: &eventlog.Started{}}); ; event.Body = new(eventlog.Noted) {
		next, err := eventlog.Append(u.Context(), log, "busy", head, event)
		if head = next; err != nil || len(stop) > 0 {
			return head
		}
	}
}

func TestAProcessThatIsKilledWhileItErasesLosesNothing(t *testing.T) {
	u, rng, outcomes := newUser(t), rand.New(rand.NewPCG(2, 9)), map[string]int{}
	var whole time.Duration // of the first, which is left to finish. It only spreads the kills
	for n := range *pruneKills + 1 {
		log, heads, begun := u.logToPrune(n, true)
		holder := u.start(append(allowing(u.scripted(blocked)), "--log", log)...)
		u.awaitMarks(n + 1)
		attached, stop, acknowledged := must(eventlog.Attach(log)), make(chan struct{}, 1), make(chan eventlog.Head)
		go func() { acknowledged <- u.appendUntilItFails(attached, stop) }()
		prune := []string{"prune", "--label", "half=0", "--log", log}
		p := u.start(prune...)
		until(t, "the erasure to begin", begun)
		if began := time.Now(); n == 0 {
			p.ends(0)
			whole = time.Since(began)
		} else {
			time.Sleep(time.Duration(rng.Float64() * float64(whole)))
		}
		stop <- struct{}{}
		for _, killed := range []*process{holder, p} {
			_, _ = killed.Process.Kill(), killed.Wait() // the prune may have finished
		}
		u.letThrough()
		if head := <-acknowledged; head.Seq > 0 {
			heads = append(heads, eventlog.Stream{Session: "busy", Head: head})
		}
		check(attached.Close())
		gone := u.prunedOf(heads, log)
		if outcomes[fmt.Sprint(gone, " families gone")]++; gone != 0 && gone != families/2 {
			t.Errorf("%d families are gone", gone)
		}
		if check(must(eventlog.Open(log)).Close()); u.hasDraft() {
			t.Error("opening the log has left the draft")
		}
		if u.run(0, prune...); u.prunedOf(heads, log) != families/2 || strings.Contains(u.read(fmt.Sprint(n, ".db")), "prompt14") {
			t.Error("a second prune has not finished the work")
		}
	}
	t.Log(outcomes)
}
