package telemetry

import (
	"slices"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
)

// The attributes that the conventions have no name for.
const (
	keySeq             attribute.Key = "agentlog.seq"
	keyTurn            attribute.Key = "agentlog.turn"
	keyUnfinished      attribute.Key = "agentlog.unfinished"
	keyDurationUnknown attribute.Key = "agentlog.duration_unknown"
	keyCacheWrite1h    attribute.Key = "agentlog.cache_write_1h_tokens"
	keyCost            attribute.Key = "agentlog.cost_usd"

	keyStatus     attribute.Key = "agentlog.status"
	keyStopReason attribute.Key = "agentlog.stop_reason"
	keyParent     attribute.Key = "agentlog.parent"
	keyForkOf     attribute.Key = "agentlog.fork_of"
	keyFormat     attribute.Key = "agentlog.format"
	keyProgram    attribute.Key = "agentlog.program"
	keyLabel      attribute.Key = "agentlog.label."

	keyPurpose  attribute.Key = "agentlog.purpose"
	keyRejected attribute.Key = "agentlog.rejected"

	keyProviderInferred attribute.Key = "agentlog.provider_inferred"

	// These are the settings of a model that the conventions have no name for.
	keyToolChoice     attribute.Key = "agentlog.tool_choice"
	keyEffort         attribute.Key = "agentlog.effort"
	keyThinkingOff    attribute.Key = "agentlog.thinking_off"
	keyThinkingBudget attribute.Key = "agentlog.thinking_budget"

	keyOutcome attribute.Key = "agentlog.outcome"
	keyEffect  attribute.Key = "agentlog.effect"
	keyStarts  attribute.Key = "agentlog.starts"
	keyChild   attribute.Key = "agentlog.child"

	keyControl      attribute.Key = "agentlog.control"
	keyVerdict      attribute.Key = "agentlog.verdict"
	keyGranted      attribute.Key = "agentlog.granted"
	keyFallback     attribute.Key = "agentlog.fallback"
	keyMethod       attribute.Key = "agentlog.method"
	keyOnTrack      attribute.Key = "agentlog.on_track"
	keyPoint        attribute.Key = "agentlog.point"
	keyTokensBefore attribute.Key = "agentlog.tokens_before"
	keyTokensAfter  attribute.Key = "agentlog.tokens_after"
	keyMessage      attribute.Key = "agentlog.message"
	keyBy           attribute.Key = "agentlog.by"
)

// maxNameBytes bounds every text that is not content.
const maxNameBytes = 256

// nonEmpty drops the zero attributes, which the functions below return when there is nothing to say.
func nonEmpty(attributes []attribute.KeyValue) []attribute.KeyValue {
	return slices.DeleteFunc(attributes, func(a attribute.KeyValue) bool { return a.Key == "" })
}

func onlyIf(holds bool, a attribute.KeyValue) attribute.KeyValue {
	if !holds {
		return attribute.KeyValue{}
	}
	return a
}

func named[Name ~string](key attribute.Key, name Name) attribute.KeyValue {
	return onlyIf(name != "", key.String(truncate(string(name), maxNameBytes)))
}

func flag(key attribute.Key, set bool) attribute.KeyValue { return onlyIf(set, key.Bool(true)) }

func counted[N int | int64](key attribute.Key, n N) attribute.KeyValue {
	return onlyIf(n > 0, key.Int64(int64(n)))
}

// spent returns the attributes for tokens and cost. It leaves out a cache count of zero, since the log cannot tell that
// from one that was not reported.
func spent(usage *eventlog.Usage, cost *eventlog.Money) (attributes []attribute.KeyValue) {
	if usage != nil {
		attributes = append(attributes,
			semconv.GenAIUsageInputTokensKey.Int64(usage.Input), semconv.GenAIUsageOutputTokensKey.Int64(usage.Output),
			counted(semconv.GenAIUsageCacheReadInputTokensKey, usage.CacheRead), counted(semconv.GenAIUsageCacheCreationInputTokensKey, usage.CacheWrite),
			counted(keyCacheWrite1h, usage.CacheWrite1h))
	}
	if cost != nil {
		attributes = append(attributes, keyCost.Float64(cost.USD()))
	}
	return attributes
}

// truncate returns the beginning of a text as valid UTF-8, which protobuf requires. A shortened text is a copy, so that
// the whole can be freed.
func truncate(text string, bytes int) string {
	const mark = "[…]"
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= bytes {
		return text
	}
	end := bytes - len(mark)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}
