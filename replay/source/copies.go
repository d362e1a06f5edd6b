package source

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/projector/tally"
)

// Copies says what is read of a session that several files or logs have. The fullest copy is the one that totals count.
type Copies int

// The ways to treat copies.
const (
	AllCopies      Copies = iota
	DistinctCopies        // the fullest, and any other that has a reply which the fullest lacks
	FullestCopy
)

// place is a session in one file or log.
type place struct{ source, id string }

// holders has the sources in which each id has been seen.
type holders map[string][]string

func (h holders) add(k kin) {
	if h != nil && !slices.Contains(h[k.id], k.source) {
		h[k.id] = append(h[k.id], k.source)
	}
}

// spareCopies returns the copies that are not to be read. It goes only through the files that have an id in common.
func (s *Set) spareCopies(ctx context.Context, wanted choice) (map[place]bool, error) {
	sources := map[string]bool{}
	isShared := func(id string) bool { return len(s.holders[id]) > 1 && wanted.has(id) }
	for id, in := range s.holders {
		for i := 0; i < len(in) && isShared(id); i++ {
			sources[in[i]] = true
		}
	}
	sharing := &Set{Filter: s.Filter, outcomes: s.outcomes, skim: true}
	sharing.files = slices.DeleteFunc(slices.Clone(s.files), func(f file) bool { return !sources[f.path] })
	var sessions []*tally.Session
	_, err := mapWanted(ctx, sharing, choice{has: isShared, names: wanted.names}, func(r *Recording) *tally.Session {
		sum, errSum := r.Summary(ctx)
		rows, errRows := r.Rows(ctx)
		if errSum != nil || errRows != nil { // Whoever reads the session reports its damage.
			return nil
		}
		return r.Tallied(sum, rows)
	}, func(session *tally.Session) error {
		if session != nil {
			sessions = append(sessions, session)
		}
		return nil
	})
	tally.Settle(sessions)
	spare := map[place]bool{}
	for _, session := range sessions {
		at := place{session.Source, session.Summary.Session}
		soFar, again := spare[at] // One file may have several sessions with an id.
		spare[at] = (soFar || !again) && (session.Redundant() || session.Repeat && s.Copies == FullestCopy)
	}
	return spare, err
}
