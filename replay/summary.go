package replay

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/rows"
)

// Totals counts the sessions of a replay by their verdicts and their outcomes.
type Totals struct {
	Sessions     int `json:"sessions"`
	Unchanged    int `json:"unchanged"`
	Changed      int `json:"changed"`
	Inconclusive int `json:"inconclusive"`
	Damaged      int `json:"damaged"`
	// Passed and Failed count every session with that outcome: the base rates for the two that follow.
	Passed        int `json:"passed"`
	Failed        int `json:"failed"`
	ChangedPassed int `json:"changed_passed"`
	ChangedFailed int `json:"changed_failed"`
}

// Add counts one session. damage is its [Result.Damage], which is mostly empty.
func (t *Totals) Add(verdict Verdict, outcome projector.Outcome, damage string) {
	t.Sessions++
	countOutcome(outcome, &t.Passed, &t.Failed)
	switch verdict {
	case Changed:
		t.Changed++
		countOutcome(outcome, &t.ChangedPassed, &t.ChangedFailed)
	case Inconclusive:
		t.Inconclusive++
	default:
		t.Unchanged++
	}
	if damage != "" {
		t.Damaged++
	}
}

// Summary adds up the results of a replay.
type Summary struct {
	Totals
	// Evaluated counts the gates that a backtest judged, or the decisions that an exact replay compared.
	Evaluated int `json:"evaluated"`
	// Controls includes the controls that never fired.
	Controls []ControlSummary `json:"controls"`
	Stops    []StopSummary    `json:"stops"`
	// Gaps say why sessions could not be evaluated in full.
	Gaps []Count `json:"gaps"`
	// RefusedAllowed counts the calls that were refused in a transcript, and that the policy alone would let run.
	RefusedAllowed int `json:"refused_allowed"`
	// Expectations has a summary for each of [Options.Expectations], in their order.
	Expectations []expect.Summary `json:"expectations,omitempty"`
}

// Hits counts findings, and the sessions that have them.
type Hits struct {
	Fired    int `json:"fired"`
	Sessions int `json:"sessions"`
	Passed   int `json:"passed"`
	Failed   int `json:"failed"`

	lastSession int
}

// ControlSummary is what one control changed.
type ControlSummary struct {
	Control string `json:"control"`
	// Removed is set for a control that only the recordings had.
	Removed bool `json:"removed"`
	Hits
	// Exact counts the findings that are not shadows.
	Exact int `json:"exact"`
	// Undecided counts those that come of a condition that could not be evaluated.
	Undecided int `json:"undecided"`
	// Matched counts the gates at which it ruled, also where the recording had ruled the same.
	Matched int `json:"matched"`
	// Now lists the new verdicts of the control's findings.
	Now   []string      `json:"now"`
	Tools []ToolSummary `json:"tools"`
}

// ToolSummary is what one control changed for one tool.
type ToolSummary struct {
	Tool string `json:"tool"`
	Hits
}

// StopSummary is what new stops would have cut from the sessions with one outcome.
type StopSummary struct {
	Outcome  projector.Outcome `json:"outcome"`
	Sessions int               `json:"sessions"`
	Remainder
}

// Count is a remark, and the number of sessions that it is true of.
type Count struct {
	What     string `json:"what"`
	Sessions int    `json:"sessions"`
}

// Cut is what new stops would have cut from all the sessions together.
func (s *Summary) Cut() Remainder {
	cut := noRemainder()
	for _, stop := range s.Stops {
		cut.add(stop.Remainder)
	}
	return *cut
}

func (s *Summary) add(r *Result) {
	s.Add(r.Verdict, r.Outcome, r.Damage)
	s.Evaluated += r.evaluated
	s.RefusedAllowed += r.refusedAllowed
	for _, gap := range r.Gaps {
		rows.Find(&s.Gaps, Count{What: gap}, func(c *Count) string { return c.What }).Sessions++
	}
	for _, control := range r.controls {
		c := s.control(control)
		c.Removed, c.Matched = false, c.Matched+r.matched[control]
	}
	s.addFindings(r)
}

func (s *Summary) addFindings(r *Result) {
	var stop *StopSummary
	for i := range r.Findings {
		f := &r.Findings[i]
		known := len(s.Controls)
		c := s.control(f.Control)
		c.Removed = c.Removed || len(s.Controls) > known && r.controls != nil
		c.hit(s.Sessions, r.Outcome)
		if f.Evidence == EvidenceExact {
			c.Exact++
		}
		if f.Undecided {
			c.Undecided++
		}
		if !slices.Contains(c.Now, f.Now) {
			c.Now = append(c.Now, f.Now)
		}
		if f.Tool != "" {
			rows.Find(&c.Tools, ToolSummary{Tool: f.Tool}, func(t *ToolSummary) string { return t.Tool }).hit(s.Sessions, r.Outcome)
		}
		if f.After != nil && stop == nil {
			stop = rows.Find(&s.Stops, StopSummary{Outcome: r.Outcome, Remainder: *noRemainder()}, func(t *StopSummary) string { return string(t.Outcome) })
			stop.Sessions++
		}
		if f.After != nil {
			stop.add(*f.After)
		}
	}
}

func (s *Summary) control(name string) *ControlSummary {
	return rows.Find(&s.Controls, ControlSummary{Control: name}, func(c *ControlSummary) string { return c.Control })
}

func (h *Hits) hit(session int, outcome projector.Outcome) {
	h.Fired++
	if h.lastSession != session {
		h.lastSession = session
		h.Sessions++
		countOutcome(outcome, &h.Passed, &h.Failed)
	}
}

func countOutcome(outcome projector.Outcome, passed, failed *int) {
	switch outcome {
	case projector.Passed:
		*passed++
	case projector.Failed:
		*failed++
	}
}

func (s *Summary) sort() {
	for i := range s.Controls {
		sorting.Func(s.Controls[i].Tools, func(a, b ToolSummary) int { return cmp.Or(b.Fired-a.Fired, cmp.Compare(a.Tool, b.Tool)) })
	}
	order := []projector.Outcome{projector.Passed, projector.Failed, projector.Unknown}
	sorting.Func(s.Stops, func(a, b StopSummary) int { return slices.Index(order, a.Outcome) - slices.Index(order, b.Outcome) })
	sorting.Stable(s.Gaps, func(a, b Count) int { return b.Sessions - a.Sessions })
}
