package wire

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// ParseBase reads a base URL as a user typed it. The path loses its last slash, and each of the suffixes in turn.
func ParseBase(typed string, suffixes ...string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(typed))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The URL is not quoted, since it may hold a password.
		return nil, errors.New("the base URL must have the form http://HOST/PATH or https://HOST/PATH")
	}
	base.Path = strings.TrimRight(base.Path, "/")
	for _, suffix := range suffixes {
		base.Path = strings.TrimSuffix(base.Path, suffix)
	}
	return base, nil
}

// BaseOptions spells a base URL in an SDK's options. Its query needs options of its own, or the SDK would drop it.
func BaseOptions[Option any](base *url.URL, withBaseURL func(string) Option, withQuery func(name, value string) Option) []Option {
	options := []Option{withBaseURL(base.String())}
	for name, values := range base.Query() {
		options = append(options, withQuery(name, values[0]))
	}
	return options
}

// Env reads a variable, without the line break that a pasted value often has.
func Env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// EnvHeaders reads a variable as the SDKs do their CUSTOM_HEADERS: a NAME: VALUE on each line.
func EnvHeaders(name string) http.Header {
	headers := http.Header{}
	for line := range strings.Lines(os.Getenv(name)) {
		if name, value, found := strings.Cut(line, ":"); found {
			headers.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return headers
}

// Within reports whether a URL is on host or one of its subdomains.
func Within(u *url.URL, host string) bool {
	return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+host)
}

// Next is the rest of an SDK's middleware.
type Next = func(*http.Request) (*http.Response, error)

// Middleware is that of either SDK.
type Middleware = func(*http.Request, Next) (*http.Response, error)

// RequireKey is SDK middleware to go last, where it sees the host and the credential that the options came to.
// It keeps a request with none from the provider's own host, and names the variable to set.
func RequireKey(host, variable string) Middleware {
	return func(request *http.Request, next Next) (*http.Response, error) {
		words := strings.Fields(request.Header.Get("Authorization"))
		switch {
		case len(words) > 1: // the SDKs keep the line break that a pasted key often has
			request.Header.Set("Authorization", strings.Join(words, " "))
		case strings.HasPrefix(request.URL.Host, "mtls."): // a certificate earns the token, after all middleware
		case Within(request.URL, host) && request.Header.Get("X-Api-Key") == "":
			return nil, Unsent(eventlog.FaultAuth, fmt.Errorf("no key for %s: set %s", host, variable))
		}
		return next(request)
	}
}
