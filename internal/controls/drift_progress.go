package controls

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

// failures catches a model whose calls keep failing or being refused by a control.
type failures struct {
	Count int64      `json:"count"`
	Then  escalation `json:"then"`
}

func (f *failures) Check() error {
	return cmp.Or(inRange("count", f.Count, 1, fold.MaxRecentCalls), f.Then.valid())
}

// detect starts counting again after each hit. A call that a person refused is not a failure, nor is an unfinished one.
func (f *failures) detect(in *detectorInput) string {
	var failed int64
	for t := range in.latestCalls {
		if t.Turn < in.since || t.Turn == in.since && in.sinceCall == "" {
			break
		}
		if !in.exempt(t.Tool) {
			if t.Outcome == "" || t.Outcome == eventlog.OutcomeOK || t.Outcome == eventlog.OutcomeRefused {
				break
			}
			failed++
		}
		if t.Turn == in.since && in.sinceCall == idgen.Call(in.state.Session(), t.Turn, t.Position) {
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
	Turns int64      `json:"turns"`
	Then  escalation `json:"then"`
}

const maxStall = 200

func (s *stall) Check() error { return cmp.Or(inRange("turns", s.Turns, 1, maxStall), s.Then.valid()) }

// detect starts counting again after each hit.
func (s *stall) detect(in *detectorInput) string {
	if in.lacksContent() {
		return ""
	}
	counts, recent := in.state.Counts(), in.state.RecentCalls()
	from := counts.Turns - int(s.Turns)
	if from < in.since || counts.TurnsSinceMessage < int(s.Turns) {
		return ""
	}
	for i := len(recent) - 1; i >= 0 && recent[i].Turn > from; i-- {
		if in.exempt(recent[i].Tool) || in.isProgress(recent[i], recent[:i]) {
			return ""
		}
	}
	return fmt.Sprintf("Your last %s brought nothing new: every result had been seen before.", phrase.Count(s.Turns, "turns"))
}

// isProgress reports whether a call brought a new result, or made a new write, whatever its tool answered.
func (in *detectorInput) isProgress(t fold.CallRecord, earlier []fold.CallRecord) bool {
	def, _ := in.state.Tool(t.Tool)
	changes := t.Outcome == eventlog.OutcomeOK && (def.Builtin != "" || in.policy.Effect(in.state, t.Tool) != eventlog.EffectRead)
	for _, e := range slices.Backward(earlier) {
		if e.Result == t.Result && e.Tool == t.Tool && (!changes || e.Call == t.Call) {
			return false
		}
	}
	return true
}
