package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentlog/agentlog/eventlog/postgres"
)

// server is the PostgreSQL that all engines are measured on.
type server struct {
	url, version string
	admin        *pgxpool.Pool
}

// connect refuses a server that does not sync, since its figures would say nothing.
func connect(ctx context.Context, url string) (*server, error) {
	admin, err := pgxpool.New(ctx, url)
	if err != nil { // which may have the password
		return nil, fmt.Errorf("%s cannot be read as the URL of a database", postgres.Redact(url))
	}
	s := &server{url: url, admin: admin}
	var fsync, synchronousCommit string
	const settings = `select current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit')`
	err = admin.QueryRow(ctx, settings).Scan(&s.version, &fsync, &synchronousCommit)
	if err == nil && (fsync == "off" || synchronousCommit == "off") {
		err = fmt.Errorf("every step must be synced, but fsync is %s and synchronous_commit is %s", fsync, synchronousCommit)
	}
	if err != nil {
		admin.Close()
		return nil, fmt.Errorf("%s: %w", postgres.Redact(url), err)
	}
	return s, nil
}

// inFreshSchema names a schema for use to create, and drops it afterwards.
func (s *server) inFreshSchema(ctx context.Context, use func(schema string) error) error {
	schema := "peers_" + strings.ToLower(rand.Text())
	err := use(schema)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if _, dropErr := s.admin.Exec(ctx, "drop schema if exists "+schema+" cascade"); dropErr != nil {
		return errors.Join(err, fmt.Errorf("drop the schema %s: %w", schema, dropErr))
	}
	return err
}

// size is the bytes of a schema's tables and indexes, without the write-ahead log.
func (s *server) size(ctx context.Context, schema string) (bytes int64, err error) {
	const statement = `select sum(pg_total_relation_size(oid))::bigint from pg_class where relnamespace = $1::text::regnamespace and relkind = 'r'`
	err = s.admin.QueryRow(ctx, statement, schema).Scan(&bytes)
	return bytes, err
}
