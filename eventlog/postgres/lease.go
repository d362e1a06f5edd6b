package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sleep"
)

// A lease is a row that expires by the database's clock. Its holder gives it up a little sooner, by the holder's own
// clock.
const (
	leaseTime   = 8 * time.Second
	leaseMargin = time.Second
	renewEvery  = time.Second

	// unsynced is a condition that turns syncing off, for rows that may be lost in a crash. A lease that matters is
	// followed by an append, whose sync makes the lease durable too.
	unsynced = `set_config('synchronous_commit', 'off', true) is not null`
)

var errLeaseLost = fmt.Errorf("%w: its lease could not be kept", eventlog.ErrBusy)

// leases are those that this process holds. One statement renews them all.
type leases struct {
	log *Log
	// renewing is a separate pool, so that the service's queries on the shared pool cannot delay a renewal.
	renewing *pgxpool.Pool

	mu   sync.Mutex
	held map[string]*lease // by token
}

// open makes the pool for renewals, which does not connect yet.
func (ls *leases) open(ctx context.Context, l *Log) (err error) {
	// One is used at a time. But pgx takes 15 seconds to close one that has gone silent, and counts it until then.
	const places = 4
	config := l.config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = places, 0, 0
	ls.log, ls.held = l, map[string]*lease{}
	ls.renewing, err = l.newPool(ctx, config)
	return err
}

type lease struct {
	context.Context
	session string
	end     context.CancelCauseFunc
	until   atomic.Pointer[time.Time]
	lapse   *time.Timer
}

// Err checks the clock too, since a process that was frozen may get here before its timer fires.
func (l *lease) Err() error {
	if time.Now().After(*l.until.Load()) {
		l.end(errLeaseLost)
	}
	return l.Context.Err()
}

// extend moves the lease's deadline. It counts from when the database was asked, which is earlier than the time that
// the database counted from.
func (l *lease) extend(asked time.Time) {
	until := asked.Add(leaseTime - leaseMargin)
	l.until.Store(&until)
	l.lapse.Reset(time.Until(until))
}

// Lease implements [eventlog.Log]. The lease of a process that has died expires within eight seconds.
func (l *Log) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	if err := errors.Join(l.checkOpen(ctx), eventlog.CheckSessionID(session)); err != nil {
		return nil, nil, err
	}
	const take = `insert into {schema}.leases as l select $1, $2, now() + $3::interval where ` + unsynced + `
		on conflict (session) do update set token = excluded.token, until = excluded.until where l.until <= now() or l.token = excluded.token`
	var (
		token = rand.Text()
		asked time.Time
		taken bool
	)
	// If cancelled, it might take a lease and not know.
	err := l.retry(context.WithoutCancel(ctx), func(ctx context.Context) error {
		asked = time.Now()
		result, err := l.pool.Exec(ctx, l.sql(take), session, token, leaseTime)
		taken = result.RowsAffected() == 1
		return err
	})
	if err == nil && !taken {
		err = fmt.Errorf("session %s is %w: another driver has it", session, eventlog.ErrBusy)
	}
	if err != nil {
		return nil, nil, err
	}
	held := &lease{session: session}
	held.Context, held.end = context.WithCancelCause(ctx)
	held.lapse = time.AfterFunc(leaseTime, func() { held.end(errLeaseLost) })
	held.extend(asked)
	if !l.leases.add(token, held) {
		held.lapse.Stop()
		return nil, nil, eventlog.ErrClosed
	}
	release := sync.OnceFunc(func() { l.leases.giveUp(nil, token) })
	context.AfterFunc(held.Context, func() {
		if !errors.Is(context.Cause(held), errLeaseLost) { // else its holder is still winding down, and the row lapses by itself
			release()
		}
	})
	return held, release, nil
}

func (ls *leases) add(token string, held *lease) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.held != nil {
		ls.held[token] = held
	}
	return ls.held != nil
}

// giveUp releases leases. It does not wait out an outage, since the rows then expire by themselves.
func (ls *leases) giveUp(cause error, tokens ...string) {
	var sessions, given []string
	ls.mu.Lock()
	for _, token := range tokens {
		if held := ls.held[token]; held != nil {
			held.end(cause)
			held.lapse.Stop()
			delete(ls.held, token)
			sessions, given = append(sessions, held.session), append(given, token)
		}
	}
	ls.mu.Unlock()
	if len(given) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ls.log.lifetime), 2*renewEvery)
		defer cancel()
		_, _ = ls.log.pool.Exec(ctx, ls.log.sql(`delete from {schema}.leases where session = any($1::text[]) and token = any($2::text[]) and `+unsynced), sessions, given)
	}
}

func (ls *leases) current() map[string]*lease {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return maps.Clone(ls.held)
}

// renewLoop renews the leases until the log is closed, and then gives them up.
func (ls *leases) renewLoop() {
	defer ls.renewing.Close()
	lifetime := ls.log.lifetime
	for wait := renewEvery; lifetime.Err() == nil; {
		_ = sleep.For(lifetime, wait)
		if wait = renewEvery; ls.renew() != nil {
			wait = retryWait
		}
	}
	ls.giveUp(eventlog.ErrClosed, slices.Collect(maps.Keys(ls.current()))...)
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, late := range ls.held {
		late.end(eventlog.ErrClosed)
	}
	ls.held = nil
}

func (ls *leases) renew() error {
	held, sessions := ls.current(), []string(nil)
	maps.DeleteFunc(held, func(_ string, l *lease) bool { return l.Err() != nil })
	for _, l := range held {
		sessions = append(sessions, l.session)
	}
	if len(held) == 0 {
		return nil
	}
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ls.log.lifetime, leaseTime/2)
	defer cancel()
	const renew = `update {schema}.leases set until = now() + $3::interval where session = any($1::text[]) and token = any($2::text[]) and ` + unsynced + ` returning token`
	// The rows have the error.
	rows, _ := ls.renewing.Query(ctx, ls.log.sql(renew), sessions, slices.Collect(maps.Keys(held)), leaseTime)
	renewed, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, token := range renewed {
		held[token].extend(asked)
		delete(held, token)
	}
	for _, gone := range held { // another has it, or it was released meanwhile
		gone.end(errLeaseLost)
	}
	return nil
}
