//go:build linux

package leaks_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/runtime/cluster"
)

func TestAPostgreSQLLog(t *testing.T) {
	database := postgrestest.URL(t)
	defer nothingOutlives(t)()
	_, err := postgres.Open(t.Context(), database, postgres.Existing())
	expectError(t, "opening a log that is not there", err)
	log := postgrestest.Open(t, database)
	useFully(t, log)
	check(log.Close())
}

func TestAWorker(t *testing.T) {
	database, tool := postgrestest.URL(t), newStall()
	defer nothingOutlives(t)()
	log := postgrestest.Open(t, database)
	worker := must(cluster.Open(t.Context(), log, tool.agent(), cluster.Config{Logger: quiet}))
	check(worker.Post(t.Context(), "s", "Begin."))
	tool.await(t)
	check(errors.Join(worker.Close(), log.Close()))
}

// relay passes connections on to the test's database until it is cut, which to the client is a server that has crashed.
func relay(t *testing.T, database string) (relayed string, cut func()) {
	address, config := must(url.Parse(database)), must(pgconn.ParseConfig(database))
	network, target := pgconn.NetworkAddress(config.Host, config.Port)
	life, end := context.WithCancel(t.Context())
	listener := must(new(net.ListenConfig).Listen(life, "tcp", "127.0.0.1:0"))
	var copying sync.WaitGroup
	pass := func(to, from net.Conn) {
		defer to.Close()
		defer context.AfterFunc(life, func() { _ = from.Close() })()
		_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from}) // Go would splice two connections, and keep the pipes
	}
	copying.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server := must(new(net.Dialer).DialContext(t.Context(), network, target))
			copying.Go(func() { pass(server, client) })
			copying.Go(func() { pass(client, server) })
		}
	})
	address.Host = listener.Addr().String()
	return address.String(), func() {
		check(listener.Close())
		end()
		copying.Wait()
	}
}

func TestAPostgreSQLLogWhoseDatabaseIsAway(t *testing.T) {
	database := postgrestest.URL(t)
	defer nothingOutlives(t)()
	relayed, cut := relay(t, database)
	log := postgrestest.Open(t, relayed)
	useFully(t, log)
	cut()
	check(log.Close())
}
