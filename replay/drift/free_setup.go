package drift

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// setupChange is a prompt, tools and settings that a recording had from some point on, as after a handoff.
type setupChange struct {
	setup   eventlog.Setup
	segment int
	// after has the calls that led to the change. It is empty if the change came at the start of its segment.
	after []madeCall
}

// madeCall is one occurrence of a call. The first has the number 1.
type madeCall struct {
	tool, key  string
	occurrence int
}

// noteSetup keeps the setup under which a reply was made, unless the reply before had it too.
func (p *recordedPath) noteSetup(rec *recording) {
	now := *rec.state.Setup()
	if n := len(p.setups); n > 0 {
		if was := p.setups[n-1].setup; was.Prompt == now.Prompt && was.Settings == now.Settings && slices.Equal(was.Tools, now.Tools) {
			return
		}
	}
	for _, def := range now.Tools {
		p.effects[def.Name] = rec.effect(def.Name)
	}
	// If the turn before called a tool that is now gone, that call was the handoff, and any others were beside it.
	after := slices.DeleteFunc(slices.Clone(p.lastCalls), func(c madeCall) bool { return toolNamed(now.Tools, c.tool) != nil })
	if len(after) == 0 {
		after = p.lastCalls
	}
	p.setups = append(p.setups, setupChange{now, len(p.segments) - 1, after})
}

// currentSetup returns the latest recorded setup whose cause the run has met. The run's lock is held.
func (f *freeRun) currentSetup() eventlog.Setup {
	made := func(c madeCall) bool { return f.served[c.key] >= c.occurrence }
	for _, change := range slices.Backward(f.path.setups[1:]) {
		if change.segment < f.segment || change.segment == f.segment && (len(change.after) == 0 || slices.ContainsFunc(change.after, made)) {
			return change.setup
		}
	}
	return f.path.setups[0].setup
}

// allTools returns each tool that any of the setups has. The run's agent must be able to answer calls to them all.
func (f *freeRun) allTools() (all []eventlog.ToolDef) {
	for _, change := range f.path.setups {
		_, tools := f.setupFor(f.role, change.setup)
		for _, def := range tools {
			// The runtime adds the output tool, which reads only the run's own log.
			if def.Builtin != eventlog.BuiltinOutput && toolNamed(all, def.Name) == nil {
				all = append(all, def)
			}
		}
	}
	return all
}

// withSetup changes a request of the run's agent, which has the first prompt and all the tools, to one of a setup's.
func (f *freeRun) withSetup(request runtime.Request, setup eventlog.Setup) runtime.Request {
	if len(f.path.setups) == 1 {
		return request
	}
	first, _ := f.setupFor(f.role, f.path.setups[0].setup)
	prompt, tools := f.setupFor(f.role, setup)
	request.Prompt = strings.Replace(request.Prompt, first, prompt, 1)
	if len(request.Tools) > 0 {
		isOutput := func(def eventlog.ToolDef) bool { return def.Builtin == eventlog.BuiltinOutput }
		tools = slices.DeleteFunc(slices.Clone(tools), isOutput)
		if i := slices.IndexFunc(request.Tools, isOutput); i >= 0 {
			tools = append(tools, request.Tools[i])
		}
		request.Tools = tools
	}
	return request
}

// effect is [recording.effect], also for a tool that the recording no longer had at its end.
func (f *freeRun) effect(tool string) eventlog.Effect {
	if effect, known := f.path.effects[tool]; known {
		return effect
	}
	return f.recording.effect(tool)
}
