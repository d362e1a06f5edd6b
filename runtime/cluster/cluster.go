// Package cluster lets the replicas of a service share an agent's sessions, on a log in PostgreSQL. docs/operating.md
// is its manual.
//
// River hands out the work, but a job only says that a session may have something to do: the log and the lease decide.
// Each append marks its session as due in the same commit, and only a worker that has seen the session's head removes
// the mark. A sweep makes a job for each mark, so a lost job is made again, and a repeated job does nothing.
package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/runtime"
)

// Config configures a [Worker]. Its zero value will do.
type Config struct {
	// MaxSessions is how many it drives at once, each with its children. The default is 64.
	MaxSessions int
	// Logger is told what goes wrong. The default is [slog.Default].
	Logger *slog.Logger
}

// Worker drives its share of the sessions of an agent, or of a resolver's agents. It is also a runtime, on which any session can be started, steered
// and waited for, whichever worker then drives it. It is safe for concurrent use.
type Worker struct {
	// Runtime is for code that takes one. Drain or close the Worker, never this alone.
	*runtime.Runtime
	agents []string // their names
	queue  string
	logger *slog.Logger
	log    *postgres.Log
	pool   *pgxpool.Pool
	schema string
	jobs   *river.Client[pgx.Tx]
	delays *lru.Cache[string, time.Duration] // the latest delay of each session that could not be driven

	cancelJobs   context.CancelFunc
	stopSweeping context.CancelFunc
	sweeping     sync.WaitGroup
}

// Open starts a worker, and sets up River's tables in the log's schema if need be. ctx bounds only the opening.
// The caller drains or closes the worker, and after it closes the log.
func Open(ctx context.Context, log *postgres.Log, agents runtime.Agents, config Config, options ...runtime.Option) (*Worker, error) {
	const usualSessions = 64
	names, err := namesOf(agents)
	if err != nil {
		return nil, err
	}
	if config.MaxSessions < 0 || config.MaxSessions > river.QueueNumWorkersMax {
		return nil, eventlog.Invalid(fmt.Errorf("a worker drives 1 to %d sessions at once, not %d", river.QueueNumWorkersMax, config.MaxSessions))
	}
	queue := fmt.Sprintf("agent-%.8x", sha256.Sum256([]byte(strings.Join(names, "\x00"))))
	w := &Worker{log: log, agents: names, queue: queue, logger: cmp.Or(config.Logger, slog.Default())}
	w.pool, w.schema = log.Database()
	w.delays = lru.New[string, time.Duration](maxDelays)
	if w.Runtime, err = runtime.Open(ctx, log, agents, slices.Concat([]runtime.Option{runtime.WithLogger(w.logger)}, options, []runtime.Option{runtimeext.Dispatched()})...); err != nil {
		return nil, err
	}
	var life context.Context
	life, w.stopSweeping = context.WithCancel(context.WithoutCancel(ctx))
	changes, err := log.Changes(life)
	if err == nil {
		err = w.migrate(ctx)
	}
	if err == nil {
		err = w.startJobs(ctx, cmp.Or(config.MaxSessions, usualSessions))
	}
	if err != nil {
		w.stopSweeping()
		return nil, errors.Join(fmt.Errorf("start a worker: %w", err), w.Runtime.Close())
	}
	w.sweeping.Go(func() { w.keepSweeping(life, changes) })
	return w, nil
}

// namesOf returns the agents' names in order, so that workers with the same agents share a queue.
func namesOf(agents runtime.Agents) ([]string, error) {
	const maxName = 1024
	if agents == nil {
		return nil, eventlog.Invalid(errors.New("a worker needs an Agent or a Resolver"))
	}
	names := sorting.Distinct(runtimeext.Names(agents))
	for _, name := range names {
		if len(name) > maxName || strings.Contains(name, "\x00") { // the log marks no session of such an agent as due
			return nil, eventlog.Invalid(fmt.Errorf("agent %.60q: a worker needs a name of up to %d bytes, with no NUL", name, maxName))
		}
	}
	return names, nil
}

// migrate takes a lease, since River's migrations are not safe to run twice at once.
func (w *Worker) migrate(ctx context.Context) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(w.pool), &rivermigrate.Config{Schema: w.schema, Logger: w.riverLogger()})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	held, release, err := w.log.Lease(ctx, eventlog.SystemPrefix+"river")
	for ; errors.Is(err, eventlog.ErrBusy); held, release, err = w.log.Lease(ctx, eventlog.SystemPrefix+"river") {
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil {
		return err
	}
	defer release()
	_, err = migrator.Migrate(held, rivermigrate.DirectionUp, nil)
	return err
}

func (w *Worker) startJobs(ctx context.Context, sessions int) (err error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(w.work))
	w.jobs, err = river.NewClient(driver{riverpgxv5.New(w.pool), w.log}, &river.Config{
		Schema: w.schema, Workers: workers, Queues: map[string]river.QueueConfig{w.queue: {MaxWorkers: sessions}}, Logger: w.riverLogger(),
		FetchCooldown: 10 * time.Millisecond, FetchPollInterval: fetchEvery(w.log),
		// The sweep makes jobs again from the marks, so River need not retry or keep them.
		MaxAttempts: 1, JobTimeout: jobTime, CompletedJobRetentionPeriod: time.Minute, DiscardedJobRetentionPeriod: time.Hour,
	})
	if err != nil {
		return err
	}
	var life context.Context
	life, w.cancelJobs = context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, w.cancelJobs) // Start waits for the database
	if err = w.jobs.Start(life); !detach() {
		err = ctx.Err()
	}
	if err != nil {
		w.cancelJobs()
	}
	return err
}

// riverLogger passes on only River's warnings and errors.
func (w *Worker) riverLogger() *slog.Logger { return slog.New(warnings{w.logger.Handler()}) }

type warnings struct{ slog.Handler }

func (h warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

// Drain takes no more work, and is otherwise [runtime.Runtime.Drain]. The other workers go on with each session once it is at a safe point.
func (w *Worker) Drain(ctx context.Context) error {
	return w.stop(func() error { return w.Runtime.Drain(ctx) })
}

// Close cancels what is in flight: see [runtime.Runtime.Close].
func (w *Worker) Close() error { return w.stop(w.Runtime.Close) }

func (w *Worker) stop(endRuntime func() error) error {
	// River would wait longer for an unreachable database, only to record jobs that nobody needs.
	const riverTime = 5 * time.Second
	w.stopSweeping()
	ctx, cancel := context.WithCancel(context.Background())
	var stopping sync.WaitGroup
	stopping.Go(func() { _ = w.jobs.Stop(ctx) }) // its only error is ctx's
	err := endRuntime()
	defer time.AfterFunc(riverTime, cancel).Stop()
	stopping.Wait()
	cancel()
	w.cancelJobs() // a Stop that gives up leaves them running, each with a connection that the pool's Close would wait for
	w.sweeping.Wait()
	return err
}

func (w *Worker) sql(statement string) string {
	return strings.ReplaceAll(statement, "{schema}", pgx.Identifier{w.schema}.Sanitize())
}
