package source

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/internal/tally"
)

// Copies says what is read of a session that several files or logs have. The fullest copy is the one that totals count.
type Copies int

// The ways to treat copies.
const (
	AllCopies      Copies = iota
	DistinctCopies        // the fullest, and any other that has a reply which the fullest lacks
	FullestCopy
)

// location identifies a session in one file or log.
type location struct{ source, id string }

// sourcesByID has the files and logs in which each id has been seen.
type sourcesByID map[string][]string

func (h sourcesByID) add(k scanned) {
	if h != nil && !slices.Contains(h[k.id], k.source) {
		h[k.id] = append(h[k.id], k.source)
	}
}

// redundantCopies returns the copies that need not be read. It reads only the files that share an id.
func (s *Set) redundantCopies(ctx context.Context, wanted selection) (map[location]bool, error) {
	sources := map[string]bool{}
	isShared := func(id string) bool { return len(s.sourcesByID[id]) > 1 && wanted.has(id) }
	for id, in := range s.sourcesByID {
		for i := 0; i < len(in) && isShared(id); i++ {
			sources[in[i]] = true
		}
	}
	sharing := &Set{Filter: s.Filter, outcomes: s.outcomes, Skim: true}
	sharing.files = slices.DeleteFunc(slices.Clone(s.files), func(f file) bool { return !sources[f.path] })
	var sessions []*tally.Session
	_, err := mapWanted(ctx, sharing, selection{has: isShared, names: wanted.names}, func(r *Recording) *tally.Session {
		sum, errSum := r.Summary(ctx)
		rows, errRows := tally.RowsOf(ctx, r)
		if errSum != nil || errRows != nil { // Whoever reads the session reports its damage.
			return nil
		}
		return &tally.Session{Summary: sum, Rows: rows, Source: r.Source, InLog: r.log != nil}
	}, func(session *tally.Session) error {
		if session != nil {
			sessions = append(sessions, session)
		}
		return nil
	})
	tally.Settle(sessions)
	spare := map[location]bool{}
	for _, session := range sessions {
		at := location{session.Source, session.Summary.Session}
		soFar, again := spare[at] // One file may have several sessions with an id.
		spare[at] = (soFar || !again) && (session.Redundant() || session.Repeat && s.Copies == FullestCopy)
	}
	return spare, err
}
