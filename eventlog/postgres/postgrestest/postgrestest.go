// Package postgrestest gives a test a log of its own in the database that $AGENTLOG_TEST_POSTGRES names.
//
// Each is in a schema of its own, so tests may run in parallel. The role needs the right to create one.
package postgrestest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/agentlog/agentlog/eventlog/postgres"
)

// URL names a schema that does not exist yet, and is dropped when the test ends. Without a database, it skips the test.
func URL(tb testing.TB) string {
	tb.Helper()
	database, schema := os.Getenv("AGENTLOG_TEST_POSTGRES"), "test_"+strings.ToLower(rand.Text())
	if database == "" {
		tb.Skip("AGENTLOG_TEST_POSTGRES does not name a PostgreSQL database to test on")
	}
	tb.Cleanup(func() {
		ctx := context.Background()
		conn, err := pgx.Connect(ctx, database)
		if err == nil {
			defer conn.Close(ctx)
			_, err = conn.Exec(ctx, "drop schema if exists "+schema+" cascade")
		}
		if err != nil {
			tb.Error(err)
		}
	})
	if strings.Contains(database, "?") {
		return database + "&schema=" + schema
	}
	return database + "?schema=" + schema
}

// Open opens a log until the test ends. Two that have one URL are as two processes.
func Open(tb testing.TB, url string) *postgres.Log {
	tb.Helper()
	log, err := postgres.Open(tb.Context(), url, postgres.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = log.Close() }) // it has no error to give
	return log
}
