// Package collector exports spans and metrics to an OTLP collector over HTTP, as the --endpoint flag and the standard OTEL_*
// variables describe it. Start at [Open].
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
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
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

// retries has waits short enough for several attempts to fit in the default timeout of ten seconds. With the SDK's
// defaults, the first wait alone is five seconds.
var retries = otlpmetrichttp.RetryConfig{Enabled: true, InitialInterval: 250 * time.Millisecond, MaxInterval: 2 * time.Second, MaxElapsedTime: time.Minute}

// proxyWithoutRedirects chooses the usual proxy, but fails a request that follows a redirect. A redirect would take the
// headers and the content elsewhere, or make a sign-in page pass for a collector. The check is made here because giving
// the exporter of metrics our own http.Client would lose the certificates in the standard variables.
func proxyWithoutRedirects(r *http.Request) (*url.URL, error) {
	if r.Response != nil {
		return nil, errors.New("it answered with a redirect, which is not followed")
	}
	return http.ProxyFromEnvironment(r)
}

// Collector is where spans and metrics go.
type Collector struct {
	// Config has the exporter for spans, the provider of meters or both, and the resource that they share.
	Config otel.Config
	// Flush sends the metrics. Call it once everything has been counted.
	Flush func(context.Context) error
}

// Open prepares the exporters, and connects to nothing yet. If live is set, metrics are sent at intervals. Otherwise
// only Flush sends them, so an export that fails partway has sent none.
func Open(ctx context.Context, endpoint string, live bool) (*Collector, error) {
	spansTo, spansErr := destinationOf(traces, endpoint)
	metricsTo, metricsErr := destinationOf(metrics, endpoint)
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
		if err := c.addSpans(ctx, spansTo); err != nil {
			return nil, spansTo.describeError(err)
		}
	}
	if metricsTo.url != nil {
		err = c.addMeters(ctx, metricsTo, live)
	}
	return c, err
}

func (c *Collector) addSpans(ctx context.Context, to destination) error {
	client, err := newTraceClient(to)
	if err != nil {
		return err
	}
	exporter, err := otlptrace.New(ctx, client)
	c.Config.Spans = spanExporter{exporter, to}
	return err
}

func (c *Collector) addMeters(ctx context.Context, to destination, live bool) error {
	plain, err := otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(to.url.String()), otlpmetrichttp.WithRetry(retries), otlpmetrichttp.WithProxy(proxyWithoutRedirects))
	if err != nil {
		return to.describeError(err)
	}
	// Each process counts from zero, so its series need an id that tells them from another process's.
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

// destination is where one signal is sent. Its url is nil if the signal is not sent at all.
type destination struct {
	url     *url.URL
	header  http.Header
	secrets []string // masked in errors
}

func destinationOf(s signal, endpoint string) (d destination, err error) {
	if d.url, err = s.endpoint(endpoint); d.url != nil {
		d.header, d.secrets, err = s.headers()
	}
	return d, err
}

// describeError says which collector failed, and masks the secrets. It does not wrap err, which still holds them.
func (d destination) describeError(err error) error {
	const maxWidth = 500 // an answer may be a whole web page
	if err == nil {
		return nil
	}
	text := spelling.New(d.secrets...).Replace(err.Error(), eventlog.Masked)
	return fmt.Errorf("the collector at %s did not take them: %s", d.url.Host, screen.Clip(text, maxWidth))
}

type spanExporter struct {
	sdktrace.SpanExporter
	destination
}

func (e spanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	return e.describeError(e.SpanExporter.ExportSpans(ctx, spans))
}

type metricExporter struct {
	sdkmetric.Exporter
	destination
}

func (e metricExporter) Export(ctx context.Context, all *metricdata.ResourceMetrics) error {
	if len(all.ScopeMetrics) == 0 {
		return nil
	}
	if err := e.describeError(e.Exporter.Export(ctx, all)); err != nil {
		return fmt.Errorf("send metrics: %w; if it takes only traces, set OTEL_METRICS_EXPORTER=none", err)
	}
	return nil
}
