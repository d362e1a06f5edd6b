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

// budgetUsage is what a subject's budgets are checked against. judgeBudget fills in the Charge and the policy, since
// adding up the usage is wasted on a policy that has no budget at this gate.
type budgetUsage struct {
	eventlog.Charge
	subject subject.Subject
	policy  *Policy
	tally   *fold.Tally
	// limitsOutput is false under the first version of the rules, which went by the expected usage alone.
	limitsOutput bool
}

// concurrency is how many sessions may be drawing on the budgets at once. Each is assumed to use as much as this one.
func (u *budgetUsage) concurrency() int64 { return int64(max(u.subject.Share(), 1)) }

// unstartedNote explains a count that includes calls which were allowed, but will not run now that the budget stops
// their reply.
func (u *budgetUsage) unstartedNote(at gate) string {
	waiting := 0
	for i, batch := 0, u.subject.State.Batch(); i < len(batch) && at == beforeCall; i++ {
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
	return func(u *budgetUsage) (used, next int64, _ error) {
		if u.concurrency() > 1 {
			next = u.concurrency()
		}
		return int64(count(u)), next, nil
	}
}

// ExpectedCall estimates a session's next model call. It assumes that the reply is as long as the average so far.
func ExpectedCall(s *fold.State) allowance.Call {
	expected := allowance.Call{Input: int64(s.Estimate()), Guessed: int64(s.UnconfirmedTokens())}
	if used, calls := s.Spend().Usage, s.Counts().ModelCalls; used != nil && calls > 0 {
		expected.Output, expected.HourCache = used.Output/int64(calls), used.CacheWrite1h > 0
	}
	return expected
}

// nextCall estimates the next model call. It reports false for a transcript that has reported no usage yet, since that
// may lack the prompt and the tools.
func (u *budgetUsage) nextCall() (expected allowance.Call, guessed bool) {
	if u.subject.State.Mode().Observed() && u.subject.State.Spend().Usage == nil {
		return expected, false
	}
	expected = ExpectedCall(u.subject.State)
	expected.Input = max(expected.Input-int64(u.tally.TokensSaved), 0)
	expected.Guessed = min(expected.Guessed, expected.Input)
	return expected, true
}

func tokensUsed(u *budgetUsage) (used, next int64, err error) {
	usage, err := when.Usage(u.Charge)
	expected, guessed := u.nextCall()
	next = expected.Input + expected.Output
	if guessed && u.limitsOutput {
		next = expected.Least(allowance.Tokens)
	}
	return usage.Total(), u.forAll(next), err
}

func moneyUsed(u *budgetUsage) (used, next int64, err error) {
	spent, err := u.policy.costOf(u.subject.State, u.Charge)
	expected, guessed := u.nextCall()
	if err != nil || !guessed {
		return int64(spent), 0, err
	}
	usage := eventlog.Usage{Input: expected.Input, Output: expected.Output}
	cost, err := u.policy.cost(eventlog.ModelUsage{Model: u.subject.State.Model(), Usage: usage, Listing: u.listing()}, usage.Input)
	next = int64(cost)
	if u.limitsOutput {
		next = expected.Least(moneyRates(u))
	}
	return int64(spent), u.forAll(next), err
}

// forAll multiplies one session's amount by the number of concurrent sessions, without overflowing.
func (u *budgetUsage) forAll(each int64) int64 {
	return min(each, math.MaxInt64/4/u.concurrency()) * u.concurrency()
}

func tokenRates(*budgetUsage) allowance.Rates { return allowance.Tokens }

func moneyRates(u *budgetUsage) allowance.Rates {
	expected, _ := u.nextCall()
	return u.policy.worstRates(u.subject.State.Model(), u.listing(), expected)
}

// listing has the prices of the model that is asked next.
func (u *budgetUsage) listing() *eventlog.Listing {
	return listing(u.subject.State, u.subject.State.Model(), u.policy.builtInPrices)
}

func timeUsed(u *budgetUsage) (used, next int64, err error) {
	worked, known := u.subject.Worked()
	if !known {
		return 0, 0, when.NoTimes
	}
	return int64(worked), 0, nil
}
