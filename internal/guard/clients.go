package guard

import (
	"strings"
	"time"

	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controls"
)

// The events of the clients' hooks that the guard acts on.
const (
	eventPrompt       = "UserPromptSubmit"
	eventCall         = "PreToolUse"
	eventResult       = "PostToolUse"
	eventFailure      = "PostToolUseFailure"
	eventBatch        = "PostToolBatch"
	eventStop         = "Stop"
	eventSubagentStop = "SubagentStop"
	eventEnd          = "SessionEnd"
)

// The guard answers within Deadline, or within MaxWait more while it waits for an approval. Both end before the timeouts
// that package setup installs, at which the client would let the call run.
const (
	Deadline = 30 * time.Second
	MaxWait  = 9 * time.Minute
)

// Gap is a control of a policy that a client cannot enforce.
type Gap struct{ Control, Why string }

// Unenforced names the controls of a policy that have no effect in a client.
func Unenforced(client string, p *controls.Policy) (gaps []Gap) {
	for _, control := range p.Controls() {
		section, _, _ := strings.Cut(control, ".")
		why := ""
		switch {
		case section == "context", section == "memory":
			why = "the client manages its own context"
		case section == "retry":
			why = "the client retries by its own rules"
		case section == "children":
			why = "the client starts its own subagents; a rule on the tool that starts them can limit them"
		case section == "system" && control != controls.ControlCost:
			why = "a hook cannot queue the client's calls"
		case control == "drift.review":
			why = "a hook calls no model"
		case control == controls.ControlApproval && clients.Of(client).HookCanAsk:
			why = "the client's own prompt has no time limit"
		}
		if why != "" {
			gaps = append(gaps, Gap{control, why})
		}
	}
	return gaps
}
