package chatmsg

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/pricing"
)

// Usage has the token counts of OpenAI, Anthropic, Codex, ATIF and Cline.
type Usage struct {
	PromptTokens     loose.Tokens `json:"prompt_tokens"`
	CompletionTokens loose.Tokens `json:"completion_tokens"`
	PromptDetails    cacheDetails `json:"prompt_tokens_details"`
	Cached           loose.Tokens `json:"cached_tokens"`

	InputTokens     loose.Tokens `json:"input_tokens"`
	OutputTokens    loose.Tokens `json:"output_tokens"`
	CacheRead       loose.Tokens `json:"cache_read_input_tokens"`
	CacheCreation   loose.Tokens `json:"cache_creation_input_tokens"`
	CachedInput     loose.Tokens `json:"cached_input_tokens"`
	InputDetails    cacheDetails `json:"input_tokens_details"`
	CodexCacheWrite loose.Tokens `json:"cache_write_input_tokens"`

	Lifetimes  loose.Maybe[cacheLifetimes] `json:"cache_creation"`
	Iterations loose.Maybe[[]iteration]    `json:"iterations"`
	Speed      loose.Scalar                `json:"speed"`

	ClineInput      loose.Tokens `json:"inputTokens"`
	ClineOutput     loose.Tokens `json:"outputTokens"`
	ClineCacheRead  loose.Tokens `json:"cacheReadTokens"`
	ClineCacheWrite loose.Tokens `json:"cacheWriteTokens"`

	Cost loose.Scalar `json:"cost"`
}

type cacheDetails struct {
	Cached  loose.Tokens `json:"cached_tokens"`
	Written loose.Tokens `json:"cache_write_tokens"`
}

type cacheLifetimes struct {
	Hour loose.Tokens `json:"ephemeral_1h_input_tokens"`
}

// iteration is one of the passes that Anthropic ran for a reply.
type iteration struct {
	Type          loose.Scalar   `json:"type"`
	Model         loose.Scalar   `json:"model"`
	InputTokens   loose.Tokens   `json:"input_tokens"`
	OutputTokens  loose.Tokens   `json:"output_tokens"`
	CacheRead     loose.Tokens   `json:"cache_read_input_tokens"`
	CacheCreation loose.Tokens   `json:"cache_creation_input_tokens"`
	Lifetimes     cacheLifetimes `json:"cache_creation"`
}

// FastSuffix marks the model of a reply in Claude's fast mode, which has prices of its own.
const FastSuffix = "-fast"

// addDetails adds to a reply its other passes, and marks its model if it ran in fast mode.
func (u *Usage) addDetails(reply *eventlog.ModelReplied) {
	if u.Speed == "fast" && reply.Model != "" {
		reply.Model = strings.TrimSuffix(reply.Model, FastSuffix) + FastSuffix
	}
	if reply.Usage == nil {
		return
	}
	var iterations []pricing.Iteration
	for _, it := range u.Iterations.Value {
		iterations = append(iterations, pricing.Iteration{Type: string(it.Type), Model: string(it.Model), Usage: eventlog.Usage{
			Input: it.InputTokens.N + it.CacheRead.N + it.CacheCreation.N, Output: it.OutputTokens.N,
			CacheRead: it.CacheRead.N, CacheWrite: it.CacheCreation.N, CacheWrite1h: min(it.Lifetimes.Hour.N, it.CacheCreation.N),
		}})
	}
	*reply.Usage, reply.Passes = pricing.Passes(*reply.Usage, iterations)
}

// Counts returns the reply's own usage, without that of an advisor or a compaction. It returns nil if no counts are
// recorded.
func (u *Usage) Counts() *eventlog.Usage {
	written := max(u.CacheCreation.N, u.CodexCacheWrite.N, u.PromptDetails.Written.N, u.InputDetails.Written.N)
	forAnHour := min(u.Lifetimes.Value.Hour.N, written)
	switch {
	case u.PromptTokens.Known && u.CompletionTokens.Known:
		return &eventlog.Usage{
			Input: u.PromptTokens.N, Output: u.CompletionTokens.N,
			CacheRead: max(u.PromptDetails.Cached.N, u.CacheRead.N, u.Cached.N), CacheWrite: written, CacheWrite1h: forAnHour,
		}
	case u.InputTokens.Known && u.OutputTokens.Known: // Only Anthropic leaves the cache out of its count of input.
		return &eventlog.Usage{
			Input: u.InputTokens.N + u.CacheRead.N + u.CacheCreation.N, Output: u.OutputTokens.N,
			CacheRead: max(u.CacheRead.N, u.CachedInput.N, u.InputDetails.Cached.N), CacheWrite: written, CacheWrite1h: forAnHour,
		}
	case u.ClineInput.Known && u.ClineOutput.Known:
		return &eventlog.Usage{Input: u.ClineInput.N, Output: u.ClineOutput.N, CacheRead: u.ClineCacheRead.N, CacheWrite: u.ClineCacheWrite.N}
	}
	return nil
}

// UsageCell is a message's usage, which a database may keep as a string of JSON.
type UsageCell struct{ Usage }

func (u *UsageCell) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var c loose.Cell[Usage]
	err := c.UnmarshalJSONFrom(dec)
	u.Usage = c.Value
	return err
}

func (u *UsageCell) UnmarshalScanned(v jsonscan.Value) error {
	if v.Kind() != '{' {
		return json.Unmarshal(v.Raw(), u, loose.Lenient)
	}
	u.Usage = Usage{}
	return v.Decode(&u.Usage)
}
