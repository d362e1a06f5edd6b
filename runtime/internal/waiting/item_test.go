package waiting

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// The follower and the sweep each have a shortcut, and would miss an item if that were wrong. The frozen logs have every
// kind of event, so a new kind that begins a wait fails here once it is frozen.
func TestNoShortcutPassesOverAnItem(t *testing.T) {
	files, _ := filepath.Glob("../../../fixtures/frozen/v*/log.db")
	begun := map[string]bool{}
	for _, file := range files {
		log := openCopy(t, file)
		for stream, err := range log.Sessions(t.Context()) {
			if err != nil {
				t.Fatal(err)
			}
			s, waited := fold.New(stream.Session), false
			for e, err := range eventlog.Events(log.Read(t.Context(), stream.Session, 0)) {
				if err != nil || s.Apply(e) != nil {
					t.Fatalf("%s cannot be folded: %v", stream.Session, err)
				}
				items := itemsOf(s)
				if len(items) > 0 {
					begun[items[0].kind] = true
					if sum := (*projector.State)(s).Summary(); !mayHaveItems(&sum) || !waited && !mayBeginWait(e.Body) {
						t.Errorf("%s: the %s after event %d (%s) would be missed", stream.Session, items[0].kind, e.Seq, e.Body.Kind())
					}
				}
				waited = len(items) > 0
			}
		}
	}
	if !begun[KindApproval] || !begun[KindInDoubt] || !begun[KindStopped] { // Only people have paused the frozen sessions.
		t.Errorf("the logs have only %v", begun)
	}
}

func openCopy(t *testing.T, file string) eventlog.Log {
	path := filepath.Join(t.TempDir(), "log.db")
	content, err := os.ReadFile(file)
	if err == nil {
		err = os.WriteFile(path, content, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	log, err := eventlog.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	return log
}
