package controls

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/when"
)

// Answers caches what the rules said about one call. It is filled only if no condition reads the session, so that later
// events cannot change an answer. A judgement is the same with or without it.
type Answers []knownAnswer

type knownAnswer struct {
	question
	ruling     eventlog.Ruled
	missing    []MissingData
	failedSafe bool
}

// question is the key of a cached answer: everything that the rules depend on, if no condition reads the session.
type question struct {
	texts   questionTexts
	aliases []string
	tools   []eventlog.ToolDef
}

type questionTexts struct {
	policy, call, tool, args, message string
	folder, current, ancestorsFolder  string
}

func (p *Policy) questionOf(scope *when.Scope) question {
	call, folder := scope.Call, scope.State.WorkingFolder()
	texts := questionTexts{
		policy: p.text, call: call.ID, tool: call.Tool, args: call.Args, message: scope.Message,
		folder: folder.Path, current: folder.Current, ancestorsFolder: scope.AncestorFolder(),
	}
	return question{texts, folder.Aliases, scope.State.Setup().Tools}
}

func (q *question) equals(other *question) bool {
	return q.texts == other.texts && slices.Equal(q.aliases, other.aliases) && slices.Equal(q.tools, other.tools)
}

// cachesAnswers reports whether any rule has a condition, which is what takes time, and none reads the session.
func (p *Policy) cachesAnswers() (worthIt bool) {
	for i := range p.file.Rules {
		condition := p.file.Rules[i].condition
		if condition.ReadsSession() {
			return false
		}
		worthIt = worthIt || condition != nil
	}
	return worthIt
}

// judgeCached applies the rules, unless known already has their answer.
func (p *Policy) judgeCached(scope *when.Scope, known *Answers) Judgement {
	if !p.cachesAnswers() {
		return p.judgeWithUnseen(scope)
	}
	asked := p.questionOf(scope)
	for i := range *known {
		if a := &(*known)[i]; a.equals(&asked) {
			return Judgement{Ruling: new(a.ruling), Missing: a.missing, FailedSafe: a.failedSafe}
		}
	}
	j := p.judgeWithUnseen(scope)
	*known = append(*known, knownAnswer{asked, *j.Ruling, slices.Clip(j.Missing), j.FailedSafe})
	return j
}
