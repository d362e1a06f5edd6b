package simulation

// The checks of the log that a run leaves.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
)

// audit reads the disk as a new process would, with none of the agent's code.
func (s *sim) audit() {
	auditor, d := s.newProcess("auditor"), s.nextStep()
	s.over = false
	effects, appends := s.effects, len(s.lines)
	s.mu.Unlock() // nothing else runs, and the link takes it
	defer s.mu.Lock()
	defer auditor.die()
	sampled := pick(d, s.books...) // a snapshot is the dearest of these checks
	for _, b := range s.books {
		events, err := collect(eventlog.Events(link{auditor}.Read(context.Background(), b.id, 0)))
		if err != nil || len(events) != len(b.events) || events[len(events)-1].Head != b.state.Head() {
			s.fail(nothingLost, "%s had %d events, and %d are read back: %v", b.id, len(b.events), len(events), err)
			return
		}
		if b == sampled {
			s.checkSnapshot(b, events, d.IntN(len(events)))
		}
		s.checkIndex(link{auditor}, b)
		s.checkSpend(b)
		s.checkReplay(b, events)
	}
	if s.effects != effects || len(s.lines) != appends {
		s.fail(replayIsInert, "the replays called the model or a tool, or wrote to the log")
	}
}

// checkSnapshot holds a fold that goes through a snapshot to the one that was made as the events came.
func (l *ledger) checkSnapshot(b *book, events []eventlog.Event, snapshotAfter int) {
	refolded, err := fold.Fold(b.id, yielding(events[:snapshotAfter], nil))
	snapshot, failure := refolded.Snapshot()
	if err = errors.Join(err, failure); err == nil {
		refolded, err = fold.Restore(snapshot)
	}
	for i := snapshotAfter; i < len(events) && err == nil; i++ {
		err = refolded.Apply(events[i])
	}
	if err != nil {
		l.fail(foldsAgree, "%s, with a snapshot after event %d: %v", b.id, snapshotAfter, err)
		return
	}
	want, _ := folded(b.state).Snapshot()
	if got, err := refolded.Snapshot(); err != nil || !bytes.Equal(got, want) {
		l.fail(foldsAgree, "%s, with a snapshot after event %d, is\n%s\nand not\n%s", b.id, snapshotAfter, got, want)
	}
}

func (l *ledger) checkIndex(log eventlog.Log, b *book) {
	indexed, err := projector.Summarize(context.Background(), log, eventlog.Stream{Session: b.id, Head: b.state.Head()})
	got, _ := json.Marshal(indexed)
	if want, _ := json.Marshal(b.state.Summary()); err != nil || !bytes.Equal(got, want) {
		l.fail(foldsAgree, "the index has %s, %v, and the fold %s", got, err, want)
	}
}

func (l *ledger) checkSpend(b *book) {
	spend := b.state.Spend()
	if !reflect.DeepEqual(spend.Usage, b.usage) || spend.Unmetered != b.unmetered || (spend.Cost == nil) != (b.usage == nil) {
		l.fail(unknownIsNotZero, "%s has spent %+v; the model reported %v, and nothing for %d replies", b.id, spend, b.usage, b.unmetered)
	}
}

// checkReplay lets a replay be inconclusive only if the session has no decision of its own.
func (l *ledger) checkReplay(b *book, events []eventlog.Event) {
	if result := replay.Exact(b.id, yielding(events, nil)); result.Verdict == replay.Changed || result.Verdict != replay.Unchanged && b.stops > 0 {
		l.fail(replaysExactly, "%s does not replay: %+v", b.id, result)
	}
	if result := replay.Backtest(b.id, yielding(events, nil), replay.Edited()); result.Verdict == replay.Changed {
		l.fail(replaysExactly, "the policies of %s would change it: %+v", b.id, result.Findings)
	}
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
