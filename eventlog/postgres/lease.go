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
)

// A lease is a row that lapses by the database's clock. Its holder gives it up a little sooner, by its own.
const (
	leaseTime   = 8 * time.Second
	leaseMargin = time.Second
	renewEvery  = time.Second

	// unsynced is for what may be lost in a crash. A lease that matters is followed by an append, whose sync takes it along.
	unsynced = `set_config('synchronous_commit', 'off', true) is not null`
)

var errLeaseLost = fmt.Errorf("%w: its lease could not be kept", eventlog.ErrBusy)

// leases are those that this process holds. One statement renews them all.
type leases struct {
	log *Log
	// renewing is apart, so that no query of the service's, on the pool that it shares with the log, holds a renewal up.
	renewing *pgxpool.Pool

	mu   sync.Mutex
	held map[string]*lease // by token
}

// open connects to nothing yet.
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

// Err looks at the clock, since a process that was frozen may get here before its timer does.
func (l *lease) Err() error {
	if time.Now().After(*l.until.Load()) {
		l.end(errLeaseLost)
	}
	return l.Context.Err()
}

// extend takes the time at which the database was asked, which is before the one that it has counted from.
func (l *lease) extend(asked time.Time) {
	until := asked.Add(leaseTime - leaseMargin)
	l.until.Store(&until)
	l.lapse.Reset(time.Until(until))
}

// Lease implements [eventlog.Log]. That of a process which has died lapses within eight seconds.
func (l *Log) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	if err := errors.Join(l.open(ctx), eventlog.CheckSessionID(session)); err != nil {
		return nil, nil, err
	}
	const take = `insert into {schema}.leases as l select $1, $2, now() + $3::interval where ` + unsynced + `
		on conflict (session) do update set token = excluded.token, until = excluded.until where l.until <= now() or l.token = excluded.token`
	var (
		token = rand.Text()
		asked time.Time
		taken bool
	)
	err := l.persist(context.WithoutCancel(ctx), func(ctx context.Context) error { // or one might be taken, and not known of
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

// giveUp does not wait for a database that is away: the rows then lapse.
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
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ls.log.life), 2*renewEvery)
		defer cancel()
		_, _ = ls.log.pool.Exec(ctx, ls.log.sql(`delete from {schema}.leases where session = any($1::text[]) and token = any($2::text[]) and `+unsynced), sessions, given)
	}
}

func (ls *leases) current() map[string]*lease {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return maps.Clone(ls.held)
}

// keep renews the leases until the log is closed, and then gives them up.
func (ls *leases) keep() {
	defer ls.renewing.Close()
	life := ls.log.life
	for wait := renewEvery; life.Err() == nil; {
		sleep(life, wait)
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
	ctx, cancel := context.WithTimeout(ls.log.life, leaseTime/2)
	defer cancel()
	const renew = `update {schema}.leases set until = now() + $3::interval where session = any($1::text[]) and token = any($2::text[]) and ` + unsynced + ` returning token`
	rows, _ := ls.renewing.Query(ctx, ls.log.sql(renew), sessions, slices.Collect(maps.Keys(held)), leaseTime) // the rows have the error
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
