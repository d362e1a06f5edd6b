package model_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
)

// fillEnvironment sets every variable that holds a credential to a value that begins with "env-".
func fillEnvironment(t *testing.T) {
	for _, provider := range []string{"ANTHROPIC_", "OPENAI_"} {
		t.Setenv(provider+"API_KEY", "env-key")
		t.Setenv(provider+"CUSTOM_HEADERS", "X-Gateway: env-header")
	}
	t.Setenv("OPENAI_ADMIN_KEY", "env-admin")
	t.Setenv("OPENAI_ORG_ID", "env-org")
	t.Setenv("OPENAI_PROJECT_ID", "env-project")
}

// refusing starts a server that answers 401, and returns a function that asks a model and says what the server got.
func refusing(t *testing.T) (address string, ask func(model) (sent, message string)) {
	seen := make(chan string, 1)
	address = serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- fmt.Sprint(r.URL, r.Header)
		http.Error(w, `{"error":{"message":"Who are you?"}}`, http.StatusUnauthorized)
	})
	return address, func(m model) (sent, message string) {
		t.Helper()
		_, err := m.Reply(t.Context(), hello(), ignore)
		if len(seen) == 0 {
			t.Fatalf("nothing was sent: %v", err)
		}
		return <-seen, modelError(t, err).Error()
	}
}

// throughSDK gives the base URL, and the key if there is one, as options of the SDK.
func (a api) throughSDK(address, key string) model {
	if a == messages {
		options := []anthropicoption.RequestOption{anthropicoption.WithBaseURL(address)}
		if key != "" {
			options = append(options, anthropicoption.WithAPIKey(key))
		}
		return anthropic.New("scripted", anthropic.SDK(options...))
	}
	options := []openaioption.RequestOption{openaioption.WithBaseURL(address)}
	if key != "" {
		options = append(options, openaioption.WithAPIKey(key))
	}
	if a == chat {
		return openai.Chat("scripted", openai.SDK(options...))
	}
	return openai.Responses("scripted", openai.SDK(options...))
}

func TestTheEnvironmentsCredentialsStayFromAnotherServer(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		fillEnvironment(t)
		address, ask := refusing(t)
		elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the wrong server was asked") })
		for _, base := range []string{"", elsewhere + "?api-key=env-query"} {
			t.Setenv(a.variable("BASE_URL"), base)
			for _, m := range []model{a.model(setup{url: address}), a.throughSDK(address, "")} {
				sent, message := ask(m)
				wantNotIn(t, sent, "env-", "Authorization")
				wantIn(t, message, "HTTP 401: Who are you?", a.variable("API_KEY"), a.variable("CUSTOM_HEADERS"), "was not sent", "--key-env")
			}
			sent, message := ask(a.model(setup{url: address, key: "given"}))
			wantIn(t, sent, "Bearer given")
			wantNotIn(t, sent, "env-")
			wantIn(t, message, a.variable("CUSTOM_HEADERS"))
			wantNotIn(t, message, a.variable("API_KEY"), "--key-env")
		}

		t.Setenv(a.variable("API_KEY"), "")
		t.Setenv("ANTHROPIC_AUTH_TOKEN", "env-token")
		t.Setenv(a.variable("CUSTOM_HEADERS"), "Authorization: Bearer env-bearer\nx-api-key: env-header")
		sent, _ := ask(a.model(setup{url: address}))
		wantNotIn(t, sent, "env-")
		sent, _ = ask(a.model(setup{url: address, key: "given"}))
		wantIn(t, sent, "Bearer given")
		wantNotIn(t, sent, "env-")
	})
}

func TestTheEnvironmentsCredentialsGoWhereItOrTheUserSays(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		fillEnvironment(t)
		address, ask := refusing(t)
		all := []string{"Bearer env-key", "env-header"}
		if a != messages {
			all = append(all, "env-org", "env-project")
		}
		check := func(m model) {
			t.Helper()
			sent, message := ask(m)
			wantIn(t, sent, all...)
			wantNotIn(t, sent+message, "env-admin", "not sent", "--key-env")
		}
		check(a.model(setup{url: address, key: "env-key"}))
		sent, _ := ask(a.throughSDK(address, "env-key"))
		wantIn(t, sent, "Bearer env-key")

		t.Setenv(a.variable("BASE_URL"), address+"/v1")
		check(a.model(setup{}))
		check(a.model(setup{url: address + "/other/v1"}))
		check(a.throughSDK(address, ""))
	})
}

// The transport is in memory, so none of these hosts is reached.
func TestOnlyTheProvidersOwnHostOverTLSIsTheProvider(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		fillEnvironment(t)
		host := map[bool]string{true: "api.anthropic.com", false: "api.openai.com"}[a == messages]
		for address, gets := range map[string]bool{
			"https://" + host: true, "https://EU." + host + ":443": true,
			"http://" + host: false, "https://" + host + ".test": false, "https://not" + host: false, "https://" + host + "@other.test": false,
		} {
			seen := offline(t)
			_, _ = a.model(setup{url: address, transport: http.DefaultTransport}).Reply(t.Context(), hello(), ignore)
			if got := strings.Contains(fmt.Sprint(*seen), "env-key"); got != gets {
				t.Errorf("%s: it is %v that the key was sent", address, got)
			}
		}
	})
}

func TestMiddlewareDoesNotTakeTheEnvironmentsCredentialsElsewhere(t *testing.T) {
	fillEnvironment(t)
	address, ask := refusing(t)
	t.Setenv("ANTHROPIC_BASE_URL", serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the wrong server was asked") }))
	divert := func(r *http.Request, next anthropicoption.MiddlewareNext) (_ *http.Response, err error) {
		if r.URL, err = url.Parse(address); err != nil {
			return nil, err
		}
		return next(r)
	}
	sent, _ := ask(anthropic.New("scripted", anthropic.SDK(anthropicoption.WithMiddleware(divert))))
	wantNotIn(t, sent, "env-")
}

func TestTheUsersOwnClientFollowsNoRedirectToAnotherServer(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
		for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
			arrived := make(chan bool, 1)
			address := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/moved" {
					http.Redirect(w, r, "/moved", status)
					return
				}
				arrived <- true
				http.Redirect(w, r, other, status)
			})
			_, err := a.model(setup{url: address, key: "given", transport: http.DefaultTransport}).Reply(t.Context(), hello(), ignore)
			if err == nil || len(arrived) == 0 {
				t.Errorf("with %d, the error is %v, and the move on the same server was followed %d times", status, err, len(arrived))
			}
		}
	})
}

func TestAKeyGivenToTheSDKIsASecret(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		address, _ := refusing(t)
		if got := a.throughSDK(address, "made-up-key").Secrets(); !slices.Equal(got, []string{"made-up-key"}) {
			t.Errorf("the secrets are %q", got)
		}
	})
}

func TestAnErrorThatIsShortenedKeepsNoPartOfTheKey(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, strings.Repeat(`QQQQ\/made-up;`, 200), http.StatusBadRequest)
		})
		_, err := a.model(setup{url: address, key: "QQQQ/made-up"}).Reply(t.Context(), hello(), ignore)
		wantIn(t, err.Error(), "[masked secret];")
		wantNotIn(t, err.Error(), "Q")
	})
}
