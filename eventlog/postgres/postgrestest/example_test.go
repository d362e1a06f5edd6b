package postgrestest_test

import (
	"testing"

	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
)

func testOneURLIsOneLog(t *testing.T) {
	url := postgrestest.URL(t)
	first, second := postgrestest.Open(t, url), postgrestest.Open(t, url)
	other := postgrestest.Open(t, postgrestest.URL(t))
	if first.ID() != second.ID() || first.ID() == other.ID() {
		t.Errorf("the logs are %s, %s and %s", first.ID(), second.ID(), other.ID())
	}
}

// The package's functions need a test, such as this one.
func Example() { _ = testOneURLIsOneLog }
