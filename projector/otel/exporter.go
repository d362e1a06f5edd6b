// Package otel projects sessions onto OpenTelemetry spans and metrics, by the GenAI semantic conventions 1.41.
//
// Ids and times come from the events alone, so a session gives the same spans live as it does a month later.
// The runtime knows nothing of it and never waits for it. The package sets none of OpenTelemetry's globals.
// docs/reference/telemetry.md lists the spans, attributes and metrics.
//
// Start with [New]. [Exporter.Export] sends one recorded session, and [Exporter.Follow] sends a log's events as they come.
package otel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agentlog/agentlog/eventlog"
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
	config  Config
	meters  *meters
	sending chan struct{} // holds a token while Config.Spans is in use
}

// New returns an exporter, which starts nothing and needs no closing.
func New(config Config) (*Exporter, error) {
	if config.Spans == nil && config.Meters == nil {
		return nil, eventlog.Invalid(errors.New("telemetry needs somewhere to go: set Spans, Meters or both"))
	}
	if config.Meters == nil {
		config.Meters = noop.NewMeterProvider()
	}
	if config.Resource == nil {
		config.Resource = resource.Default()
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	meters, err := newMeters(config.Meters)
	if err != nil {
		return nil, fmt.Errorf("make the metrics' instruments: %w", err)
	}
	return &Exporter{config: config, meters: meters, sending: make(chan struct{}, 1)}, nil
}

// Export sends one session, given its events from the first. It returns nil only once every span has been taken.
// What is still under way is sent as far as it has come, and marked agentlog.unfinished. A child is a session of its own.
//
// If the events are damaged, what had finished before the damage is sent.
func (x *Exporter) Export(ctx context.Context, session string, events iter.Seq2[eventlog.Event, error]) (Report, error) {
	var (
		report Report
		full   batch
	)
	send := func(spans []*span) error {
		for _, s := range x.sendable(spans, &report) {
			if full.add(s) {
				if err := x.send(ctx, &full, &report); err != nil {
					return err
				}
			}
		}
		return nil
	}
	t := newTracer(session, x.config.Content)
	for e, err := range events {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = t.apply(e)
		}
		if err != nil {
			err = cmp.Or(x.send(ctx, &full, &report), err)
			return report, err
		}
		x.meters.record(ctx, t.emitted.measurements)
		if err := send(t.emitted.spans); err != nil {
			return report, err
		}
	}
	err := send(t.unfinished())
	if err == nil {
		err = x.send(ctx, &full, &report)
	}
	return report, err
}

func (x *Exporter) sendable(spans []*span, report *Report) (timed []*span) {
	for _, s := range spans {
		switch {
		case x.config.Spans == nil:
		case s.start == 0 && s.end == 0:
			report.Untimed++
		default:
			timed = append(timed, s)
		}
	}
	return timed
}
