package controls

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

// Expectation is a condition that a replay asks about each call, or about each finished session. It sees what a rule
// sees, but it decides nothing. So where a rule would hold a call to be safe, an expectation says that it does not know.
type Expectation struct {
	// Tools has each name or glob of a tool that the expectation is restricted to, or that its condition has.
	Tools []string

	tool      patterns
	condition *when.Condition
}

// CompileExpectation takes either a condition that no call of some tools may meet, or one that a finished session must.
// With no tools, the first is about every call. An error is marked with the key that a file has for its cause.
func CompileExpectation(never string, tools []string, expect string) (e *Expectation, err error) {
	e = new(Expectation)
	for _, tool := range tools {
		if err := pattern(tool).Check(); err != nil {
			return nil, strictyaml.InKey("tool", err)
		}
		e.tool = append(e.tool, pattern(tool))
	}
	key := "never"
	switch {
	case never != "" && expect != "":
		return nil, errors.New("an expectation has never or expect, and not both")
	case strings.TrimSpace(never+expect) == "":
		return nil, errors.New("an expectation needs a condition, as never or as expect")
	case never != "":
		e.condition, err = when.Compile(never)
	case len(tools) > 0:
		key, err = "tool", errors.New(`a tool goes only with never; in expect, use called("NAME") or calls`)
	default:
		key = "expect"
		e.condition, err = when.CompileAtEnd(expect)
	}
	if err != nil {
		return nil, strictyaml.InKey(key, err)
	}
	e.Tools = sorting.Distinct(tools, e.condition.Tools)
	return e, nil
}

// AppliesTo is true of every tool if the expectation names none.
func (e *Expectation) AppliesTo(tool string) bool { return e.tool == nil || e.tool.match(tool) }

// ReadsSession reports whether the answer for one call may change as the session goes on.
func (e *Expectation) ReadsSession() bool { return e.condition.ReadsSession() }

// typedInto is the tool whose command may be what is typed into a running program.
const typedInto = "exec_command"

// MetBy reports whether a scope's call meets the condition, or any call that is written out in its script does. It tries
// each of the messages as the user's last, as a rule does. An error means that the answer is not known. The policy gives
// only the tools' effects and the prices.
func (e *Expectation) MetBy(p *Policy, scope when.Scope, messages []string) (met bool, doubt error) {
	p.complete(&scope)
	for _, scope.Message = range messages {
		inner, hidden := scope.Inner()
		if hidden {
			doubt = cmp.Or[error](doubt, when.HiddenCalls)
		}
		for _, call := range append(inner, new(scope)) {
			if !e.AppliesTo(call.Call.Tool) {
				continue
			}
			if call.Call != scope.Call && len(inner) > 1 { // The others in the script may have come before it.
				call.CallsUnknown = when.ScriptCalls
			}
			met, err := e.holds(call)
			if met {
				return true, nil
			}
			doubt = cmp.Or(doubt, err)
		}
		if doubt == nil && scope.TypesText() && e.mayBeMetByTyping(scope) {
			doubt = when.TypedText
		}
	}
	return false, doubt
}

// mayBeMetByTyping asks whether a command of which nothing is known could meet the condition.
func (e *Expectation) mayBeMetByTyping(scope when.Scope) bool {
	scope.Call = &fold.Call{ToolCall: eventlog.ToolCall{Tool: typedInto}, Turn: scope.Call.Turn}
	if scope.ArgsUnknown = when.TypedText; !e.AppliesTo(typedInto) {
		return false
	}
	met, err := e.holds(&scope)
	return met || err != nil
}

// MetAtEnd reports whether a finished session meets the condition. The scope has no call.
func (e *Expectation) MetAtEnd(p *Policy, scope when.Scope) (met bool, doubt error) {
	scope.Call, scope.Message = &fold.Call{Turn: scope.State.Counts().Turns}, scope.State.LastUserMessage()
	p.complete(&scope)
	return e.holds(&scope)
}

// holds evaluates the condition. It fails if the answer would be another with the calls that the variable calls does
// not show in full: those with an unknown outcome, and those that a child made.
func (e *Expectation) holds(scope *when.Scope) (bool, error) {
	withUnseen := *scope
	holds, err := e.condition.Holds(scope)
	if err != nil || !e.condition.ReadsCalls() {
		return holds && err == nil, err
	}
	withUnseen.Unseen = slices.DeleteFunc(scope.State.UnseenCalls(), func(c *fold.Call) bool {
		// A call that is judged after it has ended is no earlier call of its own.
		return scope.Call.Outcome == eventlog.OutcomeUnknown && c.Tool == scope.Call.Tool && c.Args == scope.Call.Args
	})
	if len(withUnseen.Unseen) == 0 {
		return holds, nil
	}
	if also, err := e.condition.Holds(&withUnseen); err != nil || also != holds {
		return false, errUnseen
	}
	return holds, nil
}
