package sources

import (
	"context"
	"maps"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

// Count adds up what the set's sessions used, with each reply counted once. The bounds of the set's filter apply to
// the time of each reply here, and not to the start of its session.
func Count(ctx context.Context, s *Set, by tally.Grouping) (*tally.Report, Notes, error) {
	query, untimed := tally.Query{Since: s.Filter.Since, Until: s.Filter.Until, By: by}, *s
	untimed.Filter.Since, untimed.Filter.Until = time.Time{}, time.Time{}
	untimed.NewestFirst = !HasSeveral(s)
	named := originals{}
	for pass := 1; ; pass++ {
		// A session that nothing can have copied is added at once, and not kept. Sessions come newest first, so a fork
		// names its parent before the parent is read. If it comes later, as after a restore in another order, a second
		// pass is made with the names known.
		adder, added := query.Adder(), map[string]bool{}
		sessions, notes, err := untimed.settled(ctx, query, func(session *tally.Session) (keep, stop bool) {
			named.note(session)
			id := session.Summary.Session
			if !session.SummaryOnly || HasSeveral(s) || named[id] {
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
func Settled(ctx context.Context, s *Set, enough int) ([]*tally.Session, Notes, error) {
	seen, awaited, unbounded := map[string]bool{}, originals{}, enough == 0 || HasSeveral(s)
	return s.settled(ctx, tally.Query{}, func(session *tally.Session) (keep, stop bool) {
		if unbounded {
			return true, false
		}
		id := session.Summary.Session
		if len(seen) < enough || awaited[id] {
			seen[id] = true
			awaited.note(session)
			maps.DeleteFunc(awaited, func(id string, _ bool) bool { return seen[id] })
			unbounded = session.Summary.Format != "" // A transcript does not say which session it has copied from.
		}
		return true, !unbounded && len(seen) >= enough && len(awaited) == 0
	})
}

// chooser decides for each session in turn whether to keep it, and whether to stop after it.
type chooser func(*tally.Session) (keep, stop bool)

func (s *Set) settled(ctx context.Context, query tally.Query, choose chooser) (sessions []*tally.Session, notes Notes, err error) {
	notes, err = Map(ctx, s.skimming(), func(r *Recording) tallied { return r.tally(ctx, query) }, func(t tallied) error {
		if t.err != nil {
			return t.err
		}
		keep, stop := choose(t.Session)
		if keep {
			sessions = append(sessions, t.Session)
		}
		if stop {
			return ErrStop
		}
		return nil
	})
	if incomplete := tally.Incomplete(sessions); err == nil && len(incomplete) > 0 {
		var broken []Note
		broken, err = s.loadRows(ctx, incomplete)
		notes.Broken = append(notes.Broken, broken...)
	}
	tally.Settle(sessions)
	return sessions, notes, err
}

type tallied struct {
	*tally.Session
	err error
}

func (r *Recording) tally(ctx context.Context, query tally.Query) tallied {
	sum, err := r.Summary(ctx)
	session := TallySession(r, sum, nil)
	if err == nil && r.log != nil {
		session, err = query.Load(ctx, r.log, r.Source, sum)
	} else if err == nil {
		session.Rows, err = r.rows(ctx)
	}
	if err != nil {
		err = r.Broken(err)
	}
	return tallied{session, err}
}

// loadRows reads the rows of some sessions, in a pass over only their logs. It returns notes for those that proved
// broken.
func (s *Set) loadRows(ctx context.Context, sessions []*tally.Session) (broken []Note, err error) {
	wanted, ids, sources := map[location]*tally.Session{}, map[string]bool{}, map[string]bool{}
	for _, session := range sessions {
		wanted[location{session.Source, session.Summary.Session}] = session
		ids[session.Summary.Session], sources[session.Source] = true, true
	}
	logs := new(Set)
	for _, f := range s.files {
		if sources[f.path] {
			logs.files = append(logs.files, f)
		}
	}
	read := func(r *Recording) (err error) {
		if session := wanted[location{r.Source, r.ID}]; session != nil {
			session.SummaryOnly = false
			if session.Rows, err = r.rows(ctx); err != nil {
				return r.Broken(err)
			}
		}
		return nil
	}
	notes, err := mapWanted(ctx, logs, selection{has: func(id string) bool { return ids[id] }}, read, func(err error) error { return err })
	return notes.Broken, err
}

// rows returns a row for each of the session's replies, from its log's index where that is current.
func (r *Recording) rows(ctx context.Context) ([]tally.Row, error) {
	if r.log != nil {
		return tally.Read(ctx, r.log, eventlog.Stream{Session: r.ID, Head: r.head})
	}
	return tally.Rows(r.skimmedEvents(ctx))
}

// TallySession joins a summary and rows that were made of the recording, for [tally.Settle].
func TallySession(r *Recording, sum projector.Summary, rows []tally.Row) *tally.Session {
	return &tally.Session{Summary: sum, Rows: rows, Source: r.Source, InLog: r.log != nil}
}
