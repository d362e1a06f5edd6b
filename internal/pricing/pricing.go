// Package pricing has the built-in list prices and context windows of models, and the one rule by which usage is priced.
//
// A model that is not listed has no price. Callers name it, and never count it as free.
package pricing

import (
	"github.com/agentlog/agentlog/eventlog"
)

// Date is the day on which the built-in prices held. A report that uses them says so.
const Date = "2026-08-19"

// MaxDollars keeps sums of money far from overflow.
const MaxDollars = 1e8

// Cost prices the usage of one request at the built-in prices. It must not be given the sum of several requests, since a
// long prompt may have higher rates. For a reply, that is each of [eventlog.ModelReplied.Uses].
func Cost(model string, u eventlog.Usage) (cost eventlog.Money, listed bool) {
	listing := LookUp(model)
	if listing == nil {
		return 0, false
	}
	return RatesOf(listing, u.Input).Cost(u), true
}

// Rates are in dollars per million tokens.
type Rates struct{ Input, Output, CacheRead, CacheWrite, CacheWrite1h float64 }

// RatesOf returns a listing's rates for a request whose prompt has so many tokens.
func RatesOf(listing *eventlog.Listing, prompt int64) Rates {
	r := &listing.Rates
	if listing.Long != nil && prompt > listing.LongAbove {
		r = listing.Long
	}
	return Rates{r.Input.USD(), r.Output.USD(), r.CacheRead.USD(), r.CacheWrite.USD(), r.CacheWrite1h.USD()}
}

// Cost prices usage. The order of the sum is part of the rules, since it decides how the result is rounded.
func (r Rates) Cost(u eventlog.Usage) eventlog.Money {
	part := func(tokens int64, rate float64) float64 { return float64(max(tokens, 0)) * rate / 1e6 }
	dollars := part(u.Input-u.CacheRead-u.CacheWrite, r.Input) + part(u.Output, r.Output) + part(u.CacheRead, r.CacheRead) +
		part(u.CacheWrite-u.CacheWrite1h, r.CacheWrite) + part(u.CacheWrite1h, r.CacheWrite1h)
	return eventlog.USD(min(dollars, MaxDollars))
}

// HourWriteFactor is the price of a one-hour cache write as a multiple of the price of input. Only Anthropic has such writes.
const HourWriteFactor = 2

// scaled multiplies the rates of every kind of input by one factor, and the rate of output by another.
func (r Rates) scaled(input, output float64) Rates {
	return Rates{r.Input * input, r.Output * output, r.CacheRead * input, r.CacheWrite * input, r.CacheWrite1h * input}
}

func (r Rates) inMoney() eventlog.Rates {
	return eventlog.Rates{
		Input: eventlog.USD(r.Input), Output: eventlog.USD(r.Output), CacheRead: eventlog.USD(r.CacheRead),
		CacheWrite: eventlog.USD(r.CacheWrite), CacheWrite1h: eventlog.USD(r.CacheWrite1h),
	}
}
