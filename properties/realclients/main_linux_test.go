package realclients

import (
	"os"
	"testing"

	"github.com/agentlog/agentlog/properties/internal/isolate"
)

const (
	nodeVariable   = "AGENTLOG_TEST_NODE_CLIENTS"
	pythonVariable = "AGENTLOG_TEST_PYTHON_CLIENTS"
)

var (
	nodeClients   = os.Getenv(nodeVariable)
	pythonClients = os.Getenv(pythonVariable)
	named         = nodeClients != "" && pythonClients != ""
	agentlog      = isolate.Built("agentlog")
)

func TestMain(m *testing.M) {
	if !named {
		os.Exit(m.Run())
	}
	isolate.Main(m.Run, isolate.Config{
		Variables: []string{nodeVariable, pythonVariable},
		Programs:  []string{"../../cmd/agentlog", "./testdata/goanthropic", "./testdata/goopenai"},
	})
}

// needClients begins each test. It skips the test if the programs are not installed, and otherwise runs it in parallel.
func needClients(t *testing.T) {
	t.Helper()
	if !named {
		t.Skip(nodeVariable + " and " + pythonVariable + " do not name the installed clients")
	}
	t.Parallel()
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
