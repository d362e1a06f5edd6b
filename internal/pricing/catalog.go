package pricing

import (
	"cmp"
	"maps"
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lru"
)

// entry is a model as it is listed. A cache rate of zero means that such tokens cost as much as other input.
type entry struct {
	input, output, cacheRead, cacheWrite float64
	window                               int64
}

// catalog has the models by their undated names. It takes only makers that sell their own closed models: a model with open
// weights has no one price, and is often served for nothing.
var catalog = sync.OnceValue(func() map[string]entry {
	entries := map[string]entry{}
	for _, provider := range embedded.GetAll() {
		if id := provider.ID; id == catwalk.InferenceProviderAnthropic || id == catwalk.InferenceProviderOpenAI || id == catwalk.InferenceProviderGemini {
			for _, model := range provider.Models {
				entries[undated(model.ID)] = entryOf(model)
			}
		}
	}
	maps.Copy(entries, supplement)
	return entries
})

// entryOf tells catwalk's two cache fields apart by their size. Either may hold the price of a read, and the other then
// holds the price of a write, the same price again, the price of output, or zero.
func entryOf(model catwalk.Model) entry {
	e := entry{input: model.CostPer1MIn, output: model.CostPer1MOut, window: model.ContextWindow}
	for _, rate := range []float64{model.CostPer1MInCached, model.CostPer1MOutCached} {
		if rate > 0 && rate < e.input {
			e.cacheRead = rate
		} else if rate > e.input && rate < e.output {
			e.cacheWrite = rate
		}
	}
	if strings.HasPrefix(model.ID, "gpt-5") {
		e.window -= gptOutput
	}
	return e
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
	if !makersName(name) {
		return nil
	}
	e, listed := catalog()[name]
	if !listed {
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

// makersName reports whether a name could be in the catalog, so that other names do not have it loaded.
func makersName(name string) bool {
	family, _, _ := strings.Cut(name, "-")
	switch family {
	case "claude", "gpt", "codex", "o1", "o3", "o4", "gemini":
		return true
	}
	return false
}
