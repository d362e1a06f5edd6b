package transcript

import (
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
)

// usage has the fields of OpenAI, Anthropic, Codex, ATIF and Cline.
type usage struct {
	PromptTokens     tokens       `json:"prompt_tokens"`
	CompletionTokens tokens       `json:"completion_tokens"`
	PromptDetails    cacheDetails `json:"prompt_tokens_details"`
	Cached           tokens       `json:"cached_tokens"`

	InputTokens     tokens       `json:"input_tokens"`
	OutputTokens    tokens       `json:"output_tokens"`
	CacheRead       tokens       `json:"cache_read_input_tokens"`
	CacheCreation   tokens       `json:"cache_creation_input_tokens"`
	CachedInput     tokens       `json:"cached_input_tokens"`
	InputDetails    cacheDetails `json:"input_tokens_details"`
	CodexCacheWrite tokens       `json:"cache_write_input_tokens"`

	Lifetimes  maybe[cacheLifetimes] `json:"cache_creation"`
	Iterations maybe[[]iteration]    `json:"iterations"`
	Speed      scalar                `json:"speed"`

	ClineInput      tokens `json:"inputTokens"`
	ClineOutput     tokens `json:"outputTokens"`
	ClineCacheRead  tokens `json:"cacheReadTokens"`
	ClineCacheWrite tokens `json:"cacheWriteTokens"`

	Cost scalar `json:"cost"`
}

type cacheDetails struct {
	Cached  tokens `json:"cached_tokens"`
	Written tokens `json:"cache_write_tokens"`
}

type cacheLifetimes struct {
	Hour tokens `json:"ephemeral_1h_input_tokens"`
}

// iteration is one of the passes that Anthropic ran for a reply.
type iteration struct {
	Type          scalar         `json:"type"`
	Model         scalar         `json:"model"`
	InputTokens   tokens         `json:"input_tokens"`
	OutputTokens  tokens         `json:"output_tokens"`
	CacheRead     tokens         `json:"cache_read_input_tokens"`
	CacheCreation tokens         `json:"cache_creation_input_tokens"`
	Lifetimes     cacheLifetimes `json:"cache_creation"`
}

// fastSuffix marks the model of a reply in Claude's fast mode, which has prices of its own.
const fastSuffix = "-fast"

// complete adds to a reply what its usage says beyond its own counts: its other passes, and whether it was in fast mode.
func (u *usage) complete(reply *eventlog.ModelReplied) {
	if u.Speed == "fast" && reply.Model != "" {
		reply.Model = strings.TrimSuffix(reply.Model, fastSuffix) + fastSuffix
	}
	if reply.Usage == nil {
		return
	}
	var iterations []pricing.Iteration
	for _, it := range u.Iterations.value {
		iterations = append(iterations, pricing.Iteration{Type: string(it.Type), Model: string(it.Model), Usage: eventlog.Usage{
			Input: it.InputTokens.n + it.CacheRead.n + it.CacheCreation.n, Output: it.OutputTokens.n,
			CacheRead: it.CacheRead.n, CacheWrite: it.CacheCreation.n, CacheWrite1h: min(it.Lifetimes.Hour.n, it.CacheCreation.n),
		}})
	}
	*reply.Usage, reply.Passes = pricing.Passes(*reply.Usage, iterations)
}

// exportedPasses returns the passes that one of our exports gives a reply, unless they do not add up to its usage.
func exportedPasses(given []eventlog.ModelUsage, total *eventlog.Usage) (passes []eventlog.ModelUsage) {
	if total == nil {
		return nil
	}
	left := *total
	for _, pass := range given {
		if pass.Beyond(eventlog.Usage{}) != pass.Usage || pass.Beyond(left) != (eventlog.Usage{}) {
			return nil
		}
		left, passes = left.Beyond(pass.Usage), append(passes, eventlog.ModelUsage{Model: pass.Model, Usage: pass.Usage})
	}
	if left != (eventlog.Usage{}) {
		return nil
	}
	return passes
}

// counts are the reply's own, without those of an advisor or a compaction.
func (u *usage) counts() *eventlog.Usage {
	written := max(u.CacheCreation.n, u.CodexCacheWrite.n, u.PromptDetails.Written.n, u.InputDetails.Written.n)
	forAnHour := min(u.Lifetimes.value.Hour.n, written)
	switch {
	case u.PromptTokens.known && u.CompletionTokens.known:
		return &eventlog.Usage{
			Input: u.PromptTokens.n, Output: u.CompletionTokens.n,
			CacheRead: max(u.PromptDetails.Cached.n, u.CacheRead.n, u.Cached.n), CacheWrite: written, CacheWrite1h: forAnHour,
		}
	case u.InputTokens.known && u.OutputTokens.known: // Anthropic alone leaves the cache out of its input
		return &eventlog.Usage{
			Input: u.InputTokens.n + u.CacheRead.n + u.CacheCreation.n, Output: u.OutputTokens.n,
			CacheRead: max(u.CacheRead.n, u.CachedInput.n, u.InputDetails.Cached.n), CacheWrite: written, CacheWrite1h: forAnHour,
		}
	case u.ClineInput.known && u.ClineOutput.known:
		return &eventlog.Usage{Input: u.ClineInput.n, Output: u.ClineOutput.n, CacheRead: u.ClineCacheRead.n, CacheWrite: u.ClineCacheWrite.n}
	}
	return nil
}
