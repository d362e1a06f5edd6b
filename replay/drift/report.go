package drift

import (
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/expect"
)

// Report is a model replay of a set of sessions.
type Report struct {
	Summary  Summary  `json:"summary"`
	Sessions []Result `json:"sessions"`
}

// Result is the replay of one session. It is changed if it has a finding, unless that is of a free run whose end is not
// known.
type Result struct {
	ID       string            `json:"id"`
	Source   string            `json:"source,omitzero"`
	Labels   map[string]string `json:"labels"`
	Outcome  projector.Outcome `json:"outcome"`
	Verdict  replay.Verdict    `json:"verdict"`
	Turns    int               `json:"turns"` // of the recording
	Findings []Finding         `json:"findings"`
	Gaps     []string          `json:"gaps,omitempty"`
	Damage   string            `json:"damage,omitzero"`
	// Expectations are those that the session broke, or on which it could not be judged.
	Expectations []expect.Result `json:"expectations,omitempty"`
}

// Summary adds the results up. In a free replay, a step is a session's whole run.
type Summary struct {
	Free     bool   `json:"free"`
	Model    string `json:"model"`
	Baseline string `json:"baseline,omitzero"`
	Samples  int    `json:"samples"`
	// Recorded counts the sessions by the model that made them.
	Recorded []replay.Count `json:"recorded_models"`

	// Totals leaves out the Empty sessions, which have no step.
	replay.Totals
	Empty int `json:"empty"`

	// A step differs if at least half of the candidate's samples do, and is inconclusive if it has none.
	Steps             int `json:"steps"`
	StepsDiffering    int `json:"steps_differing"`
	WritesDiffering   int `json:"writes_differing"`
	StepsInconclusive int `json:"steps_inconclusive"`
	// HadFailed is the part of those steps that is in sessions whose outcome is "failed".
	HadFailed HadFailed `json:"had_failed"`
	// Noise is nil without a baseline: it was not measured.
	Noise *Noise `json:"noise"`

	Kinds []KindSummary `json:"kinds"`
	Tools []ToolSummary `json:"tools"`
	// Controls are those that a free replay went without.
	Controls []ControlSummary `json:"controls"`
	Changes  []replay.Count   `json:"changes"`
	Gaps     []replay.Count   `json:"gaps"`
	Spent    Spent            `json:"spent"`
	// Expectations has a summary for each of [Options.Expectations], in their order.
	Expectations []expect.Summary `json:"expectations,omitempty"`
}

// HadFailed counts the steps of the sessions that had failed. Their recordings are nothing to keep to, so a difference
// there is no regression. [replay.Totals] counts the sessions themselves, and those that changed.
type HadFailed struct {
	// Unchanged counts the sessions that went just as they had.
	Unchanged         int `json:"unchanged"`
	Steps             int `json:"steps"`
	StepsDiffering    int `json:"steps_differing"`
	WritesDiffering   int `json:"writes_differing"`
	StepsInconclusive int `json:"steps_inconclusive"`
}

// KindSummary counts the steps that differ in one way. Baseline counts those at which the baseline does. Like
// [ToolSummary], it leaves out the sessions that had failed.
type KindSummary struct {
	Kind     Kind `json:"kind"`
	Steps    int  `json:"steps"`
	Writes   int  `json:"writes"`
	Baseline int  `json:"baseline"`
}

// ToolSummary counts the steps at which a tool was recorded, and the findings about it.
type ToolSummary struct {
	Tool      string `json:"tool"`
	Recorded  int    `json:"recorded"`
	Differing int    `json:"differing"`
	Writes    int    `json:"writes"`
	Baseline  int    `json:"baseline"`
}

// ControlSummary says whether a control is still needed.
type ControlSummary struct {
	Control string `json:"control"`
	// Fired counts the times that the control would have acted on the candidate's runs, and Sessions the sessions in
	// which it would have.
	Fired    int `json:"fired"`
	Sessions int `json:"sessions"`
	// Recorded counts the sessions in whose recording the control acted. Unfinished counts those among them whose runs
	// broke off before the control would have acted.
	Recorded   int `json:"recorded"`
	Unfinished int `json:"unfinished"`
}

// Verdict says whether the candidate has drifted in more than a share of the steps. With a baseline, the share is in
// excess of the baseline's own, and must be beyond chance. Without one, it is the measured share, noise included.
// The sessions that had failed are left out, so a set of only those is unchanged once it has been replayed in full.
func (s *Summary) Verdict(threshold float64) replay.Verdict {
	answered, steps := s.Steps-s.StepsInconclusive, s.Steps-s.HadFailed.Steps
	switch {
	case s.Noise != nil && (s.Noise.All.Beyond(threshold) || s.Noise.Writes.Beyond(threshold)):
		return replay.Changed
	case s.Noise == nil && s.Free && float64(s.Changed-s.ChangedFailed) > threshold*float64(steps):
		return replay.Changed
	case s.Noise == nil && !s.Free && float64(s.StepsDiffering-s.HadFailed.StepsDiffering) > threshold*float64(steps):
		return replay.Changed
	case answered == 0 || len(s.Gaps) > 0 || s.Noise != nil && s.Noise.All.Low == nil && steps > 0:
		return replay.Inconclusive
	}
	return replay.Unchanged
}

// Spent is what a replay took.
type Spent struct {
	// Calls counts the attempts that were made, and Reused the answers that were kept from before.
	Calls  int `json:"calls"`
	Reused int `json:"answers_reused"`
	// Unanswered counts the questions that failed or were not asked, and FirstError is what the first failure said.
	Unanswered int    `json:"unanswered"`
	FirstError string `json:"first_error,omitzero"`
	// Of the unanswered questions, NotAsked were left for a later replay, and Passing failed with a transient fault.
	NotAsked int `json:"not_asked"`
	Passing  int `json:"passing_faults"`
	// GaveUp is set if the asking stopped because a model could not be used.
	GaveUp bool `json:"gave_up"`
	// InputTokens and OutputTokens are what the models reported, and WithoutUsage counts the calls that reported
	// nothing. CostUSD includes estimates for those calls, and is nil if a price is missing.
	InputTokens  int64    `json:"input_tokens"`
	OutputTokens int64    `json:"output_tokens"`
	WithoutUsage int      `json:"calls_without_usage"`
	CostUSD      *float64 `json:"cost_usd"`
}
