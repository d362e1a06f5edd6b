package openai

import (
	"cmp"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
)

var errUndescribed = errors.New("the server ended the reply with an error that it did not describe")

// usage has the counts of both APIs.
type usage struct {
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

// tally keeps the latest usage that says anything.
type tally struct{ usage *eventlog.Usage }

func (t *tally) count(u usage) {
	input, cache := cmp.Or(u.Input, u.Prompt), cmp.Or(u.InputDetails, u.PromptDetails)
	// xAI and Gemini count reasoning only in the total.
	output := max(u.Output, u.Completion, u.Total-input)
	if input > 0 || output > 0 {
		t.usage = &eventlog.Usage{Input: input, Output: output, CacheRead: cmp.Or(cache.Read, u.CacheHit), CacheWrite: cache.Write}
	}
}

func (t *tally) Usage() *eventlog.Usage { return t.usage }

var finishes = map[string]eventlog.Finish{
	"stop":                          eventlog.FinishComplete,
	"tool_calls":                    eventlog.FinishComplete,
	"completed":                     eventlog.FinishComplete,
	"length":                        eventlog.FinishLength,
	"max_output_tokens":             eventlog.FinishLength,
	"model_context_window_exceeded": eventlog.FinishFull,
	"content_filter":                eventlog.FinishRefusal,
}

func finishOf(reason string, refused bool) eventlog.Finish {
	finish, known := finishes[reason]
	switch {
	case refused:
		return eventlog.FinishRefusal
	case known:
		return finish
	}
	return eventlog.Finish(reason)
}
