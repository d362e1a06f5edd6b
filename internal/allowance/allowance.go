// Package allowance works out what a model call may cost at worst, and how long a reply can be paid for.
// A session's budgets, the limit on all sessions' cost and a replay's cap all go by it.
//
// Its margins are part of the rules: changing one changes what the runtime decides.
package allowance

import (
	"cmp"
	"math"
)

const (
	// MinReply is the shortest limit that is put on a reply. OpenAI's Responses API takes none that is shorter.
	MinReply = 16
	// LongestReply is the assumed maximum of a model that does not state its own.
	LongestReply = 128_000
	// framing allows for what a provider adds to a request unseen, such as its instructions on the use of tools.
	framing = 600
	// maxAmount keeps sums of amounts, and their multiples, far from overflow.
	maxAmount = 1e17
)

// Rates are what one token of input and one of output take from a budget, in that budget's own unit.
type Rates struct{ Input, Output float64 }

// Tokens are the rates of a budget that counts tokens.
var Tokens = Rates{Input: 1, Output: 1}

func (r Rates) of(input, output int64) int64 {
	part := func(tokens int64, rate float64) int64 { return int64(min(math.Ceil(float64(tokens)*rate), maxAmount)) }
	return part(input, r.Input) + part(output, r.Output)
}

// Call is a model call that is yet to be made, in tokens.
type Call struct {
	// Input is the estimate of the request, and Guessed is the part of it that the provider has never counted.
	Input, Guessed int64
	// Output is how long the reply is expected to be.
	Output int64
	// HourCache is set if the session has written to a provider's one-hour cache, and so may do that again.
	HourCache bool
}

// Least is what must be left in a budget for the call to be made. It allows for the guessed input being half again as
// long, and for the expected reply, since a call that is cut off wastes money.
func (c Call) Least(r Rates) int64 { return r.of(c.Input+c.Guessed/2, max(c.Output, MinReply)) }

// Most is the worst-case cost of the call if its reply has at most the given number of tokens. It counts the guessed
// input twice.
func (c Call) Most(r Rates, output int) int64 {
	input := c.Input + c.Guessed
	if c.Guessed > 0 && c.Guessed >= c.Input {
		input += framing
	}
	return r.of(input, int64(output))
}

// Limit is the longest reply that the amount left pays for, or zero if output is free. left must be at least
// [Call.Least].
func (c Call) Limit(r Rates, left int64) int {
	if r.Output <= 0 {
		return 0
	}
	paidFor := float64(left-c.Most(r, 0)) / r.Output
	return int(min(max(paidFor, float64(c.Output), MinReply), math.MaxInt32))
}

// Lowest returns the lower of two limits, where zero means no limit.
func Lowest(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// Longest is the most tokens that a reply can have, given the model's own maximum and a limit. Either may be zero.
func Longest(maximum, limit int) int { return Lowest(cmp.Or(maximum, LongestReply), limit) }

// Reached reports whether a reply that was cut off after so many tokens was cut off by this limit, and not by a lower
// one of the model's own. A provider's count can fall a little short of the limit.
func Reached(limit int, output int64) bool { return limit > 0 && output >= int64(limit-limit/10) }

// Unreported is the output to charge for a call that reported none. It is one and a half times what was seen of the
// reply, or the longest earlier reply if that is more, since a model may reason without showing it.
func Unreported(seen, longestSoFar int64, maximum, limit int) int64 {
	return min(max(seen+seen/2, longestSoFar), int64(Longest(maximum, limit)))
}

// MaximumOf is the longest reply that a model can give, or zero if it does not say.
func MaximumOf(model interface{ Name() string }) int {
	if bounded, ok := model.(interface{ MaxOutput() int }); ok {
		return max(bounded.MaxOutput(), 0)
	}
	return 0
}
