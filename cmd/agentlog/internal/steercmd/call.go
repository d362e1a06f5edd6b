package steercmd

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/operate"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// chosenCall returns the CALL operand of approve, deny, resolve or complete. If none was given, it returns the one call
// that waits for this reason, or an error that says why there is not exactly one.
func chosenCall(s *fold.State, reason projector.WaitReason, given []string) (string, error) {
	if len(given) > 0 {
		return given[0], nil
	}
	var call string
	var named []string
	for _, p := range (*projector.State)(s).Pending() {
		if p.Reason == reason {
			call, named = p.Call, append(named, fmt.Sprintf("%s (%s)", p.Call, screen.Clip(p.Tool+" "+p.Args, 60)))
		}
	}
	waits := map[projector.WaitReason]string{
		projector.WaitApproval: "waiting for approval", projector.WaitInDoubt: "in doubt", projector.WaitCompletion: "suspended",
	}[reason]
	switch {
	case len(named) > 1:
		return "", fmt.Errorf("%d calls are %s; name one: %s", len(named), waits, strings.Join(named, ", "))
	case len(named) == 1:
		return call, nil
	case operate.PausedAsCopy(s):
		return "", fmt.Errorf("session %s has no call %s yet; it is a copy, and resume finds out which of its calls need an answer", s.Session(), waits)
	case reason == projector.WaitInDoubt && s.InFlight():
		return "", fmt.Errorf("session %s has no call in doubt yet; if its process has died, resume finds out what is", s.Session())
	}
	return "", nothingWaits{fmt.Errorf("session %s has no call %s; it is %s", s.Session(), waits, s.Status()), s.Session()}
}
