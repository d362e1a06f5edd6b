package fold

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// maxConcurrent is part of the rules: changing it changes what the runtime decides.
const maxConcurrent = 8

// Next is the calls whose turn it is to start: those that are allowed, and those that lack only an approval.
//
// Calls keep their order: one starts when those before it are closed, unless it and they are all declared
// concurrent and share no resource. None starts beside an interrupted call, which may still be running somewhere.
// A deferred call starts only when no other is running, and those after it wait until it has.
func (s *State) Next() (next []*Call) {
	if s.anyCall(StageInterrupted, StageInDoubt) {
		return nil
	}
	free, first, inUse := maxConcurrent, true, resources{}
	for i := range s.f.Batch {
		if call := &s.f.Batch[i]; call.Stage == StageRunning || call.Stage == StageSuspended { // it may come after one whose arguments have since been edited
			free--
			inUse.take(call, call.Effect)
		}
	}
	for i := 0; i < len(s.f.Batch) && free > 0; i++ {
		call := &s.f.Batch[i]
		if call.Stage == StageClosed {
			continue
		}
		if call.Deferred && call.Stage == StageAllowed && (!first || s.anyCall(StageRunning, StageSuspended)) {
			break
		}
		def, _ := s.Tool(call.Tool)
		if (call.Stage == StageAllowed || call.Stage == StageHeld) && (first || def.Concurrent) && !inUse.clashes(call, def.Effect) {
			next = append(next, call)
			if call.Stage == StageAllowed {
				free--
			}
		}
		if !def.Concurrent {
			break
		}
		first = false
		inUse.take(call, def.Effect)
	}
	return next
}

// resources are those that some calls work on, and whether any of them writes to each.
type resources map[string]bool

func (r resources) take(call *Call, effect eventlog.Effect) {
	if call.Resource != "" {
		r[call.Resource] = r[call.Resource] || effect != eventlog.EffectRead
	}
}

func (r resources) clashes(call *Call, effect eventlog.Effect) bool {
	written, shared := r[call.Resource]
	return shared && (written || effect != eventlog.EffectRead)
}

// resourceOf is the value of the argument that the tool declares as its resource. Calls that lack it all share one.
func (s *State) resourceOf(call *eventlog.ToolCall) string {
	def, _ := s.Tool(call.Tool)
	if def.Resource == "" {
		return ""
	}
	var args map[string]jsontext.Value
	if json.Unmarshal([]byte(call.Args), &args) != nil || args[def.Resource] == nil {
		return "null"
	}
	return canonical(string(args[def.Resource]))
}

// same reports whether two calls are to one tool, with arguments that are equal as JSON values.
func (c *Call) same(other *Call) bool {
	return c.Tool == other.Tool && (c.Args == other.Args || canonical(c.Args) == canonical(other.Args))
}

// canonical spells equal JSON values the same. Large integers keep their digits, since they are often ids.
func canonical(text string) string {
	// Only these two escapes have another spelling, and spelling a long string anew is slow.
	keepStrings := !strings.Contains(text, `\u`) && !strings.Contains(text, `\/`)
	if keepStrings && strings.HasPrefix(text, `"`) && strings.HasSuffix(text, `"`) {
		return text
	}
	value := jsontext.Value(text)
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.PreserveRawStrings(keepStrings)) != nil {
		return text
	}
	return string(value)
}
