package postgres

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

const (
	// maxUnwritten is how many bytes may wait to be written. Values beyond that are dropped.
	maxUnwritten = 64 << 20
	// writeGap lets one statement take many values.
	writeGap = 20 * time.Millisecond
)

// cache writes its values in the background, and unsynced.
type cache struct {
	log     *Log
	put     chan struct{}
	writing sync.Mutex // so that no earlier write lands after a later one, or after ClearCache

	mu      sync.Mutex
	pending map[cacheKey]*[]byte // compressed
	size    int
}

type cacheKey struct{ name, session string }

// Cache implements [eventlog.Log].
func (l *Log) Cache() eventlog.Cache { return &l.cache }

func (c *cache) Get(ctx context.Context, name, session string) []byte {
	c.mu.Lock()
	body := c.pending[cacheKey{name, session}]
	c.mu.Unlock()
	if fetched, ok := ctx.Value(c).(map[cacheKey]*[]byte); ok && body == nil {
		body = fetched[cacheKey{name, session}]
	}
	if body == nil {
		// An error is a miss.
		rows, _ := query[struct{ Body []byte }](ctx, c.log, `select body from {schema}.cache where session = $1 and name = $2`, session, name)
		if len(rows) == 0 {
			return nil
		}
		body = &rows[0].Body
	}
	value, _ := runs.Decompress(*body)
	return value
}

// Prefetch reads the values of many sessions in one round trip, and returns a context under which Get finds them. They
// may grow old there, which does no harm, since whoever uses a cached value checks it against the session's head.
func (c *cache) Prefetch(ctx context.Context, name string, sessions []string) context.Context {
	type row struct {
		Session string
		Body    []byte
	}
	// After an error, Get asks for each value by itself.
	rows, _ := query[row](ctx, c.log, `select session, body from {schema}.cache where session = any($1) and name = $2`, sessions, name)
	fetched := make(map[cacheKey]*[]byte, len(rows))
	for i := range rows {
		fetched[cacheKey{name, rows[i].Session}] = &rows[i].Body
	}
	return context.WithValue(ctx, c, fetched)
}

func (c *cache) Put(_ context.Context, name, session string, value []byte) {
	if c.log.existing && !c.log.hasWritten.Load() || len(value) > maxUnwritten || eventlog.CheckSessionID(session) != nil {
		return
	}
	body := runs.Compress(value)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size+len(body) <= maxUnwritten {
		c.pending[cacheKey{name, session}], c.size = &body, c.size+len(body)
		signal(c.put)
	}
}

func (c *cache) writeLoop() {
	for lifetime := c.log.lifetime; lifetime.Err() == nil; c.write() {
		select {
		case <-lifetime.Done():
		case <-c.put:
			_ = sleep.For(lifetime, writeGap)
		}
	}
	c.write()
}

// write stores the pending values. They stay pending meanwhile, so that Get still finds them.
func (c *cache) write() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	values := maps.Clone(c.pending)
	c.size = 0
	c.mu.Unlock()
	if len(values) == 0 {
		return
	}
	var names, sessions []string
	var bodies [][]byte
	inOrder := func(a, b cacheKey) int { return cmp.Or(cmp.Compare(a.session, b.session), cmp.Compare(a.name, b.name)) } // or two processes could deadlock
	for _, key := range sorting.Collect(maps.Keys(values), inOrder) {
		names, sessions, bodies = append(names, key.name), append(sessions, key.session), append(bodies, *values[key])
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.log.lifetime), outageTimeout)
	defer cancel()
	// A row of sessions with no events is a pruned id. Someone who read that session just before would bring its text back.
	const upsert = `insert into {schema}.cache (name, session, body) select * from unnest($1::text[], $2::text[], $3::bytea[]) put (name, session, body)
		where ` + unsynced + ` and not exists (select from {schema}.sessions s where s.id = put.session and s.seq = 0)
		on conflict (session, name) do update set body = excluded.body`
	_, _ = c.log.pool.Exec(ctx, c.log.sql(upsert), names, sessions, bodies) // they may be lost
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.pending, func(key cacheKey, body *[]byte) bool { return values[key] == body })
}
