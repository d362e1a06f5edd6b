package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/agentlog/agentlog/internal/totals"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

// Sources opens the SOURCE operands of a command: logs, transcript files and folders.
type Sources struct {
	out         *Output
	log         *Log
	databases   Closers
	endProgress func()
}

// Open returns the sessions in paths that the filter chooses. With no paths, it reads the log. activity labels the
// progress bar. Call Finish once the set has been read.
func (s *Sources) Open(ctx context.Context, paths []string, filter Filter, activity string) (set *source.Set, err error) {
	switch {
	case len(paths) > 0:
		tuneGC()
		set, err = s.findAll(ctx, paths)
	case s.log.IsDatabase():
		set, err = s.findDatabase(ctx, s.log.Name)
		err = s.log.ExplainMissing(err)
	default:
		if err = s.log.Check(); err == nil {
			set, err = source.FindLog(s.log.Name)
			err = s.log.ExplainMissing(err)
		}
	}
	if err != nil {
		return nil, err
	}
	set.Progress, s.endProgress = screen.Progress(s.out.Stderr, activity)
	set.Filter, err = filter.Parse()
	return set, err
}

// findAll opens files and databases, and keeps them in the order in which they were given.
func (s *Sources) findAll(ctx context.Context, paths []string) (*source.Set, error) {
	all := new(source.Set)
	for len(paths) > 0 {
		find, n := func() (*source.Set, error) { return s.findDatabase(ctx, paths[0]) }, 1
		if !postgres.IsURL(paths[0]) {
			if n = slices.IndexFunc(paths, postgres.IsURL); n < 0 {
				n = len(paths)
			}
			find = func() (*source.Set, error) { return source.Find(ctx, paths[:n]...) }
		}
		set, err := find()
		if err != nil {
			return nil, err
		}
		all.Add(set)
		paths = paths[n:]
	}
	return all, nil
}

func (s *Sources) findDatabase(ctx context.Context, name string) (*source.Set, error) {
	log, err := s.log.openDatabase(ctx, name, postgres.Existing())
	if err != nil {
		return nil, err
	}
	s.databases.Add(log.Close)
	return source.FromLog(log, name), nil
}

// Finish clears the progress bar, and reports the files that were skipped or unreadable. It returns err, the error of
// the reading. If there is none, but no session was read and some file was unreadable, it returns ExitBadInput, since a
// report full of zeros would mislead.
func (s *Sources) Finish(notes source.Notes, sessions int, err error) error {
	if s.endProgress != nil {
		s.endProgress()
	}
	s.out.Notice(view.Notes(notes, screen.IsTerminal(s.out.Stderr)))
	if err == nil && sessions == 0 {
		return ExitIfUnreadable(notes)
	}
	return err
}

// Settled reads up to limit sessions as [totals.Settled] does, drops the redundant copies, and calls Finish.
func (s *Sources) Settled(ctx context.Context, set *source.Set, limit int) ([]*tally.Session, source.Notes, error) {
	sessions, notes, err := totals.Settled(ctx, set, limit)
	return slices.DeleteFunc(sessions, (*tally.Session).Redundant), notes, s.Finish(notes, len(sessions), err)
}

// Close closes the databases that were opened as sources.
func (s *Sources) Close() error { return s.databases.Close() }

// IsUnreadable reports whether an error concerns only one session's events, so that the others can still be read.
func IsUnreadable(err error) bool {
	return errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, eventlog.ErrTooNew)
}

// ImportAll puts each session of a set in the log that open returns, and passes the result to imported. A session that
// the log cannot take is noted as broken, and the import goes on.
func ImportAll(
	ctx context.Context, set *source.Set, open func() (eventlog.Log, error), imported func(*source.Recording, transcript.Imported),
) (source.Notes, error) {
	return source.Each(ctx, set, func(r *source.Recording) error {
		log, err := open()
		if err != nil {
			return err
		}
		switch result, err := transcript.Import(ctx, log, r.ID, r.Records(ctx), r.Formers()...); {
		case err == nil:
			imported(r, result)
		case errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, eventlog.ErrTooLarge) || errors.Is(err, transcript.ErrDiverged):
			return r.Broken(err)
		default:
			return err
		}
		return nil
	})
}
