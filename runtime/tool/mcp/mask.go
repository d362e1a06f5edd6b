package mcp

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/spelling"
)

// minMasked is the length of the shortest value to mask. A value such as "1" is no credential, and occurs in many
// messages.
const minMasked = 4

// private lists what must not be shown.
func (s Server) private() []string {
	values := slices.Clone(s.Secrets)
	for _, value := range s.Headers {
		_, credential, _ := strings.Cut(strings.TrimSpace(value), " ") // without a scheme such as Bearer
		values = append(values, strings.TrimSpace(value), credential)
	}
	if endpoint := s.endpoint(); endpoint != nil {
		values = append(append(values, endpoint.RawQuery), likelyTokens(endpoint)...)
	}
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < minMasked })
}

// minToken is longer than the words that paths and queries are commonly made of.
const minToken = 12

// likelyTokens are the long parts of a URL, other than its host.
func likelyTokens(endpoint *url.URL) []string {
	password, _ := endpoint.User.Password()
	parts := append(strings.Split(endpoint.Path+"/"+endpoint.EscapedPath(), "/"), endpoint.User.Username(), password)
	for _, values := range endpoint.Query() {
		parts = append(parts, values...)
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(part) < minToken })
}

// quotedURL is how a [url.Error] starts. The SDK often keeps only the text of one.
var quotedURL = regexp.MustCompile(`\b(Post|Get|Delete) "(\\.|[^"\\])*": `)

// mask hides private values in an error, since a server may quote them back.
func (s Server) mask(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{s.shorten(s.hide(quotedURL.ReplaceAllString(err.Error(), ""))), err}
}

func (s Server) hide(text string) string {
	return spelling.New(s.private()...).Replace(text, "[masked]")
}

// maskedError answers errors.Is, and cannot be unwrapped to the text that it hides.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }

func (e maskedError) Is(target error) bool { return errors.Is(e.cause, target) }
