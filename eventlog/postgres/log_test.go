package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func note(text string) eventlog.Event {
	return eventlog.Event{Body: &eventlog.Noted{Content: eventlog.Text(text)}}
}

// inSchema runs a statement, in which @ stands for the log's schema, and returns its one number.
func inSchema(t *testing.T, log *postgres.Log, statement string) (n int) {
	t.Helper()
	pool, schema := log.Database()
	if err := pool.QueryRow(t.Context(), strings.ReplaceAll(statement, "@", schema)).Scan(&n); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		t.Fatal(err)
	}
	return n
}

func TestTheContract(t *testing.T) {
	t.Parallel()
	logtest.Run(t, func(t *testing.T) func() eventlog.Log { return reopener(t, postgrestest.URL(t)) })
}

// reopener returns a function that closes the log, if it is open, and opens it.
func reopener(t *testing.T, url string) func() eventlog.Log {
	var log *postgres.Log
	return func() eventlog.Log {
		if log != nil {
			must(0, log.Close())
		}
		log = postgrestest.Open(t, url)
		return log
	}
}

// The pool has one connection and prepares nothing.
func TestTheContractOnAServicesOwnPool(t *testing.T) {
	t.Parallel()
	logtest.Run(t, func(t *testing.T) func() eventlog.Log {
		_, schema, _ := strings.Cut(postgrestest.URL(t), "schema=")
		config := must(pgxpool.ParseConfig(os.Getenv("AGENTLOG_TEST_POSTGRES")))
		config.MaxConns, config.ConnConfig.DefaultQueryExecMode = 1, pgx.QueryExecModeExec
		pool, log := must(pgxpool.NewWithConfig(context.Background(), config)), (*postgres.Log)(nil)
		t.Cleanup(func() {
			must(0, errors.Join(log.Close(), pool.Ping(context.Background())))
			pool.Close()
		})
		return func() eventlog.Log {
			if log != nil {
				must(0, log.Close())
			}
			log = must(postgres.New(t.Context(), pool, postgres.Schema(schema)))
			return log
		}
	})
}

func TestReplicasMayStartTogether(t *testing.T) {
	url := postgrestest.URL(t)
	if _, err := postgres.Open(t.Context(), url, postgres.Existing()); !errors.Is(err, postgres.ErrNoLog) {
		t.Fatalf("before there is a log: %v", err)
	}
	ids := make([]string, 8)
	var replicas sync.WaitGroup
	for i := range ids {
		replicas.Go(func() {
			log := must(postgres.Open(t.Context(), url))
			defer log.Close()
			ids[i] = log.ID()
		})
	}
	replicas.Wait()
	log := postgrestest.Open(t, url)
	if got, want := strings.Join(ids, ""), strings.Repeat(log.ID(), len(ids)); got != want || got == "" {
		t.Errorf("they have made the logs %v", ids)
	}
	inSchema(t, log, "update @.log set version = 99")
	if _, err := postgres.Open(t.Context(), url); !errors.Is(err, eventlog.ErrTooNew) {
		t.Errorf("with a later release's schema: %v", err)
	}
}

// Writers race for positions, and all connections are cut again and again.
func TestAWatcherMissesNoAppendOfAnyProcess(t *testing.T) {
	url := postgrestest.URL(t)
	_, name, _ := strings.Cut(url, "schema=")
	watcher := postgrestest.Open(t, url+"&application_name="+name)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	changes, want := must(watcher.Changes(ctx)), map[string]uint64{}
	var writers sync.WaitGroup
	for w := range 4 {
		log := postgrestest.Open(t, url)
		for s := range 4 {
			session := fmt.Sprint(w, "-", s)
			want[session] = 50
			writers.Go(func() {
				for head := (eventlog.Head{}); head.Seq < 50; {
					if head = must(eventlog.Append(ctx, log, session, head, note("x"))); s == 0 && head.Seq%20 == 0 {
						inSchema(t, log, "select count(pg_terminate_backend(pid)) from pg_stat_activity where application_name = '@'")
					}
				}
			})
		}
	}
	defer writers.Wait()
	for seen := map[string]uint64{}; !maps.Equal(seen, want); {
		change, open := <-changes
		if !open || change.After != seen[change.Session] {
			t.Fatalf("after %v came %v", seen, change)
		}
		seen[change.Session] = change.Head.Seq
	}
}

func TestLeasesCostNoConnectionAndPassOnWhenTheyLapse(t *testing.T) {
	url := postgrestest.URL(t)
	first, second := postgrestest.Open(t, url+"&pool_max_conns=1"), postgrestest.Open(t, url)
	var held []context.Context
	for i := range 200 {
		lease, _, err := first.Lease(t.Context(), fmt.Sprint("s", i))
		held = append(held, must(lease, err))
	}
	if _, _, err := second.Lease(t.Context(), "s0"); !errors.Is(err, eventlog.ErrBusy) {
		t.Fatalf("a second holder: %v", err)
	}
	for taken := false; !taken; { // unless a renewal comes between the two
		inSchema(t, second, "update @.leases set until = now() where session = 's0'")
		_, _, err := second.Lease(t.Context(), "s0")
		taken = err == nil
	}
	<-held[0].Done()
	if cause := context.Cause(held[0]); !errors.Is(cause, eventlog.ErrBusy) || held[1].Err() != nil {
		t.Errorf("the lost lease says %v, and another %v", cause, held[1].Err())
	}
	must(0, first.Close())
	if left := inSchema(t, second, "select count(*) from @.leases"); left != 1 || held[1].Err() == nil {
		t.Errorf("after Close, %d leases are left, and one of its own says %v", left, held[1].Err())
	}
}

func TestDamageIsFoundAndSharedContentStoredOnce(t *testing.T) {
	start := eventlog.Event{Body: &eventlog.Started{Setup: eventlog.Setup{Prompt: strings.Repeat("Be brief. ", 500)}}}
	for statement, whole := range map[string]int{
		`update @.runs set body = overlay(body placing 'z' from length(body)) where seq = 2`: 1,
		`update @.runs set hash = '' where seq = 3`:                                          2,
		`delete from @.runs where seq = 2`:                                                   1,
		`delete from @.runs where seq = 3`:                                                   2,
		`update @.sessions set hash = sha256('')`:                                            3,
		`delete from @.blobs`:                                                                0,
	} {
		log := postgrestest.Open(t, postgrestest.URL(t))
		for _, session := range []string{"a", "b"} {
			var head eventlog.Head
			for _, e := range []eventlog.Event{start, note("two"), note("three")} {
				head = must(eventlog.Append(t.Context(), log, session, head, e))
			}
		}
		if blobs := inSchema(t, log, "select count(*) from @.blobs"); blobs != 1 {
			t.Fatalf("the prompt is stored %d times", blobs)
		}
		inSchema(t, log, statement)
		read, last := -1, error(nil)
		for _, last = range log.Read(t.Context(), "a", 0) {
			read++
		}
		if !errors.Is(last, eventlog.ErrDamaged) || read != whole {
			t.Errorf("%s: read %d events, and then %v", statement, read, last)
		}
	}
}

// The database would refuse these names, and with one of them every append that shares its commit.
func TestAnyAgentsSessionCanBeStored(t *testing.T) {
	log := postgrestest.Open(t, postgrestest.URL(t))
	var long strings.Builder
	for range 400 {
		long.WriteString(rand.Text()) // which does not compress
	}
	for session, agent := range map[string]string{"nul": "a\x00b", "long": long.String()} {
		start := eventlog.Event{Body: &eventlog.Started{Agent: agent}}
		if _, err := eventlog.Append(t.Context(), log, session, eventlog.Head{}, start); err != nil {
			t.Error(err)
		}
	}
}

func TestReadingAnExistingLogWritesNothing(t *testing.T) {
	url := postgrestest.URL(t)
	writer := postgrestest.Open(t, url)
	reader := must(postgres.Open(t.Context(), url, postgres.Existing()))
	reader.Cache().Put(t.Context(), "name", "s", []byte("value"))
	must(0, reader.Close())
	if _, err := reader.Head(t.Context(), "s"); !errors.Is(err, eventlog.ErrClosed) || writer.Cache().Get(t.Context(), "name", "s") != nil {
		t.Errorf("it has written, or is still open: %v", err)
	}
}

func TestNoErrorHasThePassword(t *testing.T) {
	const nowhere = "/no-such-folder" // a socket's folder, so that nothing is dialled
	for url, shown := range map[string]string{
		"postgres://kim:hunter2@/shop?host=" + nowhere:                  "postgres://kim@/shop?host=%2Fno-such-folder",
		"postgresql:///shop?password=hunter2&host=" + nowhere:           "postgresql:///shop?host=%2Fno-such-folder",
		"postgres://kim:hunter2@/shop?sslmode=odd&host=" + nowhere:      "postgres://kim@/shop?host=%2Fno-such-folder&sslmode=odd",
		"postgres://kim:hun%40ter2@/shop?schema=A%22&host=" + nowhere:   "postgres://kim@/shop?host=%2Fno-such-folder&schema=A%22",
		"postgres://kim:12/hunter2@db/shop":                             "postgres://...",
		"postgres://kim:12?hunter2@db/shop":                             "postgres://...",
		"postgres://kim:12#hunter2@db/shop":                             "postgres://...",
		"postgres://kim@db/shop&password=hunter2":                       "postgres://...",
		"postgres://kim@db/shop?sslmode=disable?password=hunter2":       "postgres://...",
		"postgres://kim:%hunter2@db/shop":                               "postgres://...",
		"postgres:///shop?sslpassword=hunter2&port=odd&host=" + nowhere: "postgres:///shop?host=%2Fno-such-folder&port=odd",
	} {
		if _, err := postgres.Open(t.Context(), url); err == nil || strings.Contains(err.Error(), "ter2") || postgres.Redact(url) != shown {
			t.Errorf("%s is shown as %s, and gives %v", url, postgres.Redact(url), err)
		}
	}
}
