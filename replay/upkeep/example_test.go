package upkeep_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// A log is backed up while it is in use. Then one customer's sessions are removed from the copy, which stays whole.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	log := must(eventlog.Open(filepath.Join(dir, "agentlog.db")))
	defer log.Close()
	scripted := runtimetest.Script(runtimetest.Say("Hello."))
	rt := must(runtime.Open(ctx, log, runtime.Agent{Name: "support", Model: scripted, Policy: policy.MustParse("default: ask")}))
	defer rt.Close()
	for _, customer := range []string{"ann", "bob"} {
		must(rt.Send(ctx, "chat-"+customer, "Hi.", runtime.Labels(map[string]string{"customer": customer})))
	}

	backup := filepath.Join(dir, "backup.db")
	fmt.Println("copied", must(upkeep.Backup(ctx, log, backup)).Sessions)

	pruning := must(upkeep.Prune(ctx, backup, upkeep.Selection{Labels: map[string]string{"customer": "bob"}}))
	fmt.Println("pruned", pruning.Families[0][0].Session)

	found, notes, err := upkeep.Verify(ctx, must(source.FindLog(backup)))
	check(err)
	fmt.Printf("%d session, %d tombstone, %d damaged, %d unreadable\n", found.Sessions, found.Pruned, found.Damaged, len(notes.Broken))
	// Output:
	// copied 2
	// pruned chat-bob
	// 1 session, 1 tombstone, 0 damaged, 0 unreadable
}
