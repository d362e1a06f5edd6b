package wire

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/credential"
)

// minGuessed keeps a value such as that of ?auth=true from being masked in every text.
const minGuessed = 8

// Secrets lists what a model's runtime must mask: the keys, and the credentials in the base URL, in the environment's
// headers, and in the request that the SDK's options come to.
func (e Environment) Secrets(baseURL, namedKey string, request *http.Request) []string {
	secrets := slices.Concat(e.Keys, []string{namedKey}, secretsIn(baseURL, e.Headers), secretsIn(request.URL.String(), request.Header))
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(secret string) bool { return secret == "" })
}

func secretsIn(baseURL string, headers http.Header) (secrets []string) {
	for _, value := range credentialsIn(headers) {
		value = strings.TrimSpace(value)
		if token := value[strings.LastIndexByte(value, ' ')+1:]; len(token) >= minGuessed { // without a scheme such as Bearer
			secrets = append(secrets, token)
		}
	}
	if base, err := url.Parse(strings.TrimSpace(baseURL)); err == nil {
		password, _ := base.User.Password()
		secrets = slices.Concat(secrets, []string{password}, likelyKeys(base))
	}
	return secrets
}

// likelyKeys are a user name that has no password, and the query's values that are named like credentials.
func likelyKeys(base *url.URL) []string {
	keys := credentialsIn(base.Query())
	if password, _ := base.User.Password(); password == "" {
		keys = append(keys, base.User.Username())
	}
	return slices.DeleteFunc(keys, func(key string) bool { return len(key) < minGuessed })
}

func credentialsIn(named map[string][]string) (found []string) {
	for name, values := range named {
		if credential.MayBeName(name) {
			found = append(found, values...)
		}
	}
	return found
}
