package collector

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
)

func someSpans() []sdktrace.ReadOnlySpan {
	span := func(id byte) trace.SpanContext {
		return trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{0xff, 15: 1}, SpanID: trace.SpanID{0xab, 7: id}})
	}
	at := time.Unix(1_800_000_000, 5)
	attributes := []attribute.KeyValue{
		attribute.String("s", "é<"), attribute.Int("i", 7), attribute.Bool("b", false), attribute.Float64("f", 0.5), attribute.StringSlice("l", []string{"a"}),
	}
	root := tracetest.SpanStub{
		Name: "root", SpanContext: span(1), SpanKind: trace.SpanKindClient, StartTime: at, EndTime: at, Attributes: attributes,
		Resource: resource.NewSchemaless(attributes[0]), InstrumentationScope: instrumentation.Scope{Name: "test"},
		Status: sdktrace.Status{Code: codes.Error, Description: "failed"},
	}
	child := root
	child.SpanContext, child.Parent = span(2), span(1)
	child.Links, child.Events = []sdktrace.Link{{SpanContext: span(3)}}, []sdktrace.Event{{Name: "event", Time: at}}
	return tracetest.SpanStubs{root, child}.Snapshots()
}

// receivedRequest is a request as the collector understands it. Its body is decompressed, and parsed if it is JSON.
type receivedRequest struct {
	Path   string
	Header http.Header
	Body   any
}

func receive(t *testing.T, r *http.Request) receivedRequest {
	var body io.Reader = r.Body
	var err error
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			t.Error(err)
			return receivedRequest{}
		}
	}
	got := receivedRequest{Path: r.URL.Path, Header: r.Header.Clone()}
	got.Header.Del("Content-Length")
	if r.Header.Get("Content-Type") == jsonType {
		err = json.NewDecoder(body).Decode(&got.Body)
	} else {
		got.Body, err = io.ReadAll(body)
	}
	if err != nil {
		t.Error(err)
	}
	return got
}

type exportCase struct {
	variables map[string]string // without their prefix; a value of CERT or KEY stands for a file of the test server's
	tls       bool
	answer    http.HandlerFunc // answers the first request
	fails     bool
}

func answering(status int, contentType, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestTheTraceClientDoesWhatOpenTelemetrysOwnDoes(t *testing.T) {
	mutual := map[string]string{"CERTIFICATE": "CERT", "TRACES_CLIENT_CERTIFICATE": "CERT", "TRACES_CLIENT_KEY": "KEY"}
	for name, c := range map[string]exportCase{
		"defaults":          {},
		"json":              {variables: map[string]string{"PROTOCOL": "http/json"}},
		"gzip":              {variables: map[string]string{"COMPRESSION": "GZIP", "TRACES_COMPRESSION": "zip"}},
		"no gzip":           {variables: map[string]string{"COMPRESSION": "gzip", "TRACES_COMPRESSION": "none"}},
		"headers":           {variables: map[string]string{"HEADERS": "a=1", "TRACES_HEADERS": "b = x%20y,user-agent=me,content-type=a/b,(c)=1,b=z="}},
		"mutual TLS":        {variables: mutual, tls: true},
		"TLS without https": {variables: mutual, fails: true},
		"untrusted":         {tls: true, fails: true},
		"busy":              {answer: answering(503, "text/plain", "later")},
		"dropped":           {answer: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		"long wait":         {answer: answering(429, "text/plain", "", "Retry-After", "600"), fails: true},
		"timeout":           {variables: map[string]string{"TIMEOUT": "2000"}, answer: answering(429, "text/plain", "", "Retry-After", "30"), fails: true},
		"refused":           {answer: answering(500, "text/plain", " broken\n"), fails: true},
		"web page":          {answer: answering(200, "text/html", "<html>")},
		"partial":           {answer: answering(200, jsonType+"; charset=utf-8", `{"partialSuccess":{"rejectedSpans":"2"},"more":1}`), fails: true},
		"huge answer":       {answer: answering(200, "text/plain", strings.Repeat("x", maxAnswerSize+1)), fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.export(t, func(to destination) (otlptrace.Client, error) { return newTraceClient(to) })
			want := c.export(t, func(to destination) (otlptrace.Client, error) {
				return otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(to.url.String()), otlptracehttp.WithRetry(otlptracehttp.RetryConfig(retries))), nil
			})
			if diff := cmp.Diff(want, got); diff != "" || c.fails != (got.Error != "") {
				t.Errorf("the error is %q (-theirs +ours):\n%s", got.Error, diff)
			}
		})
	}
}

type exportOutcome struct {
	Requests []receivedRequest
	Error    string
}

// export sends some spans with a client to a new collector.
func (c exportCase) export(t *testing.T, newClient func(destination) (otlptrace.Client, error)) (outcome exportOutcome) {
	var mu sync.Mutex
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if outcome.Requests = append(outcome.Requests, receive(t, r)); len(outcome.Requests) == 1 && c.answer != nil {
			c.answer(w, r)
		}
	}))
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	if c.tls {
		server.StartTLS()
	} else {
		server.Start()
	}
	files := certificateFiles(t)
	for suffix, value := range c.variables {
		if file, ok := files[value]; ok {
			value = file
		}
		t.Setenv(variablePrefix+suffix, value)
	}
	err := exportTo(t.Context(), server.URL, newClient)
	server.Close()
	if err != nil {
		outcome.Error = strings.ReplaceAll(err.Error(), server.URL, "URL")
	}
	return outcome
}

func exportTo(ctx context.Context, url string, newClient func(destination) (otlptrace.Client, error)) error {
	to, err := destinationOf(traces, url)
	if err != nil {
		return err
	}
	client, err := newClient(to)
	if err != nil {
		return err
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return err
	}
	return exporter.ExportSpans(ctx, someSpans())
}

// certificateFiles writes the certificate and the key that every httptest server has.
func certificateFiles(t *testing.T) map[string]string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	files := map[string]string{}
	for name, block := range map[string]*pem.Block{"CERT": {Type: "CERTIFICATE", Bytes: server.Certificate().Raw}, "KEY": {Type: "PRIVATE KEY", Bytes: key}} {
		files[name] = filepath.Join(t.TempDir(), name)
		err = errors.Join(err, os.WriteFile(files[name], pem.EncodeToMemory(block), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}
