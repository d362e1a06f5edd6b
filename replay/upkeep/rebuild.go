package upkeep

import (
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/logfile"
)

// Rebuild drops everything that is cached in a file, and computes each session's index entry again. A snapshot is made
// when its session is next loaded. It rewrites the file as [Prune] does, so no other process may have the log open.
func Rebuild(ctx context.Context, path string) (totals Totals, err error) {
	err = logfile.Rewrite(ctx, path, func(old eventlog.Upkeep, fresh eventlog.Log) (err error) {
		totals, err = copyLog(ctx, old, fresh)
		return err
	})
	return totals, err
}

// RebuildDatabase is [Rebuild] for a database, which may be in use.
func RebuildDatabase(ctx context.Context, db Database) (totals Totals, err error) {
	// The cache holds the evidence that a database was restored. So that evidence is acted on before the cache is
	// cleared, and recorded again afterwards.
	for _, step := range []func() error{
		func() error { return copymark.Detect(ctx, db) },
		func() error { return db.ClearCache(ctx) },
		func() error { return copymark.Detect(ctx, db) },
	} {
		if err := step(); err != nil {
			return totals, err
		}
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
