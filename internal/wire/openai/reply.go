package openai

import (
	"cmp"
	"errors"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// ErrUndescribed is the error of a reply that the server marks as failed without saying why.
var ErrUndescribed = errors.New("the server ended the reply with an error that it did not describe")

// Usage has the token counts of both APIs, which name them differently.
type Usage struct {
	Input         int64       `json:"input_tokens"`
	Prompt        int64       `json:"prompt_tokens"`
	Output        int64       `json:"output_tokens"`
	Completion    int64       `json:"completion_tokens"`
	Total         int64       `json:"total_tokens"`
	InputDetails  cacheCounts `json:"input_tokens_details"`
	PromptDetails cacheCounts `json:"prompt_tokens_details"`
	CacheHit      int64       `json:"prompt_cache_hit_tokens"` // DeepSeek's
}

type cacheCounts struct {
	Read  int64 `json:"cached_tokens"`
	Write int64 `json:"cache_write_tokens"`
}

// UsageCounter keeps the latest usage that is not empty. An assembler embeds it.
type UsageCounter struct{ usage *eventlog.Usage }

// Count takes the usage in an event.
func (c *UsageCounter) Count(u Usage) {
	input, cache := cmp.Or(u.Input, u.Prompt), cmp.Or(u.InputDetails, u.PromptDetails)
	// xAI and Gemini count reasoning only in the total.
	output := max(u.Output, u.Completion, u.Total-input)
	if input > 0 || output > 0 {
		c.usage = &eventlog.Usage{Input: input, Output: output, CacheRead: cmp.Or(cache.Read, u.CacheHit), CacheWrite: cache.Write}
	}
}

// Usage returns the latest usage, or nil.
func (c *UsageCounter) Usage() *eventlog.Usage { return c.usage }

var finishes = map[string]eventlog.Finish{
	"stop":                          eventlog.FinishComplete,
	"tool_calls":                    eventlog.FinishComplete,
	"completed":                     eventlog.FinishComplete,
	"length":                        eventlog.FinishLength,
	"max_output_tokens":             eventlog.FinishLength,
	"model_context_window_exceeded": eventlog.FinishFull,
	"content_filter":                eventlog.FinishRefusal,
}

// FinishOf translates the reason why a reply ended. An unknown reason is kept as it is.
func FinishOf(reason string, refused bool) eventlog.Finish {
	finish, known := finishes[reason]
	switch {
	case refused:
		return eventlog.FinishRefusal
	case known:
		return finish
	}
	return eventlog.Finish(reason)
}

// Part is one part of a reply's text, refusal or reasoning.
type Part struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitzero"`
}

// JoinParts joins the text of parts.
func JoinParts(parts []Part, between string) string {
	texts := make([]string, len(parts))
	for i, p := range parts {
		texts[i] = p.Text + p.Refusal
	}
	return strings.Join(texts, between)
}
