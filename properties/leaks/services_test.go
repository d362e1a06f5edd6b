//go:build linux

package leaks_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
)

// openStream returns the events of the session s over HTTP, once they have begun.
func openStream(t *testing.T, server *httptest.Server) io.ReadCloser {
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/sessions/s/events", nil))
	request.Header.Set("Authorization", "Bearer token")
	request.Close = true
	response, err := server.Client().Do(request)
	if check(err); response.StatusCode != http.StatusOK {
		t.Fatal("the stream is refused:", response.Status)
	}
	return response.Body
}

func TestTheStreamsOfTheHTTPAPI(t *testing.T) {
	defer nothingOutlives(t)()
	log := must(eventlog.Open(logPath(t)))
	tokens := control.Bearer(map[string]control.Grant{"token": {Access: control.Read}})
	server := httptest.NewServer(must(control.New(control.Config{Log: log, Authorize: tokens, Logger: quiet})))
	defer server.Close()
	closeInTool(t, log, func(*runtime.Runtime) {})

	afterItsClient := nothingOutlives(t)
	check(errors.Join(openStream(t, server).Close(), openStream(t, server).Close()))
	afterItsClient()

	afterItsLog := nothingOutlives(t)
	stream := openStream(t, server)
	check(log.Close())
	must(io.Copy(io.Discard, stream))
	afterItsLog()
}

func TestTelemetryThatFollowsALog(t *testing.T) {
	for name, logFirst := range map[string]bool{"its context ends": false, "its log is closed": true} {
		t.Run(name, func(t *testing.T) {
			log := openLog(t)
			defer nothingOutlives(t)()
			following, stop := context.WithCancel(t.Context())
			t.Cleanup(stop)
			spans := tracetest.NewInMemoryExporter()
			wait := must(must(otel.New(otel.Config{Spans: spans, Logger: quiet})).Follow(following, log))
			closeInTool(t, log, func(*runtime.Runtime) { until(t, "a span", func() bool { return len(spans.GetSpans()) > 0 }) })
			if logFirst {
				check(log.Close())
			} else {
				stop()
			}
			if _, err := wait(); errors.Is(err, eventlog.ErrClosed) != logFirst {
				t.Errorf("it ended with %v", err)
			}
		})
	}
}
