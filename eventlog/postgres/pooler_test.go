package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
)

// Every test with a pooler also fails if it leaves anything on a server connection.

func TestTheContractThroughAPooler(t *testing.T) {
	t.Parallel()
	logtest.Run(t, func(t *testing.T) func() eventlog.Log {
		return reopener(t, postgrestest.StartPooler(t, postgrestest.URL(t)).URL)
	})
}

func TestADirectConnectionListensAndNamesItsStatements(t *testing.T) {
	t.Parallel()
	database := postgrestest.URL(t)
	_, name, _ := strings.Cut(database, "schema=")
	log := postgrestest.Open(t, database+"&pool_max_conns=1&application_name="+name)
	if named := inSchema(t, log, "select count(*) from pg_prepared_statements"); log.Pooled() || named == 0 {
		t.Fatalf("it is pooled: %v, and has named %d statements", log.Pooled(), named)
	}
	if inSchema(t, postgrestest.Open(t, database), "select (current_setting('application_name') = 'agentlog')::integer") != 1 {
		t.Error("a connection that the URL does not name is not named agentlog")
	}
	must(log.Changes(t.Context()))
	await(t, "a LISTEN", func() bool {
		return inSchema(t, log, "select count(*) from pg_stat_activity where application_name = '@' and query like 'listen%'") == 1
	})
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// onServicePool opens a log on a pool with pgx's defaults, which dials through the given function.
func onServicePool(t *testing.T, database string, dial pgconn.DialFunc) *postgres.Log {
	config := must(pgxpool.ParseConfig(database))
	schema := config.ConnConfig.RuntimeParams["schema"]
	delete(config.ConnConfig.RuntimeParams, "schema")
	config.ConnConfig.DialFunc = dial
	pool := must(pgxpool.NewWithConfig(context.Background(), config))
	log := must(postgres.New(t.Context(), pool, postgres.Schema(schema)))
	t.Cleanup(func() {
		must(0, errors.Join(log.Close(), pool.Ping(context.Background())))
		pool.Close()
	})
	return log
}

func TestWatchersAndLeasesOutliveRestartsOfThePooler(t *testing.T) {
	t.Parallel()
	pooler := postgrestest.StartPooler(t, postgrestest.URL(t))
	watcher := onServicePool(t, pooler.URL, new(net.Dialer).DialContext)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	held, _, err := watcher.Lease(ctx, "s")
	must(0, err)
	const events = 60
	changes, want := must(watcher.Changes(ctx)), map[string]uint64{}
	var writers sync.WaitGroup
	defer writers.Wait()
	for w := range 4 {
		log, session := postgrestest.Open(t, pooler.URL), fmt.Sprint(w)
		want[session] = events
		writers.Go(func() {
			for head := (eventlog.Head{}); head.Seq < events; head = must(log.Head(t.Context(), session)) {
				_, _ = eventlog.Append(ctx, log, session, head, note("x")) // the head says whether one that was cut off was stored
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	for seen := map[string]uint64{}; !maps.Equal(seen, want); {
		change, open := <-changes
		if !open || change.After != seen[change.Session] {
			t.Fatalf("after %v came %v", seen, change)
		}
		if seen[change.Session] = change.Head.Seq; change.Session == "0" && (change.Head.Seq == 5 || change.Head.Seq == 30) {
			pooler.Restart()
		}
	}
	other := postgrestest.Open(t, pooler.URL)
	const ends = "select (extract(epoch from until) * 1000)::bigint from @.leases"
	last := inSchema(t, other, ends)
	await(t, "a renewal", func() bool { return held.Err() != nil || inSchema(t, other, ends) > last })
	if _, _, err := other.Lease(ctx, "s"); !errors.Is(err, eventlog.ErrBusy) || held.Err() != nil {
		t.Errorf("the lease says %v, and a second holder gets %v", context.Cause(held), err)
	}
}

func TestAPoolerMayTakeTheServersPlace(t *testing.T) {
	t.Parallel()
	database := postgrestest.URL(t)
	pooler, r := postgrestest.StartPooler(t, database), startRelay(t, database)
	defer r.hangUp()
	log := postgrestest.Open(t, r.url)
	changes := must(log.Changes(t.Context()))
	r.moveTo(pooler.URL)
	await(t, "the pooler to be noticed", log.Pooled)
	writer, head := postgrestest.Open(t, database), must(log.Head(t.Context(), "s"))
	for range 10 {
		head = must(eventlog.Append(t.Context(), writer, "s", head, note("x")))
		if change := <-changes; change.Head != head {
			t.Fatalf("got %v for %v", change, head)
		}
	}
}

func TestAURLsSettingsHoldOrAreRefusedBehindAPooler(t *testing.T) {
	t.Parallel()
	database := postgrestest.URL(t)
	pooler, direct := postgrestest.StartPooler(t, database), postgrestest.Open(t, database)
	inSchema(t, direct, "alter table @.runs add durability text default current_setting('synchronous_commit')")
	options := func(text string) string { return "options=" + url.PathEscape(text) }
	for settings, want := range map[string]string{
		"search_path=shop&statement_timeout=5000":                                  "on",
		"synchronous_commit=off":                                                   "on",
		"synchronous_commit=remote_apply":                                          "remote_apply",
		"default_query_exec_mode=describe_exec&description_cache_capacity=0":       "on",
		"default_query_exec_mode=exec":                                             "on",
		"default_query_exec_mode=simple_protocol":                                  "on",
		options(`-c search_path=a,\ b --Synchronous-Commit=remote_write`):          "remote_write",
		options("-csynchronous_commit=local") + "&synchronous_commit=remote_apply": "remote_apply",
	} {
		log, stream := postgrestest.Open(t, pooler.URL+"&"+settings), eventlog.Stream{Session: eventlog.SystemPrefix + "test"}
		expect := func(after string) {
			if inSchema(t, direct, "select count(*) from @.runs where position = (select max(position) from @.runs) and durability = '"+want+"'") != 1 {
				t.Errorf("with %s, %s is not committed as %s", settings, after, want)
			}
		}
		stream.Head = must(eventlog.Append(t.Context(), log, stream.Session, must(log.Head(t.Context(), stream.Session)), note("x")))
		expect("an append")
		must(0, log.Replace(t.Context(), stream, must(eventlog.Seal(stream.Session, eventlog.Head{}, note("y")))))
		expect("upkeep")
	}
	for _, settings := range []string{"role=reader", options("-c search_path=shop -c default_transaction_read_only=on")} {
		if _, err := postgres.Open(t.Context(), pooler.URL+"&"+settings); err == nil || !strings.Contains(err.Error(), "ALTER ROLE") {
			t.Errorf("with %s: %v", settings, err)
		}
	}
}

func TestAStatementThatIsGivenUpSendsThePoolerNoCancelRequest(t *testing.T) {
	t.Parallel()
	database := postgrestest.URL(t)
	var dials atomic.Int64
	log := onServicePool(t, postgrestest.StartPooler(t, database).URL, func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	direct := postgrestest.Open(t, database)
	pool, schema := direct.Database()
	before := dials.Load()
	must(0, pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
		must(tx.Exec(t.Context(), "lock table "+schema+".sessions"))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		failed := make(chan error, 1)
		go func() {
			_, err := log.Heads(ctx)
			failed <- err
		}()
		await(t, "it to wait for the lock", func() bool {
			return inSchema(t, direct, "select count(*) from pg_locks where relation = '@.sessions'::regclass and not granted") > 0
		})
		if cancel(); !errors.Is(<-failed, context.Canceled) {
			t.Error("it was not cancelled")
		}
		return nil
	}))
	own, _ := log.Database()
	await(t, "its connection to be closed", func() bool { return own.Stat().TotalConns() == 0 })
	if more := dials.Load() - before; more > 0 {
		t.Errorf("it has made %d more connections", more)
	}
}
