package drift

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/internal/totals"
	"github.com/agentlog/agentlog/replay/source"
)

// sessionKey identifies a recording, since two sources may use the same id.
type sessionKey struct{ source, id string }

// copies is the turns that a session copied from another, and that are replayed with that other session.
type copies struct {
	turns []int // in order
	all   bool
}

func (c copies) has(turn int) bool {
	_, found := slices.BinarySearch(c.turns, turn)
	return found
}

// findCopies reads the set once more, which costs little beside asking a model about a turn twice.
func (rp *replayer) findCopies(ctx context.Context, set source.Set) error {
	set.Progress = nil
	sessions, _, err := totals.Settled(ctx, &set, 0) // Planning reads the set again, and makes the same notes.
	rp.copies = map[sessionKey]copies{}
	for _, s := range sessions {
		if turns := s.CopiedTurns(); len(turns) > 0 {
			rp.copies[sessionKey{s.Source, s.Summary.Session}] = copies{turns, s.Own().Turns == 0}
		}
	}
	return err
}

// skips reports whether the model is not asked about the turn under way. A free run must go through the copies to reach
// the session's own turns, if it has any.
func (rec *recording) skips() bool {
	return rec.copies.all || !rec.replayer.Free && rec.copies.has(rec.state.Turn())
}

// departedInCopy is the gap of a free run that departed in copied turns. That finding belongs to the original session.
const departedInCopy = "a run went another way in turns that are copied from another session"
