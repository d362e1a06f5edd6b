package sessionview

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// SandboxWarning says that a session's commands run without a sandbox, and why. It is empty if they have one, or if the
// session has no shell.
func SandboxWarning(setup *eventlog.Setup) string {
	const effect = "Commands are not confined, so one that the policy allows has all of your rights: "
	switch setup.Sandbox() {
	case eventlog.SandboxUnavailable:
		return effect + "this system has no Landlock."
	case eventlog.SandboxOff:
		return effect + "the agent's settings turn the sandbox off."
	default:
		return ""
	}
}

// whyHeld says why a call is held. It does not name a tool's own check, since the user would find that in none of their
// files.
func whyHeld(control, message string) string {
	if control == "hooks."+string(eventlog.PointValidate) {
		return message
	}
	return strings.Trim(control+": "+message, ": ")
}

// GrantText says what an approval for the session covers.
func GrantText(grant eventlog.Grant) string {
	switch {
	case grant.Args != "":
		return fmt.Sprintf("for this session and outside the sandbox, only this exact command: %s %s", grant.Tool, grant.Args)
	case grant.Message != "":
		return fmt.Sprintf("for this session, every %s call that is held for this reason: %s", grant.Tool,
			whyHeld(grant.Control, grant.Message))
	}
	return fmt.Sprintf("for this session, every %s call that %s holds", grant.Tool, grant.Control)
}
