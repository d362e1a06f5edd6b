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
	Count int64      `json:"count"`
	Then  escalation `json:"then"`
}

func (r *repeat) Check() error {
	return cmp.Or(inRange("count", r.Count, 2, fold.MaxRecentCalls), r.Then.valid())
}

func (r *repeat) detect(in *detectorInput) string {
	if in.lacksContent() {
		return ""
	}
	streak := in.latestRan(int(r.Count) - 1)
	if len(streak) < int(r.Count)-1 || streak[0].Tool != in.call.Tool || !in.repeatsEvery(streak, 1) {
		return ""
	}
	// The earlier calls of this reply have no results yet, but they will run between the streak and this call.
	if !in.repeatsEvery(append(streak, in.pending()...), 1) {
		return ""
	}
	return "This " + in.call.Tool + " call has just been made with the same arguments, and its result has not changed."
}

// cycle catches a model that goes round several calls, and gets the same results on each lap.
type cycle struct {
	// Count is the number of laps. The call that is judged would complete the last one.
	Count   int64      `json:"count"`
	Longest *int64     `json:"longest"`
	Then    escalation `json:"then"`
}

// These are part of the rules. The longest pattern that they allow must fit in [fold.MaxTrail] calls.
const defaultLongest, maxLongest, maxLaps = 8, 20, 50

func (c *cycle) Check() error {
	return cmp.Or(inRange("count", c.Count, 2, maxLaps), inRange("longest", valueOr(c.Longest, defaultLongest), 2, maxLongest), c.Then.valid())
}

func (c *cycle) detect(in *detectorInput) string {
	if in.lacksContent() {
		return ""
	}
	longest, ahead := int(valueOr(c.Longest, defaultLongest)), in.pending()
	calls := append(in.latestRan(int(c.Count)*longest), ahead...)
	for period := 2; period <= longest && int(c.Count)*period <= len(calls); period++ {
		laps := calls[len(calls)-int(c.Count)*period:]
		lap, known := laps[len(laps)-period:], len(laps)-len(ahead)
		varies := slices.ContainsFunc(lap, func(t fold.CallRecord) bool { return t.Call != lap[0].Call })
		if known >= period && varies && in.repeatsEvery(laps, period) {
			var tools []string
			for _, t := range lap {
				tools = append(tools, t.Tool)
			}
			return fmt.Sprintf("This call ends lap %d of a cycle (%s) whose arguments and results have not changed.", c.Count, strings.Join(tools, ", "))
		}
	}
	return ""
}

// latestRan returns up to n of the latest calls since the user spoke, counting only those that ran or may still run.
func (in *detectorInput) latestRan(n int) (ran []fold.CallRecord) {
	for t := range in.latestCalls {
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

// pending returns the calls of this turn that have been allowed, and then the one that is judged. None has a result
// yet. For a call that is starting it returns only that call, since latestCalls has the others.
func (in *detectorInput) pending() (calls []fold.CallRecord) {
	for i, batch := 0, in.state.Batch(); !in.starting && i < len(batch) && batch[i].ID != in.call.ID; i++ {
		if batch[i].Ruling.Verdict.Admits() {
			calls = append(calls, fold.CallRecord{Tool: batch[i].Tool, Call: batch[i].Fingerprint()})
		}
	}
	return append(calls, fold.CallRecord{Tool: in.call.Tool, Call: in.call.Fingerprint()})
}

// repeatsEvery reports whether each call equals the one a period before it, with the same result where both have one.
func (in *detectorInput) repeatsEvery(calls []fold.CallRecord, period int) bool {
	for i, t := range slices.Backward(calls) {
		if t.Outcome == eventlog.OutcomeUnknown || in.exempt(t.Tool) {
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
