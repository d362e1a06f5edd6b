package model_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func (a api) variable(name string) string {
	if a == messages {
		return "ANTHROPIC_" + name
	}
	return "OPENAI_" + name
}

// offline puts a recorder in place of the default transport, so that a request for a provider's own host goes nowhere.
func offline(t *testing.T) *[]string {
	var seen []string
	original := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = original })
	http.DefaultTransport = inMemory(func(r *http.Request) io.Reader {
		body, _ := io.ReadAll(r.Body)
		seen = append(seen, r.URL.String()+" "+r.Header.Get("Authorization")+" "+string(body))
		return strings.NewReader("")
	})
	return &seen
}

func TestNoKeyFailsAtOnce(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		seen := offline(t)
		for _, s := range []setup{{}, {transport: http.DefaultTransport}} {
			_, err := a.model(s).Reply(t.Context(), hello(), ignore)
			if got := modelError(t, err); got.Fault != eventlog.FaultAuth || len(*seen) > 0 {
				t.Errorf("got %+v after the requests %q", got, *seen)
			}
			wantIn(t, err.Error(), a.variable("API_KEY"))
		}
	})
}

func TestWhatAProvidersOwnEndpointIsSent(t *testing.T) {
	wants := map[api][]string{
		messages:  {"https://api.anthropic.com/v1/messages ", `"max_tokens":500`, `"type":"adaptive"`, `"output_config":{"effort":"high"}`},
		chat:      {"https://api.openai.com/v1/chat/completions ", `"max_completion_tokens":500`, `"reasoning_effort":"high"`, "prompt_cache_key"},
		responses: {"https://api.openai.com/v1/responses ", `"max_output_tokens":500`, `"effort":"high"`, "prompt_cache_key", `"store":false`},
	}
	eachAPI(t, func(t *testing.T, a api) {
		request := hello()
		turn(t, chat.model(setup{name: "scripted-gemini-3", url: modelserver.Start(t, thinker).URL}), &request)
		seen := offline(t)
		t.Setenv(a.variable("API_KEY"), "from-env\n")
		t.Setenv(a.variable("BASE_URL"), "")
		for _, transport := range []http.RoundTripper{nil, http.DefaultTransport} {
			*seen = nil
			_, _ = a.model(setup{maxTokens: 500, effort: "high", transport: transport}).Reply(t.Context(), request, ignore)
			got := strings.Join(*seen, "\n")
			wantIn(t, got, append(wants[a], "Bearer from-env {")...)
			wantNotIn(t, got, "private-1", "thought_signature")
		}
	})
}

func TestBaseURLsAsPeopleTypeThem(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		seen := make(chan string, 1)
		root := serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.URL.String() })
		path := map[api]string{messages: "/messages", chat: "/chat/completions", responses: "/responses"}[a]
		for typed, want := range map[string]string{
			"": "/v1" + path, "/": "/v1" + path, "/v1": "/v1" + path, "/v1/": "/v1" + path, "/v1" + path: "/v1" + path,
			"/api/v1?api-version=2": "/api/v1" + path + "?api-version=2",
		} {
			_, err := a.model(setup{url: root + typed}).Reply(t.Context(), hello(), ignore)
			if len(seen) == 0 {
				t.Fatalf("%q: %v", typed, err)
			}
			if got := <-seen; got != want {
				t.Errorf("%q: asked for %s, want %s", typed, got, want)
			}
		}
		_, err := a.model(setup{url: "me:hunter2@" + strings.TrimPrefix(root, "http://")}).Reply(t.Context(), hello(), ignore)
		wantIn(t, string(modelError(t, err).Fault)+": "+err.Error(), "request: the base URL")
		wantNotIn(t, err.Error(), "hunter2")
	})
}

func TestCredentials(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := modelserver.Start(t, always(saying(text("fine"))))
		check := func(s setup, authorization string, secrets ...string) {
			t.Helper()
			m := a.model(s)
			if m.Name() != "scripted" {
				t.Errorf("the name is %q", m.Name())
			}
			turn(t, m, new(hello()))
			requests := server.Requests()
			if got := requests[len(requests)-1].Header.Get("Authorization"); got != authorization || !slices.Equal(m.Secrets(), secrets) {
				t.Errorf("sent %q and has the secrets %q, want %q and %q", got, m.Secrets(), authorization, secrets)
			}
		}
		t.Setenv("OPENAI_ADMIN_KEY", "never-sent")
		t.Setenv("ANTHROPIC_CONFIG_DIR", t.TempDir())
		t.Setenv(a.variable("BASE_URL"), server.URL)
		check(setup{}, "")
		check(setup{transport: http.DefaultTransport}, "")
		check(setup{url: strings.Replace(server.URL, "//", "//me:p%40ss@", 1)}, "Basic bWU6cEBzcw==", "p@ss")
		if a == messages {
			t.Setenv("ANTHROPIC_AUTH_TOKEN", "token")
			check(setup{}, "Bearer token", "token")
			t.Setenv("ANTHROPIC_AUTH_TOKEN", "")
		}
		t.Setenv(a.variable("API_KEY"), "from-env")
		check(setup{}, "Bearer from-env", "from-env")
		check(setup{transport: http.DefaultTransport}, "Bearer from-env", "from-env")
		check(setup{key: "given"}, "Bearer given", "from-env", "given")
	})
}

func TestSDKOptionsMayBringAnEndpointAndAKey(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "from-env")
	t.Setenv("ANTHROPIC_API_KEY", "from-env")
	server := modelserver.Start(t, always(saying(text("fine"))))
	for _, m := range []model{
		openai.Chat("scripted", openai.SDK(openaioption.WithBaseURL(server.URL+"/v1"), openaioption.WithAPIKey("given"))),
		anthropic.New("scripted", anthropic.SDK(anthropicoption.WithBaseURL(server.URL), anthropicoption.WithAuthToken("given"))),
	} {
		turn(t, m, new(hello()))
	}
	for _, request := range server.Requests() {
		wantIn(t, request.Header.Get("Authorization"), "Bearer given")
		wantNotIn(t, fmt.Sprint(request.Header, request.Body), "from-env", "prompt_cache_key")
	}
}

func TestARedirectToAnotherOriginIsNotFollowed(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if a == messages {
				wantIn(t, r.Header.Get("X-Api-Key"), "given")
			}
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
		})
		if _, err := a.model(setup{url: url, key: "given"}).Reply(t.Context(), hello(), ignore); err == nil {
			t.Error("there was no error")
		}
	})
}

func TestAKeyInTheBaseURLIsASecret(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		root := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		for _, url := range []string{root + "?api-key=made-up-key&api-version=2026-01-01&auth=true", strings.Replace(root, "//", "//made-up-key@", 1)} {
			m := a.model(setup{url: url})
			_, err := m.Reply(t.Context(), hello(), ignore)
			wantNotIn(t, modelError(t, err).Error(), "made-up-key")
			if !slices.Equal(m.Secrets(), []string{"made-up-key"}) {
				t.Errorf("%s has the secrets %q", url, m.Secrets())
			}
		}
	})
}

func TestAProfileOnDiskIsNotUsed(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		dir := t.TempDir()
		t.Setenv("ANTHROPIC_CONFIG_DIR", dir)
		err := os.CopyFS(dir, fstest.MapFS{
			"configs/default.json":     {Data: []byte(`{"authentication":{"type":"user_oauth"}}`)},
			"credentials/default.json": {Data: []byte(`{"type":"oauth_token","access_token":"made-up-token"}`)},
		})
		if err := errors.Join(err, os.Chmod(filepath.Join(dir, "credentials/default.json"), 0o600)); err != nil {
			t.Fatal(err)
		}
		server := modelserver.Start(t, always(saying(text("fine"))))
		turn(t, messages.model(setup{url: server.URL, transport: http.DefaultTransport}), new(hello()))
		wantNotIn(t, fmt.Sprint(server.Requests()[0].Header), "made-up-token")
	})
}

func TestHeadersFromTheEnvironmentAreSentAndTheirCredentialsAreSecrets(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		t.Setenv(a.variable("CUSTOM_HEADERS"), "X-Team: the-billing-team\nX-Gateway-Auth: Bearer made-up-token\r\nX-Key: off")
		for key, want := range map[string][]string{"": {"made-up-token"}, "given": {"given", "made-up-token"}} {
			server := modelserver.Start(t, always(saying(text("fine"))))
			t.Setenv(a.variable("BASE_URL"), server.URL)
			m := a.model(setup{url: server.URL, key: key})
			turn(t, m, new(hello()))
			if sent := server.Requests()[0].Header.Get("X-Gateway-Auth"); sent != "Bearer made-up-token" || !slices.Equal(m.Secrets(), want) {
				t.Errorf("with the key %q, it sent %q and has the secrets %q", key, sent, m.Secrets())
			}
		}
	})
}
