package memory_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/memory"
)

// A service gives the store to its agent, as [runtime.Agent.Memory]. The runtime then makes these calls.
func ExampleInLog() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	log, err := eventlog.Open(filepath.Join(dir, "agentlog.db"))
	if err != nil {
		panic(err)
	}
	defer log.Close()

	store := memory.InLog(log, "customers", memory.PerLabel("customer"))
	ann, bob := map[string]string{"customer": "ann"}, map[string]string{"customer": "bob"}
	if err := store.Remember(ctx, eventlog.Memo{ID: "1", Text: "Wants receipts by post.", Labels: ann}); err != nil {
		panic(err)
	}
	for _, labels := range []map[string]string{ann, bob} {
		memos, err := store.Recall(ctx, runtime.Query{Text: "Where do receipts go?", Limit: 3, Labels: labels})
		fmt.Println(labels["customer"], len(memos), err)
	}
	// Output:
	// ann 1 <nil>
	// bob 0 <nil>
}
