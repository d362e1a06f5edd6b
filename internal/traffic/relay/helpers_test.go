// Every server in these tests is scripted, or repeats a recording.
package relay_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/internal/traffic/relay"
	"github.com/agentlog/agentlog/internal/traffic/stream"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// sample is a request of one API, with a reply that says "Hello there".
type sample struct {
	api                  traffic.API
	path, request, reply string
}

var samples = []sample{
	{
		traffic.Messages, "/messages", `{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`,
		`{"id":"msg_1","type":"message","role":"assistant","model":"m","content":[{"type":"text","text":"Hello there"}],` +
			`"stop_reason":"end_turn","usage":{"input_tokens":5,"output_tokens":2}}`,
	},
	{
		traffic.Responses, "/responses", `{"model":"m","input":"Hi"}`,
		`{"id":"resp_1","status":"completed","model":"m","output":[{"type":"message","id":"m1","role":"assistant",` +
			`"content":[{"type":"output_text","text":"Hello there"}]}],"usage":{"input_tokens":5,"output_tokens":2}}`,
	},
	{
		traffic.Chat, "/chat/completions", `{"model":"m","messages":[{"role":"user","content":"Hi"}]}`,
		`{"id":"c1","model":"m","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"Hello there"}}],` +
			`"usage":{"prompt_tokens":5,"completion_tokens":2}}`,
	},
}

// events returns the reply as a stream, one event at a time.
func (s sample) events() []string {
	events := strings.SplitAfter(string(must(stream.Events(traffic.Request{API: s.api}, []byte(s.reply)))), "\n\n")
	return events[:len(events)-1]
}

func (s sample) ServeHTTP(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, s.reply) }

// rig is a proxy in front of a server, with a client that leaves compression and redirects alone.
type rig struct {
	testing.TB
	log      eventlog.Log
	relay    *relay.Relay
	upstream *httptest.Server
	listener *endpoint.Listener
	base     string
	client   *http.Client

	mu       sync.Mutex
	warnings []string
}

// setup has what differs between rigs. base is the server's base URL, with HOST for its host.
type setup struct {
	log     eventlog.Log
	journal journal.Config
	base    string
}

func start(tb testing.TB, s setup, server http.HandlerFunc) *rig {
	r := &rig{TB: tb, log: s.log, upstream: httptest.NewServer(server)}
	if r.log == nil {
		r.log = logtest.Memory()
	}
	if s.base == "" {
		s.base = "http://HOST/v1"
	}
	r.relay = relay.New(r.log, relay.Config{Journal: s.journal, Next: relay.ProxyTransport(), Warn: func(message string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, message)
	}})
	proxy := relay.NewProxy(r.relay)
	r.listener = must(endpoint.Listen(tb.Context(), "0"))
	r.base = r.listener.URL + proxy.Add("test", must(url.Parse(strings.Replace(s.base, "HOST", r.upstream.Listener.Addr().String(), 1))))
	r.listener.Serve(proxy)
	r.client = &http.Client{
		Transport:     &http.Transport{DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	tb.Cleanup(func() {
		_ = r.relay.Close(context.Background()) // The tests that care about its error have called it.
		r.listener.Close()
		r.client.CloseIdleConnections()
		r.upstream.Close()
	})
	return r
}

// request takes headers as names and values in turn.
func (r *rig) request(method, path, body string, headers ...string) *http.Request {
	request := must(http.NewRequestWithContext(r.Context(), method, r.base+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return request
}

// answer is a response that has been read to its end.
type answer struct {
	status int
	header http.Header
	body   string
}

func (r *rig) do(request *http.Request) answer {
	response, err := r.client.Do(request)
	check(err)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (r *rig) post(path, body string, headers ...string) answer {
	return r.do(r.request(http.MethodPost, path, body, headers...))
}

func (r *rig) warned() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.warnings, "\n")
}

// stored returns the exchanges that the log has now.
func (r *rig) stored() (all []traffic.Exchange) {
	for _, id := range r.relay.Sessions() {
		all = append(all, must(journal.Exchanges(eventlog.Events(r.log.Read(r.Context(), id, 0))))...)
	}
	return all
}

// only closes the relay, and returns the one exchange that it has recorded.
func (r *rig) only() traffic.Exchange {
	r.Helper()
	if err := r.relay.Close(r.Context()); err != nil {
		r.Fatal(err)
	}
	all := r.stored()
	if len(all) != 1 {
		r.Fatalf("recorded %d exchanges, want 1", len(all))
	}
	return all[0]
}

type compressor interface {
	io.WriteCloser
	Flush() error
}

type uncompressed struct{ io.Writer }

func (uncompressed) Close() error { return nil }
func (uncompressed) Flush() error { return nil }

var compressors = map[string]func(io.Writer) compressor{
	"identity": func(w io.Writer) compressor { return uncompressed{w} },
	"gzip":     func(w io.Writer) compressor { return gzip.NewWriter(w) },
	"deflate":  func(w io.Writer) compressor { return zlib.NewWriter(w) },
	"zstd": func(w io.Writer) compressor {
		return must(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16)))
	},
}

// compress returns the bytes that a server sends for each piece, and then those that end the encoding.
func compress(encoding string, pieces ...string) (chunks []string) {
	var sent bytes.Buffer
	w := compressors[encoding](&sent)
	for _, piece := range pieces {
		must(io.WriteString(w, piece))
		check(w.Flush())
		chunks = append(chunks, string(sent.Next(sent.Len())))
	}
	check(w.Close())
	return append(chunks, sent.String())
}

func send(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func readExactly(from io.Reader, want string) bool {
	got := make([]byte, len(want))
	_, err := io.ReadFull(from, got)
	return err == nil && string(got) == want
}
