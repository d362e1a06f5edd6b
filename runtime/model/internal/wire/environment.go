package wire

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/origin"
)

// Provider names a provider's own host, and the variables that its SDK reads.
type Provider struct {
	Host string
	// BaseURL holds an endpoint, and CustomHeaders a NAME: VALUE on each line.
	BaseURL, CustomHeaders string
	// Keys are in order of preference.
	Keys []string
	// Headers has the variables that fill one header each, by the header's name.
	Headers map[string]string
}

// Environment is what a provider's variables held when a model was made. It has the one rule for where they may go.
type Environment struct {
	BaseURL string
	// Keys has only those that are set.
	Keys    []string
	Headers http.Header

	provider                      Provider
	keyVariables, headerVariables []string // the names of those that are set
}

// Read reads the provider's variables.
func (p Provider) Read() Environment {
	e := Environment{BaseURL: env(p.BaseURL), Headers: http.Header{}, provider: p}
	for _, variable := range p.Keys {
		if key := env(variable); key != "" {
			e.Keys, e.keyVariables = append(e.Keys, key), append(e.keyVariables, variable)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		if value := env(p.Headers[name]); value != "" {
			e.Headers.Set(name, value)
			e.headerVariables = append(e.headerVariables, p.Headers[name])
		}
	}
	for line := range strings.Lines(os.Getenv(p.CustomHeaders)) {
		if name, value, found := strings.Cut(line, ":"); found {
			e.Headers.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	if env(p.CustomHeaders) != "" {
		e.headerVariables = append(e.headerVariables, p.CustomHeaders)
	}
	return e
}

// env reads a variable, without the line break that a pasted value often has.
func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Key is the key that the SDK would choose, or the empty string.
func (e Environment) Key() string { return cmp.Or(e.Keys...) }

// MayReach reports whether the environment's key and headers may be sent to a URL. They may go to the provider, over
// TLS, and to the server that the same environment names. They go anywhere if the user has named that very key.
func (e Environment) MayReach(to *url.URL, namedKey string) bool {
	return to.Scheme == "https" && Within(to, e.provider.Host) || origin.SameText(e.BaseURL, to.String()) ||
		slices.Contains(e.Keys, namedKey)
}

// Advice is what to tell a user whom the server at a URL has refused. It is empty if nothing was kept from that server.
func (e Environment) Advice(to *url.URL, namedKey string) string {
	if e.MayReach(to, namedKey) {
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
			strings.Join(withheld, " and "), e.provider.Host, e.provider.BaseURL))
	}
	return strings.Join(sentences, " ")
}

// Guard is SDK middleware to go last, where it sees the host and the credential that the options came to. It keeps a
// request with no credential from the provider's own host. If other middleware has turned a request away from the
// planned server, it takes the environment's credentials out.
func (e Environment) Guard(planned *url.URL, namedKey string) Middleware {
	return func(request *http.Request, next Next) (*http.Response, error) {
		if !origin.Same(request.URL, planned) && !e.MayReach(request.URL, namedKey) {
			e.removeFrom(request.Header)
		}
		words := strings.Fields(request.Header.Get("Authorization"))
		switch {
		case len(words) > 1: // the SDKs keep the line break that a pasted key often has
			request.Header.Set("Authorization", strings.Join(words, " "))
		case strings.HasPrefix(request.URL.Host, "mtls."): // a certificate earns the token, after all middleware
		case Within(request.URL, e.provider.Host) && request.Header.Get("X-Api-Key") == "":
			return nil, Unsent(eventlog.FaultAuth, e.noKey(request.URL))
		}
		return next(request)
	}
}

func (e Environment) noKey(to *url.URL) error {
	if len(e.Keys) > 0 && to.Scheme != "https" {
		return fmt.Errorf("%s is sent to %s only over https", e.keyVariables[0], e.provider.Host)
	}
	return fmt.Errorf("no key for %s: set %s", e.provider.Host, e.provider.Keys[0])
}

func (e Environment) removeFrom(header http.Header) {
	for name := range header {
		value := strings.TrimSpace(header.Get(name))
		if value == e.Headers.Get(name) || slices.Contains(e.Keys, strings.TrimPrefix(value, "Bearer ")) {
			header.Del(name)
		}
	}
}

// Preview returns the request that an SDK's options come to, and sends nothing. The function must post with the
// middleware that it is given ahead of all other. If the SDK refuses the options, the request's URL is empty.
func Preview(post func(stop Middleware)) *http.Request {
	found := &http.Request{URL: new(url.URL)}
	post(func(request *http.Request, _ Next) (*http.Response, error) {
		found = request
		return nil, errors.ErrUnsupported
	})
	return found
}
