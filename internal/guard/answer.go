package guard

import (
	"errors"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/storage"
)

// Decision is what the client is to do with a call.
type Decision string

// The decisions. For any event but a call's, there is none.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// Answer is what the guard has to say about one event.
type Answer struct {
	Decision Decision
	// Reason is shown to the model with Deny, and to the user with Ask or Halt.
	Reason string
	// Halt ends the client's run, if the client lets a hook do that. It also refuses a prompt.
	Halt bool
	// ForModel and ForUser are reminders and warnings.
	ForModel, ForUser []string
}

// Failure is the answer to an event that the guard could not handle. A call is then refused. Nothing else is held up,
// since a client whose Stop hook objects sends its model back to work.
func Failure(event string, err error) Answer {
	problem := strings.TrimSuffix(err.Error(), ".") + ". " + Remedy(err)
	if event != eventCall {
		return Answer{ForUser: []string{"agentlog's guard has failed: " + problem}}
	}
	return Answer{Decision: Deny, Halt: true, Reason: "agentlog's guard has failed, so no call can run: " + problem + " " + tellUser}
}

// Remedy says what a person can do about a failure of the guard's.
func Remedy(err error) string {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return "Free some space on that disk."
	case errors.Is(err, eventlog.ErrDamaged), errors.Is(err, storage.ErrNotLog):
		return "Restore the log from a backup, or move its file aside so that a new one is made."
	}
	return "To check the guard, run: agentlog guard status. To work without it, use agentlog guard uninstall."
}

const tellUser = "Make no more calls, and tell the user this."

// withoutOrder returns a reason as the user is to read it.
func withoutOrder(reason string) string { return strings.TrimSuffix(reason, " "+tellUser) }

// OnExit returns what the hook must print as an error, since the client is exiting and would show it in no other form.
// Under -p, that is all that Claude Code shows of a hook that has ended its run.
func (a *Answer) OnExit(client, event string) string {
	if event != eventEnd || client != clients.ClaudeCode {
		return ""
	}
	return strings.Join(a.ForUser, "\n")
}

// OnTerminal returns what the hook must write to the terminal itself. Codex's exec does not say why a prompt was refused.
func (a *Answer) OnTerminal(client, event string) string {
	if event != eventPrompt || client != clients.Codex || !a.Halt {
		return ""
	}
	return withoutOrder(a.Reason)
}

// Encode returns what to print for a client, which may be nothing. The client is told of an Allow only if allows is set,
// since that skips its own checks.
func (a *Answer) Encode(client, event string, allows bool) []byte {
	type specific struct {
		Event    string   `json:"hookEventName"`
		Decision Decision `json:"permissionDecision,omitzero"`
		Reason   string   `json:"permissionDecisionReason,omitzero"`
		Context  string   `json:"additionalContext,omitzero"`
	}
	var out struct {
		Decision   string   `json:"decision,omitzero"`
		Reason     string   `json:"reason,omitzero"`
		Continue   *bool    `json:"continue,omitzero"`
		StopReason string   `json:"stopReason,omitzero"`
		Message    string   `json:"systemMessage,omitzero"`
		Specific   specific `json:"hookSpecificOutput,omitzero"`
	}
	profile, forUser := clients.Of(client), a.ForUser
	switch {
	case a.Halt && event == eventPrompt:
		out.Decision, out.Reason = "block", withoutOrder(a.Reason)
	case a.Halt && profile.HookCanHalt:
		out.Continue, out.StopReason = new(false), withoutOrder(a.Reason)
	case a.Halt:
		forUser = append(forUser, withoutOrder(a.Reason))
	}
	reason, reminders := a.Reason, strings.Join(a.ForModel, "\n\n")
	switch {
	case client != clients.Codex || reminders == "":
		out.Specific.Context = reminders
	// Codex would put a hook's context between a call and its output. Many gateways refuse every request after that.
	case a.Decision == Deny:
		reason += "\n\n" + reminders
	default:
		forUser = append(forUser, "agentlog: "+reminders)
	}
	out.Message = strings.Join(forUser, "\n")
	if a.Decision != Allow && a.Decision != "" || a.Decision == Allow && allows && profile.HookCanAsk {
		out.Specific.Decision, out.Specific.Reason = a.Decision, reason
	}
	if out.Specific != (specific{}) {
		out.Specific.Event = event
	}
	text, _ := json.Marshal(&out, loose.Lenient) // It is plain data.
	if string(text) == "{}" {
		return nil
	}
	return append(text, '\n')
}
