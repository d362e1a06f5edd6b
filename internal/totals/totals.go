// Package totals adds up what the sessions of a set of sources used, with each reply counted once.
//
// It reads the sessions through replay/source, and leaves the arithmetic and the finding of copies to package tally.
package totals

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// Count adds up what the set's sessions used, with each reply counted once. The bounds of the set's filter apply to
// the time of each reply here, and not to the start of its session.
func Count(ctx context.Context, s *source.Set, by tally.Grouping) (*tally.Report, source.Notes, error) {
	query, untimed := tally.Query{Since: s.Filter.Since, Until: s.Filter.Until, By: by}, *s
	untimed.Filter.Since, untimed.Filter.Until = time.Time{}, time.Time{}
	untimed.NewestFirst = !s.Several()
	named := originals{}
	for pass := 1; ; pass++ {
		// A session that nothing can have copied is added at once, and not kept. Sessions come newest first, so a fork
		// names its parent before the parent is read. If it comes later, as after a restore in another order, a second
		// pass is made with the names known.
		adder, added := query.Adder(), map[string]bool{}
		sessions, notes, err := settle(ctx, &untimed, query, func(session *tally.Session) (keep, stop bool) {
			named.note(session)
			id := session.Summary.Session
			if !session.SummaryOnly || s.Several() || named[id] {
				return true, false
			}
			adder.Add(session)
			added[id] = true
			return false, false
		})
		if err == nil && pass == 1 && named.hasAny(added) {
			continue
		}
		for _, session := range sessions {
			adder.Add(session)
		}
		return adder.Report(), notes, err
	}
}

// originals has the ids of the sessions that some forks have copied turns from.
type originals map[string]bool

func (o originals) note(session *tally.Session) {
	for i := range session.Rows {
		if from := session.Rows[i].From; from != "" {
			o[from] = true
		}
	}
}

func (o originals) hasAny(ids map[string]bool) bool {
	for id := range o {
		if ids[id] {
			return true
		}
	}
	return false
}

// Settled returns the set's sessions in order, after [tally.Settle] has marked their copies. A session whose summary
// cannot be made is noted as broken. If enough is not zero, the caller needs only that many sessions, and more are read
// only if they may hold the originals of those.
func Settled(ctx context.Context, s *source.Set, enough int) ([]*tally.Session, source.Notes, error) {
	seen, awaited, unbounded := map[string]bool{}, originals{}, enough == 0 || s.Several()
	return settle(ctx, s, tally.Query{}, func(session *tally.Session) (keep, stop bool) {
		if unbounded {
			return true, false
		}
		id := session.Summary.Session
		if len(seen) < enough || awaited[id] {
			seen[id] = true
			awaited.note(session)
			maps.DeleteFunc(awaited, func(id string, _ bool) bool { return seen[id] })
			unbounded = session.Summary.Observed() // A transcript does not say which session it has copied from.
		}
		return true, !unbounded && len(seen) >= enough && len(awaited) == 0
	})
}

// chooser decides for each session in turn whether to keep it, and whether to stop after it.
type chooser func(*tally.Session) (keep, stop bool)

func settle(ctx context.Context, s *source.Set, query tally.Query, choose chooser) (sessions []*tally.Session, notes source.Notes, err error) {
	skimmed := *s
	skimmed.Skim = true
	notes, err = source.Map(ctx, &skimmed, func(r *source.Recording) tallied { return load(ctx, r, query) }, func(t tallied) error {
		if t.err != nil {
			return t.err
		}
		keep, stop := choose(t.Session)
		if keep {
			sessions = append(sessions, t.Session)
		}
		if stop {
			return source.ErrStop
		}
		return nil
	})
	if incomplete := tally.Incomplete(sessions); err == nil && len(incomplete) > 0 {
		var broken []source.Note
		broken, err = loadRows(ctx, s, incomplete)
		notes.Broken = append(notes.Broken, broken...)
	}
	tally.Settle(sessions)
	return sessions, notes, err
}

type tallied struct {
	*tally.Session
	err error
}

func load(ctx context.Context, r *source.Recording, query tally.Query) tallied {
	sum, err := r.Summary(ctx)
	session := SessionOf(r, sum, nil)
	if log, _ := r.Stored(); err == nil && log != nil {
		session, err = query.Load(ctx, log, r.Source, sum)
	} else if err == nil {
		session.Rows, err = tally.RowsOf(ctx, r)
	}
	if err != nil {
		err = r.Broken(err)
	}
	return tallied{session, err}
}

// loadRows reads the rows of some sessions, in a pass over only their logs. It returns notes for those that proved
// broken.
func loadRows(ctx context.Context, s *source.Set, sessions []*tally.Session) (broken []source.Note, err error) {
	type location struct{ source, id string }
	wanted, ids, sources := map[location]*tally.Session{}, map[string]bool{}, map[string]bool{}
	for _, session := range sessions {
		wanted[location{session.Source, session.Summary.Session}] = session
		ids[session.Summary.Session], sources[session.Source] = true, true
	}
	logs := s.Only(slices.Collect(maps.Keys(sources))...)
	logs.Filter.HasID = func(id string) bool { return ids[id] }
	read := func(r *source.Recording) (err error) {
		if session := wanted[location{r.Source, r.ID}]; session != nil {
			session.SummaryOnly = false
			if session.Rows, err = tally.RowsOf(ctx, r); err != nil {
				return r.Broken(err)
			}
		}
		return nil
	}
	notes, err := source.Map(ctx, logs, read, func(err error) error { return err })
	return notes.Broken, err
}

// SessionOf joins a summary and rows that were made of a recording, for [tally.Settle].
func SessionOf(r *source.Recording, sum projector.Summary, rows []tally.Row) *tally.Session {
	log, _ := r.Stored()
	return &tally.Session{Summary: sum, Rows: rows, Source: r.Source, InLog: log != nil}
}
