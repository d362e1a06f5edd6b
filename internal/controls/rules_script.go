package controls

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/when"
)

// judgeWithScript asks the rules about a call, and about each call that is written out in its script, if it has one.
// The strictest answer stands, so a rule for exec_command holds inside Codex's exec too.
func (p *Policy) judgeWithScript(scope *when.Scope) Judgement {
	j, by := p.firstMatch(scope)
	inner, hidden := scope.Inner()
	// A rule that names the script's tool takes the place of the default for the calls inside.
	named := by != nil && by.Tool != nil
	for i, call := range inner {
		answer, innerBy := p.firstMatch(call)
		if innerBy == nil && named {
			continue
		}
		// A script that no rule matches is only as strict as its calls are, if they are all that it does.
		if i == 0 && by == nil && !hidden || answer.Ruling.Verdict.Strictness() > j.Ruling.Verdict.Strictness() {
			j = answer
		}
	}
	if len(inner) > 0 {
		j.Missing = append(j.Missing, p.missingScriptCalls()...)
	}
	switch {
	case hidden:
		return p.holdIfItMatters(j, scope, when.HiddenCalls)
	case !named && scope.TypesText():
		return p.holdIfItMatters(j, scope, when.TypedText)
	}
	return j
}

// holdIfItMatters is for an allowed call that may do more than the rules can see. It asks for approval if a control
// might object to the hidden part.
func (p *Policy) holdIfItMatters(j Judgement, scope *when.Scope, why when.Unrecorded) Judgement {
	if control := p.mightHold(scope.Call.Tool); control != "" && j.Ruling.Verdict == eventlog.VerdictAllow {
		return undecided(control, scope.Call, why)
	}
	return j
}

// missingScriptCalls names the rules that depend on earlier calls. To them a script is one call, whatever it does.
func (p *Policy) missingScriptCalls() (missing []MissingData) {
	for _, r := range p.file.Rules {
		if r.condition.ReadsCalls() || r.condition.CountsCalls() {
			missing = append(missing, MissingData{r.control, string(when.ScriptCalls)})
		}
	}
	return missing
}

// mightHold names a control that might hold back the hidden part of a tool's work, or returns "" if there is none.
func (p *Policy) mightHold(tool string) (control string) {
	for _, r := range p.file.Rules {
		if r.condition != nil || r.Then != eventlog.VerdictAllow {
			return r.control
		} else if r.appliesTo(tool) {
			break
		}
	}
	if s := p.file.Drift.Scope; s != nil && (s.Paths != nil || s.WritePaths != nil) {
		return controlScope
	}
	return ""
}
