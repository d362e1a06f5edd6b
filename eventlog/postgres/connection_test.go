package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
)

// relay stands before the test's database as a firewall does, which may forget its connections and tell neither end.
type relay struct {
	url string
	// era is that of the connections that still get through.
	era atomic.Int64
	// hangUp closes every connection. Without it, the log's Close would wait for the forgotten ones.
	hangUp func()
	target atomic.Pointer[target]
}

// target is where a relay's new connections go. Those that it has got last until its context ends.
type target struct {
	context.Context
	end              context.CancelFunc
	network, address string
}

// moveTo closes the relay's connections, and has the next ones go to another server.
func (r *relay) moveTo(database string) {
	config, next := must(pgconn.ParseConfig(database)), &target{}
	next.network, next.address = pgconn.NetworkAddress(config.Host, config.Port)
	next.Context, next.end = context.WithCancel(context.Background())
	if last := r.target.Swap(next); last != nil {
		last.end()
	}
}

func startRelay(t *testing.T, database string) *relay {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	address := must(url.Parse(database))
	address.Host = listener.Addr().String()
	var running sync.WaitGroup
	r := &relay{url: address.String()}
	r.moveTo(database)
	r.hangUp = func() {
		_ = listener.Close()
		r.target.Load().end()
		running.Wait()
	}
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			target := r.target.Load()
			server, era := must(new(net.Dialer).DialContext(context.Background(), target.network, target.address)), r.era.Load()
			for to, from := range map[net.Conn]net.Conn{client: server, server: client} {
				context.AfterFunc(target, func() { _ = to.Close() })
				running.Go(func() {
					if _, _ = io.Copy(gate{to, r, era}, from); r.era.Load() == era {
						_ = to.Close()
					}
				})
			}
		}
	})
	return r
}

type gate struct {
	to    io.Writer
	relay *relay
	era   int64
}

func (g gate) Write(p []byte) (int, error) {
	if g.relay.era.Load() != g.era {
		return len(p), nil
	}
	return g.to.Write(p)
}

func TestALeaseOutlivesAConnectionThatHasGoneSilent(t *testing.T) {
	t.Parallel()
	database := postgrestest.URL(t)
	r := startRelay(t, database)
	defer r.hangUp()
	log, direct := postgrestest.Open(t, r.url), postgrestest.Open(t, database)
	held, _, err := log.Lease(t.Context(), "s")
	must(0, err)
	awaitRenewal := func() {
		const ends = "select (extract(epoch from until) * 1000)::bigint from @.leases"
		for last := inSchema(t, direct, ends); held.Err() == nil && inSchema(t, direct, ends) == last; {
			inSchema(t, direct, "select 0 from pg_sleep(0.02)")
		}
	}
	awaitRenewal()
	r.era.Add(1)
	awaitRenewal()
	if err := context.Cause(held); err != nil {
		t.Errorf("the database could be reached all along, and yet: %v", err)
	}
}

func TestACallPassesOverAnIdleConnectionThatHasGoneSilent(t *testing.T) {
	t.Parallel()
	r := startRelay(t, postgrestest.URL(t))
	defer r.hangUp()
	log := postgrestest.Open(t, r.url)
	head := must(eventlog.Append(t.Context(), log, "s", eventlog.Head{}, note("one")))
	r.era.Add(1)
	inSchema(t, postgrestest.Open(t, r.url), "select 0 from pg_sleep(1.1)") // pgx tries only a connection that has idled for a second
	if _, err := eventlog.Append(t.Context(), log, "s", head, note("two")); err != nil {
		t.Error(err)
	}
}

func TestRacesEndAsUsualWhateverTheDatabasesIsolation(t *testing.T) {
	t.Parallel()
	database := postgrestest.URL(t) + "&default_transaction_isolation=serializable"
	const racers, events = 4, 20
	var racing sync.WaitGroup
	for i := range racers {
		log := postgrestest.Open(t, database)
		racing.Go(func() {
			for head := (eventlog.Head{}); head.Seq < events; head = must(log.Head(t.Context(), "s")) {
				if _, err := eventlog.Append(t.Context(), log, "s", head, note("x")); err != nil && !errors.Is(err, eventlog.ErrConflict) {
					t.Errorf("racer %d appends: %v", i, err)
					return
				}
				if _, _, err := log.Lease(t.Context(), fmt.Sprint(head.Seq)); err != nil && !errors.Is(err, eventlog.ErrBusy) {
					t.Errorf("racer %d leases: %v", i, err)
					return
				}
			}
		})
	}
	racing.Wait()
}
