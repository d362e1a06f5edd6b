// Package otel projects sessions onto OpenTelemetry spans and metrics, by the GenAI semantic conventions 1.41.
//
// Ids and times come from the events alone, so a session gives the same spans live as it does a month later.
// The runtime knows nothing of it and never waits for it. The package sets none of OpenTelemetry's globals.
// docs/reference/telemetry.md lists the spans, attributes and metrics.
//
// Start with [New]. [Exporter.Export] sends one recorded session, and [Exporter.Follow] sends a log's events as they come.
package otel

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/telemetry"
)

// Config says where telemetry goes. It needs Spans, Meters or both. They stay the caller's to shut down.
type Config struct {
	// Spans is an exporter and not a provider, since a provider would draw its own ids, and might drop spans unseen.
	// An [Exporter] makes one call to it at a time.
	Spans  sdktrace.SpanExporter
	Meters metric.MeterProvider
	// Resource describes the spans' service. The default is [resource.Default].
	Resource *resource.Resource
	// Content adds prompts, messages, arguments, results, and the words of errors, controls and people, each cut to a bounded size.
	Content bool
	// Logger is told what goes wrong while a log is followed. The default is [slog.Default].
	Logger *slog.Logger
}

// Report counts spans by what became of them.
type Report struct {
	Sent int
	// Untimed are left out, since their events record no time. The metrics count them all the same.
	Untimed int
	// Lost are those that the collector did not take, or not in time.
	Lost int
}

// Exporter turns sessions into spans and metrics. It is safe for concurrent use.
type Exporter struct {
	inner *telemetry.Exporter
}

// New returns an exporter, which starts nothing and needs no closing.
func New(config Config) (*Exporter, error) {
	if config.Spans == nil && config.Meters == nil {
		return nil, eventlog.Invalid(errors.New("telemetry needs somewhere to go: set Spans, Meters or both"))
	}
	inner := telemetry.Config{Content: config.Content, Logger: config.Logger}
	if config.Resource == nil {
		config.Resource = resource.Default()
	}
	if config.Spans != nil {
		inner.Spans = spanExporter{config.Spans, config.Resource}.export
	}
	if config.Meters != nil {
		all, err := newInstruments(config.Meters)
		if err != nil {
			return nil, fmt.Errorf("make the metrics' instruments: %w", err)
		}
		inner.Record = all.record
	}
	return &Exporter{telemetry.New(inner)}, nil
}

// Export sends one session, given its events from the first. It returns nil only once every span has been taken.
// What is still under way is sent as far as it has come, and marked agentlog.unfinished. A child is a session of its own.
//
// If the events are damaged, what had finished before the damage is sent.
func (x *Exporter) Export(ctx context.Context, session string, events iter.Seq2[eventlog.Event, error]) (Report, error) {
	report, err := x.inner.Export(ctx, session, events)
	return Report(report), err
}

// Follow exports whatever is appended to the log from its return until ctx ends. Each span is sent when it ends,
// and is whole even if it began before. It holds up no run: if the collector is down or too slow, spans are lost,
// which is logged, and [Exporter.Export] can send them later under the same ids.
//
// wait returns once following is over. After ctx ends, it takes up to five seconds to send what is left,
// so close the log only then. The error is nil unless the log ended first.
func (x *Exporter) Follow(ctx context.Context, log eventlog.Log) (wait func() (Report, error), err error) {
	finish, err := x.inner.Follow(ctx, log)
	if err != nil {
		return nil, err
	}
	return func() (Report, error) {
		report, err := finish()
		return Report(report), err
	}, nil
}
