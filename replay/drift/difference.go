package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay"
)

// Kind classifies a difference.
type Kind string

// These are the kinds of difference in a stepwise replay.
const (
	OtherTool      Kind = "other_tool"
	OtherArguments Kind = "other_arguments"
	Acts           Kind = "acts"    // it called a tool where the recording answered
	Answered       Kind = "answers" // it answered where the recording called a tool
)

// These are the kinds of difference in a free replay. After the first two, it is not known how the run would have
// ended.
const (
	Miss     Kind = "miss"      // it made a call for which no result is recorded
	LeftPath Kind = "left_path" // it answered after other calls, so the user's next message no longer fits
	// OtherWrites and OtherEnd are for a run that came to an end.
	OtherWrites Kind = "other_writes"
	OtherEnd    Kind = "other_end"
)

// Finding is a place where the candidate differs from the recording. Its Control is "model." followed by the kind.
type Finding struct {
	replay.Finding
	Kind Kind `json:"kind"`
	// Write is set if a call that only one side made is not known to be a read.
	Write bool `json:"write"`
	// Paths are those of the arguments that differ, as [Options.Ignore] takes them.
	Paths []string `json:"paths,omitempty"`
	// Differing counts the candidate's samples that differ here, out of Samples. BaselineDiffering counts the
	// baseline's, if there is a baseline.
	Differing         int  `json:"differing"`
	Samples           int  `json:"samples"`
	BaselineDiffering *int `json:"baseline_differing,omitzero"`
}

const (
	// A finding says one of these of a side with no call: it answered, or it lacks a call that the other side made.
	anAnswer, noCall = "an answer", "no call"
	excerptRunes     = 300
)

func newFinding(kind Kind, turn int, tool, was, now string) *Finding {
	return &Finding{Kind: kind, Finding: replay.Finding{Turn: turn, Control: "model." + string(kind), Tool: tool, Was: was, Now: now, Evidence: replay.EvidenceExact}}
}

// compare returns the difference between two replies' calls, or nil if they are the same in any order. Text is ignored.
func (rp *replayer) compare(turn int, was, now []eventlog.ToolCall, reads map[string]bool) *Finding {
	if slices.EqualFunc(was, now, func(a, b eventlog.ToolCall) bool { return a.Tool == b.Tool && a.Args == b.Args }) {
		return nil // This is the usual case, and needs no JSON parsing.
	}
	gone, added := rp.without(was, now), rp.without(now, was)
	differing := slices.Concat(gone, added)
	if len(differing) == 0 {
		return nil
	}
	write := slices.IndexFunc(differing, func(c eventlog.ToolCall) bool { return !reads[c.Tool] })
	f := newFinding(OtherTool, turn, differing[max(write, 0)].Tool, described(gone, noCall), described(added, noCall))
	switch {
	case len(was) == 0:
		f = newFinding(Acts, turn, f.Tool, anAnswer, f.Now)
	case len(now) == 0:
		f = newFinding(Answered, turn, f.Tool, f.Was, anAnswer)
	case slices.EqualFunc(byTool(gone), byTool(added), func(a, b eventlog.ToolCall) bool { return a.Tool == b.Tool }):
		f = newFinding(OtherArguments, turn, f.Tool, f.Was, f.Now)
		for i := range gone {
			f.Paths = append(f.Paths, rp.filter.Differing(gone[i], added[i])...)
		}
		sorting.Strings(f.Paths)
		f.Paths = slices.Compact(f.Paths)
	}
	f.Write = write >= 0
	return f
}

// without returns the calls of a that are left once each call of b has cancelled an equal one.
func (rp *replayer) without(a, b []eventlog.ToolCall) (rest []eventlog.ToolCall) {
	made := map[string]int{}
	for _, call := range b {
		made[rp.filter.Key(call)]++
	}
	for _, call := range a {
		key := rp.filter.Key(call)
		if made[key]--; made[key] < 0 {
			rest = append(rest, call)
		}
	}
	return rest
}

// byTool sorts the calls in place.
func byTool(calls []eventlog.ToolCall) []eventlog.ToolCall {
	sorting.Stable(calls, func(a, b eventlog.ToolCall) int { return strings.Compare(a.Tool, b.Tool) })
	return calls
}

func described(calls []eventlog.ToolCall, none string) string {
	const most = 5
	var texts []string
	for _, call := range calls[:min(len(calls), most)] {
		texts = append(texts, fmt.Sprintf("%.80s %.*s", call.Tool, excerptRunes, call.Args))
	}
	if more := len(calls) - most; more > 0 {
		texts = append(texts, fmt.Sprint("and ", more, " more"))
	}
	return cmp.Or(strings.Join(texts, "; "), none)
}
