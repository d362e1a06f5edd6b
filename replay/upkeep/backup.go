package upkeep

import (
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
)

// Backup copies a log, as it stands at one instant, into a new file: see [eventlog.Create]. Appends may go on meanwhile.
func Backup(ctx context.Context, log Log, path string) (totals Totals, err error) {
	err = eventlog.Create(ctx, path, func(fresh eventlog.Log) (err error) {
		totals, err = copyLog(ctx, log, fresh)
		return err
	})
	return totals, err
}

// Rebuild drops all that is cached in a file, and folds each session's index entry again. A snapshot is made
// when its session is next loaded. It rewrites the file, so no other process may have it open: see [eventlog.Rewrite].
func Rebuild(ctx context.Context, path string) (totals Totals, err error) {
	err = eventlog.Rewrite(ctx, path, func(old *eventlog.File, fresh eventlog.Log) (err error) {
		totals, err = copyLog(ctx, old, fresh)
		return err
	})
	return totals, err
}

func copyLog(ctx context.Context, from Log, to eventlog.Log) (Totals, error) {
	streams, err := from.Heads(ctx)
	if err != nil {
		return Totals{}, err
	}
	c := copier{to: to}
	err = c.copyAll(ctx, from, streams, nil)
	return c.Totals, err
}

// RebuildDatabase is [Rebuild] for a database, which may be in use.
func RebuildDatabase(ctx context.Context, db Database) (totals Totals, err error) {
	if err := db.ClearCache(ctx); err != nil {
		return totals, err
	}
	streams, err := db.Heads(ctx)
	for _, stream := range streams {
		f := newFold(stream.Session)
		for record, err := range db.Read(ctx, stream.Session, 0) {
			switch {
			case err == nil:
				f.add(record)
			case errors.Is(err, eventlog.ErrPruned):
				f = newFold(stream.Session)
			default:
				return totals, err
			}
		}
		totals.index(ctx, db, f)
	}
	return totals, err
}
