package modelclient

import (
	"errors"
	"net/url"
	"strings"
)

// parseBase reads a base URL as a user typed it. It trims slashes from the end of the path, and then each of the
// suffixes.
func parseBase(typed string, suffixes ...string) (*url.URL, error) {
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

// resolve returns the URL of a path that is relative to a base URL. The result keeps the first value of each parameter in
// the base URL's query.
func resolve(base *url.URL, path string) *url.URL {
	folder := *base
	folder.Path += "/"
	resolved := folder.ResolveReference(&url.URL{Path: path})
	query := base.Query()
	for name, values := range query {
		query[name] = values[:1]
	}
	resolved.RawQuery = query.Encode()
	return resolved
}
