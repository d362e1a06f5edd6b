// Package origin says whether two URLs are on the same server, which is as far as a credential may travel.
package origin

import (
	"cmp"
	"net/url"
	"strings"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Same reports whether two URLs have the same scheme, host and port. A URL without a host is on no server.
func Same(a, b *url.URL) bool {
	return a.Host != "" && a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// SameText is [Same] for URLs as a user typed them.
func SameText(a, b string) bool {
	first, firstErr := url.Parse(strings.TrimSpace(a))
	second, secondErr := url.Parse(strings.TrimSpace(b))
	return firstErr == nil && secondErr == nil && Same(first, second)
}

func port(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }
