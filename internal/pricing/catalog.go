package pricing

import (
	"cmp"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lru"
)

// entry is a model as it is listed. A cache rate of zero means that such tokens cost as much as other input.
type entry struct {
	input, output, cacheRead, cacheWrite float64
	window                               int64
}

// found remembers the latest names, since matching a spelling takes far longer than pricing a reply.
var found = lru.New[string, *eventlog.Listing](256)

// LookUp returns the built-in prices and window of a model, or nil if it is not listed. The caller must not change them.
// It takes dated snapshots and the spellings of Bedrock, Vertex and gateways, but never a name that is merely similar.
func LookUp(model string) *eventlog.Listing {
	if model == "" || len(model) > maxName {
		return nil
	}
	listing, known := found.Peek(model)
	if !known {
		listing = find(model)
		found.Add(model, listing)
	}
	return listing
}

func find(model string) *eventlog.Listing {
	name, regional := bareName(model)
	if _, ownPrice := supplement[name]; !ownPrice {
		name = undated(name)
	}
	name = cmp.Or(aliases[name], name)
	e := cmp.Or(supplement[name], catalog[name])
	if e == (entry{}) {
		return nil
	}
	rates := Rates{Input: e.input, Output: e.output, CacheRead: cmp.Or(e.cacheRead, e.input), CacheWrite: cmp.Or(e.cacheWrite, e.input)}
	rates.CacheWrite1h = rates.CacheWrite
	if strings.HasPrefix(name, "claude-") {
		rates.CacheWrite1h = HourWriteFactor * e.input
	}
	if regional && !sameInEveryRegion(name) {
		rates = rates.scaled(regionalFactor, regionalFactor)
	}
	listing := &eventlog.Listing{Model: model, Date: Date, Rates: rates.inMoney(), Window: e.window}
	if t, tiered := tiers[name]; tiered {
		listing.Long, listing.LongAbove = new(rates.scaled(t.input, t.output).inMoney()), t.above
	}
	return listing
}

//go:generate go test -run TestTheCatalogIsCatwalks -rewrite
