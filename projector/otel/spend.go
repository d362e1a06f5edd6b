package otel

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// charge counts what is known of tokens and money.
func (f *tracer) charge(usage *eventlog.Usage, cost *eventlog.Money, dimensions ...attribute.KeyValue) {
	spend := projector.Spend{Usage: usage, Cost: cost}
	if f.spend = f.spend.Plus(spend); f.run != nil {
		f.run.spend = f.run.spend.Plus(spend)
	}
	if usage != nil {
		f.measure(tokens, float64(usage.Input), append(dimensions, semconv.GenAITokenTypeInput)...)
		f.measure(tokens, float64(usage.Output), append(dimensions, semconv.GenAITokenTypeOutput)...)
	}
	if cost != nil {
		f.measure(dollars, cost.USD(), dimensions...)
	}
}

// usageReported charges the run with as much of a transcript's totals as its replies have not accounted for.
func (f *tracer) usageReported(totals *eventlog.UsageReported) {
	var rest projector.Spend
	if all, had := totals.Usage, cmp.Or(f.spend.Usage, new(eventlog.Usage)); all != nil && all.Total() > had.Total() {
		rest.Usage = new(all.Beyond(*had))
	}
	if all, had := totals.Cost, cmp.Or(f.spend.Cost, new(eventlog.Money)); all != nil && *all > *had {
		rest.Cost = new(*all - *had)
	}
	f.charge(rest.Usage, rest.Cost, f.setup.model.dimensions(semconv.GenAIOperationNameInvokeAgent)...)
	if f.run != nil && totals.Usage != nil {
		f.run.spend.Unmetered = 0
	}
	if f.run != nil && totals.Cost != nil {
		f.run.spend.Unpriced = 0
	}
}
