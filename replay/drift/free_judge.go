package drift

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// departure turns a difference between a segment's calls into a finding about the run.
func (f *freeRun) departure(kind Kind, between *Finding) *Finding {
	lacking := strings.NewReplacer(anAnswer, noCall)
	made := newFinding(kind, f.turn, between.Tool, lacking.Replace(between.Was), lacking.Replace(between.Now))
	made.Write = f.compare(f.turn, f.path.segments[f.segment].writes, f.writes, nil) != nil
	return made
}

// otherWrites returns a finding unless the run has made the segment's recorded writes, in their order.
func (f *freeRun) otherWrites() *Finding {
	recorded := f.path.segments[f.segment].writes
	if between := f.compare(f.turn, recorded, f.writes, nil); between != nil {
		return f.departure(OtherWrites, between)
	}
	if slices.EqualFunc(recorded, f.writes, func(a, b eventlog.ToolCall) bool { return f.filter.Key(a) == f.filter.Key(b) }) {
		return nil
	}
	reordered := newFinding(OtherWrites, f.turn, f.writes[0].Tool, described(recorded, noCall), described(f.writes, noCall))
	reordered.Write, reordered.Message = true, "They are in another order."
	return reordered
}

// judge compares the end of a run with that of the recording. Reaching the same end by other reads is no difference.
func (f *freeRun) judge(last runtime.Result) *Finding {
	if f.over || f.departed != nil {
		return f.departed
	}
	was, now := endOf(f.path.reason), cmp.Or(endOf(last.StopReason), string(last.Status))
	sameEnd := f.inLastSegment() && (was == now || f.path.brokeOff() && last.StopReason.ByModel())
	if other := f.otherWrites(); sameEnd || other != nil && last.StopReason.ByModel() {
		return other
	}
	ended := newFinding(OtherEnd, f.turn, "", cmp.Or(was, "no end"), now)
	if ended.Message = last.Detail; !f.inLastSegment() {
		ended.Was = "a further message"
	}
	return ended
}

// endOf names how a session ended. No check runs in a free run, so an end that a check judged, or the end of a
// transcript, counts as the model's final answer.
func endOf(reason eventlog.StopReason) string {
	if reason == eventlog.StopGoalMet || reason == eventlog.StopResult || reason == eventlog.StopTranscriptEnd || reason == eventlog.StopGoalUnmet {
		return string(eventlog.StopFinalAnswer)
	}
	return string(reason)
}
