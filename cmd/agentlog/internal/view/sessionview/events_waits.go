package sessionview

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
)

// waitEvent words the suspension of a call, and its completion.
func (t *pageWriter) waitEvent(step *timeline.Step) {
	call := step.NamedCall()
	switch b := step.Body.(type) {
	case *eventlog.CallSuspended:
		label, text := "waits", view.WithDetail("for a result from outside", b.Note)
		if b.Question {
			label, text = "asks", b.Note
		}
		if len(b.Choices) > 0 {
			text += " (" + strings.Join(b.Choices, " / ") + ")"
		}
		if b.Within > 0 {
			text += fmt.Sprintf(" (for up to %v)", b.Within.Duration())
		}
		t.entry(screen.Caution, label+t.callNumber(call), text)
	case *eventlog.CallCompleted:
		did := "completed"
		if b.Late {
			did = b.Call + " completed too late"
		}
		if b.By != "" {
			did += " by " + b.By
		}
		t.entry(screen.Caution, "outside"+t.callNumber(call), view.WithDetail(did, b.Why))
		t.result(call, b.Outcome, b.Content)
	}
}
