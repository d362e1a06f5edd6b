package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Request is a replay in the words that a person typed.
type Request struct {
	// Policy, if set, replaces each session's own. Name is its name in the report.
	Policy       *policy.Policy
	Name         string
	Without, Set []string
	Sweep        *string
}

// FieldError is a mistake in one part of a request. Field names both the flag and the field of the page's form.
type FieldError struct {
	Field string
	Err   error
}

func (e FieldError) Error() string { return "--" + e.Field + ": " + e.Err.Error() }
func (e FieldError) Unwrap() error { return e.Err }

// Plan is the backtests to run. With none, the replay is exact.
type Plan struct {
	Title       string
	Candidates  []*replay.Candidate
	SweepKey    string
	SweepValues []string
}

// Plan checks the request, and returns its backtests.
func (r Request) Plan() (*Plan, error) {
	p := &Plan{Title: "the sessions as recorded"}
	if r.Policy != nil {
		p.Title = r.Name
	}
	edits, err := Edits(r.Without, r.Set)
	if err != nil {
		return nil, err
	}
	for _, control := range r.Without {
		p.Title += ", without " + control
	}
	for _, setting := range r.Set {
		p.Title += ", with " + setting
	}
	if r.Sweep != nil {
		return p, p.addSweep(r.Policy, edits, *r.Sweep)
	}
	if r.Policy == nil && len(edits) == 0 {
		return p, nil
	}
	return p, p.add(r.Policy, edits)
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

// Edits parses the values of --without and --set.
func Edits(without, set []string) (edits []policy.Edit, err error) {
	for _, control := range without {
		edits = append(edits, policy.Without(control))
	}
	for _, setting := range set {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, FieldError{"set", fmt.Errorf("want KEY=VALUE, such as budget.turns=20, not %q", setting)}
		}
		edit, err := policy.Set(key, value)
		if err != nil {
			return nil, FieldError{"set", err}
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
		return FieldError{"sweep", fmt.Errorf("want a key and up to %d values, such as budget.turns=10,20,40", maxSweep)}
	}
	for _, value := range p.SweepValues {
		edit, err := policy.Set(key, value)
		if err != nil {
			return FieldError{"sweep", err}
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
