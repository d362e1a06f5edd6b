//go:build linux

package leaks_test

import (
	"errors"
	"testing"

	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/runtime/cluster"
)

func TestAPostgreSQLLog(t *testing.T) {
	url := postgrestest.URL(t)
	defer nothingOutlives(t)()
	_, err := postgres.Open(t.Context(), url, postgres.Existing())
	expectError(t, "opening a log that is not there", err)
	log := postgrestest.Open(t, url)
	useFully(t, log)
	check(log.Close())
}

func TestAWorker(t *testing.T) {
	url, tool := postgrestest.URL(t), newStall()
	defer nothingOutlives(t)()
	log := postgrestest.Open(t, url)
	worker := must(cluster.Open(t.Context(), log, tool.agent(), cluster.Config{Logger: quiet}))
	check(worker.Post(t.Context(), "s", "Begin."))
	tool.await(t)
	check(errors.Join(worker.Close(), log.Close()))
}
