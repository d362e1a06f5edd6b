package drift

import (
	"cmp"
	"errors"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/internal/rows"
)

func (rp *replayer) report(plan *Plan, sessions []*session) *Report {
	r := &Report{Summary: Summary{Free: rp.Free, Model: rp.Model.Name(), Samples: rp.Samples, Changes: plan.Changes, Spent: rp.asker.total()}}
	s := &r.Summary
	for _, one := range sessions {
		if len(one.comparisons) == 0 && one.gap == nil {
			s.Empty++
		} else {
			r.Sessions = append(r.Sessions, s.add(one))
		}
	}
	if rp.Baseline != nil {
		s.Baseline, s.Noise = rp.Baseline.Name(), noiseOf(sessions)
	}
	sorting.Stable(s.Kinds, func(a, b KindSummary) int { return cmp.Or(b.Writes-a.Writes, b.Steps-a.Steps) })
	sorting.Func(s.Tools, func(a, b ToolSummary) int {
		return cmp.Or(b.Writes-a.Writes, b.Differing-a.Differing, cmp.Compare(a.Tool, b.Tool))
	})
	sorting.Stable(s.Gaps, func(a, b replay.Count) int { return b.Sessions - a.Sessions })
	return r
}

func (s *Summary) add(one *session) Result {
	r := Result{ID: one.id, Source: one.source, Labels: one.labels, Turns: one.turns, Outcome: one.outcome()}
	if one.gap != nil {
		r.gap(gapOf(one.gap))
	}
	if errors.Is(one.gap, eventlog.ErrDamaged) {
		r.Damage = one.gap.Error()
	}
	var apart Summary
	steps := s
	if one.hadFailed() {
		steps = &apart
	}
	for _, p := range one.comparisons {
		steps.addComparison(p, &r)
	}
	s.addHadFailed(&apart)
	s.addControls(one)
	count(&s.Recorded, cmp.Or(one.model, "unknown"), 1)
	s.addVerdict(&r)
	return r
}

func (s *session) outcome() projector.Outcome { return projector.Summary{Labels: s.labels}.Outcome() }

func (s *session) hadFailed() bool { return s.outcome() == projector.Failed }

// addHadFailed adds the steps of a session that had failed to the totals, but not to the tables of kinds and tools.
func (s *Summary) addHadFailed(one *Summary) {
	f := &s.HadFailed
	s.Steps, f.Steps = s.Steps+one.Steps, f.Steps+one.Steps
	s.StepsDiffering, f.StepsDiffering = s.StepsDiffering+one.StepsDiffering, f.StepsDiffering+one.StepsDiffering
	s.WritesDiffering, f.WritesDiffering = s.WritesDiffering+one.WritesDiffering, f.WritesDiffering+one.WritesDiffering
	s.StepsInconclusive, f.StepsInconclusive = s.StepsInconclusive+one.StepsInconclusive, f.StepsInconclusive+one.StepsInconclusive
}

func (r *Result) gap(why string) {
	if why != "" && !slices.Contains(r.Gaps, why) {
		r.Gaps = append(r.Gaps, why)
	}
}

// unfinished has the kinds of finding after which a run's end is not known, each with the reason.
var unfinished = map[Kind]string{
	Miss:     "a run made a call for which no result is recorded",
	LeftPath: "a run left the recorded path before the user's next message",
}

func (s *Summary) addVerdict(r *Result) {
	r.Verdict = replay.Unchanged
	for _, f := range r.Findings {
		if r.gap(unfinished[f.Kind]); unfinished[f.Kind] == "" {
			r.Verdict = replay.Changed
		}
	}
	if r.Verdict == replay.Unchanged && len(r.Gaps) > 0 {
		r.Verdict = replay.Inconclusive
	}
	s.Add(r.Verdict, r.Outcome, r.Damage)
	if r.Outcome == projector.Failed && r.Verdict == replay.Unchanged {
		s.HadFailed.Unchanged++
	}
	for _, gap := range r.Gaps {
		// A run that leaves the path of a failed session is no regression, however it would have ended.
		if departed := gap == unfinished[Miss] || gap == unfinished[LeftPath]; !departed || r.Outcome != projector.Failed {
			count(&s.Gaps, gap, 1)
		}
	}
}

func (s *Summary) addComparison(p *comparison, r *Result) {
	for _, taken := range slices.Concat(p.samples[:]...) {
		r.gap(taken.gap)
	}
	s.Steps++
	answered := answeredOf(p.samples[candidate])
	if len(answered) == 0 {
		s.StepsInconclusive++
		return
	}
	for _, tool := range sorting.Distinct(p.tools) {
		s.tool(tool).Recorded++
	}
	others := answeredOf(p.samples[baseline])
	noisy, noise := majority(others)
	if noisy != nil {
		s.kind(noisy.Kind).Baseline++
		if noisy.Tool != "" {
			s.tool(noisy.Tool).Baseline++
		}
	}
	f, differing := majority(answered)
	if f == nil {
		return
	}
	f.Differing, f.Samples = differing, len(answered)
	if len(others) > 0 {
		f.BaselineDiffering = &noise
	}
	r.Findings = append(r.Findings, *f)
	s.addFinding(f)
}

func (s *Summary) addFinding(f *Finding) {
	writes := 0
	if f.Write {
		writes = 1
	}
	s.StepsDiffering, s.WritesDiffering = s.StepsDiffering+1, s.WritesDiffering+writes
	kind := s.kind(f.Kind)
	kind.Steps, kind.Writes = kind.Steps+1, kind.Writes+writes
	if f.Tool != "" {
		tool := s.tool(f.Tool)
		tool.Differing, tool.Writes = tool.Differing+1, tool.Writes+writes
	}
}

// majority counts the samples that differ. If at least half do, it also returns their commonest difference. In a tie, a
// write wins over a read.
func majority(samples []sample) (commonest *Finding, differing int) {
	times, most := map[string]int{}, 0
	for _, s := range samples {
		if s.finding == nil {
			continue
		}
		way := string(s.finding.Kind) + s.finding.Now
		differing, times[way] = differing+1, times[way]+1
		if times[way] > most || times[way] == most && s.finding.Write && !commonest.Write {
			commonest, most = s.finding, times[way]
		}
	}
	if 2*differing < len(samples) {
		return nil, differing
	}
	return commonest, differing
}

func (s *Summary) addControls(one *session) {
	for _, control := range sorting.Keys(one.removed) {
		row, fired, finished := rows.Find(&s.Controls, ControlSummary{Control: control}, func(c *ControlSummary) string { return c.Control }), 0, false
		for _, run := range one.comparisons[0].samples[candidate] {
			fired += run.fired[control]
			finished = finished || run.gap == "" && (run.finding == nil || unfinished[run.finding.Kind] == "")
		}
		row.Fired, row.Sessions = row.Fired+fired, row.Sessions+min(fired, 1)
		if one.removed[control] {
			row.Recorded++
		}
		if one.removed[control] && fired == 0 && !finished {
			row.Unfinished++
		}
	}
}

func (s *Summary) kind(kind Kind) *KindSummary {
	return rows.Find(&s.Kinds, KindSummary{Kind: kind}, func(k *KindSummary) string { return string(k.Kind) })
}

func (s *Summary) tool(tool string) *ToolSummary {
	return rows.Find(&s.Tools, ToolSummary{Tool: tool}, func(t *ToolSummary) string { return t.Tool })
}
