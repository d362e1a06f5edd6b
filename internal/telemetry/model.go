package telemetry

import (
	"cmp"
	"math"
	"regexp"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/tuning"
)

// model is what a session has recorded of one of its agent's models.
type model struct {
	name     string
	provider eventlog.Provider
	settings eventlog.Settings
}

// modelNamed finds the model that a request goes to. The name does not settle that, since a fallback is often the same
// model at another provider.
func (t *tracer) modelNamed(name string) model {
	name = cmp.Or(name, t.setup.model.name)
	switch s, aux := &t.setup, t.timeline.Aux(); {
	case t.onFallback && name == s.fallback.name:
		return s.fallback
	case aux != nil && aux.Purpose == eventlog.PurposeReview && name == s.reviewer.name:
		return s.reviewer
	}
	for _, m := range []model{t.setup.model, t.setup.fallback, t.setup.reviewer} {
		if m.name == name {
			return m
		}
	}
	return model{name: name}
}

// providerPatterns infer a provider from a model's name, which is all that a transcript or an older session has. They
// are tried in order.
var providerPatterns = []struct {
	name     *regexp.Regexp
	provider attribute.KeyValue
}{
	{regexp.MustCompile(`^(arn:aws[a-z-]*:bedrock:|bedrock/|([a-z-]+\.)?anthropic\.claude)`), semconv.GenAIProviderNameAWSBedrock},
	{regexp.MustCompile(`^(vertex_ai/|claude-.*@)`), semconv.GenAIProviderNameGCPVertexAI},
	{regexp.MustCompile(`^azure/`), semconv.GenAIProviderNameAzureAIOpenAI},
	{regexp.MustCompile(`^(anthropic[/:])?claude-`), semconv.GenAIProviderNameAnthropic},
	{regexp.MustCompile(`^(openai[/:])?(gpt-\d|o\d(-|$)|codex-)`), semconv.GenAIProviderNameOpenAI},
	{regexp.MustCompile(`^(google/|gemini/|models/)?gemini-`), semconv.GenAIProviderNameGCPGenAI},
}

// providerName is never empty, since the conventions require it.
func (m model) providerName() attribute.KeyValue {
	if m.provider.Name != "" {
		return named(semconv.GenAIProviderNameKey, m.provider.Name)
	}
	for _, pattern := range providerPatterns {
		if pattern.name.MatchString(m.name) {
			return pattern.provider
		}
	}
	return semconv.GenAIProviderNameKey.String(other)
}

// identity returns the attributes of any span that names the model.
func (m model) identity() []attribute.KeyValue {
	return []attribute.KeyValue{named(semconv.GenAIRequestModelKey, m.name), m.providerName(), flag(keyProviderInferred, m.provider.Name == "")}
}

// dimensions returns the attributes for the metrics of one of the model's operations.
func (m model) dimensions(operation attribute.KeyValue) []attribute.KeyValue {
	return []attribute.KeyValue{operation, named(semconv.GenAIRequestModelKey, m.name), m.providerName()}
}

// request says where a request went, and with which settings.
func (m model) request(purpose eventlog.Purpose) []attribute.KeyValue {
	settings := tuning.For(purpose, m.settings)
	return []attribute.KeyValue{
		named(semconv.ServerAddressKey, m.provider.Host), counted(semconv.ServerPortKey, m.provider.Port),
		flag(semconv.GenAIRequestStreamKey, m.provider.Streams),
		decimal(semconv.GenAIRequestTemperatureKey, settings.Temperature), decimal(semconv.GenAIRequestTopPKey, settings.TopP),
		named(keyToolChoice, settings.ToolChoice), named(keyEffort, settings.Effort), counted(keyThinkingBudget, settings.ThinkingBudget),
		onlyIf(settings.Stop != "", semconv.GenAIRequestStopSequencesKey.StringSlice(tuning.Stops(settings.Stop))),
	}
}

// limitSent returns the output limit that a request was sent with, or zero if it had none. Anthropic's API always takes
// one. Other providers are not sent a limit that the model cannot reach.
func (m model) limitSent(asked *eventlog.ModelAsked) int {
	maximum, limit := cmp.Or(asked.MaxOutput, m.settings.MaxTokens), asked.Limit.Tokens
	if m.provider.Name == "anthropic" || m.settings.MaxTokens > 0 || maximum == 0 || limit > 0 && limit < maximum {
		return allowance.Lowest(maximum, limit)
	}
	return 0
}

func decimal(key attribute.Key, d eventlog.Decimal) attribute.KeyValue {
	return onlyIf(!math.IsNaN(d.Float()), key.Float64(d.Float()))
}
