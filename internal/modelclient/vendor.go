package modelclient

import (
	"net/http"

	"github.com/agentlog/agentlog/internal/provider"
	"github.com/agentlog/agentlog/internal/wire/anthropic"
)

// vendor describes the company that defines an API: its own host, and the conventions of its SDK, which we follow.
type vendor struct {
	name, host string

	// baseURLVariable holds an endpoint, and customHeadersVariable has a NAME: VALUE on each line.
	baseURLVariable, customHeadersVariable string
	// keyVariables are in order of preference. The first is for an API key.
	keyVariables []string
	// headerVariables gives the variables that fill one header each, by the header's name.
	headerVariables map[string]string

	// header is sent with every request.
	header http.Header
	// keyHeader, if set, gets a copy of the API key on servers other than the vendor's. Many gateways look only there.
	keyHeader string
	// customAuthorizationWins is set if an Authorization among the custom headers overrides the environment's key.
	customAuthorizationWins bool
	checkRedirect           func(next *http.Request, via []*http.Request) error
}

var anthropicVendor = &vendor{
	name:                    provider.Anthropic,
	host:                    provider.AnthropicHost,
	baseURLVariable:         "ANTHROPIC_BASE_URL",
	customHeadersVariable:   "ANTHROPIC_CUSTOM_HEADERS",
	keyVariables:            []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
	header:                  http.Header{"Anthropic-Version": {anthropic.Version}},
	keyHeader:               "X-Api-Key",
	customAuthorizationWins: true,
	checkRedirect:           CheckAnthropicRedirect,
}

var openAIVendor = &vendor{
	name:                  provider.OpenAI,
	host:                  provider.OpenAIHost,
	baseURLVariable:       "OPENAI_BASE_URL",
	customHeadersVariable: "OPENAI_CUSTOM_HEADERS",
	keyVariables:          []string{"OPENAI_API_KEY"},
	headerVariables:       map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
	checkRedirect:         checkOpenAIRedirect,
}
