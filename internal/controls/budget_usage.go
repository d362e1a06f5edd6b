package controls

import (
	"fmt"
	"math"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
)

// budgetUsage is what a session's budgets are charged with.
type budgetUsage struct {
	eventlog.Charge
	subject subject.Subject
	policy  *Policy
	tally   *fold.Tally
	// limitsOutput is false under the first version of the rules, which went by the expected usage alone.
	limitsOutput bool
}

// sharers is how many sessions may be drawing on the budgets at once, each of which is taken to do as this one does.
func (r *budgetUsage) sharers() int64 { return int64(max(r.subject.Share(), 1)) }

// notRunYet owns up to the calls that a budget has counted, and that will not run now that it stops their reply.
func (r *budgetUsage) notRunYet(at gate) string {
	waiting := 0
	for i, batch := 0, r.subject.State.Batch(); i < len(batch) && at == beforeCall; i++ {
		if c := &batch[i]; c.Ruling.Verdict.Admits() && c.Starts == 0 && !c.Finished() {
			waiting++
		}
	}
	if waiting == 0 {
		return ""
	}
	return fmt.Sprintf(" That counts %s of the last reply, which did not run either.", phrase.Count(waiting, "calls"))
}

func counted(count func(*budgetUsage) int) func(*budgetUsage) (int64, int64, error) {
	return func(r *budgetUsage) (used, next int64, _ error) {
		if r.sharers() > 1 {
			next = r.sharers()
		}
		return int64(count(r)), next, nil
	}
}

// ExpectedCall takes the next request's reply to be as long as the average so far.
func ExpectedCall(s *fold.State) allowance.Call {
	expected := allowance.Call{Input: int64(s.Estimate()), Guessed: int64(s.Guessed())}
	if used, calls := s.Spend().Usage, s.Counts().ModelCalls; used != nil && calls > 0 {
		expected.Output, expected.HourCache = used.Output/int64(calls), used.CacheWrite1h > 0
	}
	return expected
}

// next is not guessed at for a transcript that has reported nothing yet, since it may lack the prompt and the tools.
func (r *budgetUsage) next() (expected allowance.Call, guessed bool) {
	if r.subject.State.Started().Origin != nil && r.subject.State.Spend().Usage == nil {
		return expected, false
	}
	expected = ExpectedCall(r.subject.State)
	expected.Input = max(expected.Input-int64(r.tally.Spared), 0)
	expected.Guessed = min(expected.Guessed, expected.Input)
	return expected, true
}

func tokensUsed(r *budgetUsage) (used, next int64, err error) {
	usage, err := when.Usage(r.Charge)
	expected, guessed := r.next()
	next = expected.Input + expected.Output
	if guessed && r.limitsOutput {
		next = expected.Least(allowance.Tokens)
	}
	return usage.Total(), r.shared(next), err
}

func moneyUsed(r *budgetUsage) (used, next int64, err error) {
	spent, err := r.policy.costOf(r.subject.State, r.Charge)
	expected, guessed := r.next()
	if err != nil || !guessed {
		return int64(spent), 0, err
	}
	usage := eventlog.Usage{Input: expected.Input, Output: expected.Output}
	cost, err := r.policy.cost(eventlog.ModelUsage{Model: r.subject.State.Model(), Usage: usage, Listing: r.listing()}, usage.Input)
	next = int64(cost)
	if r.limitsOutput {
		next = expected.Least(moneyRates(r))
	}
	return int64(spent), r.shared(next), err
}

// shared is what all the sharers take, if each takes so much. It stops short of overflow.
func (r *budgetUsage) shared(each int64) int64 {
	return min(each, math.MaxInt64/4/r.sharers()) * r.sharers()
}

func tokenRates(*budgetUsage) allowance.Rates { return allowance.Tokens }

func moneyRates(r *budgetUsage) allowance.Rates {
	expected, _ := r.next()
	return r.policy.worstRates(r.subject.State.Model(), r.listing(), expected)
}

// listing is that of the model which is asked next.
func (r *budgetUsage) listing() *eventlog.Listing {
	return listing(r.subject.State, r.subject.State.Model(), r.policy.todaysPrices)
}

func timeUsed(r *budgetUsage) (used, next int64, err error) {
	worked, known := r.subject.Worked()
	if !known {
		return 0, 0, when.NoTimes
	}
	return int64(worked), 0, nil
}
