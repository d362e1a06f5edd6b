package modelclient

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/sorting"
)

// isShort reports whether a value is too short to be taken for a secret. Otherwise the value in ?auth=true would be
// masked in every text.
func isShort(value string) bool { return len(value) < 8 }

// secretsOf lists what the runtime must mask for a model: its keys, and any credentials in the base URL as it was
// typed, in the environment's headers, or in the previewed request.
func secretsOf(t Target, baseURL string, request *http.Request) []string {
	secrets := slices.Concat(t.Env.Keys, []string{t.Key}, secretsIn(baseURL, t.Env.Headers), secretsIn(request.URL.String(), request.Header))
	sorting.Strings(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(secret string) bool { return secret == "" })
}

func secretsIn(baseURL string, headers http.Header) (secrets []string) {
	for _, value := range credentialsIn(headers) {
		value = strings.TrimSpace(value)
		if token := value[strings.LastIndexByte(value, ' ')+1:]; !isShort(token) { // without a scheme such as Bearer
			secrets = append(secrets, token)
		}
	}
	if base, err := url.Parse(strings.TrimSpace(baseURL)); err == nil {
		password, _ := base.User.Password()
		secrets = slices.Concat(secrets, []string{password}, likelyKeys(base))
	}
	return secrets
}

// likelyKeys returns the parts of a URL that may be keys: a user name with no password, and parameters that are named
// like credentials.
func likelyKeys(base *url.URL) []string {
	keys := credentialsIn(base.Query())
	if password, _ := base.User.Password(); password == "" {
		keys = append(keys, base.User.Username())
	}
	return slices.DeleteFunc(keys, isShort)
}

func credentialsIn(named map[string][]string) (found []string) {
	for name, values := range named {
		if credential.MayBeName(name) {
			found = append(found, values...)
		}
	}
	return found
}
