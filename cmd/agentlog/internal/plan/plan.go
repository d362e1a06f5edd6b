// Package plan makes the backtests that a policy, some edits and a sweep ask for, as flags and as the web page give them.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Asked is a replay as a person words it.
type Asked struct {
	// Policy, if set, takes the place of each session's own. Name is what to call it.
	Policy       *policy.Policy
	Name         string
	Without, Set []string
	Sweep        *string
}

// Plan is some backtests. With none, the replay is exact.
type Plan struct {
	Title       string
	Candidates  []*replay.Candidate
	SweepKey    string
	SweepValues []string
}

// Plan checks what is asked.
func (a Asked) Plan() (*Plan, error) {
	p := &Plan{Title: "the sessions as recorded"}
	if a.Policy != nil {
		p.Title = a.Name
	}
	edits, err := Edits(a.Without, a.Set)
	if err != nil {
		return nil, err
	}
	for _, control := range a.Without {
		p.Title += ", without " + control
	}
	for _, setting := range a.Set {
		p.Title += ", with " + setting
	}
	if a.Sweep != nil {
		return p, p.addSweep(a.Policy, edits, *a.Sweep)
	}
	if a.Policy == nil && len(edits) == 0 {
		return p, nil
	}
	return p, p.add(a.Policy, edits)
}

// Exact reports whether there is no backtest.
func (p *Plan) Exact() bool { return len(p.Candidates) == 0 }

// Heading names the replay.
func (p *Plan) Heading() string {
	if p.Exact() {
		return "Exact replay"
	}
	return "Backtest of " + p.Title
}

// Edits reads the controls to remove, and the settings as KEY=VALUE.
func Edits(without, set []string) (edits []policy.Edit, err error) {
	for _, control := range without {
		edits = append(edits, policy.Without(control))
	}
	for _, setting := range set {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, fmt.Errorf("--set: want KEY=VALUE, such as budget.turns=20, not %q", setting)
		}
		edit, err := policy.Set(key, value)
		if err != nil {
			return nil, fmt.Errorf("--set %w", err)
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

func (p *Plan) add(base *policy.Policy, edits []policy.Edit) error {
	if base == nil {
		p.Candidates = append(p.Candidates, replay.Edited(edits...))
		return nil
	}
	edited, err := base.With(edits...)
	p.Candidates = append(p.Candidates, replay.Under(edited))
	return err
}

const maxSweep = 100

func (p *Plan) addSweep(base *policy.Policy, edits []policy.Edit, sweep string) error {
	key, values, ok := strings.Cut(sweep, "=")
	p.SweepKey, p.SweepValues = key, splitValues(values)
	if !ok || key == "" || len(p.SweepValues) > maxSweep {
		return fmt.Errorf("--sweep: want a key and up to %d values, such as budget.turns=10,20,40", maxSweep)
	}
	for _, value := range p.SweepValues {
		edit, err := policy.Set(key, value)
		if err != nil {
			return fmt.Errorf("--sweep %w", err)
		}
		if err := p.add(base, append(slices.Clip(edits), edit)); err != nil {
			return err
		}
	}
	return nil
}

// splitValues splits at the commas outside brackets, so that a value may be a list.
func splitValues(text string) (values []string) {
	depth, from := 0, 0
	for i, r := range text + "," {
		switch {
		case strings.ContainsRune("[{(", r):
			depth++
		case strings.ContainsRune("]})", r):
			depth--
		case r == ',' && (depth == 0 || i == len(text)):
			values, from = append(values, strings.TrimSpace(text[from:i])), i+1
		}
	}
	return values
}

// Labels reads pairs of KEY=VALUE.
func Labels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("want KEY=VALUE, such as outcome=passed, not %q", pair)
		}
		if earlier, given := labels[key]; given && earlier != value {
			return nil, fmt.Errorf("%s is given two values, and a session can have only one", key)
		}
		labels[key] = value
	}
	return labels, nil
}
