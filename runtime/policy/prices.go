package policy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/runtime/policy/internal/when"
)

// maxDollars keeps sums of money far from overflow.
const maxDollars = 1e8

type prices map[pattern]price

// price is in dollars per million tokens.
type price struct {
	Input      *float64 `json:"input"`
	Output     *float64 `json:"output"`
	CacheRead  *float64 `json:"cache_read"`
	CacheWrite *float64 `json:"cache_write"`
}

func (p *price) check() error {
	if p.Input == nil || p.Output == nil {
		return errors.New("needs both input and output, in dollars per million tokens")
	}
	return nil
}

// costOf goes by this policy's prices, and not by what was recorded, so that a backtest can try others.
func (p *Policy) costOf(charged eventlog.Charge) (total eventlog.Money, err error) {
	if charged.Unmetered > 0 {
		return 0, when.NoUsage
	}
	for _, used := range charged.Usage {
		cost, err := p.Cost(used.Model, used.Usage)
		if err != nil {
			return 0, err
		}
		total += cost
	}
	return total, nil
}

// ErrNoPrice means that a policy lacks a price that is needed.
var ErrNoPrice = errors.New("a price is missing")

// unpriced is worded only when it is read, since under a policy with no prices every model call meets it.
type unpriced struct{ what, model string }

func (u unpriced) Error() string {
	return fmt.Sprintf("the policy has no %s for model %q", u.what, u.model)
}
func (unpriced) Unwrap() error { return ErrNoPrice }

// Cost prices a model's usage. An error is an [ErrNoPrice].
func (p *Policy) Cost(model string, u eventlog.Usage) (eventlog.Money, error) {
	rates, found := p.file.Prices.lookUp(model)
	if !found {
		return 0, unpriced{"prices", model}
	}
	var dollars float64
	for _, part := range []struct {
		name   string
		rate   *float64
		tokens int64
	}{
		{"input", rates.Input, u.Input - u.CacheRead - u.CacheWrite},
		{"output", rates.Output, u.Output},
		{"cache_read", rates.CacheRead, u.CacheRead},
		{"cache_write", rates.CacheWrite, u.CacheWrite},
	} {
		if part.tokens <= 0 {
			continue
		}
		if part.rate == nil {
			return 0, unpriced{part.name + " price", model}
		}
		dollars += float64(part.tokens) * *part.rate / 1e6
	}
	return eventlog.USD(min(dollars, maxDollars)), nil
}

// WorstRates are the most that a model's tokens can cost, in [eventlog.Money]. Nobody can tell beforehand what a provider's
// cache will hold, so input has the dearest of its prices. The rates are zero for a model that has no prices.
func (p *Policy) WorstRates(model string) allowance.Rates {
	const perToken = 1e9 / 1e6
	rates, _ := p.file.Prices.lookUp(model)
	input := max(valueOr(rates.Input, 0), valueOr(rates.CacheRead, 0), valueOr(rates.CacheWrite, 0))
	return allowance.Rates{Input: min(input, maxDollars) * perToken, Output: min(valueOr(rates.Output, 0), maxDollars) * perToken}
}

// lookUp takes the matching glob that spells out the most, since a JSON object has no order to go by.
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
