package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/storage"
)

const (
	// pollEvery finds the appends whose notification was lost, as it is while a connection is made again.
	pollEvery = time.Second
	// pooledPollEvery is the longest wait between polls behind a pooler, where no notification comes.
	pooledPollEvery = 100 * time.Millisecond
	// pollGap lets one poll take in many commits.
	pollGap     = 10 * time.Millisecond
	pageChanges = 1024
)

// tail follows the runs of all sessions in the order of their positions. With a sequence alone, 11 could be committed
// before 10, and 10 would be missed for good. The lock in the SQL function append rules that out. A notification only
// says that it is time to poll.
type tail struct {
	log      *Log
	watchers *storage.Watchers
	running  sync.WaitGroup
	started  atomic.Bool
	woken    chan struct{}

	mu       sync.Mutex // held throughout a poll
	position int64
	moved    time.Time // when a poll last found something
}

// Watch implements [eventlog.Log].
func (l *Log) Watch(ctx context.Context, session string) (<-chan eventlog.Head, error) {
	if !l.tail.started.Load() {
		if err := l.tail.catchUp(ctx, func() {}); err != nil {
			return nil, err
		}
	}
	return l.tail.watchers.Watch(ctx, session, l.Head)
}

// Changes implements [eventlog.Log]. It tells of every process's appends, also of those made while the database could
// not be reached from here.
func (l *Log) Changes(ctx context.Context) (changes <-chan eventlog.Change, err error) {
	err = l.tail.catchUp(ctx, func() { changes = l.tail.watchers.Changes(ctx) })
	return changes, err
}

// catchUp publishes all that has been committed, and then calls done before anything more is published.
func (t *tail) catchUp(ctx context.Context, done func()) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.started.Load() {
		err = t.poll(ctx)
	} else {
		err = t.start(ctx)
	}
	if err == nil {
		done()
	}
	return err
}

// start begins to follow the log. It is deferred until someone watches, so that a short command needs no connection to
// listen on.
func (t *tail) start(ctx context.Context) error {
	last, err := query[struct{ Position int64 }](ctx, t.log, `select coalesce(max(position), 0) from {schema}.runs`)
	if err != nil {
		return err
	}
	t.position = last[0].Position
	t.started.Store(true)
	t.running.Go(t.listen)
	t.running.Go(t.follow)
	t.running.Go(t.log.live.sendLoop)
	return nil
}

// wait is called once the log is closed. It waits for the goroutines, including those of a start that is under way, and
// prevents any later start.
func (t *tail) wait() {
	t.mu.Lock()
	t.started.Store(true)
	t.mu.Unlock()
	t.running.Wait()
}

func (t *tail) poll(ctx context.Context) error {
	type changeRow struct {
		Position int64
		Session  string
		After    uint64
		storedHead
	}
	const statement = `select r.position, (select id from {schema}.sessions where ordinal = r.session), r.after, r.seq, r.hash
		from {schema}.runs r where r.position > $1 order by r.position limit $2`
	for {
		page, err := query[changeRow](ctx, t.log, statement, t.position, pageChanges)
		for _, row := range page {
			t.watchers.Publish(eventlog.Change{Stream: eventlog.Stream{Session: row.Session, Head: row.head()}, After: row.After})
			t.position, t.moved = row.Position, time.Now()
		}
		if len(page) < pageChanges {
			return err
		}
	}
}

// appended stands in for the notification of this process's own commit, which a pooler does not deliver.
func (t *tail) appended() {
	if t.log.Pooled() {
		signal(t.woken)
	}
}

// untilNextPoll is short behind a pooler, and shortest just after an append, since one tends to follow another.
func (t *tail) untilNextPoll() time.Duration {
	if !t.log.Pooled() {
		return pollEvery
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return min(time.Since(t.moved)/4, pooledPollEvery-pollGap)
}

func (t *tail) follow() {
	for lifetime := t.log.lifetime; lifetime.Err() == nil; _ = sleep.For(lifetime, pollGap) {
		select {
		case <-lifetime.Done():
		case <-t.woken:
		case <-time.After(t.untilNextPoll()):
		}
		if err := t.catchUp(lifetime, func() {}); err != nil && lifetime.Err() == nil {
			t.log.logger.Error("agentlog: the log cannot be followed just now", "error", err)
			_ = sleep.For(lifetime, pollEvery)
		}
	}
}

// listen wakes the poller on each notification. It reports no errors, since polling goes on without it. Behind a pooler
// it does nothing: the LISTEN would stay on a server connection, whose notifications would go to whichever client has
// it next.
func (t *tail) listen() {
	for lifetime := t.log.lifetime; lifetime.Err() == nil && !t.log.Pooled(); _ = sleep.For(lifetime, pollEvery) {
		if conn, err := t.log.pool.Acquire(lifetime); err == nil {
			t.listenOn(conn.Hijack())
		}
	}
}

func (t *tail) listenOn(conn *pgx.Conn) {
	const quiet = 30 * time.Second // after this long, a connection may be dead without knowing it
	lifetime := t.log.lifetime
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(lifetime), time.Second)
		defer cancel()
		_ = conn.Close(ctx) // it has failed, or is of no more use
	}()
	for first := true; ; first = false {
		ctx, cancel := context.WithTimeout(lifetime, quiet)
		if errors.Is(t.log.checkDirect(ctx, conn.PgConn()), errPooler) { // a service's pool does not check its connections
			cancel()
			return
		}
		_, err := conn.Exec(ctx, t.log.sql(`listen "{channel}"; listen `+t.log.live.channel))
		listening := err == nil
		if listening && first {
			t.log.live.connected()
		}
		for n := new(pgconn.Notification); err == nil; n, err = conn.WaitForNotification(ctx) {
			if n != nil && n.Channel == t.log.live.channel {
				t.log.live.receive(n.Payload)
			} else {
				signal(t.woken)
			}
		}
		timedOut := ctx.Err() != nil
		if cancel(); !listening || !timedOut || lifetime.Err() != nil {
			return
		}
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
