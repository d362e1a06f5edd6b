package controls

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/pricing"
)

const maxDollars = pricing.MaxDollars

type prices map[pattern]price

// price is in dollars per million tokens.
type price struct {
	Input        *float64 `json:"input"`
	Output       *float64 `json:"output"`
	CacheRead    *float64 `json:"cache_read"`
	CacheWrite   *float64 `json:"cache_write"`
	CacheWrite1h *float64 `json:"cache_write_1h"`
}

func (p *price) Check() error {
	if p.Input == nil || p.Output == nil {
		return errors.New("needs both input and output, in dollars per million tokens")
	}
	return nil
}

func (p *price) rates() pricing.Rates {
	return pricing.Rates{
		Input: *p.Input, Output: *p.Output, CacheRead: valueOr(p.CacheRead, 0), CacheWrite: valueOr(p.CacheWrite, 0),
		CacheWrite1h: valueOr(p.CacheWrite1h, pricing.HourWriteFactor**p.Input),
	}
}

// assumedRates are dearer than those of nearly every model.
var assumedRates = pricing.Rates{Input: 15, Output: 75, CacheRead: 1.5, CacheWrite: 18.75, CacheWrite1h: 30}

// AssumingPrices returns a copy of the policy that charges a model with no price at high rates, where it would otherwise
// stop the session. A guard needs that, since its client may move to a new model at any time.
func (p *Policy) AssumingPrices() *Policy {
	assuming := *p
	assuming.assumesPrices = true
	return &assuming
}

// AssumesPriceOf reports whether the policy limits cost, and neither it nor the built-in table has a price for a model.
func (p *Policy) AssumesPriceOf(model string) bool {
	_, found := p.file.Prices.lookUp(model)
	limited := p.file.Budget.CostUSD != nil || p.system != nil && p.system.Cost != nil
	return p.assumesPrices && limited && !found && pricing.LookUp(model) == nil
}

// ErrNoPrice means that neither a policy nor the built-in prices have a price that is needed.
var ErrNoPrice = errors.New("a price is missing")

// noPriceError formats its message lazily, since every call of an unknown model produces one. Stored rulings quote the
// message, so it must not change.
type noPriceError struct{ what, model string }

func (u noPriceError) Error() string {
	return fmt.Sprintf("the policy has no %s for model %q", u.what, u.model)
}
func (noPriceError) Unwrap() error { return ErrNoPrice }

// listing returns a model's prices and window. A live run and an exact replay use only what the session has recorded. A
// backtest of a changed policy sets builtIn, to fall back on the built-in table.
func listing(s *fold.State, model string, builtIn bool) *eventlog.Listing {
	if recorded := s.Listing(model); recorded != nil || !builtIn {
		return recorded
	}
	return pricing.LookUp(model)
}

// costOf prices a charge by this policy first, and ignores the recorded cost, so that a backtest can try other prices.
func (p *Policy) costOf(s *fold.State, charged eventlog.Charge) (total eventlog.Money, err error) {
	if charged.Unmetered > 0 {
		return 0, when.NoUsage
	}
	for _, used := range charged.Usage {
		if used.Listing == nil {
			used.Listing = listing(s, used.Model, p.builtInPrices)
		}
		cost, err := p.cost(used, 0)
		if err != nil {
			return 0, err
		}
		total += cost
	}
	return total, nil
}

// cost prices usage by the policy, or else by its listing. prompt is the size of a single request, or zero if the usage
// is the sum of several.
func (p *Policy) cost(used eventlog.ModelUsage, prompt int64) (eventlog.Money, error) {
	own, found := p.file.Prices.lookUp(used.Model)
	switch {
	case !found && used.Listing == nil && p.assumesPrices && pricing.LookUp(used.Model) == nil:
		return assumedRates.Cost(used.Usage), nil
	case !found && used.Listing == nil:
		return 0, noPriceError{"prices", used.Model}
	case !found:
		var long eventlog.Usage
		for _, part := range used.Long {
			if part.Above == used.Listing.LongAbove {
				long = part.Usage
			}
		}
		return pricing.RatesOf(used.Listing, prompt).Cost(used.Beyond(long)) + pricing.RatesOf(used.Listing, long.Input).Cost(long), nil
	case own.CacheRead == nil && used.CacheRead > 0:
		return 0, noPriceError{"cache_read price", used.Model}
	case own.CacheWrite == nil && used.CacheWrite > used.CacheWrite1h:
		return 0, noPriceError{"cache_write price", used.Model}
	}
	return own.rates().Cost(used.Usage), nil
}

// Cost prices the usage of one request, at the policy's prices or else the built-in ones. An error is an [ErrNoPrice].
func (p *Policy) Cost(model string, u eventlog.Usage) (eventlog.Money, error) {
	return p.cost(eventlog.ModelUsage{Model: model, Usage: u, Listing: pricing.LookUp(model)}, u.Input)
}

// CostOfReply adds up the cost of each model that worked on a reply. Where the policy has no price, it uses the listing
// in the reply, or for the reply's own model the listing own, which may be nil. An error is an [ErrNoPrice].
func (p *Policy) CostOfReply(reply *eventlog.ModelReplied, own *eventlog.Listing) (total eventlog.Money, err error) {
	for used := range reply.Uses {
		if used.Model == reply.Model {
			used.Listing = own
		}
		cost, err := p.cost(used, used.Input)
		if err != nil {
			return 0, err
		}
		total += cost
	}
	return total, nil
}

// WorstRates are the most that the tokens of a call can cost, in [eventlog.Money], at the policy's prices or else the
// built-in ones. They are zero for a model that has no prices.
func (p *Policy) WorstRates(model string, call allowance.Call) allowance.Rates {
	return p.worstRates(model, pricing.LookUp(model), call)
}

// worstRates gives input the dearest of its prices, since nobody can tell beforehand what a provider's cache will hold.
// A one-hour write must be asked for, so its price counts only if the policy names it or the session has made one.
func (p *Policy) worstRates(model string, listed *eventlog.Listing, call allowance.Call) allowance.Rates {
	const perToken = 1e9 / 1e6
	var rates pricing.Rates
	own, found := p.file.Prices.lookUp(model)
	switch {
	case found:
		rates = own.rates()
	case listed != nil:
		rates = pricing.RatesOf(listed, call.Input+call.Guessed)
	case p.assumesPrices:
		rates = assumedRates
	}
	input := max(rates.Input, rates.CacheRead, rates.CacheWrite)
	if call.HourCache || own.CacheWrite1h != nil {
		input = max(input, rates.CacheWrite1h)
	}
	return allowance.Rates{Input: min(input, maxDollars) * perToken, Output: min(rates.Output, maxDollars) * perToken}
}

// lookUp takes the most specific glob that matches, since a JSON object has no order to go by.
func (ps prices) lookUp(model string) (price, bool) {
	spelled := func(g pattern) int { return 2*len(g) - 3*strings.Count(string(g), "*") }
	var best pattern
	for g := range ps {
		if g.matches(model) && (best == "" || cmp.Or(spelled(g)-spelled(best), cmp.Compare(best, g)) > 0) {
			best = g
		}
	}
	return ps[best], best != ""
}
