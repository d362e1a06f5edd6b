package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/agentlog/agentlog/eventlog"
)

//go:embed migrations/001.sql
var firstMigration string

// migrations take a schema from each version to the next. One that has been released never changes.
var migrations = []string{firstMigration}

// prepare creates or migrates the schema. If the schema is current, it needs no right to create anything.
func (l *Log) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	version, err := l.version(ctx, l.pool)
	if err == nil && version < len(migrations) && !l.existing {
		if err = pgx.BeginTxFunc(ctx, l.pool, txWithIdleTimeout, func(tx pgx.Tx) error { return l.migrate(ctx, tx) }); err != nil {
			return fmt.Errorf("set up the schema %s: %w", l.schema, err)
		}
		version, err = l.version(ctx, l.pool)
	}
	switch {
	case err != nil:
		return err
	case version == 0:
		return fmt.Errorf("%w in the schema %s", ErrNoLog, l.schema)
	case version > len(migrations):
		return fmt.Errorf("the schema %s has version %d, which %w", l.schema, version, eventlog.ErrTooNew)
	case version < len(migrations):
		return fmt.Errorf("the schema %s has version %d, and must first be opened for writing, which migrates it", l.schema, version)
	}
	return nil
}

// ErrNoLog means that an [Existing] log was asked for, and there is none.
var ErrNoLog = errors.New("the database has no log")

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// version returns the schema's version, or zero if there is no log. It also reads the log's id.
func (l *Log) version(ctx context.Context, db querier) (version int, err error) {
	var (
		exists   bool
		encoding string
	)
	// to_regclass would not do: it goes by the connection's cache, and may miss a table that another replica has just
	// made.
	const look = `select exists (select from pg_tables where schemaname = $1 and tablename = 'log'), current_setting('server_encoding')`
	switch err := db.QueryRow(ctx, look, l.schema).Scan(&exists, &encoding); {
	case err != nil:
		return 0, err
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return 0, fmt.Errorf("the database's encoding is %s, which cannot hold every session's id; it needs UTF8", encoding)
	case !exists:
		return 0, nil
	}
	err = db.QueryRow(ctx, l.sql(`select version, id::text from {schema}.log`)).Scan(&version, &l.id)
	if errors.Is(err, pgx.ErrNoRows) || stateOf(err) == undefinedColumn {
		return 0, fmt.Errorf("the schema %s is %w", l.schema, eventlog.ErrNotLog)
	}
	return version, err
}

// migrate looks again once it has the lock, since another replica may have been first.
func (l *Log) migrate(ctx context.Context, tx pgx.Tx) error {
	const lock = `select pg_advisory_xact_lock(hashtextextended('agentlog:' || $1, 0))`
	if _, err := tx.Exec(ctx, lock, l.schema); err != nil {
		return err
	}
	version, err := l.version(ctx, tx)
	if err != nil || version >= len(migrations) {
		return err
	}
	var hasSchema bool // "if not exists" would ask for the right to create one all the same
	if err = tx.QueryRow(ctx, `select exists (select from pg_namespace where nspname = $1)`, l.schema).Scan(&hasSchema); err == nil && !hasSchema {
		_, err = tx.Exec(ctx, l.sql(`create schema {schema}`))
	}
	for ; err == nil && version < len(migrations); version++ {
		_, err = tx.Exec(ctx, l.sql(migrations[version])+l.sql(fmt.Sprintf(`update {schema}.log set version = %d`, version+1)))
	}
	return err
}
