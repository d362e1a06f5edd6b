package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/puddle/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/storage"
)

const (
	// patience is how long a database may be away, as for a restart, before a call fails.
	outageTimeout = 10 * time.Second
	// poolerRetry is how long PgBouncer, by default, goes on refusing clients after it has found the database away.
	poolerRetry = 15 * time.Second
	// statementTimeout ends a statement whose connection has gone silent.
	statementTimeout = time.Minute
	retryWait        = 100 * time.Millisecond

	undefinedColumn = "42703"
)

// txWithIdleTimeout begins a transaction that the database ends if this process freezes, which frees its locks and a
// pooler's connection.
var txWithIdleTimeout = pgx.TxOptions{BeginQuery: `begin isolation level read committed; set local idle_in_transaction_session_timeout = '10s'`}

// retry repeats an idempotent operation until the database has answered it, or an outage has lasted too long.
func (l *Log) retry(ctx context.Context, do func(context.Context) error) error {
	if err := l.checkOpen(ctx); err != nil {
		return err
	}
	ctx, done := storage.WhileOpen(ctx, l.lifetime)
	defer done()
	giveUp := time.Now().Add(outageTimeout)
	if l.Pooled() {
		giveUp = giveUp.Add(poolerRetry)
	}
	for {
		timed, cancel := context.WithTimeout(ctx, statementTimeout)
		err := do(timed)
		switch cancel(); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return l.checkOpen(ctx)
		case errors.Is(err, puddle.ErrClosedPool):
			return fmt.Errorf("%w: so is its pool", eventlog.ErrClosed)
		case !isOutage(err) && !lostRace(err) || time.Now().After(giveUp):
			return err
		}
		_ = sleep.For(ctx, retryWait)
	}
}

// query returns all the rows of a statement that is safe to repeat. T's fields are its columns.
func query[T any](ctx context.Context, l *Log, statement string, args ...any) (all []T, err error) {
	err = l.retry(ctx, func(ctx context.Context) error {
		rows, _ := l.pool.Query(ctx, l.sql(statement), args...) // the rows have the error
		all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		return err
	})
	return all, err
}

// isOutage reports whether an error means that the database cannot be reached, as opposed to an answer from it.
func isOutage(err error) bool {
	const shutdown, crash, startingUp, tooManyConnections = "57P01", "57P02", "57P03", "53300"
	state := stateOf(err)
	if state == "" {
		return !errors.As(err, new(pgx.ScanArgError))
	}
	return strings.HasPrefix(state, "08") || slices.Contains([]string{shutdown, crash, startingUp, tooManyConnections}, state)
}

// lostRace reports whether a statement was rolled back because of another one: in a deadlock, or where the database's
// default isolation is stricter than read committed.
func lostRace(err error) bool {
	const serializationFailure, deadlock = "40001", "40P01"
	state := stateOf(err)
	return state == serializationFailure || state == deadlock
}

func stateOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}
