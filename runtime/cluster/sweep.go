package cluster

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/agentlog/agentlog/eventlog"
)

const (
	// sweepEvery is how often a worker looks for what no append announces: an expired lease, or a deadline that has
	// passed.
	sweepEvery = 500 * time.Millisecond
	// sweepGap is the least time between sweeps, so that one sweep covers many appends.
	sweepGap  = 25 * time.Millisecond
	sweepTime = 10 * time.Second
	// maxQueued bounds the jobs that wait. Any further backlog stays in the marks.
	maxQueued = 256
)

func (w *Worker) keepSweeping(life context.Context, changes <-chan eventlog.Change) {
	moved := make(chan struct{}, 1)
	w.sweeping.Go(func() {
		for range changes {
			select {
			case moved <- struct{}{}:
			default:
			}
		}
	})
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for failing := false; life.Err() == nil; time.Sleep(sweepGap) {
		err := w.sweep(life)
		if err != nil && !failing && life.Err() == nil {
			w.logger.Error("agentlog: sessions cannot be handed out just now", "error", err)
		}
		failing = err != nil
		select {
		case <-life.Done():
		case <-moved:
		case <-ticker.C:
		}
	}
}

// unqueued is the sessions that are due and have no job, the longest due first. A job that was taken a moment ago
// counts, since its worker may be about to get the lease. An older one does not: its worker may be dead.
const unqueued = `with queued as (
		select args->>'session' as id, (args->>'seq')::bigint as seq, state from {schema}.river_job
		where queue = $2 and (state = 'available' or state = 'running' and attempted_at > now() - interval '2 seconds'))
	select d.id, d.seq from {schema}.due d
	where d.agent = any($1) and not exists (select from queued q where q.id = d.id and (q.state = 'available' or q.seq = d.seq))
	order by d.due limit greatest($3::integer - (select count(*) from queued where state = 'available'), 0)`

// sweep makes a job for each session that needs one. It looks before it takes the lock, since mostly none does.
func (w *Worker) sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sweepTime)
	defer cancel()
	var needed bool
	if err := w.pool.QueryRow(ctx, w.sql(`select exists (`+unqueued+`)`), w.agents, w.queue, maxQueued).Scan(&needed); err != nil || !needed {
		return err
	}
	// If the worker freezes, the timeout releases the lock and the pooler's connection.
	const begin = `begin isolation level read committed; set local idle_in_transaction_session_timeout = '2s'`
	return pgx.BeginTxFunc(ctx, w.pool, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error {
		// The lock only avoids duplicate jobs, which would do no harm.
		const lock = `select pg_advisory_xact_lock(hashtextextended($1, 0)) where ` + unsynced
		if _, err := tx.Exec(ctx, lock, w.schema+"."+w.queue); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, w.sql(unqueued), w.agents, w.queue, maxQueued) // the rows have the error
		jobs, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (river.InsertManyParams, error) {
			due, err := pgx.RowToStructByPos[job](row)
			return river.InsertManyParams{Args: due, InsertOpts: &river.InsertOpts{Queue: w.queue}}, err
		})
		if err == nil && len(jobs) > 0 {
			_, err = w.jobs.InsertManyTx(ctx, tx, jobs)
		}
		return err
	})
}
