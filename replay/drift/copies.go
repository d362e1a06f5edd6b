package drift

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/internal/totals"
	"github.com/agentlog/agentlog/replay/source"
)

// place tells a recording from one with the same id in another source.
type place struct{ source, id string }

// copies is the turns of a session that are another session's to replay.
type copies struct {
	turns []int // in order
	all   bool
}

func (c copies) has(turn int) bool {
	_, found := slices.BinarySearch(c.turns, turn)
	return found
}

// findCopies reads the set once more, which costs little beside asking a model about a turn twice.
func (t *trial) findCopies(ctx context.Context, set source.Set) error {
	set.Progress = nil
	sessions, _, err := totals.Settled(ctx, &set, 0) // the plan's pass makes the same notes
	t.copies = map[place]copies{}
	for _, s := range sessions {
		if turns := s.CopiedTurns(); len(turns) > 0 {
			t.copies[place{s.Source, s.Summary.Session}] = copies{turns, s.Own().Turns == 0}
		}
	}
	return err
}

// skips reports whether the model is not asked about the turn under way. A free run must go through the copies to reach
// the session's own turns, if it has any.
func (rd *reading) skips() bool { return rd.copies.all || !rd.trial.Free && rd.copies.has(rd.Turn()) }

// departedInCopy is the gap of a free run whose difference is a finding of the session that it copied from.
const departedInCopy = "a run went another way in turns that are copied from another session"
