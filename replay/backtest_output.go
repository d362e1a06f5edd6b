package replay

import (
	"cmp"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/fold"
)

// requested compares the gate before a request. ruled is nil if the request was sent, and otherwise the budget's stop.
func (b *backtest) requested(ruled *eventlog.Ruled) {
	now := b.withoutExhausted().AtRequest(b.state, &b.tally)
	b.limit = eventlog.OutputLimit{}
	if now.Ruling == nil {
		b.limit = now.Limit
	}
	switch {
	case ruled == nil && now.Ruling == nil:
	case b.state.InInterim(): // A budget that cannot pay for an interim reply skips it, and stops nothing.
		b.differs(cmp.Or(now.Ruling, ruled).Control, "", either(ruled == nil, "reply", "no reply"), either(now.Ruling == nil, "reply", "no reply"))
	default:
		g := &gate{at: findingAt(b.state, ""), now: now, ownControls: b.own}
		g.was.Ruling = ruled
		b.closeGate(g)
	}
}

// awaited reports whether the session is still waiting for a reply, and has not given up on it.
func awaited(s *fold.State, reply *eventlog.ModelReplied) bool {
	return s.Phase() == fold.PhaseAsked && reply.Request == s.Counts().ModelCalls
}

// cuts reports whether a limit would have cut off a recorded reply. A model that wrote past the limit that it was given
// is assumed to write past a higher one too.
func cuts(limit int, s *fold.State, reply *eventlog.ModelReplied) bool {
	given, _ := s.OutputLimit()
	switch {
	case limit == 0:
		return false
	case reply.Usage == nil:
		return s.CutOff(reply) && limit <= given.Tokens
	case reply.Finish == eventlog.FinishLength && allowance.Reached(limit, reply.Usage.Output):
		return true
	}
	return reply.Usage.Output > int64(limit) && (given.Tokens == 0 || limit < given.Tokens)
}

// compareCuts compares where the recorded budgets cut a reply off with where the candidate's would have.
func (b *backtest) compareCuts(reply *eventlog.ModelReplied) {
	if !awaited(b.state, reply) {
		return
	}
	var was, now eventlog.OutputLimit
	if b.state.CutOff(reply) {
		was, _ = b.state.OutputLimit()
	}
	if cuts(b.limit.Tokens, b.state, reply) {
		now = b.limit
	}
	if was.Reason == eventlog.StopSystemLimit { // That limit is judged over all sessions together.
		if now.Tokens >= was.Tokens {
			return
		}
		was = eventlog.OutputLimit{}
	}
	if now.Tokens > 0 {
		b.result.matched[now.Control]++
	}
	if was.Tokens == now.Tokens || now.Tokens == 0 && len(b.exhausted) > 0 { // An exhausted budget would have stopped the session sooner.
		return
	}
	b.changed(cmp.Or(now.Control, was.Control), "", cutVerdict(was), cutVerdict(now), cutMessage(was.Tokens, now.Tokens))
	if now.Tokens > 0 && !b.state.InInterim() {
		stop := &eventlog.Ruled{Control: now.Control, Verdict: eventlog.VerdictStop, Reason: now.Reason}
		b.completeFinding(&b.result.Findings[len(b.result.Findings)-1], stop)
	}
}

func cutVerdict(limit eventlog.OutputLimit) string {
	return either(limit.Tokens > 0, string(eventlog.VerdictStop), string(eventlog.VerdictAllow))
}

func cutMessage(was, now int) string {
	switch {
	case was == 0:
		return fmt.Sprintf("The reply would be cut off at %s.", counted(now, "token"))
	case now == 0:
		return fmt.Sprintf("The reply was cut off at %s, and could now be longer.", counted(was, "token"))
	}
	return fmt.Sprintf("The reply was cut off at %s, and would now be at %d.", counted(was, "token"), now)
}
