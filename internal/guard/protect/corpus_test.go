//go:build unix

package protect_test

import (
	"os"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/guard/protect"
	"github.com/agentlog/agentlog/replay/source"
)

func TestNoCallOfThePublicSessionsIsHeld(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("AGENTLOG_SHARED does not name the folder of public transcripts")
	}
	m, calls := newMachine(t), 0
	for _, client := range []string{clients.ClaudeCode, clients.Codex} {
		set, err := source.Find(t.Context(), shared+"/corpus/"+client)
		check(err)
		_, err = source.Each(t.Context(), set, func(r *source.Recording) error {
			for event, err := range r.Events(t.Context()) {
				check(err)
				reply, ok := event.Body.(*eventlog.ModelReplied)
				for i := 0; ok && i < len(reply.Content); i++ {
					if call := reply.Content[i].Call; call != nil {
						calls++
						if why := m.guard.Check(protect.Call{Client: client, Tool: call.Tool, Args: call.Args, Folder: m.project}); why != "" {
							t.Errorf("%s %.300s: %s", call.Tool, call.Args, why)
						}
					}
				}
			}
			return nil
		})
		check(err)
	}
	if calls < 900 {
		t.Errorf("only %d calls were tried", calls)
	}
}
