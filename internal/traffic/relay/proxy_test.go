package relay_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/traffic/endpoint"
	"github.com/agentlog/agentlog/internal/traffic/relay"
)

func TestAPathGoesBelowTheBaseURL(t *testing.T) {
	for _, c := range []struct{ base, path, want string }{
		{"http://HOST", "/v1/models", "/v1/models"},
		{"http://HOST/", "/models", "/models"},
		{"http://HOST/v1/", "/models", "/v1/models"},
		{"http://HOST/a%2Fb/v1", "/models?x=1", "/a%2Fb/v1/models?x=1"},
		{"http://HOST/gateway?api-version=1&x=2", "/models?x=1", "/gateway/models?x=1&api-version=1"},
		{"http://me:pass@HOST", "/models", "/models me pass"},
	} {
		r := start(t, setup{base: c.base}, func(w http.ResponseWriter, got *http.Request) {
			user, password, _ := got.BasicAuth()
			send(w, fmt.Sprintln(got.RequestURI, user, password))
		})
		if got := strings.TrimSpace(r.do(r.request(http.MethodGet, c.path, "")).body); got != c.want {
			t.Errorf("%s with %s: got %s", c.base, c.path, got)
		}
		if strings.HasSuffix(r.base, "/v1") != strings.Contains(c.base, "/v1") || strings.Contains(r.base, "/test-") != strings.ContainsAny(c.base, "?@") {
			t.Errorf("%s is served as %s", c.base, r.base)
		}
	}
}

// inMemory answers a request with its URL, without a socket.
type inMemory struct{}

func (inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(r.URL.String())), Request: r}, nil
}

func proxyInMemory(t *testing.T) *relay.Proxy {
	recorder := relay.New(logtest.Memory(), relay.Config{Next: inMemory{}})
	t.Cleanup(func() { check(recorder.Close(context.Background())) })
	return relay.NewProxy(recorder)
}

func TestAnthropicsOwnAddressIsServedWithAndWithoutItsVersion(t *testing.T) {
	proxy := proxyInMemory(t)
	base := proxy.Add("anthropic", &url.URL{Scheme: "https", Host: "api.anthropic.com"})
	for _, path := range []string{"/messages/count_tokens", "/v1/messages/count_tokens"} {
		got := httptest.NewRecorder()
		proxy.ServeHTTP(got, httptest.NewRequestWithContext(t.Context(), http.MethodPost, base+path, nil))
		if got.Body.String() != "https://api.anthropic.com/v1/messages/count_tokens" {
			t.Errorf("%s went to %s", path, got.Body)
		}
	}
}

func TestCodexSignedInWithChatGPTGoesWhereItWouldHave(t *testing.T) {
	for _, c := range []struct{ upstream, account, want string }{
		{"https://api.openai.com/v1", "", "https://api.openai.com/v1/models"},
		{"https://api.openai.com/v1", "account", "https://chatgpt.com/backend-api/codex/models"},
		{"https://gateway.invalid/v1", "account", "https://gateway.invalid/v1/models"},
	} {
		proxy := proxyInMemory(t)
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, proxy.Add("openai", must(url.Parse(c.upstream)))+"/models", nil)
		request.Header.Set("ChatGPT-Account-Id", c.account)
		got := httptest.NewRecorder()
		if proxy.ServeHTTP(got, request); got.Body.String() != c.want {
			t.Errorf("%+v: went to %s", c, got.Body)
		}
	}
}

func TestOnlyLocalProgramsAreServedAndOnlyTheUpstreamIsAsked(t *testing.T) {
	var asked atomic.Int32
	count := func(http.ResponseWriter, *http.Request) { asked.Add(1) }
	r, other := start(t, setup{}, count), httptest.NewServer(http.HandlerFunc(count))
	defer other.Close()
	address := strings.TrimPrefix(r.listener.URL, "http://")
	own := "Host: " + address
	for _, c := range []struct {
		line, headers string
		want          int
	}{
		{"GET " + other.URL + "/test/v1/models", own, 400},
		{"CONNECT " + other.Listener.Addr().String(), own, 400},
		{"GET /test/v1/../admin", own, 400},
		{"GET /test/v1/%2e%2e%2fadmin", own, 400},
		{"GET /test/admin", own, 404},
		{"GET /test/v1@" + other.Listener.Addr().String() + "/", own, 404},
		{"GET /test/v1/models", "Host: page.invalid", 403},
		{"POST /test/v1/messages", own + "\r\nOrigin: null", 403},
		{"GET /test/v1/models", own + "\r\nSec-Fetch-Site: cross-site", 403},
		{"GET /test/v1/responses", own + "\r\nConnection: Upgrade\r\nUpgrade: websocket", 426},
	} {
		conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", address))
		must(fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", c.line, c.headers))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		check(err)
		if response.StatusCode != c.want || asked.Load() > 0 {
			t.Errorf("%s, %q: got %d, and a server was asked %d times", c.line, c.headers, response.StatusCode, asked.Load())
		}
		check(response.Body.Close())
		check(conn.Close())
	}
	if got := r.do(r.request(http.MethodGet, "/models", "", "Sec-Fetch-Mode", "cors")); got.status != http.StatusOK {
		t.Errorf("Node's fetch got %+v", got)
	}
}

func TestTheListenerIsOnlyOnLoopback(t *testing.T) {
	for _, address := range []string{"0.0.0.0:0", "[::]:0"} {
		if _, err := endpoint.Listen(t.Context(), address); err == nil || !strings.Contains(err.Error(), "not on loopback") {
			t.Errorf("%s: got %v", address, err)
		}
	}
	for _, address := range []string{"0", ":0", "localhost:0"} {
		listener := must(endpoint.Listen(t.Context(), address))
		if listener.Close(); !strings.HasPrefix(listener.URL, "http://127.0.0.1:") {
			t.Errorf("%s: listens at %s", address, listener.URL)
		}
	}
}

func TestARedirectIsLeftToTheClient(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	r := start(t, setup{}, func(w http.ResponseWriter, got *http.Request) {
		w.Header().Set("Location", got.Header.Get("To"))
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	for _, c := range []struct{ to, want string }{
		{"/v1/eu/messages?a=1", "/test/v1/eu/messages?a=1"},
		{r.upstream.URL + "/v1/eu/messages", "/test/v1/eu/messages"},
		{"/login", r.upstream.URL + "/login"},
		{other.URL + "/v1/messages", other.URL + "/v1/messages"},
	} {
		got := r.post("/messages", samples[0].request, "To", c.to)
		if got.status != http.StatusTemporaryRedirect || got.header.Get("Location") != c.want ||
			strings.Contains(r.warned(), "not recorded") != strings.HasPrefix(c.want, "http") {
			t.Errorf("%s: got %+v, with the warnings %q", c.to, got, r.warned())
		}
	}
}

func TestARequestIsSentAgainIfItsConnectionWasDead(t *testing.T) {
	var asked atomic.Int32
	s := samples[2]
	r := start(t, setup{}, func(w http.ResponseWriter, got *http.Request) {
		if must(io.ReadAll(got.Body)); asked.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
		s.ServeHTTP(w, got)
	})
	for range 2 {
		if got := r.post(s.path, s.request); got.body != s.reply {
			t.Errorf("got %+v", got)
		}
	}
}
