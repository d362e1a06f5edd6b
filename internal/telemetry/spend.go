package telemetry

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// charge counts what is known of tokens and money.
func (t *tracer) charge(usage *eventlog.Usage, cost *eventlog.Money, dimensions ...attribute.KeyValue) {
	spend := projector.Spend{Usage: usage, Cost: cost}
	if t.spend = t.spend.Plus(spend); t.run != nil {
		t.run.spend = t.run.spend.Plus(spend)
	}
	if usage != nil {
		t.measure(tokens, float64(usage.Input), append(dimensions, semconv.GenAITokenTypeInput)...)
		t.measure(tokens, float64(usage.Output), append(dimensions, semconv.GenAITokenTypeOutput)...)
	}
	if cost != nil {
		t.measure(dollars, cost.USD(), dimensions...)
	}
}

// usageReported charges the run with the part of a transcript's totals that its replies have not accounted for.
func (t *tracer) usageReported(totals *eventlog.UsageReported) {
	var rest projector.Spend
	if all, had := totals.Usage, cmp.Or(t.spend.Usage, new(eventlog.Usage)); all != nil && all.Total() > had.Total() {
		rest.Usage = new(all.Beyond(*had))
	}
	if all, had := totals.Cost, cmp.Or(t.spend.Cost, new(eventlog.Money)); all != nil && *all > *had {
		rest.Cost = new(*all - *had)
	}
	t.charge(rest.Usage, rest.Cost, t.setup.model.dimensions(semconv.GenAIOperationNameInvokeAgent)...)
	if t.run != nil && totals.Usage != nil {
		t.run.spend.Unmetered = 0
	}
	if t.run != nil && totals.Cost != nil {
		t.run.spend.Unpriced = 0
	}
}
