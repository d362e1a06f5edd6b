package wire

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// minGuessed keeps a value such as that of ?auth=true from being masked in every text.
const minGuessed = 8

var credentialName = regexp.MustCompile(`(?i)key|token|secret|sig|passw|auth`)

// Secrets lists the keys that are set, the credentials among headers, and those in a base URL, both plain and as the URL spells them.
func Secrets(baseURL string, headers http.Header, keys ...string) []string {
	secrets := slices.Clone(keys)
	for _, value := range credentialsIn(headers) {
		if token := value[strings.LastIndexByte(value, ' ')+1:]; len(token) >= minGuessed { // without a scheme such as Bearer
			secrets = append(secrets, token)
		}
	}
	if base, err := url.Parse(strings.TrimSpace(baseURL)); err == nil {
		password, _ := base.User.Password()
		_, escaped, _ := strings.Cut(base.User.String(), ":")
		secrets = slices.Concat(secrets, []string{password, escaped}, likelyKeys(base))
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(secret string) bool { return secret == "" })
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
		if credentialName.MatchString(name) {
			found = append(found, values...)
		}
	}
	return found
}
