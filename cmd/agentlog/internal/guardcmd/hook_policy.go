package guardcmd

import (
	"fmt"
	"path/filepath"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/policyfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// enforcedPolicy returns the policy that a hook enforces, with its absolute path or its built-in name. If the file differs from
// the one that a person confirmed, an agent may have edited it. Only the edit's restrictions then apply, and notice says so.
func enforcedPolicy(name string) (ref string, p *controls.Policy, notice string, err error) {
	if ref, err = policyfile.Resolve(name, ""); err != nil {
		return "", nil, "", err
	}
	var confirmed, edited []byte
	if policyfile.IsBuiltIn(ref) {
		var text string
		text, err = policyfile.Text(ref)
		confirmed = []byte(text)
	} else if ref, err = filepath.Abs(ref); err == nil {
		confirmed, edited, err = controlfile.Confirmed(ref)
	}
	if err == nil {
		p, err = controls.Parse(confirmed)
	}
	if err != nil {
		return "", nil, "", fmt.Errorf("the policy %s: %w", ref, err)
	} else if edited == nil {
		return ref, p, "", nil
	}
	stricter, err := restrict(p, edited)
	if err != nil {
		return ref, p, fmt.Sprintf("agentlog keeps to the last confirmed version of %s, since the file is now missing or broken: %v", ref, err), nil
	}
	accept := view.CommandLine("review", []string{ref}, "--accept")
	return ref, stricter, fmt.Sprintf("%s has changed. Only what it now restricts applies until you run: %s", ref, accept), nil
}

// restrict returns a policy with those changes of an edited file that make it stricter.
func restrict(p *controls.Policy, edited []byte) (*controls.Policy, error) {
	now, err := controls.Parse(edited)
	if err != nil {
		return nil, err
	}
	text, _, err := controls.ReapplyAmendments(p.String(), []fold.Amendment{{Was: p.String(), Now: now.String(), Copied: true}})
	if err != nil {
		return nil, err
	}
	return controls.Recorded(text)
}
