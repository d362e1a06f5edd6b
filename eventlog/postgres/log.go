// Package postgres keeps a log in PostgreSQL, which any number of processes on any machines may drive at once.
// Its events, bytes and hashes are those of a log in a file. docs/reference/postgres.md is its manual.
//
// [Open] connects to a URL, and [New] uses a service's own pool. Either gives a log for a runtime; to have replicas
// share the work on its sessions, give it to package cluster.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage"
)

// Log is an [eventlog.Log] in one schema of a database. It waits out up to ten seconds in which the database cannot be
// reached, or 25 behind a pooler.
type Log struct {
	settings
	carrier
	config   *pgxpool.Config // as the user gave it
	pool     *pgxpool.Pool
	ownsPool bool
	pooled   atomic.Bool
	id       string
	inSchema *strings.Replacer

	lifetime context.Context // ends on Close
	end      context.CancelFunc
	running  sync.WaitGroup
	closing  sync.Once

	appends          *batcher[*appendRequest]
	heads            *batcher[*headRequest]
	tail             tail
	live             live
	leases           leases
	cache            cache
	hasWritten       atomic.Bool
	lastCommitFailed bool // only the goroutine that commits uses this
}

var _ eventlog.Upkeep = (*Log)(nil)

// Option configures a [Log].
type Option func(*settings)

type settings struct {
	schema   string
	existing bool
	logger   *slog.Logger
}

// Schema names the schema that holds the log, in place of agentlog. Logs in different schemas share nothing.
func Schema(name string) Option { return func(s *settings) { s.schema = name } }

// Existing is an option for a process that mostly reads. The log then creates and migrates nothing, and writes nothing
// before its first append or [Log.ClearCache]. If there is no log, the error is an [ErrNoLog].
func Existing() Option { return func(s *settings) { s.existing = true } }

// WithLogger sets where to report the errors of background work, such as a failure to follow appends. The default is
// [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// Open connects to a postgres:// URL, which may also have the parameter schema, and is otherwise as [New].
// Its errors never have the URL's password.
func Open(ctx context.Context, url string, options ...Option) (*Log, error) {
	config, schema, err := parseURL(url)
	if err != nil {
		return nil, eventlog.Invalid(err)
	}
	l, err := newLog(ctx, config, nil, append([]Option{Schema(schema)}, options...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Redact(url), err)
	}
	return l, nil
}

// schemaName leaves room for the names that River makes of it.
var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,39}$`)

// New returns the log that a service's own pool reaches, and creates or migrates its schema if need be. Replicas may do
// so together. The log borrows connections a statement at a time, and has two of its own, to listen on and to keep its
// leases. Close it before the pool. Give the pool a PingTimeout, as [Open] does, or an idle connection that has gone
// silent fails a call after a minute. If the pool reaches a pooler, the log borrows nothing, and makes a pool of its
// own with the same settings.
func New(ctx context.Context, pool *pgxpool.Pool, options ...Option) (*Log, error) {
	if pool == nil {
		return nil, eventlog.Invalid(errors.New("the pool is nil"))
	}
	return newLog(ctx, pool.Config(), pool, options)
}

// newLog makes a pool if it is given none.
func newLog(ctx context.Context, config *pgxpool.Config, pool *pgxpool.Pool, options []Option) (*Log, error) {
	l := &Log{config: config, pool: pool}
	for _, option := range options {
		option(&l.settings)
	}
	if l.schema, l.logger = cmp.Or(l.schema, "agentlog"), cmp.Or(l.logger, slog.Default()); !schemaName.MatchString(l.schema) {
		return nil, eventlog.Invalid(fmt.Errorf("schema %.60q: want up to 40 lower-case letters, digits and _", l.schema))
	}
	l.inSchema = strings.NewReplacer("{schema}", `"`+l.schema+`"`, "{channel}", l.schema+"_appends")
	err := l.connect(ctx)
	if err == nil {
		err = l.prepare(ctx)
	}
	if err == nil {
		err = l.leases.open(ctx, l)
	}
	if refusesSetting(err) {
		err = fmt.Errorf("%w; a pooler cannot pass that on, so take it out of the URL or $PGOPTIONS, and use ALTER ROLE ... SET", err)
	}
	if err != nil {
		l.closePool()
		return nil, err
	}
	l.lifetime, l.end = context.WithCancel(context.WithoutCancel(ctx))
	l.tail.log, l.tail.watchers, l.tail.woken = l, storage.NewWatchers(l.lifetime), make(chan struct{}, 1)
	l.cache.log, l.cache.pending, l.cache.put = l, map[cacheKey]*[]byte{}, make(chan struct{}, 1)
	l.live.open(l)
	l.appends, l.heads = newBatcher(l, l.commit), newBatcher(l, l.readHeads)
	l.running.Go(l.leases.renewLoop)
	l.running.Go(l.cache.writeLoop)
	return l, nil
}

// Close ends the watches, gives up the leases, and waits for the appends that are under way.
func (l *Log) Close() error {
	l.closing.Do(func() {
		l.end()
		l.tail.wait()
		l.running.Wait()
		l.closePool()
	})
	return nil
}

func (l *Log) closePool() {
	if l.ownsPool {
		l.pool.Close()
	}
}

// ID returns the random id that the log was created with. It is the same by whichever address the log is reached.
func (l *Log) ID() string { return l.id }

// Database returns the pool and the schema's name, for tables that belong beside the log, such as those of package
// cluster.
func (l *Log) Database() (pool *pgxpool.Pool, schema string) { return l.pool, l.schema }

func (l *Log) sql(statement string) string { return l.inSchema.Replace(statement) }

// checkOpen returns an error if the log is closed or ctx has ended.
func (l *Log) checkOpen(ctx context.Context) error {
	if l.lifetime.Err() != nil {
		return errors.Join(eventlog.ErrClosed, ctx.Err())
	}
	return ctx.Err()
}
