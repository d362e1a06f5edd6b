package controls

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
)

// HoldsAlone evaluates a condition that belongs to no rule, as that of a rule which denies would be. The policy gives
// only the effects and the prices.
func (p *Policy) HoldsAlone(condition *when.Condition, s *fold.State, call *fold.Call) (bool, error) {
	self := subject.Self(s)
	for _, message := range self.UserMessages() {
		scope := when.Scope{Subject: self, Call: call, Message: message, Effect: p.Effect(s, call.Tool)}
		scope.Cost = func(charged eventlog.Charge) (eventlog.Money, error) { return p.costOf(s, charged) }
		if holds, err := condition.Holds(&scope); holds || err != nil {
			return holds, err
		}
	}
	return false, nil
}
