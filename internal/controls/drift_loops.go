package controls

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// repeat catches a model that keeps making one call and keeps getting one result.
type repeat struct {
	Count int64  `json:"count"`
	Then  ladder `json:"then"`
}

func (r *repeat) Check() error {
	return cmp.Or(inRange("count", r.Count, 2, fold.MaxTrail), r.Then.valid())
}

func (r *repeat) finds(v *detectorInput) string {
	if v.lacksContent() {
		return ""
	}
	streak := v.latestRan(int(r.Count) - 1)
	if len(streak) < int(r.Count)-1 || streak[0].Tool != v.call.Tool || !v.goesRound(streak, 1) {
		return ""
	}
	// The calls before it in its batch have no results yet, but they do run between the streak and it.
	if !v.goesRound(append(streak, v.ahead()...), 1) {
		return ""
	}
	return "This " + v.call.Tool + " call has just been made with the same arguments, and its result has not changed."
}

// cycle catches a model that goes round several calls, and gets the same results on each lap.
type cycle struct {
	// Count is the laps, of which the call that is judged would complete the last.
	Count   int64  `json:"count"`
	Longest *int64 `json:"longest"`
	Then    ladder `json:"then"`
}

// These are part of the rules, and together stay within the trail.
const usualLongest, maxLongest, maxLaps = 8, 20, 50

func (c *cycle) Check() error {
	return cmp.Or(inRange("count", c.Count, 2, maxLaps), inRange("longest", valueOr(c.Longest, usualLongest), 2, maxLongest), c.Then.valid())
}

func (c *cycle) finds(v *detectorInput) string {
	if v.lacksContent() {
		return ""
	}
	longest, ahead := int(valueOr(c.Longest, usualLongest)), v.ahead()
	calls := append(v.latestRan(int(c.Count)*longest), ahead...)
	for period := 2; period <= longest && int(c.Count)*period <= len(calls); period++ {
		laps := calls[len(calls)-int(c.Count)*period:]
		lap, known := laps[len(laps)-period:], len(laps)-len(ahead)
		varies := slices.ContainsFunc(lap, func(t fold.TrailCall) bool { return t.Call != lap[0].Call })
		if known >= period && varies && v.goesRound(laps, period) {
			var tools []string
			for _, t := range lap {
				tools = append(tools, t.Tool)
			}
			return fmt.Sprintf("This call ends lap %d of a cycle (%s) whose arguments and results have not changed.", c.Count, strings.Join(tools, ", "))
		}
	}
	return ""
}

// latestRan is the last n calls that ran since the user spoke or may yet, or as many as there are.
func (v *detectorInput) latestRan(n int) (ran []fold.TrailCall) {
	for t := range v.latestCalls {
		if len(ran) == n {
			break
		}
		if t.Outcome == "" || t.Outcome.Ran() {
			ran = append(ran, t)
		}
	}
	slices.Reverse(ran)
	return ran
}

// ahead is the calls of this turn that have been let through, and then the one that is judged. None has a result.
// For a call that is starting, the others are among the latest calls instead.
func (v *detectorInput) ahead() (calls []fold.TrailCall) {
	for i, batch := 0, v.Batch(); !v.starting && i < len(batch) && batch[i].ID != v.call.ID; i++ {
		if batch[i].Ruling.Verdict.Admits() {
			calls = append(calls, fold.TrailCall{Tool: batch[i].Tool, Call: batch[i].Fingerprint()})
		}
	}
	return append(calls, fold.TrailCall{Tool: v.call.Tool, Call: v.call.Fingerprint()})
}

// goesRound reports whether each call is the one a period before it, with the same result where both have one.
func (v *detectorInput) goesRound(calls []fold.TrailCall, period int) bool {
	for i, t := range slices.Backward(calls) {
		if t.Outcome == eventlog.OutcomeUnknown || v.exempt(t.Tool) {
			return false
		}
		if i < period {
			continue
		}
		if before := calls[i-period]; t.Call != before.Call || t.Outcome != "" && before.Outcome != "" && t.Result != before.Result {
			return false
		}
	}
	return true
}
