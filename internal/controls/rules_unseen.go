package controls

import (
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/when"
)

var errUnseen = errors.New("it depends on a call whose outcome is unknown, or on one that a child made")

// judgeWithUnseen applies the rules, and asks for approval if they allow a call only because the variable calls is
// incomplete. For example, a refund whose outcome is unknown is not ok in calls, and a child's refund is not listed at
// all, yet either may have been paid.
func (p *Policy) judgeWithUnseen(scope *when.Scope) Judgement {
	j := p.judgeWithScript(new(*scope))
	if !j.Ruling.Verdict.Admits() || j.Ruling.Undecided || scope.IsAncestor() || p.file.ruleReadingCalls() == "" {
		return j
	}
	withUnseen := new(*scope)
	if withUnseen.Unseen = scope.State.UnseenCalls(); len(withUnseen.Unseen) == 0 {
		return j
	}
	worst := p.judgeWithScript(withUnseen).Ruling
	if worst.Undecided || worst.Verdict != eventlog.VerdictAllow && worst.Control != j.Ruling.Control {
		return undecided(worst.Control, scope.Call, errUnseen)
	}
	return j
}
