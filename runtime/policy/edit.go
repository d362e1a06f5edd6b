package policy

import "github.com/agentlog/agentlog/internal/controls"

// ErrNoSuchControl means that an edit names something that the policy does not have.
var ErrNoSuchControl = controls.ErrNoSuchControl

// Edit is one change to a policy. Its path is the keys joined by dots, with a rule's name standing
// for the rule: budget.turns, drift.repeat, rules.no-push.then.
type Edit = controls.Edit

// Set gives the key at path a value, written in YAML.
func Set(path, value string) (Edit, error) { return controls.Set(path, value) }

// Without removes the control or key at path.
func Without(path string) Edit { return controls.Without(path) }

// Replace puts another policy in place of the whole.
func Replace(p *Policy) Edit { return controls.Replace((*controls.Policy)(p)) }

// With returns a copy of the policy with the edits made, in order. The result is checked as a file is.
// An error is an eventlog.ErrInvalid.
func (p *Policy) With(edits ...Edit) (*Policy, error) {
	edited, err := (*controls.Policy)(p).With(edits...)
	return (*Policy)(edited), err
}
