// Package compare sets recorded sessions side by side: two sets by their outcomes and what they
// used, with [Sets], and two sessions call by call, with [Diff]. It calls no model, and does no I/O.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// These are the defaults of [Options].
const (
	DefaultPairBy = "task"
	DefaultAlpha  = 0.05
)

// Options say how two sets are paired, and what counts as a regression.
type Options struct {
	// PairBy is the label that names a session's task.
	PairBy string
	// Alpha is the highest two-sided p-value that is taken to be beyond noise.
	Alpha float64
	// MaxBroken, if set, makes more broken pairs than that a regression, noise or not.
	MaxBroken *int
}

// Validate returns the error that [Sets] would.
func (o Options) Validate() error {
	switch {
	case o.PairBy == projector.LabelOutcome:
		return eventlog.Invalid(errors.New("sessions cannot be paired by their outcome, which is what is compared"))
	case o.Alpha < 0 || o.Alpha >= 1 || math.IsNaN(o.Alpha):
		return eventlog.Invalid(fmt.Errorf("alpha must be between 0 and 1, not %v", o.Alpha))
	case o.MaxBroken != nil && *o.MaxBroken < 0:
		return eventlog.Invalid(fmt.Errorf("the limit on broken pairs must be 0 or more, not %d", *o.MaxBroken))
	}
	return nil
}

// Change is how a task's outcome went from A to B.
type Change string

// The changes. With several trials, a task is fixed if its pass rate rose, and broken if it fell.
const (
	BothPassed Change = "both_passed"
	BothFailed Change = "both_failed"
	BothMixed  Change = "both_mixed" // the same share of its trials passed
	Fixed      Change = "fixed"
	Broken     Change = "broken"
	NoOutcome  Change = "no_outcome" // on one side, or on both
)

// Trials are the sessions of one task in one set, by their ids.
type Trials struct {
	Passed  []string `json:"passed"`
	Failed  []string `json:"failed"`
	Unknown []string `json:"unknown"`

	sessions []*projector.Summary
}

// Judged counts the trials that have an outcome.
func (t *Trials) Judged() int { return len(t.Passed) + len(t.Failed) }

func (t *Trials) rate() float64 { return float64(len(t.Passed)) / float64(t.Judged()) }

func (t *Trials) add(s *projector.Summary) {
	t.sessions = append(t.sessions, s)
	switch s.Outcome() {
	case projector.Passed:
		t.Passed = append(t.Passed, s.Session)
	case projector.Failed:
		t.Failed = append(t.Failed, s.Session)
	default:
		t.Unknown = append(t.Unknown, s.Session)
	}
}

// Pair is a task that both sets have.
type Pair struct {
	Task   string `json:"task"`
	Change Change `json:"change"`
	A      Trials `json:"a"`
	B      Trials `json:"b"`
}

func changeOf(a, b *Trials) Change {
	switch {
	case a.Judged() == 0 || b.Judged() == 0:
		return NoOutcome
	case b.rate() > a.rate():
		return Fixed
	case b.rate() < a.rate():
		return Broken
	case len(a.Failed) == 0:
		return BothPassed
	case len(a.Passed) == 0:
		return BothFailed
	}
	return BothMixed
}

// Side describes one of the two sets, and the sessions in it that could not be used.
type Side struct {
	Sessions int `json:"sessions"`
	// Unlabelled are the sessions that name no task, and Unpaired the tasks that the other set lacks.
	Unlabelled []string `json:"unlabelled"`
	Unpaired   []string `json:"unpaired"`
	// NoOutcome counts the paired sessions that have no outcome.
	NoOutcome int `json:"no_outcome"`
}

// Report is how set B did against set A.
type Report struct {
	PairBy  string  `json:"pair_by"`
	Summary Summary `json:"summary"`
	Usage   Usage   `json:"usage"`
	A       Side    `json:"a"`
	B       Side    `json:"b"`
	// Shared counts the sessions that are in both sets, and so hide differences.
	Shared int    `json:"shared"`
	Pairs  []Pair `json:"pairs"`
}

// Sets pairs the sessions of a and b by task. The task is the unit: its trials make one pair, however many they are.
func Sets(a, b []projector.Summary, o Options) (*Report, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	r := &Report{PairBy: cmp.Or(o.PairBy, DefaultPairBy), Shared: shared(a, b)}
	tasksOfA, ofA := r.A.group(a, r.PairBy)
	tasksOfB, ofB := r.B.group(b, r.PairBy)
	for _, task := range tasksOfA {
		inA, inB := ofA[task], ofB[task]
		if inB == nil {
			r.A.Unpaired = append(r.A.Unpaired, task)
			r.Summary.Missing += min(len(inA.Passed), 1)
			continue
		}
		r.Pairs = append(r.Pairs, Pair{task, changeOf(inA, inB), *inA, *inB})
		r.A.NoOutcome += len(inA.Unknown)
		r.B.NoOutcome += len(inB.Unknown)
	}
	r.B.Unpaired = slices.DeleteFunc(tasksOfB, func(task string) bool { return ofA[task] != nil })
	r.Summary.Alpha, r.Summary.MaxBroken = cmp.Or(o.Alpha, DefaultAlpha), o.MaxBroken
	r.Summary.Incomplete = r.B.NoOutcome > r.A.NoOutcome || len(r.B.Unlabelled) > len(r.A.Unlabelled)
	r.Summary.sumUp(r.Pairs)
	r.Usage = usageOf(r.Pairs)
	return r, nil
}

// group sorts sessions by task. It returns the tasks in the order of their first sessions.
func (s *Side) group(sessions []projector.Summary, label string) (tasks []string, trials map[string]*Trials) {
	s.Sessions, trials = len(sessions), map[string]*Trials{}
	for i := range sessions {
		task := sessions[i].Labels[label]
		if task == "" {
			s.Unlabelled = append(s.Unlabelled, sessions[i].Session)
			continue
		}
		if trials[task] == nil {
			tasks, trials[task] = append(tasks, task), new(Trials)
		}
		trials[task].add(&sessions[i])
	}
	return tasks, trials
}

func shared(a, b []projector.Summary) (n int) {
	type identity struct {
		id      string
		head    eventlog.Head
		outcome projector.Outcome
		updated eventlog.Time // a transcript has no hash to go by
	}
	inA := map[identity]bool{}
	for _, s := range a {
		inA[identity{s.Session, s.Head, s.Outcome(), s.Updated}] = true
	}
	for _, s := range b {
		if inA[identity{s.Session, s.Head, s.Outcome(), s.Updated}] {
			n++
		}
	}
	return n
}
