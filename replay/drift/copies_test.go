package drift_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestACopiedTurnGivesNoSecondFinding(t *testing.T) {
	dir := t.TempDir()
	for session, turns := range map[string]int{"original": 1, "resumed": 2, "untouched": 1} {
		text := ""
		for n := 1; n <= turns; n++ {
			for _, role := range []string{"user", "assistant"} {
				text += fmt.Sprintf(`{"type":%q,"sessionId":%q,"uuid":"%[1]s%[3]d","timestamp":"2026-03-0%[3]dT10:00:00Z",`+
					`"message":{"id":"m%[3]d","role":%[1]q,"content":"Hello."}}`+"\n", role, session, n)
			}
		}
		must(0, os.WriteFile(filepath.Join(dir, session+".jsonl"), []byte(text), 0o600))
	}
	busy := runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		return runtimetest.Call("pay", `{}`), nil
	})
	tools := []eventlog.ToolDef{{Name: "pay", Schema: `{"type":"object"}`}}
	for free, want := range map[bool]string{false: "[original 1 resumed 2]", true: "[original]"} {
		report, _, err := drift.Run(t.Context(), must(source.Find(t.Context(), dir)), drift.Options{Model: busy, Tools: tools, Free: free})
		must(0, err)
		var found []any
		for _, session := range report.Sessions {
			for _, f := range session.Findings {
				if found = append(found, session.ID); !free {
					found = append(found, f.Turn)
				}
			}
		}
		equal(t, "findings", fmt.Sprint(found), want)
		equal(t, "sessions with nothing of their own", report.Summary.Empty, 1)
	}
}
