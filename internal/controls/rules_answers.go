package controls

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/when"
)

// Answers is what the rules have said of one call, where nothing that the session goes on to do can change that.
// It only spares work: a judgement is the same with it as with none.
type Answers []knownAnswer

type knownAnswer struct {
	question
	ruling eventlog.Ruled
	lacks  []Lack
	blind  bool
}

// question is all that the rules go by, if none of their conditions reads the session.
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

// judgeOnce asks the rules, unless they have answered the same question before.
func (p *Policy) judgeOnce(scope when.Scope, known *Answers) Judgement {
	for i := range p.file.Rules {
		if p.file.Rules[i].condition.ReadsSession() {
			return p.judgeWithUnseen(scope)
		}
	}
	asked := p.questionOf(&scope)
	for i := range *known {
		if a := &(*known)[i]; a.equals(&asked) {
			return Judgement{Ruling: new(a.ruling), Lacks: a.lacks, Blind: a.blind}
		}
	}
	j := p.judgeWithUnseen(scope)
	*known = append(*known, knownAnswer{asked, *j.Ruling, slices.Clip(j.Lacks), j.Blind})
	return j
}
