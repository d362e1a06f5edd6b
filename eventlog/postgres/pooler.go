package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
)

// errPooler ends a connection that was set up for PostgreSQL itself and has reached a pooler. The next one is set up
// for that.
var errPooler = errors.New("the connection has reached a pooler, and must be made again")

// Pooled reports whether the log reaches its database through a pooler, such as PgBouncer. Each transaction may then
// run on another server connection, which other programs use too, so nothing may be left on one: no LISTEN, SET or
// named statement. It turns true if a pooler takes the server's place while the log is open, and never turns false
// again.
func (l *Log) Pooled() bool { return l.pooled.Load() }

// connect finds out whether there is a pooler, and leaves the log with a pool that suits the answer.
// A service's pool may name its statements, so behind a pooler the log makes its own with the same settings.
func (l *Log) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	if l.pool == nil {
		if err = l.makeOwnPool(ctx); err != nil {
			return err
		}
	}
	err = l.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if l.ownsPool { // it has checked the connection already
			return nil
		}
		return l.checkDirect(ctx, conn.Conn().PgConn())
	})
	if !errors.Is(err, errPooler) && !refusesSetting(err) {
		return err
	}
	if l.pooled.Store(true); l.ownsPool {
		return nil
	}
	return l.makeOwnPool(ctx)
}

func (l *Log) makeOwnPool(ctx context.Context) (err error) {
	l.pool, err = l.newPool(ctx, l.config.Copy())
	l.ownsPool = err == nil
	return err
}

// newPool returns a pool that checks each new connection until one has reached a pooler, and from then on sets them up
// for that.
func (l *Log) newPool(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	before := config.BeforeConnect
	config.BeforeConnect = func(ctx context.Context, conn *pgx.ConnConfig) error {
		if before != nil {
			if err := before(ctx, conn); err != nil {
				return err
			}
		}
		if l.Pooled() {
			nameNoStatements(conn)
			sendNoCancelRequests(&conn.Config)
			takeSessionSettings(conn.RuntimeParams)
		} else {
			onceConnected(&conn.Config, l.nameIfDirect)
		}
		return nil
	}
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// checkDirect returns errPooler unless the connection has a server process to itself. PostgreSQL greets a client with
// the id of that process. A pooler cannot know which will serve the client, and makes an id up. Any expressions are
// evaluated only if the connection is direct, and in the same round trip.
func (l *Log) checkDirect(ctx context.Context, conn *pgconn.PgConn, expressions ...string) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	results, err := conn.Exec(ctx, fmt.Sprintf(`select %s where pg_backend_pid() = %d`, strings.Join(expressions, ", "), conn.PID())).ReadAll()
	if err != nil {
		return fmt.Errorf("look for a pooler: %w", err)
	}
	if len(results) != 1 || results[0].CommandTag.RowsAffected() != 1 {
		l.pooled.Store(true)
		return errPooler
	}
	return nil
}

// nameIfDirect is checkDirect, and names the connection agentlog unless the user has named it. The name is no startup
// parameter, since PgBouncer would leave that on the server connection for every later client that has none.
func (l *Log) nameIfDirect(ctx context.Context, conn *pgconn.PgConn) error {
	return l.checkDirect(ctx, conn, `set_config('application_name', coalesce(nullif(current_setting('application_name'), ''), 'agentlog'), false)`)
}

// refusesSetting is true of PgBouncer's answer to a setting in the URL that it cannot keep apart for each client.
// It gives all of its errors one code.
func refusesSetting(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.Contains(answer.Message, "unsupported startup parameter")
}

// nameNoStatements has pgx send each statement's text along with its arguments, which still takes one round trip. pgx
// remembers only the types, and those are the same on every server connection. A mode that the user chose stays if it
// is safe too.
func nameNoStatements(conn *pgx.ConnConfig) {
	const usualDescriptions = 512
	if mode := conn.DefaultQueryExecMode; mode != pgx.QueryExecModeExec && mode != pgx.QueryExecModeSimpleProtocol {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		conn.DescriptionCacheCapacity = cmp.Or(conn.DescriptionCacheCapacity, usualDescriptions)
	}
}

// sendNoCancelRequests keeps pgx from asking the server to cancel a statement that it has given up on. A request that
// comes late may cancel another client's statement, and one can crash PgBouncer 1.18 and 1.19. pgx has no setting for
// this, but it sends the request on a second connection, which is refused here.
//
// A pooler must throw away the server connection of a client that hangs up in mid-statement, so a statement gets a
// moment to end.
func sendNoCancelRequests(conn *pgconn.Config) {
	const timeToEnd = 250 * time.Millisecond
	var connected atomic.Bool
	dial := conn.DialFunc
	conn.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if connected.Load() {
			return nil, errors.New("no cancel request is sent through a pooler")
		}
		return dial(ctx, network, address)
	}
	onceConnected(conn, func(context.Context, *pgconn.PgConn) error {
		connected.Store(true)
		return nil
	})
	conn.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: c.Conn(), DeadlineDelay: timeToEnd}
	}
}

// onceConnected has first run on the new connection, before any hook that it has already.
func onceConnected(conn *pgconn.Config, first pgconn.AfterConnectFunc) {
	next := conn.AfterConnect
	conn.AfterConnect = func(ctx context.Context, c *pgconn.PgConn) error {
		if err := first(ctx, c); err != nil || next == nil {
			return err
		}
		return next(ctx, c)
	}
}
