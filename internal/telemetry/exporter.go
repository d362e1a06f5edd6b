// Package telemetry computes the spans and measurements of sessions, by the GenAI semantic conventions 1.41. It gives them
// as plain data and imports no OpenTelemetry SDK, which would add seconds to the command's first build. The public
// projector/otel passes them to the SDK, and the command encodes them itself. Start at [New].
package telemetry

import (
	"cmp"
	"context"
	"iter"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
)

// ScopeName and SchemaURL describe the instrumentation scope of all spans and metrics.
const (
	ScopeName = "github.com/agentlog/agentlog/projector/otel"
	SchemaURL = semconv.SchemaURL
)

// Config says where telemetry goes. A signal whose function is nil is left out.
type Config struct {
	// Spans sends a batch. An [Exporter] makes one call to it at a time.
	Spans func(context.Context, []Span) error
	// Record takes a value for the instrument with that index in [Instruments]. It must be safe for concurrent use.
	Record func(ctx context.Context, instrument int, value float64, attributes attribute.Set)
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
func New(config Config) *Exporter {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	meters := &meters{to: config.Record, seen: map[attribute.Key]map[string]bool{}}
	return &Exporter{config: config, meters: meters, sending: make(chan struct{}, 1)}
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
