package modelclient

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/origin"
	"github.com/agentlog/agentlog/internal/provider"
	"github.com/agentlog/agentlog/internal/sorting"
)

// Environment is what a vendor's environment variables held when a model was made. Its method mayReach is the only rule
// for where those credentials may go.
type Environment struct {
	BaseURL string
	// Keys are the keys that are set, in order of preference.
	Keys    []string
	Headers http.Header

	vendor                        *vendor
	apiKey                        string   // the key, unless it is a token from another variable
	keyVariables, headerVariables []string // the names of the variables that are set
}

// readEnvironment reads a vendor's variables.
func readEnvironment(v *vendor) Environment {
	e := Environment{BaseURL: env(v.baseURLVariable), Headers: http.Header{}, vendor: v, apiKey: env(v.keyVariables[0])}
	for _, variable := range v.keyVariables {
		if key := env(variable); key != "" {
			e.Keys, e.keyVariables = append(e.Keys, key), append(e.keyVariables, variable)
		}
	}
	for _, name := range sorting.Keys(v.headerVariables) {
		if value := env(v.headerVariables[name]); value != "" {
			e.Headers.Set(name, value)
			e.headerVariables = append(e.headerVariables, v.headerVariables[name])
		}
	}
	for line := range strings.Lines(os.Getenv(v.customHeadersVariable)) {
		if name, value, found := strings.Cut(line, ":"); found {
			e.Headers.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	if env(v.customHeadersVariable) != "" {
		e.headerVariables = append(e.headerVariables, v.customHeadersVariable)
	}
	return e
}

// env reads a variable, without the line break that a pasted value often has.
func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Key returns the preferred key, or "" if none is set.
func (e Environment) Key() string { return cmp.Or(e.Keys...) }

// mayReach reports whether the environment's key and headers may be sent to a URL. They may go to the vendor over TLS,
// and to the server that the same environment names. They may go anywhere if the key that the user named is the
// environment's key.
func (e Environment) mayReach(to *url.URL, namedKey string) bool {
	return to.Scheme == "https" && provider.Within(to, e.vendor.host) || origin.SameText(e.BaseURL, to.String()) ||
		slices.Contains(e.Keys, namedKey)
}

// advice tells a user whose credentials were refused at a URL what was withheld from that server. It returns "" if
// nothing was.
func (e Environment) advice(to *url.URL, namedKey string) string {
	if e.mayReach(to, namedKey) {
		return ""
	}
	var sentences []string
	withheld := e.headerVariables
	if namedKey == "" {
		withheld = slices.Concat(e.keyVariables, withheld)
		sentences = append(sentences, fmt.Sprintf("To send %s a key, name it with --key-env, or key_env in the agent file, "+
			"or the APIKey option in Go.", to.Host))
	}
	if len(withheld) > 0 {
		sentences = slices.Insert(sentences, 0, fmt.Sprintf("What is in %s was not sent: it goes only to %s, or to %s.",
			strings.Join(withheld, " and "), e.vendor.host, e.vendor.baseURLVariable))
	}
	return strings.Join(sentences, " ")
}

func (e Environment) noKeyError(to *url.URL) error {
	if len(e.Keys) > 0 && to.Scheme != "https" {
		return fmt.Errorf("%s is sent to %s only over https", e.keyVariables[0], e.vendor.host)
	}
	return fmt.Errorf("no key for %s: set %s", e.vendor.host, e.vendor.keyVariables[0])
}

// removeFrom deletes the environment's keys and headers from a header.
func (e Environment) removeFrom(header http.Header) {
	for name := range header {
		value := strings.TrimSpace(header.Get(name))
		if value == e.Headers.Get(name) || slices.Contains(e.Keys, strings.TrimPrefix(value, "Bearer ")) {
			header.Del(name)
		}
	}
}
