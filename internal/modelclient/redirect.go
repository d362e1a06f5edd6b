package modelclient

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/agentlog/agentlog/internal/origin"
)

// CheckAnthropicRedirect is an [http.Client]'s CheckRedirect for Anthropic's API. It follows a few redirects on the same
// server, and makes any other redirect the response. Otherwise net/http would take X-Api-Key, the other headers and the
// conversation to whichever server the redirect names.
func CheckAnthropicRedirect(next *http.Request, via []*http.Request) error {
	const maxRedirects = 5
	if !origin.Same(next.URL, via[0].URL) || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// checkOpenAIRedirect is the same for OpenAI's APIs. As in OpenAI's SDK, a redirect that is not followed is an error.
func checkOpenAIRedirect(next *http.Request, via []*http.Request) error {
	const maxRedirects = 10
	switch {
	case !origin.Same(next.URL, via[0].URL):
		return errors.New("a redirect to another server is not followed")
	case len(via) >= maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	return nil
}
