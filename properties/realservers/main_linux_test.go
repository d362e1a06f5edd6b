package realservers

import (
	"os"
	"testing"

	"github.com/agentlog/agentlog/properties/internal/isolate"
)

var (
	llamaProgram  = os.Getenv("AGENTLOG_TEST_LLAMA_CPP")
	ollamaProgram = os.Getenv("AGENTLOG_TEST_OLLAMA")
	weights       = os.Getenv("AGENTLOG_TEST_GGUF")
	named         = llamaProgram != "" && ollamaProgram != "" && weights != ""
	binary        = isolate.Built("agentlog")
)

func TestMain(m *testing.M) {
	if !named {
		os.Exit(m.Run())
	}
	isolate.Main(m.Run, isolate.Config{
		Variables: []string{"AGENTLOG_TEST_LLAMA_CPP", "AGENTLOG_TEST_OLLAMA", "AGENTLOG_TEST_GGUF"},
		Programs:  []string{"../../cmd/agentlog", "../realclients/testdata/goopenai"},
	})
}

func needServers(t *testing.T) {
	t.Helper()
	if !named {
		t.Skip("AGENTLOG_TEST_LLAMA_CPP, AGENTLOG_TEST_OLLAMA and AGENTLOG_TEST_GGUF do not name the servers and their model")
	}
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
