package collector

import (
	"compress/gzip"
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
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
)

// receivedRequest is a request as the collector understands it. Its body is decompressed, and decoded.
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
	if agent := r.UserAgent(); agent == "agentlog" || strings.HasPrefix(agent, "OTel ") {
		got.Header.Set("User-Agent", "the sender's name")
	}
	if r.Header.Get("Content-Type") == jsonType {
		err = json.NewDecoder(body).Decode(&got.Body)
	} else {
		var batch proto.Message = new(tracepb.TracesData)
		if r.URL.Path == "/v1/metrics" {
			batch = new(metricspb.MetricsData)
		}
		encoded, unread := io.ReadAll(body)
		got.Body, err = batch, errors.Join(unread, proto.Unmarshal(encoded, batch))
	}
	if err != nil {
		t.Error(err)
	}
	return got
}

type exportCase struct {
	variables map[string]string // without their prefix, and with OWN for the signal; a value of CERT or KEY stands for a file of the test server's
	tls       bool
	answer    http.HandlerFunc // answers the first request
	fails     []signal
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

func TestTheClientDoesWhatOpenTelemetrysOwnDo(t *testing.T) {
	both := []signal{traces, metrics}
	mutual := map[string]string{"CERTIFICATE": "CERT", "OWN_CLIENT_CERTIFICATE": "CERT", "OWN_CLIENT_KEY": "KEY"}
	for name, c := range map[string]exportCase{
		"defaults":          {},
		"json":              {variables: map[string]string{"PROTOCOL": "http/json"}},
		"gzip":              {variables: map[string]string{"COMPRESSION": "GZIP", "OWN_COMPRESSION": "zip"}},
		"no gzip":           {variables: map[string]string{"COMPRESSION": "gzip", "OWN_COMPRESSION": "none"}},
		"headers":           {variables: map[string]string{"HEADERS": "a=1", "OWN_HEADERS": "b = x%20y,user-agent=me,content-type=a/b,(c)=1,b=z="}},
		"mutual TLS":        {variables: mutual, tls: true},
		"TLS without https": {variables: mutual, fails: both},
		"untrusted":         {tls: true, fails: both},
		"busy":              {answer: answering(503, "text/plain", "later")},
		"dropped":           {answer: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, fails: []signal{metrics}},
		"long wait":         {answer: answering(429, "text/plain", "", "Retry-After", "600"), fails: both},
		"timeout":           {variables: map[string]string{"TIMEOUT": "2000"}, answer: answering(429, "text/plain", "", "Retry-After", "30"), fails: both},
		"refused":           {answer: answering(500, "text/plain", " broken\n"), fails: both},
		"empty":             {answer: answering(200, "text/html", "")},
		"protobuf answer":   {answer: answering(200, protobufType, "\x0a\x00")},
		"JSON answer":       {answer: answering(200, jsonType, "{}")},
		"plain answer":      {answer: answering(200, "text/plain", "OK")},
		"partial":           {answer: answering(200, jsonType+"; charset=utf-8", `{"partialSuccess":{"rejectedSpans":"2"},"more":1}`), fails: []signal{traces}},
		"partial protobuf":  {answer: answering(200, protobufType, "\x0a\x07\x08\x02\x12\x03old"), fails: both},
		"huge answer":       {answer: answering(200, "text/plain", strings.Repeat("x", maxAnswerSize+1)), fails: both},
	} {
		for _, s := range both {
			t.Run(name+"/"+string(s), func(t *testing.T) {
				got, want := c.export(t, s, openOurs), c.export(t, s, openSDK)
				// The SDK leaves the status out of a failure that it would retry.
				want.Error = strings.Replace(want.Error, "request failure: body: (empty)", "request failure: 429 Too Many Requests (body: (empty))", 1)
				if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" || slices.Contains(c.fails, s) != (got.Error != "") {
					t.Errorf("the error is %q (-theirs +ours):\n%s", got.Error, diff)
				}
			})
		}
	}
}

// In these cases the SDK reports success, or leaves the cause out.
func TestTheClientNamesTheCauseOfAFailure(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"a web page (text/html)":                answering(200, "Text/HTML; charset=utf-8", "<html>Sign in"),
		"503 Service Unavailable (body: later)": answering(503, "text/plain", "later", "Retry-After", "600"),
	} {
		for _, s := range []signal{traces, metrics} {
			t.Run(want+"/"+string(s), func(t *testing.T) {
				if got := (exportCase{answer: answer}).export(t, s, openOurs); !strings.Contains(got.Error, want) || len(got.Requests) != 1 {
					t.Errorf("the error after %d requests is %q", len(got.Requests), got.Error)
				}
			})
		}
	}
}

type exportOutcome struct {
	Requests []receivedRequest
	Error    string
}

// framing matches what either sender puts around the cause of an error.
var framing = regexp.MustCompile(`send (spans|metrics): |the collector at \S+ did not take them: |; if it takes only traces.*|traces export: |failed to upload metrics: `)

// export sends one signal of a session to a new collector.
func (c exportCase) export(t *testing.T, s signal, open opener) (outcome exportOutcome) {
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
		t.Setenv(variablePrefix+strings.Replace(suffix, "OWN", string(s), 1), value)
	}
	to, err := open(t, server.URL, s)
	if err == nil {
		_, err = to.export(t.Context(), "s", each(unusualSession()))
		err = errors.Join(err, to.flush(t.Context()))
	}
	server.Close()
	if err != nil {
		outcome.Error = strings.NewReplacer(server.URL, "URL", "send metrics to", "send to").Replace(framing.ReplaceAllString(err.Error(), ""))
	}
	normalize(t, outcome.Requests)
	return outcome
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
