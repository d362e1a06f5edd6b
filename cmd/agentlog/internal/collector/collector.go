// Package collector reaches an OTLP collector over HTTP, as a flag and the standard variables describe it.
package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/oklog/ulid/v2"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/spelling"
	"github.com/agentlog/agentlog/projector/otel"
)

// retries fit in the ten seconds that a request is given by default. The SDK's first wait alone is five.
var retries = otlptracehttp.RetryConfig{Enabled: true, InitialInterval: 250 * time.Millisecond, MaxInterval: 2 * time.Second, MaxElapsedTime: time.Minute}

// direct refuses redirects, which would take the headers and the content elsewhere, or make a sign-in page pass for a collector.
// It poses as the choice of a proxy, since a client of our own would lose the standard variables' certificates.
func direct(r *http.Request) (*url.URL, error) {
	if r.Response != nil {
		return nil, errors.New("it answered with a redirect, which is not followed")
	}
	return http.ProxyFromEnvironment(r)
}

// Collector is where spans and metrics go.
type Collector struct {
	// Config has Spans, Meters or both, and their Resource.
	Config otel.Config
	// Flush sends the metrics, once all is counted.
	Flush func(context.Context) error
}

// Open connects to nothing yet. If live, the metrics are also sent at intervals; otherwise an export that fails has sent none.
func Open(ctx context.Context, endpoint string, live bool) (*Collector, error) {
	spansTo, spansErr := peerFor(traces, endpoint)
	metricsTo, metricsErr := peerFor(metrics, endpoint)
	if err := cmp.Or(spansErr, metricsErr); err != nil {
		return nil, err
	}
	if spansTo.url == nil && metricsTo.url == nil {
		return nil, ErrNoEndpoint
	}
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("agentlog")), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	c := &Collector{Config: otel.Config{Resource: service}, Flush: func(context.Context) error { return nil }}
	if spansTo.url != nil {
		exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(spansTo.url.String()), otlptracehttp.WithRetry(retries), otlptracehttp.WithProxy(direct))
		if err != nil {
			return nil, spansTo.explain(err)
		}
		c.Config.Spans = spanExporter{exporter, spansTo}
	}
	if metricsTo.url != nil {
		err = c.addMeters(ctx, metricsTo, live)
	}
	return c, err
}

func (c *Collector) addMeters(ctx context.Context, to peer, live bool) error {
	plain, err := otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(to.url.String()), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig(retries)), otlpmetrichttp.WithProxy(direct))
	if err != nil {
		return to.explain(err)
	}
	// Each process counts from zero, so its series must not pass for another's.
	instance, err := resource.Merge(resource.NewSchemaless(semconv.ServiceInstanceID(ulid.Make().String())), c.Config.Resource)
	if err != nil {
		return err
	}
	exporter := metricExporter{plain, to}
	var reader sdkmetric.Reader
	if live {
		reader = sdkmetric.NewPeriodicReader(exporter)
		c.Flush = reader.Shutdown
	} else {
		reader = sdkmetric.NewManualReader(sdkmetric.WithTemporalitySelector(exporter.Temporality), sdkmetric.WithAggregationSelector(exporter.Aggregation))
		c.Flush = func(ctx context.Context) error {
			var all metricdata.ResourceMetrics
			if err := reader.Collect(ctx, &all); err != nil {
				return err
			}
			return exporter.Export(ctx, &all)
		}
	}
	c.Config.Meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithResource(instance))
	return nil
}

// peer is one signal's end of the line.
type peer struct {
	url     *url.URL
	secrets []string
}

func peerFor(s signal, endpoint string) (p peer, err error) {
	if p.url, err = s.endpoint(endpoint); p.url != nil {
		p.secrets, err = s.secrets()
	}
	return p, err
}

// explain keeps only the error's text, since the error itself would give the secrets away.
func (p peer) explain(err error) error {
	const maxWidth = 500 // an answer may be a whole web page
	if err == nil {
		return nil
	}
	text := spelling.New(p.secrets...).Replace(err.Error(), eventlog.Masked)
	return fmt.Errorf("the collector at %s did not take them: %s", p.url.Host, screen.Clip(text, maxWidth))
}

type spanExporter struct {
	sdktrace.SpanExporter
	peer
}

func (e spanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	return e.explain(e.SpanExporter.ExportSpans(ctx, spans))
}

type metricExporter struct {
	sdkmetric.Exporter
	peer
}

func (e metricExporter) Export(ctx context.Context, all *metricdata.ResourceMetrics) error {
	if len(all.ScopeMetrics) == 0 {
		return nil
	}
	if err := e.explain(e.Exporter.Export(ctx, all)); err != nil {
		return fmt.Errorf("send metrics: %w; if it takes only traces, set OTEL_METRICS_EXPORTER=none", err)
	}
	return nil
}
