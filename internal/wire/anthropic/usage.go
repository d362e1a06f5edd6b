package anthropic

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
)

type usage struct {
	counts
	Iterations []struct {
		Type  string `json:"type"`
		Model string `json:"model"`
		counts
	} `json:"iterations"`
}

type counts struct {
	Input      *int64 `json:"input_tokens"`
	Output     *int64 `json:"output_tokens"`
	CacheRead  *int64 `json:"cache_read_input_tokens"`
	CacheWrite *int64 `json:"cache_creation_input_tokens"`
	Lifetimes  struct {
		Hour *int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

func (c *counts) usage() eventlog.Usage {
	none := new(int64)
	read, written := *cmp.Or(c.CacheRead, none), *cmp.Or(c.CacheWrite, none)
	return eventlog.Usage{
		Input: *cmp.Or(c.Input, none) + read + written, Output: *cmp.Or(c.Output, none),
		CacheRead: read, CacheWrite: written, CacheWrite1h: min(*cmp.Or(c.Lifetimes.Hour, none), written),
	}
}

// count overwrites the counts that are given, since they are running totals.
func (a *assembler) count(u *usage) {
	if u == nil {
		return
	}
	sum := &a.usage
	sum.Input, sum.Output = cmp.Or(u.Input, sum.Input), cmp.Or(u.Output, sum.Output)
	sum.CacheRead, sum.CacheWrite = cmp.Or(u.CacheRead, sum.CacheRead), cmp.Or(u.CacheWrite, sum.CacheWrite)
	sum.Lifetimes.Hour = cmp.Or(u.Lifetimes.Hour, sum.Lifetimes.Hour)
	if len(u.Iterations) > 0 {
		sum.Iterations = u.Iterations
	}
}

func (a *assembler) Usage() *eventlog.Usage {
	if a.usage.counts == (counts{}) {
		return nil
	}
	return new(a.usage.usage())
}

// Iterations returns the usage of each pass that the provider has reported.
func (a *assembler) Iterations() (all []pricing.Iteration) {
	for _, it := range a.usage.Iterations {
		all = append(all, pricing.Iteration{Type: it.Type, Model: it.Model, Usage: it.usage()})
	}
	return all
}
