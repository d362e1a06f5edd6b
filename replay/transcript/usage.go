package transcript

import "github.com/agentlog/agentlog/eventlog"

// usage has the fields of OpenAI, Anthropic, Codex, ATIF and Cline.
type usage struct {
	PromptTokens     tokens `json:"prompt_tokens"`
	CompletionTokens tokens `json:"completion_tokens"`
	PromptDetails    struct {
		Cached tokens `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	Cached tokens `json:"cached_tokens"`

	InputTokens   tokens `json:"input_tokens"`
	OutputTokens  tokens `json:"output_tokens"`
	CacheRead     tokens `json:"cache_read_input_tokens"`
	CacheCreation tokens `json:"cache_creation_input_tokens"`
	CachedInput   tokens `json:"cached_input_tokens"`
	InputDetails  struct {
		Cached tokens `json:"cached_tokens"`
	} `json:"input_tokens_details"`

	ClineInput      tokens `json:"inputTokens"`
	ClineOutput     tokens `json:"outputTokens"`
	ClineCacheRead  tokens `json:"cacheReadTokens"`
	ClineCacheWrite tokens `json:"cacheWriteTokens"`

	Cost scalar `json:"cost"`
}

func (u *usage) counts() *eventlog.Usage {
	switch {
	case u.PromptTokens.known && u.CompletionTokens.known:
		return &eventlog.Usage{
			Input: u.PromptTokens.n, Output: u.CompletionTokens.n,
			CacheRead: max(u.PromptDetails.Cached.n, u.CacheRead.n, u.Cached.n), CacheWrite: u.CacheCreation.n,
		}
	case u.InputTokens.known && u.OutputTokens.known: // Anthropic alone leaves the cache out of its input
		return &eventlog.Usage{
			Input: u.InputTokens.n + u.CacheRead.n + u.CacheCreation.n, Output: u.OutputTokens.n,
			CacheRead: max(u.CacheRead.n, u.CachedInput.n, u.InputDetails.Cached.n), CacheWrite: u.CacheCreation.n,
		}
	case u.ClineInput.known && u.ClineOutput.known:
		return &eventlog.Usage{Input: u.ClineInput.n, Output: u.ClineOutput.n, CacheRead: u.ClineCacheRead.n, CacheWrite: u.ClineCacheWrite.n}
	}
	return nil
}
