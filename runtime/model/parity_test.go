package model_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
)

// sentRequest is a request, without the headers in which a client describes itself.
type sentRequest struct {
	Method, URL, Body string
	Header            http.Header
}

// observed is all that a server and a caller can see of a model's attempt to reply.
type observed struct {
	Requests []sentRequest
	Secrets  []string
	Provider eventlog.Provider
	Fault    eventlog.Fault
	Error    string
}

// refusingTransport answers every request with one error, without a socket, and records the requests.
type refusingTransport struct {
	status   int
	requests []sentRequest
}

func (r *refusingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := sentRequest{Method: request.Method, URL: request.URL.String(), Header: request.Header.Clone()}
	if request.Body != nil {
		body, _ := io.ReadAll(request.Body)
		sent.Body = string(body)
	}
	for name := range sent.Header {
		if name == "User-Agent" || strings.HasPrefix(name, "X-Stainless-") {
			delete(sent.Header, name)
		}
	}
	r.requests = append(r.requests, sent)
	return &http.Response{StatusCode: r.status, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
}

func observe(t *testing.T, newModel func(setup) model, s setup, status int) observed {
	transport := &refusingTransport{status: status}
	s.name, s.transport = "scripted", transport
	m := newModel(s)
	_, err := m.Reply(t.Context(), hello(), ignore)
	return observed{transport.requests, m.Secrets(), providerOf(m), modelError(t, err).Fault, err.Error()}
}

// This test also fails when a new version of an SDK begins to send something else, such as another version of the API.
// The transport is in memory, so none of these hosts is reached.
func TestTheClientWithoutAnSDKSendsWhatTheSDKsDo(t *testing.T) {
	environments := []map[string]string{
		{},
		{"API_KEY": "from-the-env\n"},
		{"AUTH_TOKEN": "token-from-the-env", "BASE_URL": "http://gateway.test"},
		{"API_KEY": "from-the-env", "BASE_URL": "http://gateway.test/a/v1?tenant=7", "ORG_ID": "org", "PROJECT_ID": "project", "ADMIN_KEY": "admin"},
		{"API_KEY": "from-the-env", "CUSTOM_HEADERS": "Authorization: Bearer custom-token\nx-team: a: b\r\nno colon\nAnthropic-Version: 1"},
		{"CUSTOM_HEADERS": "Authorization: Bearer custom-token", "BASE_URL": "http://gateway.test"},
		{"CUSTOM_HEADERS": "X-Api-Key: custom-api-key\nOpenAI-Project: custom", "PROJECT_ID": "project"},
	}
	urls := []string{
		"", "http://gateway.test/b/", "https://other.test/v1?b=2&a=1&a=3#part", "https://me:p%40ss@other.test", "https://other.test/a%2Fb/v1",
		"http://[::1]:11434", "no URL",
	}
	for _, a := range apis {
		for i, environment := range environments {
			t.Run(fmt.Sprint(a, "/", i), func(t *testing.T) {
				for name, value := range environment {
					t.Setenv(a.variable(name), value)
				}
				for _, url := range urls {
					for _, key := range []string{"", "a-named-key", "from-the-env"} {
						wantSameWithoutSDK(t, a, setup{url: url, key: key})
					}
				}
			})
		}
	}
}

func wantSameWithoutSDK(t *testing.T, a api, s setup) {
	t.Helper()
	// After a 413, the model also asks the server for its limits.
	for _, status := range []int{http.StatusUnauthorized, http.StatusRequestEntityTooLarge} {
		if diff := cmp.Diff(observe(t, a.sdkModel, s, status), observe(t, a.httpModel, s, status)); diff != "" {
			t.Fatalf("with the URL %q and the key %q (-sdk +http):\n%s", s.url, s.key, diff)
		}
	}
}

func TestBothClientsGiveUpOnTheSameRedirects(t *testing.T) {
	for _, a := range apis {
		other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
		for _, to := range []string{"/again", other} {
			outcome := func(newModel func(setup) model) string {
				asked := make(chan struct{}, 100)
				url := serve(t, func(w http.ResponseWriter, r *http.Request) {
					asked <- struct{}{}
					http.Redirect(w, r, to, http.StatusTemporaryRedirect)
				})
				_, err := newModel(setup{name: "scripted", url: url}).Reply(t.Context(), hello(), ignore)
				return fmt.Sprintf("%s after %d requests", modelError(t, err).Fault, len(asked))
			}
			if got, want := outcome(a.httpModel), outcome(a.sdkModel); got != want {
				t.Errorf("%s, redirected to %s: got %s, want %s", a, to, got, want)
			}
		}
	}
}
