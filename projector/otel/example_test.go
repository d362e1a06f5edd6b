package otel_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/runtime"
)

// A service follows its own log. A real one takes its exporter from otlptracehttp.New or the like, and also sets Meters.
// The model is scripted, and must and check panic on an error.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	log := must(eventlog.Open(filepath.Join(dir, "agentlog.db")))
	defer log.Close()

	spans := tracetest.NewInMemoryExporter()
	exporter := must(otel.New(otel.Config{Spans: spans}))
	following, stop := context.WithCancel(ctx)
	wait := must(exporter.Follow(following, log))

	rt := must(runtime.Open(ctx, log, runtime.Agent{
		Name: "support", Policy: allowAll, Tools: []runtime.Tool{tool("refund", "refunded", nil)},
		Model: script(calls("refund", `{"id":"A-1"}`), say("Refunded.")),
	}))
	must(rt.Send(ctx, "ticket-7", "Please refund A-1."))
	check(rt.Close())

	stop()
	fmt.Printf("%+v\n", must(wait()))
	for _, span := range spans.GetSpans() {
		fmt.Println(span.Name)
	}
	// Output:
	// {Sent:4 Untimed:0 Lost:0}
	// chat scripted
	// execute_tool refund
	// chat scripted
	// invoke_agent support
}
