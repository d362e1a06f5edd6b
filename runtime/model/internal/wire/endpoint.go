package wire

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/agentlog/agentlog/internal/origin"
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

// BaseFor is the base URL to give an SDK whose options may send the request to another server. The query, which may
// hold a key, would outlive the rest of the URL there, so it is left out.
func BaseFor(base, to *url.URL) *url.URL {
	kept := *base
	if !origin.Same(base, to) {
		kept.RawQuery = ""
	}
	return &kept
}

// Within reports whether a URL is on host or one of its subdomains.
func Within(u *url.URL, host string) bool {
	return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+host)
}

// Next is the rest of an SDK's middleware.
type Next = func(*http.Request) (*http.Response, error)

// Middleware is that of either SDK.
type Middleware = func(*http.Request, Next) (*http.Response, error)
