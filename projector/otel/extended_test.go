package otel_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector/otel"
)

func TestTheLaterPartsOfAGuardedReplyAreSent(t *testing.T) {
	call := func(args string) eventlog.Content {
		return eventlog.Content{{Call: &eventlog.ToolCall{Tool: "Bash", Args: args}}}
	}
	events := written(
		&eventlog.Started{Origin: &eventlog.Origin{Format: "claude-code", Guarded: true}},
		&eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 1},
		&eventlog.ModelReplied{Request: 1, Content: call(`{"command":"first"}`)}, &eventlog.ReplyCommitted{Calls: []string{"a"}},
		&eventlog.ReplyExtended{More: eventlog.ModelReplied{Request: 1, Content: call(`{"command":"second"}`)}, Calls: []string{"b"}},
		&eventlog.ReplyExtended{More: eventlog.ModelReplied{Request: 1, Content: eventlog.Text("Late words.")}},
		&eventlog.CallClosed{Call: "a", Outcome: eventlog.OutcomeNotRun}, &eventlog.CallClosed{Call: "b", Outcome: eventlog.OutcomeNotRun},
		&eventlog.TurnEnded{}, &eventlog.Ended{Reason: eventlog.StopTranscriptEnd},
	)
	for _, content := range []bool{true, false} {
		s := newSink(otel.Config{Content: content})
		must(s.Export(t.Context(), "s1", each(events)))
		sent := strings.Join(s.dump(), "")
		same(t, "spans of calls", strings.Count(sent, "execute_tool Bash"), 2)
		for _, text := range []string{"second", "Late words."} {
			same(t, text, strings.Contains(sent, text), content)
		}
	}
}
