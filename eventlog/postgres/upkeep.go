package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// Heads implements [eventlog.Upkeep].
func (l *Log) Heads(ctx context.Context) (streams []eventlog.Stream, err error) {
	rows, err := query[sessionRow](ctx, l, `select ordinal, id, seq, hash from {schema}.sessions where seq > 0 order by ordinal`)
	for _, row := range rows {
		streams = append(streams, eventlog.Stream{Session: row.ID, Head: row.head()})
	}
	return streams, err
}

// ClearCache drops every cached value.
func (l *Log) ClearCache(ctx context.Context) error {
	l.hasWritten.Store(true)
	l.cache.write()
	_, err := query[struct{}](ctx, l, `delete from {schema}.cache`)
	return err
}

// Prune replaces sessions with their tombstones, all or none. If a session's head is no longer that of its tombstone,
// the error is an [eventlog.ErrConflict]. Content that only those sessions used stays until [Log.Sweep].
func (l *Log) Prune(ctx context.Context, tombstones []eventlog.Tombstone) error {
	// The tombstone takes over the session's row, and so its position in listings. A new row with no events reserves
	// the id, so that the SQL function append cannot give it to a new session.
	const prune = `with
		buried as (update {schema}.sessions set id = $4, seq = $5, hash = $6, agent = null, due = null
			where id = $1 and seq = $2 and hash = $3 returning ordinal),
		events as (delete from {schema}.runs where session in (select ordinal from buried)),
		cached as (delete from {schema}.cache where session = $1)
		select ordinal from buried`
	const mark = `with kept as (insert into {schema}.sessions (id, seq, hash) values ($1, 0, ''))
		insert into {schema}.runs (session, after, seq, hash, body) values ($2, 0, $3, $4, $5)`
	return l.withAppendLock(ctx, func(ctx context.Context, tx pgx.Tx) error {
		for _, t := range tombstones {
			stream, records, err := t.Seal()
			if err != nil {
				return err
			}
			head, ordinal := records[len(records)-1].Head, int64(0)
			err = tx.QueryRow(ctx, l.sql(prune), t.Session, int64(t.Head.Seq), t.Head.Hash[:], stream, int64(head.Seq), head.Hash[:]).Scan(&ordinal)
			if errors.Is(err, pgx.ErrNoRows) {
				return fmt.Errorf("prune session %s: %w", t.Session, eventlog.ErrConflict)
			} else if err != nil {
				return err
			}
			run := runs.Make(len(records), func(i int) []byte { return records[i].Data })[0]
			if _, err := tx.Exec(ctx, l.sql(mark), t.Session, ordinal, int64(head.Seq), head.Hash[:], run.Body); err != nil {
				return err
			}
		}
		return nil
	})
}

// Replace replaces the events of one of the log's own streams with records, which are a whole chain. That is how memos
// are erased. If the stream's head is no longer that of was, the error is an [eventlog.ErrConflict].
func (l *Log) Replace(ctx context.Context, was eventlog.Stream, records []eventlog.Record) error {
	const resetStream = `with
		moved as (update {schema}.sessions set seq = $4, hash = $5 where id = $1 and seq = $2 and hash = $3 returning ordinal),
		events as (delete from {schema}.runs where session in (select ordinal from moved)),
		cached as (delete from {schema}.cache where session = $1)
		select ordinal from moved`
	const store = `insert into {schema}.runs (session, after, seq, hash, body) values ($1, $2, $3, $4, $5)`
	const share = `insert into {schema}.blobs (hash, body) values ($1, $2) on conflict do nothing`
	if !strings.HasPrefix(was.Session, eventlog.SystemPrefix) || len(records) == 0 {
		return eventlog.Invalid(fmt.Errorf("%.200q cannot be replaced: only a stream of the log's own can, and not by nothing", was.Session))
	}
	if err := eventlog.CheckAppend(ctx, was.Session, eventlog.Head{}, records); err != nil {
		return err
	}
	head, made := records[len(records)-1].Head, runs.Make(len(records), func(i int) []byte { return records[i].Data })
	l.cache.write()
	return l.withAppendLock(ctx, func(ctx context.Context, tx pgx.Tx) error {
		var ordinal int64
		err := tx.QueryRow(ctx, l.sql(resetStream), was.Session, int64(was.Head.Seq), was.Head.Hash[:], int64(head.Seq), head.Hash[:]).Scan(&ordinal)
		if errors.Is(err, pgx.ErrNoRows) {
			return fmt.Errorf("replace %s: %w", was.Session, eventlog.ErrConflict)
		} else if err != nil {
			return err
		}
		var batch pgx.Batch
		for _, run := range made {
			batch.Queue(l.sql(store), ordinal, int64(run.From), int64(run.To), records[run.To-1].Hash[:], run.Body)
			for _, blob := range run.Blobs {
				batch.Queue(l.sql(share), blob.Hash[:], blob.Body)
			}
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// withAppendLock runs a synced transaction that holds the same lock as the SQL function append.
func (l *Log) withAppendLock(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	if err := procmark.CheckOutside(l.id); err != nil {
		return err
	}
	if err := l.checkOpen(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	return pgx.BeginTxFunc(ctx, l.pool, txWithIdleTimeout, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `select `+setDurability, l.urlDurability()); err != nil {
			return err
		}
		const lock = `select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off';
			lock table {schema}.log in exclusive mode`
		if _, err := tx.Exec(ctx, l.sql(lock)); err != nil {
			return err
		}
		return do(ctx, tx)
	})
}
