package controls

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/window"
)

// MaxFileSize holds thousands of rules.
const MaxFileSize = 1 << 20

// Policy is a checked and compiled policy file. It is immutable, and safe for concurrent use.
type Policy struct {
	file                         file
	text                         string
	compactor                    window.Compactor
	system                       *System
	callDetectors, turnDetectors []detector
	ancestorReader               func(string) (*Policy, error) // replaces Recorded in a backtest
	currentRetry                 bool                          // use today's rules for retries, whatever the session ran under
	currentBudgets               bool                          // likewise for budgets
	// builtInPrices and builtInWindows let the built-in table supply what a session has not recorded.
	builtInPrices, builtInWindows bool
	assumesPrices                 bool // see [Policy.AssumingPrices]
}

// Parse reads a policy in YAML or JSON. An error is an [eventlog.ErrInvalid].
func Parse(data []byte) (*Policy, error) {
	p, err := parse(data)
	return p, eventlog.Invalid(err)
}

func parse(data []byte) (*Policy, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("a policy may be at most %d MiB", MaxFileSize>>20)
	}
	root, err := parseTree(data)
	if err != nil {
		return nil, err
	}
	return compile(root)
}

func compile(root *yaml.Node) (*Policy, error) {
	p := new(Policy)
	if err := format.Decode(root, &p.file); err != nil {
		return nil, explainEmpty(err)
	}
	p.file.dropEmpty()
	text, err := json.Marshal(&p.file, json.Deterministic(true), json.OmitZeroStructFields(true))
	if err == nil && len(text) > MaxFileSize {
		err = fmt.Errorf("a policy may be at most %d MiB as JSON", MaxFileSize>>20)
	}
	if err != nil {
		return nil, err
	}
	p.text, p.compactor, p.system = string(text), p.file.compactor(), p.file.System.compile()
	p.callDetectors, p.turnDetectors = p.file.Drift.detectors()
	return p, nil
}

// String is the policy as JSON, which is how a session stores it.
func (p *Policy) String() string { return p.text }

// Names of the controls that are not rules or budgets.
const (
	ControlDefault  = "default"
	ControlRead     = "effects.read" // lets a read run when no rule matches it
	ControlApproval = "approval.timeout"
	ControlClip     = window.ControlClip
	ControlOperator = window.ControlOperator
	ControlRecall   = "memory.recall"
)

// Controls names the policy's rules, its default, its budgets and its other controls, in that order.
func (p *Policy) Controls() []string {
	var names []string
	for _, r := range p.file.Rules {
		names = append(names, r.control)
	}
	names = append(names, ControlDefault)
	for _, l := range p.file.Budget.limits {
		names = append(names, l.control)
	}
	for _, d := range slices.Concat(p.callDetectors, p.turnDetectors) {
		names = append(names, d.control)
	}
	if p.compactor.Strategy != "" {
		names = append(names, window.Control)
	}
	if c := p.file.Context; c != nil && c.Clip != nil {
		names = append(names, ControlClip)
	}
	if p.file.Memory != nil {
		names = append(names, ControlRecall)
	}
	names = slices.Concat(names, p.file.Children.controls(), p.file.System.controls())
	if p.file.Approval.Timeout != "" {
		names = append(names, ControlApproval)
	}
	if p.file.Retry != nil {
		names = append(names, controlRetry)
	}
	return names
}

// LimitsTurns reports whether any control is asked before a turn.
func (p *Policy) LimitsTurns() bool {
	f := &p.file
	return f.Budget.limitsAt(beforeTurn) || len(p.turnDetectors) > 0 || f.Context != nil || f.Memory != nil
}

// LimitsCalls reports whether any control could do other than allow a call.
func (p *Policy) LimitsCalls() bool {
	f := &p.file
	return f.Default != eventlog.VerdictAllow || len(f.Rules) > 0 || len(p.callDetectors) > 0 || f.Drift.Failures != nil || f.Drift.Stall != nil ||
		f.Budget.limitsAt(beforeCall) || f.Children != children{}
}

// AllowsByDefault reports whether a call that no rule matches may run.
func (p *Policy) AllowsByDefault() bool { return p.file.Default == eventlog.VerdictAllow }
