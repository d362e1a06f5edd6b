package source_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

func TestASummarizedTranscriptStillGivesAllItsText(t *testing.T) {
	dir := t.TempDir()
	for name, id := range map[string]string{"named.jsonl": "abc", "nameless.jsonl": ""} {
		line := `{"type":"assistant","sessionId":"` + id + `","message":{"role":"assistant","content":[{"type":"tool_use","name":"Bash","input":{"a":1}}]}}`
		if err := os.WriteFile(filepath.Join(dir, name), []byte(line), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	set, err := source.Find(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	var args []string
	_, err = source.Summaries(t.Context(), set, func(r *source.Recording, _ projector.Summary) error {
		for e, err := range r.Events(t.Context()) {
			if err != nil {
				return err
			} else if reply, ok := e.Body.(*eventlog.ModelReplied); ok {
				args = append(args, reply.Content.Calls()[0].Args)
			}
		}
		return nil
	})
	if err != nil || !slices.Equal(args, []string{`{"a":1}`, `{"a":1}`}) {
		t.Errorf("got %q and %v", args, err)
	}
}
