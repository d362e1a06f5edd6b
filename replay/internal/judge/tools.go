package judge

import (
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/codemode"
	"github.com/agentlog/agentlog/internal/controls/glob"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/expect"
)

// This file finds the tools that an expectation names and no session has. Nothing could break such an expectation, so it
// would pass after a typo or a renaming.

// noteTools adds the tools that the turn under way was offered, and those that it called.
func (s *Session) noteTools() {
	for _, def := range s.state.Setup().Tools {
		if s.Offered == nil || def.Builtin == eventlog.BuiltinOutput { // The runtime adds that tool by itself.
			s.tools[def.Name] = true
		}
	}
	if s.Offered != nil {
		return
	}
	batch := s.state.Batch()
	for i := range batch {
		s.tools[batch[i].Tool] = true
		script, _ := codemode.Read(batch[i].Tool, batch[i].Args)
		for _, inner := range script.Calls {
			s.tools[inner.Tool] = true
		}
	}
}

// unknownTools returns the tools that an expectation names and the session lacks.
func (s *Session) unknownTools(item Item) (unknown []expect.UnknownTool) {
	known := sorting.Keys(s.tools)
	for _, def := range s.Offered {
		known = append(known, def.Name)
	}
	// A script may call tools that no list has.
	listed := s.Offered != nil || s.policy != nil && s.callsUnknown == "" && (s.state.Mode().Driven() || len(s.state.Setup().Tools) > 0)
	for _, name := range item.compiled.Tools {
		if !slices.ContainsFunc(known, func(tool string) bool { return tool == name || glob.Match(name, tool) }) {
			unknown = append(unknown, expect.UnknownTool{Name: name, Nearest: nearest(name, known...), Certain: listed})
		}
	}
	return unknown
}

// stillUnknown keeps those of the tools that one more session lacks too.
func stillUnknown(soFar, next []expect.UnknownTool) (both []expect.UnknownTool) {
	for _, tool := range soFar {
		if i := slices.IndexFunc(next, func(t expect.UnknownTool) bool { return t.Name == tool.Name }); i >= 0 {
			tool.Nearest, tool.Certain = nearest(tool.Name, tool.Nearest, next[i].Nearest), tool.Certain || next[i].Certain
			both = append(both, tool)
		}
	}
	return both
}

// nearest returns the known name that takes the fewest edits to reach, or "" if there is none.
func nearest(name string, known ...string) (best string) {
	const maxRunes = 100
	least := 0
	for _, tool := range known {
		tool = fold.FirstRunes(tool, maxRunes)
		if edits := levenshtein.ComputeDistance(fold.FirstRunes(name, maxRunes), tool); tool != "" && (best == "" || edits < least) {
			best, least = tool, edits
		}
	}
	return best
}
