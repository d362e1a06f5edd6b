package controls

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/fold"
)

// failures catches a model whose calls keep failing, or keep being kept from running.
type failures struct {
	Count int64  `json:"count"`
	Then  ladder `json:"then"`
}

func (f *failures) Check() error {
	return cmp.Or(inRange("count", f.Count, 1, fold.MaxTrail), f.Then.valid())
}

// finds counts anew after each hit. A person's refusal is no failure of the model's, and nor is a call that has yet to finish.
func (f *failures) finds(v *detectorInput) string {
	var failed int64
	for t := range v.latestCalls {
		if t.Turn < v.since || t.Turn == v.since && v.sinceCall == "" {
			break
		}
		if !v.exempt(t.Tool) {
			if t.Outcome == "" || t.Outcome == eventlog.OutcomeOK || t.Outcome == eventlog.OutcomeRefused {
				break
			}
			failed++
		}
		if t.Turn == v.since && v.sinceCall == eventlog.CallID(v.Session(), t.Turn, t.Place) {
			break
		}
	}
	if failed < f.Count {
		return ""
	}
	return fmt.Sprintf("Your last %s failed or did not run.", phrase.Count(failed, "calls"))
}

// stall catches a model that goes on for turns without learning or changing anything.
type stall struct {
	Turns int64  `json:"turns"`
	Then  ladder `json:"then"`
}

const maxStall = 200

func (s *stall) Check() error { return cmp.Or(inRange("turns", s.Turns, 1, maxStall), s.Then.valid()) }

// finds counts anew after each hit.
func (s *stall) finds(v *detectorInput) string {
	if v.lacksContent() {
		return ""
	}
	counts, trail := v.Counts(), v.Trail()
	from := counts.Turns - int(s.Turns)
	if from < v.since || counts.TurnsSinceMessage < int(s.Turns) {
		return ""
	}
	for i := len(trail) - 1; i >= 0 && trail[i].Turn > from; i-- {
		if v.exempt(trail[i].Tool) || v.isNews(trail[i], trail[:i]) {
			return ""
		}
	}
	return fmt.Sprintf("Your last %s brought nothing new: every result had been seen before.", phrase.Count(s.Turns, "turns"))
}

// isNews is true of a result that has not been seen, and of a write that has not been made, whatever its tool answers.
func (v *detectorInput) isNews(t fold.TrailCall, earlier []fold.TrailCall) bool {
	def, _ := v.Tool(t.Tool)
	changes := t.Outcome == eventlog.OutcomeOK && (def.Builtin != "" || v.policy.Effect(v.State, t.Tool) != eventlog.EffectRead)
	for _, e := range slices.Backward(earlier) {
		if e.Result == t.Result && e.Tool == t.Tool && (!changes || e.Call == t.Call) {
			return false
		}
	}
	return true
}
