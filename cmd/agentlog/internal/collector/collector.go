// Package collector exports spans and metrics to an OTLP collector over HTTP, as the --endpoint flag and the standard OTEL_*
// variables describe it. It uses no OpenTelemetry SDK, and its tests compare what it sends with what the SDK does. Start at
// [Open].
package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/internal/telemetry"
)

// Collector is where spans and metrics go.
type Collector struct {
	// Config has the function that sends spans, the one that records measurements, or both.
	Config telemetry.Config
	// Flush sends the metrics. Call it once, when everything has been counted.
	Flush func(context.Context) error
}

// Open prepares the clients, and connects to nothing yet. If live is set, metrics are sent at intervals. Otherwise
// only Flush sends them, so an export that fails partway has sent none.
func Open(endpoint string, live bool, logger *slog.Logger) (*Collector, error) {
	if traces.isOff() && metrics.isOff() {
		return nil, errors.New("OTEL_TRACES_EXPORTER and OTEL_METRICS_EXPORTER are both none, so there is nothing to send; unset one")
	}
	spansTo, spansErr := newClient(traces, endpoint)
	metricsTo, metricsErr := newClient(metrics, endpoint)
	if err := cmp.Or(spansErr, metricsErr); err != nil {
		return nil, err
	}
	if spansTo == nil && metricsTo == nil {
		return nil, ErrNoEndpoint
	}
	service, err := readService()
	if err != nil {
		return nil, err
	}
	c := &Collector{Config: telemetry.Config{Logger: logger}, Flush: func(context.Context) error { return nil }}
	if spansTo != nil {
		resource := resourceOf(service)
		c.Config.Spans = func(ctx context.Context, spans []telemetry.Span) error {
			return spansTo.send(ctx, tracesData(resource, spans))
		}
	}
	if metricsTo != nil {
		c.addMetrics(metricsTo, service)
		if live {
			c.flushAtIntervals()
		}
	}
	return c, nil
}

// readService returns the attributes of the resource. Of several with one key, the last counts.
func readService() ([]attribute.KeyValue, error) {
	const variable = "OTEL_RESOURCE_ATTRIBUTES"
	service := []attribute.KeyValue{semconv.ServiceName("agentlog")}
	if list := getenv(variable); list != "" {
		for i, entry := range strings.Split(list, ",") {
			key, value, found := strings.Cut(entry, "=")
			if !found {
				return nil, fmt.Errorf("entry %d of %s is not NAME=VALUE", i+1, variable)
			}
			key, value = strings.TrimSpace(key), strings.TrimSpace(value)
			if decoded, err := url.PathUnescape(value); err == nil {
				value = decoded
			} else {
				log.Printf("entry %d of %s is not percent-encoded, and is sent as it is", i+1, variable)
			}
			if key != "" {
				service = append(service, attribute.String(key, value))
			}
		}
	}
	if name := getenv("OTEL_SERVICE_NAME"); name != "" {
		service = append(service, semconv.ServiceName(name))
	}
	return service, nil
}

func (c *Collector) addMetrics(to *client, service []attribute.KeyValue) {
	// Each process counts from zero, so its series need an id that tells them from another process's.
	resource := resourceOf(append([]attribute.KeyValue{semconv.ServiceInstanceID(ulid.Make().String())}, service...))
	totals := newAggregator()
	c.Config.Record = totals.record
	c.Flush = func(ctx context.Context) error {
		all := totals.collect()
		if len(all) == 0 {
			return nil
		}
		if err := to.send(ctx, metricsData(resource, all)); err != nil {
			return fmt.Errorf("send metrics: %w; if it takes only traces, set OTEL_METRICS_EXPORTER=none", err)
		}
		return nil
	}
}

// flushAtIntervals sends the metrics again and again, until Flush sends them for the last time. Flush first waits for a
// request that is under way, since a delta would be lost with it.
func (c *Collector) flushAtIntervals() {
	interval, timeout := time.Minute, 30*time.Second
	readMilliseconds("OTEL_METRIC_EXPORT_INTERVAL", 1, &interval)
	readMilliseconds("OTEL_METRIC_EXPORT_TIMEOUT", 1, &timeout)
	flush, logger := c.Flush, c.Config.Logger
	send := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return flush(ctx)
	}
	running, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(interval); running.Err() == nil; {
			select {
			case <-running.Done():
			case <-ticks:
				if err := send(context.Background()); err != nil {
					logger.Error("metrics were not sent", "error", err)
				}
			}
		}
	}()
	c.Flush = func(ctx context.Context) error {
		stop()
		<-stopped
		return send(ctx)
	}
}
