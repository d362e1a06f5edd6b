// Package policy reads and edits policies: the rules, budgets and other controls that a session runs under.
//
// A program gets a [Policy] from [Load], [Parse] or [MustParse], and changes one with [Policy.With]. What a file does not
// say is off, so a stored policy means the same in every release. docs/policies.md describes the file.
package policy

import (
	_ "embed"
	"fmt"
	"io"
	"os"

	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/controls"
)

// Policy is a checked and compiled policy file. It is immutable, and safe for concurrent use.
type Policy controls.Policy

// ErrNoPrice means that neither a policy nor the built-in prices have a price that is needed.
var ErrNoPrice = controls.ErrNoPrice

//go:embed shipped.yaml
var shipped string

// Shipped is the text of a policy file to start from: reads run, all else asks, and turns, drift, retries and the context
// are bounded. It may change from one release to the next, and the sessions of an agent that has it then follow.
func Shipped() string { return shipped }

// Load reads a policy file. An error names the file, the line and the cause.
// It refuses a file that has changed while a workspace's command ran, until a person has accepted the change.
func Load(path string) (*Policy, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, controls.MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	if err := controlfile.Check(path); err != nil { // after the reading, so that no change can slip in between
		return nil, err
	}
	p, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Parse reads a policy in YAML or JSON. An error is an eventlog.ErrInvalid.
func Parse(data []byte) (*Policy, error) {
	p, err := controls.Parse(data)
	return (*Policy)(p), err
}

// MustParse is [Parse] for a policy written in a program. It panics on an error.
func MustParse(text string) *Policy {
	p, err := Parse([]byte(text))
	if err != nil {
		panic("policy: " + err.Error())
	}
	return p
}

// String is the policy as JSON, which is how a session stores it.
func (p *Policy) String() string { return (*controls.Policy)(p).String() }

// Controls names the policy's rules, its default, its budgets and its other controls, in that order.
func (p *Policy) Controls() []string { return (*controls.Policy)(p).Controls() }

// Names of the controls that are not rules, budgets or drift controls, as rulings and reports give them.
const (
	ControlDefault  = controls.ControlDefault
	ControlRead     = controls.ControlRead     // lets a read run when no rule matches it
	ControlChildren = controls.ControlChildren // lets a child start when no rule matches the call
	ControlApproval = controls.ControlApproval // ends a wait for approval
	ControlClip     = controls.ControlClip     // shortens a long result
	ControlOperator = controls.ControlOperator // a person asked for the change
	ControlRecall   = controls.ControlRecall   // shows the model what memory holds
)
