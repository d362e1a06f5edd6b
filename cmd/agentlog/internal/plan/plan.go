package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime/policy"
)

// replayPlan is the backtests that the flags ask for. With none, the replay is exact.
type replayPlan struct {
	title       string
	candidates  []*replay.Candidate
	sweepKey    string
	sweepValues []string
}

func (f *replayFlags) plan() (*replayPlan, error) {
	if len(f.policy) > 1 || len(f.sweep) > 1 {
		return nil, errors.New("--policy and --sweep may each be given once")
	}
	plan := &replayPlan{title: "the sessions as recorded"}
	var base *policy.Policy
	if len(f.policy) > 0 {
		var err error
		if base, err = policy.Load(f.policy[0]); err != nil {
			return nil, err
		}
		plan.title = f.policy[0]
	}
	edits, err := policyEdits(f.without, f.set)
	if err != nil {
		return nil, err
	}
	for _, control := range f.without {
		plan.title += ", without " + control
	}
	for _, setting := range f.set {
		plan.title += ", with " + setting
	}
	if len(f.sweep) > 0 {
		return plan, plan.addSweep(base, edits, f.sweep[0])
	}
	if base == nil && len(edits) == 0 {
		return plan, nil
	}
	return plan, plan.add(base, edits)
}

func policyEdits(without, set []string) (edits []policy.Edit, err error) {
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

func (p *replayPlan) add(base *policy.Policy, edits []policy.Edit) error {
	if base == nil {
		p.candidates = append(p.candidates, replay.Edited(edits...))
		return nil
	}
	edited, err := base.With(edits...)
	p.candidates = append(p.candidates, replay.Under(edited))
	return err
}

const maxSweep = 100

func (p *replayPlan) addSweep(base *policy.Policy, edits []policy.Edit, sweep string) error {
	key, values, ok := strings.Cut(sweep, "=")
	p.sweepKey, p.sweepValues = key, splitValues(values)
	if !ok || key == "" || len(p.sweepValues) > maxSweep {
		return fmt.Errorf("--sweep: want a key and up to %d values, such as budget.turns=10,20,40", maxSweep)
	}
	for _, value := range p.sweepValues {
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
