package source

import (
	"context"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/projector/tally"
)

// Rows returns a row for each of the session's replies, from its log's index where that is current.
func (r *Recording) Rows(ctx context.Context) ([]tally.Row, error) {
	if r.log != nil {
		return tally.Read(ctx, r.log, eventlog.Stream{Session: r.ID, Head: r.head})
	}
	return tally.Rows(r.skimmedEvents(ctx))
}

// Tallied joins a summary and rows that were made of the recording, for [tally.Settle].
func (r *Recording) Tallied(sum projector.Summary, rows []tally.Row) *tally.Session {
	return &tally.Session{Summary: sum, Rows: rows, Source: r.Source, InLog: r.log != nil}
}

// Count adds up what the set's sessions used, with each reply counted once. The bounds of the set's filter apply to
// the time of each reply here, and not to the start of its session.
func Count(ctx context.Context, s *Set, by tally.Grouping) (*tally.Report, Notes, error) {
	query, untimed := tally.Query{Since: s.Filter.Since, Until: s.Filter.Until, By: by}, *s
	untimed.Filter.Since, untimed.Filter.Until = time.Time{}, time.Time{}
	sessions, notes, err := untimed.settled(ctx, query, 0)
	return query.Run(sessions), notes, err
}

// Settled returns the set's sessions in order, each of which knows the replies that it counts: see [tally.Settle].
// A session that cannot be summed up is noted as broken. If enough is not zero, the caller needs only that many sessions,
// and the rest are read only if they may have the originals of some of these.
func Settled(ctx context.Context, s *Set, enough int) ([]*tally.Session, Notes, error) {
	return s.settled(ctx, tally.Query{}, enough)
}

// Several reports whether the set has more than one file or log, and so may have one session twice.
func (s *Set) Several() bool { return len(s.files) > 1 }

func (s *Set) settled(ctx context.Context, query tally.Query, enough int) (sessions []*tally.Session, notes Notes, err error) {
	copies := s.Several()
	notes, err = Map(ctx, s.skimming(), func(r *Recording) tallied { return r.tally(ctx, query) }, func(t tallied) error {
		if t.err != nil {
			return t.err
		}
		sessions, copies = append(sessions, t.Session), copies || tally.MayHoldCopies(&t.Summary)
		if len(sessions) == enough && !copies {
			return ErrStop
		}
		return nil
	})
	if incomplete := tally.Incomplete(sessions); err == nil && len(incomplete) > 0 {
		var broken []Note
		broken, err = s.complete(ctx, incomplete)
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
	session := r.Tallied(sum, nil)
	if err == nil && r.log != nil {
		session, err = query.Load(ctx, r.log, r.Source, sum)
	} else if err == nil {
		session.Rows, err = r.Rows(ctx)
	}
	if err != nil {
		err = r.Broken(err)
	}
	return tallied{session, err}
}

// complete reads the rows of some sessions, in a pass over only their logs. It returns those that proved broken.
func (s *Set) complete(ctx context.Context, sessions []*tally.Session) (broken []Note, err error) {
	type place struct{ source, id string }
	wanted, ids, sources := map[place]*tally.Session{}, map[string]bool{}, map[string]bool{}
	for _, session := range sessions {
		wanted[place{session.Source, session.Summary.Session}] = session
		ids[session.Summary.Session], sources[session.Source] = true, true
	}
	logs := new(Set)
	for _, f := range s.files {
		if sources[f.path] {
			logs.files = append(logs.files, f)
		}
	}
	read := func(r *Recording) (err error) {
		if session := wanted[place{r.Source, r.ID}]; session != nil {
			session.Whole = false
			if session.Rows, err = r.Rows(ctx); err != nil {
				return r.Broken(err)
			}
		}
		return nil
	}
	notes, err := mapWanted(ctx, logs, choice{has: func(id string) bool { return ids[id] }}, read, func(err error) error { return err })
	return notes.Broken, err
}
