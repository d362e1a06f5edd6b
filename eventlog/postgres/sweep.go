package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// Sweep deletes the shared content to which no event refers, and what has been cached of pruned sessions.
// It reads every event, and holds appends up only while it deletes.
func (l *Log) Sweep(ctx context.Context) error {
	const perCommit = 1024
	l.cache.write()
	if _, err := query[struct{}](ctx, l, `delete from {schema}.cache where session in (select id from {schema}.sessions where seq = 0)`); err != nil {
		return err
	}
	blobs, err := query[struct{ Hash []byte }](ctx, l, `select hash from {schema}.blobs`)
	s := sweep{log: l, unused: map[string]bool{}}
	for _, b := range blobs {
		s.unused[string(b.Hash)] = true
	}
	if err == nil {
		err = s.catchUp(ctx, l.pool)
	}
	for hashes := range slices.Chunk(slices.Collect(maps.Keys(s.unused)), perCommit) {
		if err == nil {
			err = l.withAppendLock(ctx, func(ctx context.Context, tx pgx.Tx) error { return s.remove(ctx, tx, hashes) })
		}
	}
	return err
}

// sweep tracks the blobs that no run up to position refers to.
type sweep struct {
	log      *Log
	position int64
	unused   map[string]bool
}

func (s *sweep) remove(ctx context.Context, tx pgx.Tx, hashes []string) error {
	if err := s.catchUp(ctx, tx); err != nil {
		return err
	}
	var still [][]byte
	for _, hash := range hashes {
		if s.unused[hash] {
			still = append(still, []byte(hash))
		}
	}
	_, err := tx.Exec(ctx, s.log.sql(`delete from {schema}.blobs where hash = any($1::bytea[])`), still)
	return err
}

func (s *sweep) catchUp(ctx context.Context, db querier) error {
	for read := pageRuns; read == pageRuns && len(s.unused) > 0; {
		var body []byte
		timed, cancel := context.WithTimeout(ctx, statementTimeout)
		// The rows have the error.
		rows, _ := db.Query(timed, s.log.sql(`select position, body from {schema}.runs where position > $1 order by position limit $2`), s.position, pageRuns)
		tag, err := pgx.ForEachRow(rows, []any{&s.position, &body}, func() error { return s.note(body) })
		if cancel(); err != nil {
			return err
		}
		read = int(tag.RowsAffected())
	}
	return nil
}

func (s *sweep) note(body []byte) error {
	err := runs.Read(body, func(hash [sha256.Size]byte) ([]byte, error) {
		delete(s.unused, string(hash[:]))
		return nil, nil
	}, func([]byte) {})
	if err != nil {
		return fmt.Errorf("the run at position %d is %w, so what content it needs is not known: %w", s.position, eventlog.ErrDamaged, err)
	}
	return nil
}
