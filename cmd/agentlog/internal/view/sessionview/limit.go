package sessionview

import (
	"errors"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/window"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/policy"
)

const keySystemCost = "system.cost.usd"

// Limit is a setting of the policy that has stopped a session, and that a person can amend.
type Limit struct {
	// Key and Value are the amendment to make. In Value, N stands for a number that the person chooses.
	Key, Value, Remark string
	// Example is a value as the HTTP API takes it. It is empty if the value is one number.
	Example string
	// Certain is set if the session would stop again at once without the amendment.
	Certain bool
	// Message is set if the policy has been amended since the stop, and says why the session still cannot go on.
	Message string
}

// LimitOf returns the setting that keeps a stopped session from going on, or nil.
func LimitOf(s *fold.State) *Limit {
	switch ended := s.Ended(); {
	case s.Guarded():
		return guardedLimit(s)
	case ended == nil:
		return nil
	case lacksPrice(s):
		return &Limit{
			Key: "prices." + s.Model(), Value: "{input: N, output: N}", Remark: "dollars per million tokens",
			Example: `{"input": 3, "output": 15}`, Certain: true,
		}
	case ended.Reason.Budget():
		return spentBudget(s)
	case AmendedSinceItEnded(s):
		return nil
	case ended.Reason == eventlog.StopSystemLimit && ended.Control == controls.ControlCost:
		return &Limit{Key: keySystemCost, Value: "N", Remark: "or wait for the next period"}
	case ended.Reason != eventlog.StopContextTooLong || ended.Control == window.ControlServer:
		return nil
	case ended.Control == window.Control:
		return &Limit{Key: "context.window", Value: "N", Remark: "if the model has more room"}
	}
	return &Limit{Key: "context.strategy", Value: "summarize", Example: "summarize"}
}

// lacksPrice reports whether a limit on cost has stopped the session, and there is no price for its model.
func lacksPrice(s *fold.State) bool {
	if !view.IsCostLimit(s.Ended().Control) {
		return false
	}
	p, err := controls.Parse([]byte(s.Policy()))
	if err == nil {
		_, err = p.Cost(s.Model(), eventlog.Usage{})
	}
	return errors.Is(err, policy.ErrNoPrice)
}

// AmendedSinceItEnded reports whether the policy has changed since the session's last run ended.
func AmendedSinceItEnded(s *fold.State) bool {
	runEnds := s.RunEnds()
	return !s.Guarded() && len(runEnds) > 0 && s.AmendedAt() >= runEnds[len(runEnds)-1].Head.Seq
}

// spentBudget returns nil once an amendment has raised the budget that stopped the session, and no other is used up.
func spentBudget(s *fold.State) *Limit {
	limit := &Limit{Key: s.Ended().Control, Value: "N", Certain: true}
	p, err := controls.Parse([]byte(s.Policy()))
	if err != nil || !AmendedSinceItEnded(s) {
		return limit
	}
	ruling := p.AtTurn(s, s.Tally()).Ruling
	if ruling == nil || !ruling.Reason.Budget() {
		return nil
	}
	limit.Key, limit.Message = ruling.Control, ruling.Message
	return limit
}
