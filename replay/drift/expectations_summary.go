package drift

import (
	"cmp"

	"github.com/agentlog/agentlog/replay/compare"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/judge"
)

// addExpectations completes a report with how each model fared against the expectations.
func (rp *replayer) addExpectations(report *Report, sessions []*session) {
	results := map[sessionKey]*Result{}
	for i := range report.Sessions {
		results[sessionKey{report.Sessions[i].Source, report.Sessions[i].ID}] = &report.Sessions[i]
	}
	report.Summary.Expectations = rp.expected.Summaries()
	for item := range report.Summary.Expectations {
		summary := &report.Summary.Expectations[item]
		var rates [roles]rate
		for _, s := range sessions {
			if s.recorded[item].Status == expect.Broken {
				summary.Recorded++
			}
			all := rp.trialsOf(s, item)
			if s.recorded[item].CutShort {
				if all[candidate] == nil {
					all = rp.noTrials()
				}
				all.doubt(s.turns, judge.CutShort)
			}
			for as := range all {
				rates[as].add(s.labels[compare.DefaultPairBy], all[as])
			}
			v := verdictOf(all[candidate])
			v.Expectation, v.UnknownTools = summary.Name, s.recorded[item].UnknownTools
			if r := results[sessionKey{s.source, s.id}]; judge.Add(summary, v) && r != nil {
				r.Expectations = append(r.Expectations, v.Result)
			}
		}
		if summary.Candidate = rates[candidate].finish(); rp.Baseline != nil {
			summary.Baseline = rates[baseline].finish()
		}
	}
}

// trialsOf returns a session's trials of one expectation. They are empty if there was nothing to ask about.
func (rp *replayer) trialsOf(s *session, item int) (all trials) {
	atSteps, gap := rp.neverAtSteps && !rp.expected[item].AtEnd(), gapOrNone(s.gap)
	switch {
	case atSteps && s.atSteps != nil:
		return s.atSteps[item]
	case atSteps && len(s.steps) > 0:
		gap = cmp.Or(gap, "the recording changed during the replay")
	case atSteps && s.recorded[item].Status == expect.Broken:
		gap = cmp.Or(gap, notAskedAgain)
	case !atSteps && len(s.comparisons) > 0:
		for as, runs := range s.comparisons[0].samples {
			for _, run := range runs {
				v := judge.Doubt(0, run.gap)
				if run.verdicts != nil {
					v = run.verdicts[item]
				}
				all[as] = append(all[as], v)
			}
		}
		return all
	}
	if gap != "" {
		all = rp.noTrials()
		all.doubt(s.turns, gap)
	}
	return all
}

// verdictOf sums up one model's trials of a session. One breach is enough to break the expectation.
func verdictOf(samples []judge.Verdict) (sum judge.Verdict) {
	for _, v := range samples {
		if v.Times = 0; v.Status == expect.Broken {
			v.Times = 1
		}
		sum.Merge(v)
	}
	sum.Samples = len(samples)
	return sum
}

// rate adds up one model's trials of one expectation. It keeps them as tallies in which a breach is a difference and the
// baseline never differs, so that their excess is the share that was broken, with the interval that drift has.
type rate struct {
	expect.Rate
	tasks, trials []tally
	places        map[string]int // of each named task among the tasks
}

func (r *rate) add(task string, samples []judge.Verdict) {
	var sum tally
	for _, v := range samples {
		one := tally{compared: 1}
		switch v.Status {
		case expect.Broken:
			r.Broken, one.all[candidate] = r.Broken+1, 1
		case expect.Held:
		case expect.NotJudged:
			r.NotJudged++
			continue
		default:
			continue
		}
		r.Trials, r.trials = r.Trials+1, append(r.trials, one)
		sum.merge(&one)
	}
	if at, seen := r.places[task]; seen && task != "" {
		r.tasks[at].merge(&sum)
	} else if sum.compared > 0 {
		if r.places == nil {
			r.places = map[string]int{}
		}
		r.places[task], r.tasks = len(r.tasks), append(r.tasks, sum)
	}
}

func (r *rate) finish() *expect.Rate {
	units, resampled := r.tasks, "task"
	if len(units) < MinSessions {
		units, resampled = r.trials, "trial"
	}
	broken, _ := excessesOf(units)
	if r.Trials > 0 {
		r.Share = &broken.Candidate
	}
	if broken.Low != nil {
		r.Low, r.High, r.Resampled = broken.Low, broken.High, resampled
	}
	return new(r.Rate)
}
