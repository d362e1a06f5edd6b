package policy

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy/internal/when"
)

// reckoning is what a session's budgets are charged with.
type reckoning struct {
	eventlog.Charge
	bound  *eventlog.Bound // if the budgets are an ancestor's
	policy *Policy
	state  *projector.State
	spared int
}

// sharers is how many sessions may be drawing on the budgets at once, each of which is taken to do as this one does.
func (r *reckoning) sharers() int64 {
	if r.bound == nil {
		return 1
	}
	return int64(r.bound.Share)
}

func counted(count func(*reckoning) int) func(*reckoning) (int64, int64, error) {
	return func(r *reckoning) (used, next int64, _ error) {
		if r.sharers() > 1 {
			next = r.sharers()
		}
		return int64(count(r)), next, nil
	}
}

// expectedUsage takes the next request to find nothing in the cache, and its reply to be as long as the average so far.
func expectedUsage(s *projector.State) eventlog.Usage {
	expected := eventlog.Usage{Input: int64(s.Estimate())}
	if used, calls := s.Spend().Usage, s.Counts().ModelCalls; used != nil && calls > 0 {
		expected.Output = used.Output / int64(calls)
	}
	return expected
}

// next is not guessed at for a transcript that has reported nothing yet, since it may lack the prompt and the tools.
func (r *reckoning) next() (expected eventlog.Usage, guessed bool) {
	if r.state.Started().Origin != nil && r.state.Spend().Usage == nil {
		return expected, false
	}
	expected = expectedUsage(r.state)
	expected.Input = max(expected.Input-int64(r.spared), 0)
	return expected, true
}

func tokensUsed(r *reckoning) (used, next int64, err error) {
	usage, err := when.Usage(r.Charge)
	expected, _ := r.next()
	return usage.Total(), r.sharers() * expected.Total(), err
}

func moneyUsed(r *reckoning) (used, next int64, err error) {
	spent, err := r.policy.costOf(r.Charge)
	expected, guessed := r.next()
	if err != nil || !guessed {
		return int64(spent), 0, err
	}
	cost, err := r.policy.Cost(r.state.Model(), expected)
	return int64(spent), r.sharers() * int64(cost), err
}

func timeUsed(r *reckoning) (used, next int64, err error) {
	worked, known := r.state.Worked(r.bound)
	if !known {
		return 0, 0, when.NoTimes
	}
	return int64(worked), 0, nil
}
