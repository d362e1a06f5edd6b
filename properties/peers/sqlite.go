package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
)

// sqliteFile is DBOS on SQLite. Its own pool would not sync each step, so it is handed one that does.
// That has one connection, with which it is faster than with eight.
type sqliteFile struct{}

const synchronousFull = 2

func (sqliteFile) String() string { return "DBOS" }

func connectSQLite(path string) (*sql.DB, error) {
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {"busy_timeout(5000)", "foreign_keys(ON)", "journal_mode(WAL)", "synchronous(FULL)"}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Opaque: url.PathEscape(path), RawQuery: settings.Encode()}).String())
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

func (sqliteFile) open(ctx context.Context, path string, w *workload) (replayer, error) {
	db, err := connectSQLite(path)
	if err != nil {
		return nil, err
	}
	t, err := openDBOS(ctx, dbos.Config{SQLiteSystemDB: db}, w) // it closes db when it is closed
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	var synchronous int
	if err = db.QueryRowContext(ctx, "pragma synchronous").Scan(&synchronous); err == nil && synchronous != synchronousFull {
		err = fmt.Errorf("every step must be synced, but SQLite's synchronous is %d", synchronous)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (sqliteFile) size(ctx context.Context, path string) (used int64, err error) {
	db, err := connectSQLite(path)
	if err != nil {
		return 0, err
	}
	const statement = `select (page_count - freelist_count) * page_size from pragma_page_count, pragma_freelist_count, pragma_page_size`
	err = db.QueryRowContext(ctx, statement).Scan(&used)
	return used, errors.Join(err, db.Close())
}
