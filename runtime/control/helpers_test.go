package control_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

const steerToken, readToken, secret = "steer-token", "read-token", "hunter2-secret"

var tokens = control.Bearer(map[string]control.Grant{
	steerToken: {Who: "kim", Access: control.Steer}, readToken: {Who: "audit", Access: control.Read}, "": {Access: control.Steer},
})

// service is an agent with the handler mounted at /api, on a real log and a real server.
type service struct {
	testing.TB
	path    string
	log     eventlog.Log
	rt      *runtime.Runtime
	handler *control.Handler
	server  *httptest.Server
	paid    atomic.Int64
}

type amount struct {
	N int `json:"n"`
}

func pays(n int) runtime.Reply { return script.Call("pay", fmt.Sprintf(`{"n":%d}`, n)) }

// newService has the tools pay, and lose, which never knows what it did.
func newService(t testing.TB, rules string, model runtime.Model) *service {
	s := &service{TB: t, path: filepath.Join(t.TempDir(), "log.db")}
	log := must(eventlog.Open(s.path))
	t.Cleanup(func() { check(log.Close()) })
	s.log, s.rt = log, must(runtime.Open(t.Context(), log, runtime.Agent{Name: "till", Model: model, Policy: policy.MustParse(rules), Tools: []runtime.Tool{
		runtime.Func("pay", "", func(_ context.Context, _ runtime.Call, a amount) (int64, error) { return s.paid.Add(int64(a.N)), nil }),
		runtime.Func("lose", "", func(context.Context, runtime.Call, struct{}) (string, error) { return "", runtime.ErrInDoubt }),
		runtime.Func("ship", "", func(context.Context, runtime.Call, struct{}) (string, error) {
			return "", runtime.Suspend(time.Hour, "")
		}),
		runtime.QuestionTool(),
	}}, runtime.WithSecrets(secret)))
	t.Cleanup(func() { check(s.rt.Close()) })
	s.mount(control.Config{Log: log, Runtime: s.rt, Authorize: tokens})
	return s
}

// mount serves another handler from here on.
func (s *service) mount(config control.Config) {
	config.Logger = slog.New(slog.DiscardHandler)
	s.handler = must(control.New(config))
	server := httptest.NewUnstartedServer(http.StripPrefix("/api", s.handler))
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		check(conn.(*net.TCPConn).SetWriteBuffer(128 << 10)) // so that a client which stalls is soon felt
		return ctx
	}
	server.Start()
	s.server = server
	s.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
}

// request takes a route such as "GET /sessions", and pairs of a header and its value.
func (s *service) request(route, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	r := must(http.NewRequestWithContext(s.Context(), method, s.server.URL+"/api"+path, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+steerToken)
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	return r
}

// call expects a status, and holds the exchange to the API's description.
func (s *service) call(status int, route, body string, headers ...string) []byte {
	s.Helper()
	r := s.request(route, body, headers...)
	response, err := s.server.Client().Do(r)
	check(err)
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))
	if response.StatusCode != status {
		s.Fatalf("%s: got %d, want %d: %.500s", route, response.StatusCode, status, answer)
	}
	if err := description().holds(r, body, response, answer); err != nil {
		s.Errorf("%s is not as described: %v", route, err)
	}
	return answer
}

func decode[T any](text []byte) (document T) {
	check(json.Unmarshal(text, &document))
	return document
}

// refuses expects an error's code, and some of its message.
func (s *service) refuses(status int, code, says, route, body string, headers ...string) {
	s.Helper()
	got := decode[struct{ Error control.Error }](s.call(status, route, body, headers...)).Error
	if got.Code != code || !strings.Contains(got.Message, says) {
		s.Errorf("%s: got %s %q, want %s %q", route, got.Code, got.Message, code, says)
	}
}

type state struct {
	document.Session
	document.Conclusion
	Seq   uint64
	Total document.Total
}

func (s *service) state(id string) state {
	s.Helper()
	return decode[state](s.call(http.StatusOK, "GET /sessions/"+id, ""))
}

func (s *service) post(path, body string) state {
	s.Helper()
	return decode[state](s.call(http.StatusOK, "POST "+path, body))
}

func (s *service) start(id string) {
	s.Helper()
	s.call(http.StatusCreated, "POST /sessions", `{"id": "`+id+`", "text": "Go."}`)
}

// comesTo waits for a status. The limit only ends a test that has hung.
func (s *service) comesTo(id string, want projector.Status) (got state) {
	s.Helper()
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit); time.Sleep(2 * time.Millisecond) {
		if got = s.state(id); got.Status == want {
			return got
		}
	}
	s.Fatalf("session %s stays %s, and does not become %s", id, got.Status, want)
	return got
}

func recorded[Body eventlog.Body](s *service, id string) (bodies []Body) {
	for e, err := range eventlog.Events(s.log.Read(s.Context(), id, 0)) {
		if body, ok := must(e, err).Body.(Body); ok {
			bodies = append(bodies, body)
		}
	}
	return bodies
}
