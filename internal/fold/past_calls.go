package fold

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/fold/internal/digest"
	"github.com/agentlog/agentlog/internal/sorting"
)

// MaxRecentCalls is how many calls back the drift controls can look.
const MaxRecentCalls = 1000

const (
	maxWrites  = 100 // the writes that are kept of each tool
	writeRunes = 120 // the length to which a write's arguments are cut
	maxUnseen  = 100 // the descendants' calls to one tool that [State.UnseenCalls] lists
)

// pastCalls is the part that remembers the tool calls of earlier turns, for the controls that look back at them.
type pastCalls struct {
	Ran       []*Call
	Forgot    bool           // Ran lacks the earliest calls
	RanByTool map[string]int // with those of descendants
	Made      map[string]int // by tool, whether or not they ran
	Recent    []CallRecord   // since the latest user message
	Writes    map[string]Writes

	Unsure []eventlog.UnsureCall // the calls whose outcome is unknown, with those of descendants
	Risked []string              // in a child, the unsure calls of its tree that a person has chosen to repeat

	// unrecorded are the calls that belong after Recent. Most policies never read those records, so their fingerprints
	// are not taken until they are needed.
	unrecorded []*Call

	keepAll bool // see [NewKeepingCalls]
	index   any  // see [RanIndex]
}

// CallRecord is a call with its outcome, in a few bytes.
type CallRecord struct {
	Tool string
	Turn int
	// Position is the call's position in its reply, from 1.
	Position int
	Outcome  eventlog.Outcome
	// Call and Result are fingerprints. Equal calls have the same Call, and equal results the same Result.
	Call, Result uint64
}

// Write is a call that changed something, or may have. Args is the beginning of its arguments.
type Write struct {
	Turn    int
	Args    string
	Outcome eventlog.Outcome
}

// Writes is how many writes a tool has made, and the latest of them, oldest first.
type Writes struct {
	Count  int
	Latest []Write
}

// Fingerprint is the same for calls to one tool whose arguments are equal as JSON values.
func (c *Call) Fingerprint() uint64 { return digest.Call(c.Tool, c.Args) }

// Record returns the call in its compact form. Until the call has finished, that has neither an Outcome nor a Result.
func (c *Call) Record() CallRecord {
	t := CallRecord{Tool: c.Tool, Turn: c.Turn, Position: c.Position, Call: c.Fingerprint()}
	if c.Finished() {
		result := c.Result
		if len(result) == 1 {
			if text, had := clients.WithoutRunDetails(result[0].Text); had {
				result = eventlog.Text(text)
			}
		}
		t.Outcome, t.Result = c.Outcome, digest.Result(c.Outcome, result)
	}
	return t
}

// mayRepeat reports whether the call could repeat the effect of an earlier one: it has the same resource or arguments.
func (c *Call) mayRepeat(earlier eventlog.UnsureCall) bool {
	return c.Tool == earlier.Tool && (c.Resource != "" && c.Resource == earlier.Resource || sameJSON(c.Args, earlier.Args))
}

func (p *pastCalls) countMade(tool string) { put(&p.Made, tool, p.Made[tool]+1) }

// add remembers a call whose turn has ended. declared is its tool's effect, and message is the latest user message.
func (p *pastCalls) add(c *Call, declared eventlog.Effect, message uint64) {
	if c.HeardSeq == message {
		p.unrecorded = appendBounded(p.unrecorded, c, MaxRecentCalls)
	}
	if !c.Outcome.Ran() {
		return
	}
	if c.Effect != eventlog.EffectRead && declared != eventlog.EffectRead {
		writes, write := p.Writes[c.Tool], Write{c.Turn, FirstRunes(c.Args, writeRunes), c.Outcome}
		put(&p.Writes, c.Tool, Writes{writes.Count + 1, appendBounded(writes.Latest, write, maxWrites)})
	}
	p.Ran = append(p.Ran, c.finishedPart())
	put(&p.RanByTool, c.Tool, p.RanByTool[c.Tool]+1)
}

// finishedPart returns the call without what only matters while it is open. A call is large, and most have none of
// that, so those are not copied.
func (c *Call) finishedPart() *Call {
	if c.Checks == nil && c.Report == nil && c.Relayed == nil && c.Suspension == nil && c.Completion == nil {
		return c
	}
	ran := *c
	ran.Checks, ran.Report, ran.Relayed, ran.Suspension, ran.Completion = nil, nil, nil, nil, nil
	return &ran
}

// updateRecent has Recent hold the latest calls.
func (p *pastCalls) updateRecent() {
	if len(p.unrecorded) == 0 {
		return
	}
	for _, c := range last(p.unrecorded, MaxRecentCalls) {
		p.Recent = append(p.Recent, c.Record())
	}
	p.Recent, p.unrecorded = last(p.Recent, MaxRecentCalls), nil
}

func (p *pastCalls) userSpoke() { p.Recent, p.unrecorded = nil, nil }

// forgetRan drops the whole calls, once a compaction has found that no rule reads them. Their counts stay.
func (p *pastCalls) forgetRan() {
	if !p.keepAll {
		p.updateRecent()
		p.Forgot, p.Ran, p.index = p.Forgot || len(p.Ran) > 0, nil, nil
	}
}

// addReport takes in the calls of a child, in place of those in its earlier report.
func (p *pastCalls) addReport(report, earlier *eventlog.ChildReported, bounds []eventlog.Bound) {
	addCounts(&p.RanByTool, earlier.Ran, -1)
	addCounts(&p.RanByTool, report.Ran, 1)
	for _, unsure := range report.Unsure {
		if !slices.Contains(earlier.Unsure, unsure) {
			p.addUnsure(unsure)
		}
	}
	p.acceptRepeats(report.Risked, bounds)
}

func (p *pastCalls) addUnsure(u eventlog.UnsureCall) { p.Unsure = append(p.Unsure, u) }

// unsureInTree returns the session's unsure calls, and those that its ancestors have told it of.
func (p *pastCalls) unsureInTree(bounds []eventlog.Bound) []eventlog.UnsureCall {
	all := slices.Clip(p.Unsure)
	for i := range bounds {
		for _, u := range bounds[i].Unsure {
			if !slices.Contains(all, u) && !slices.Contains(p.Risked, u.Call) {
				all = append(all, u)
			}
		}
	}
	return all
}

// acceptRepeatsBy forgets every unsure call that c may repeat.
func (p *pastCalls) acceptRepeatsBy(c *Call, bounds []eventlog.Bound) {
	for _, unsure := range slices.Clone(p.unsureInTree(bounds)) {
		if c.mayRepeat(unsure) {
			p.acceptRepeats([]string{unsure.Call}, bounds)
		}
	}
}

// acceptRepeats forgets the unsure calls that a person has chosen to repeat. A child, which is a session with bounds,
// keeps their ids to tell its parent.
func (p *pastCalls) acceptRepeats(calls []string, bounds []eventlog.Bound) {
	p.Unsure = without(p.Unsure, func(u eventlog.UnsureCall) bool { return slices.Contains(calls, u.Call) })
	for _, call := range calls {
		if len(bounds) > 0 && !slices.Contains(p.Risked, call) {
			p.Risked = append(p.Risked, call)
		}
	}
}

func (p *pastCalls) fork() { p.Risked = nil }

// addCounts adds counts of calls to a sum, or with a sign of -1, subtracts them.
func addCounts(sum *map[string]int, counts []eventlog.ToolCount, sign int) {
	for _, c := range counts {
		put(sum, c.Tool, (*sum)[c.Tool]+sign*c.Calls)
	}
}

// Ran returns the calls that ran, or may have run, in earlier turns, in order. A compaction drops them unless a rule
// reads them, and whole is false from then on.
func (s *State) Ran() (calls []*Call, whole bool) { return s.past.Ran, !s.past.Forgot }

// RanIndex returns the place where the rules keep their index of [State.Ran], which begins as a zero T. The index lasts
// until those calls are dropped, and is in no snapshot, so it must hold only what can be worked out from them again.
func RanIndex[T any](s *State) *T {
	index, ok := s.past.index.(*T)
	if !ok {
		index = new(T)
		s.past.index = index
	}
	return index
}

// RecentCalls returns the latest calls since the latest user message, whether or not they ran. A compaction does not drop them.
func (s *State) RecentCalls() []CallRecord {
	s.past.updateRecent()
	return s.past.Recent
}

// Writes is each tool's writes. A compaction does not drop them.
func (s *State) Writes() map[string]Writes { return s.past.Writes }

// MadeByTool counts the model's calls of each tool, whether or not they ran.
func (s *State) MadeByTool() map[string]int { return s.past.Made }

// StartedByTool counts the calls that ran or may be running. It includes those of the turn under way, and those that
// descendants have reported.
func (s *State) StartedByTool() map[string]int {
	started := maps.Clone(s.past.RanByTool)
	for c := range s.batch.all {
		if c.Starts > 0 && c.MayHaveRun() {
			put(&started, c.Tool, started[c.Tool]+1)
		}
	}
	return started
}

// Unsure are the calls whose outcome is not known, with those of descendants.
func (s *State) Unsure() []eventlog.UnsureCall { return s.past.Unsure }

// MayRepeat returns the id of an earlier call in the session's tree whose outcome is unknown, and whose effect c might repeat.
// It returns the empty string if there is none.
func (s *State) MayRepeat(c *Call) string {
	unsure := s.past.unsureInTree(s.family.Bounds)
	if i := slices.IndexFunc(unsure, c.mayRepeat); i >= 0 {
		return unsure[i].Call
	}
	return ""
}

// UnseenCalls stands for what may have happened beyond the outcomes in [State.Ran]: each call with an unknown outcome,
// and each call of a descendant, of which only the tool is known. None of them has finished.
func (s *State) UnseenCalls() (unseen []*Call) {
	for _, unsure := range s.past.Unsure {
		unseen = append(unseen, &Call{ToolCall: eventlog.ToolCall{Tool: unsure.Tool, Args: unsure.Args}})
	}
	var below map[string]int
	for _, report := range s.family.Reports {
		addCounts(&below, report.Ran, 1)
	}
	addCounts(&below, s.ElsewhereFor(s.session.ID), 1)
	for _, count := range ToolCounts(below) {
		call := &Call{ToolCall: eventlog.ToolCall{Tool: count.Tool}}
		unseen = append(unseen, slices.Repeat([]*Call{call}, min(count.Calls, maxUnseen))...)
	}
	return unseen
}

// RanByTool counts the calls that ran, or may have run, in earlier turns, with those of descendants.
func (s *State) RanByTool() map[string]int { return s.past.RanByTool }

// ToolCounts lists the tools that have any calls, in the order of their names, so that equal counts are the same bytes.
func ToolCounts(byTool map[string]int) (counts []eventlog.ToolCount) {
	for _, tool := range sorting.Keys(byTool) {
		if byTool[tool] > 0 {
			counts = append(counts, eventlog.ToolCount{Tool: tool, Calls: byTool[tool]})
		}
	}
	return counts
}
