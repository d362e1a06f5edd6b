//go:build unix

package main_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	metricspb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracespb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

// otlpServer decodes what it is sent, unless refuse answers first.
type otlpServer struct {
	*httptest.Server
	mu      sync.Mutex
	spans   []string // each in full
	metrics []string // their names
	headers []string
}

func (u *user) otlp(refuse func(http.ResponseWriter, *http.Request) bool) *otlpServer {
	s := new(otlpServer)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if body := must(io.ReadAll(r.Body)); refuse == nil || !refuse(w, r) {
			s.headers = append(s.headers, r.Header.Get("Authorization"))
			s.take(w, r.URL.Path, body)
		}
	}))
	u.Cleanup(s.Close)
	return s
}

func (s *otlpServer) take(w http.ResponseWriter, path string, body []byte) {
	var (
		traces  tracespb.ExportTraceServiceRequest
		metrics metricspb.ExportMetricsServiceRequest
	)
	switch path {
	case "/v1/traces":
		check(proto.Unmarshal(body, &traces))
		for _, span := range traces.ResourceSpans[0].ScopeSpans[0].Spans {
			s.spans = append(s.spans, span.String())
		}
	case "/v1/metrics":
		check(proto.Unmarshal(body, &metrics))
		for _, m := range metrics.ResourceMetrics[0].ScopeMetrics[0].Metrics {
			s.metrics = append(s.metrics, m.Name)
		}
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// got returns and forgets what has come.
func (s *otlpServer) got() (spans, metrics []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	spans, metrics, s.spans, s.metrics = s.spans, s.metrics, nil, nil
	return spans, metrics
}

// sent spells out the JSON names that scripts rely on.
type sent struct {
	Sessions int  `json:"sessions"`
	Spans    int  `json:"spans"`
	Untimed  int  `json:"spans_without_times"`
	Lost     int  `json:"spans_lost"`
	Metrics  bool `json:"metrics_sent"`
}

func TestOTelSendsOldSessions(t *testing.T) {
	u, busy := newUser(t), true
	server := u.otlp(func(w http.ResponseWriter, _ *http.Request) (refused bool) {
		if refused, busy = busy, false; refused {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return refused
	})
	u.write("chat.jsonl", chat("List the files", "ls"))
	got := decode[sent](u.run(0, "otel", fixture("sessions"), "chat.jsonl", "--endpoint", server.URL, "--json"))
	spans, metrics := server.got()
	if want := (sent{Sessions: 37, Spans: len(spans), Untimed: 4, Metrics: true}); got != want || len(spans) < 200 {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if !slices.Contains(metrics, "gen_ai.client.token.usage") || !slices.Contains(metrics, "gen_ai.client.operation.duration") {
		t.Errorf("the metrics are %q", metrics)
	}
	const prompt = "support agent"
	if strings.Contains(strings.Join(spans, ""), prompt) {
		t.Error("content was sent unasked")
	}

	u.env = []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + server.URL + "/v1/traces", "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20hunter2"}
	u.run(0, "otel", fixture("sessions"), "--session", "interrupted-1", "--content").says("Sent 8 spans of 1 session.")
	if spans, metrics = server.got(); !strings.Contains(strings.Join(spans, ""), prompt) || metrics != nil || !slices.Contains(server.headers, "Bearer hunter2") {
		t.Errorf("want content, the header and no metrics; got %q, %q and %q", spans, server.headers, metrics)
	}
	u.run(0, "otel", "chat.jsonl").says("Left out 4 spans with no recorded time.")
	u.run(0, "otel", "chat.jsonl", "--label", "no=such").says("No session matched")
}

func TestOTelSaysWhyItCouldNotSend(t *testing.T) {
	u, session := newUser(t), fixture("sessions/refund-1.jsonl")
	echoes := u.otlp(func(w http.ResponseWriter, r *http.Request) bool {
		http.Error(w, "bad token "+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), http.StatusUnauthorized)
		return true
	})
	takesPart := u.otlp(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/x-protobuf")
		must(w.Write(must(proto.Marshal(&tracespb.ExportTraceServiceResponse{PartialSuccess: &tracespb.ExportTracePartialSuccess{RejectedSpans: 2, ErrorMessage: "too old"}}))))
		return true
	})
	onlyTraces := u.otlp(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/v1/metrics" {
			http.NotFound(w, r)
		}
		return r.URL.Path == "/v1/metrics"
	})
	down := u.otlp(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	moved := u.otlp(func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, onlyTraces.URL+r.URL.Path, http.StatusTemporaryRedirect)
		return true
	})
	withPassword := strings.Replace(echoes.URL, "//", "//me:hunter2@", 1)
	for _, c := range []struct{ endpoint, variable, want string }{
		{"", "", "give --endpoint"},
		{"", "ENDPOINT=hunter2", "OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL"},
		{"", "ENDPOINT=" + withPassword, "put credentials in OTEL_EXPORTER_OTLP_HEADERS"},
		{withPassword, "", "--endpoint can have no user"},
		{echoes.URL, "PROTOCOL=grpc", "only over HTTP"},
		{echoes.URL, "HEADERS=Bearer hunter2", "entry 1 of OTEL_EXPORTER_OTLP_HEADERS"},
		{echoes.URL, "HEADERS=Authorization=Bearer%20hunter2", "401 Unauthorized (body: bad token [masked secret])"},
		{moved.URL, "", "a redirect, which is not followed"},
		{echoes.URL, "HEADERS=Authorization: Basic hunter2==", "entry 1 of"},
		{takesPart.URL, "", "too old"},
		{onlyTraces.URL, "", "set OTEL_METRICS_EXPORTER=none"},
		{down.URL, "TIMEOUT=100", "stopped at session refund-1, after 0 sessions: send spans: the collector at"},
	} {
		if u.env = nil; c.variable != "" {
			u.env = []string{"OTEL_EXPORTER_OTLP_" + c.variable}
		}
		if o := u.run(2, "otel", session, "--endpoint", c.endpoint).complains(c.want); strings.Contains(o.stdout+o.stderr, "hunter2") {
			t.Errorf("a secret was shown: %s", o.stderr)
		}
	}
	u.env = []string{"OTEL_METRICS_EXPORTER=none", "OTEL_TRACES_EXPORTER=none"}
	u.run(2, "otel", session, "--endpoint", onlyTraces.URL).complains("are both none")
	u.env = []string{"OTEL_METRICS_EXPORTER=none", "OTEL_EXPORTER_OTLP_COMPRESSION=zstd"}
	u.run(0, "otel", session, "--endpoint", onlyTraces.URL+"/v1/traces").complains("OTEL_EXPORTER_OTLP_COMPRESSION is ignored")
	u.write("damaged.jsonl", strings.Replace(u.run(0, "export", session).stdout, `"final_answer"`, `"goal_met"`, 1))
	u.run(2, "otel", "damaged.jsonl", fixture("sessions/refund-2.jsonl"), "--endpoint", onlyTraces.URL).complains("damaged.jsonl").says("of 1 session")
}

func TestOTelFollowsALogThatAnotherProcessDrives(t *testing.T) {
	u := newUser(t)
	server, run := u.otlp(nil), u.scripted(executes("true"), say("Done."))
	u.run(2, "otel", "--follow", "--endpoint", server.URL).complains("there is no log")
	u.run(4, run...)
	u.run(0, "label", "s", "team=red")
	var followers []*process
	for _, filter := range []string{"--session=s", "--label=team=blue"} {
		p := u.start("otel", "--follow", "--json", "--endpoint", server.URL, filter)
		p.stderr.await(t, "following the log")
		followers = append(followers, p)
	}
	u.run(0, "approve", "s")
	u.run(0, "resume", "s")
	u.run(0, "import", fixture("sessions/refund-1.jsonl"))
	var live []string
	until(t, "the spans", func() bool {
		spans, _ := server.got()
		live = append(live, spans...)
		return len(live) >= 3
	})
	for i, want := range []int{3, 0} {
		check(followers[i].Process.Signal(syscall.SIGTERM))
		if got := decode[sent](followers[i].ends(130)); got != (sent{Spans: want, Metrics: true}) {
			t.Errorf("follower %d: got %+v, want %d spans", i, got, want)
		}
	}
	if _, metrics := server.got(); !slices.Contains(metrics, "agentlog.stops") {
		t.Errorf("the metrics are %q", metrics)
	}
	u.run(0, "otel", "--endpoint", server.URL, "--session", "s")
	if later, _ := server.got(); !slices.Equal(later[1:], live) {
		t.Errorf("live, the spans were\n%s\nand later\n%s", live, later)
	}
}
