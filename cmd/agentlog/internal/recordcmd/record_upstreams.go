package recordcmd

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/provider"
	"github.com/agentlog/agentlog/internal/traffic/relay"
)

// upstreams are the base URLs that the program would have used.
type upstreams struct {
	anthropic, openAI *url.URL
	// oldOpenAI is set only if the older variable names a server of its own.
	oldOpenAI *url.URL
}

func findUpstreams(listener string, command []string) (u upstreams, err error) {
	if err := checkCodexUpstream(command); err != nil {
		return u, err
	}
	if u.anthropic, err = upstreamIn(anthropicVariable, listener); err != nil {
		return u, err
	}
	if u.openAI, err = upstreamIn(openAIVariable, listener); err != nil {
		return u, err
	}
	if u.oldOpenAI, err = upstreamIn(oldOpenAIVariable, listener); err != nil {
		return u, err
	}
	if u.openAI == nil {
		u.openAI, u.oldOpenAI = u.oldOpenAI, nil
	}
	u.anthropic = cmp.Or(u.anthropic, &url.URL{Scheme: "https", Host: provider.AnthropicHost})
	u.openAI = cmp.Or(u.openAI, &url.URL{Scheme: "https", Host: provider.OpenAIHost, Path: "/v1"})
	return u, nil
}

// upstreamIn returns the base URL in a variable, or nil if that is empty. No error quotes the value, which may hold a key.
func upstreamIn(variable, listener string) (*url.URL, error) {
	text := strings.TrimSpace(os.Getenv(variable))
	if text == "" {
		return nil, nil
	}
	base, err := url.Parse(text)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, fmt.Errorf("%s is not an http or https URL", variable)
	case "http://"+strings.Replace(strings.ToLower(base.Host), "localhost:", "127.0.0.1:", 1) == listener:
		return nil, fmt.Errorf("%s points at this recorder itself; unset it, or set it to the server to forward to", variable)
	}
	return base, nil
}

// addTo has a proxy forward to the upstreams, and returns the NAME=VALUE pairs that point a program at it.
func (u upstreams) addTo(proxy *relay.Proxy, listener string) []string {
	pairs := baseVariables(listener+proxy.Add("anthropic", u.anthropic), listener+proxy.Add("openai", u.openAI))
	if u.oldOpenAI != nil {
		pairs = slices.DeleteFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, oldOpenAIVariable+"=") })
		pairs = append(pairs, oldOpenAIVariable+"="+listener+proxy.Add("openai-api-base", u.oldOpenAI))
	}
	return append(pairs, relay.ListenerVariable+"="+listener)
}
