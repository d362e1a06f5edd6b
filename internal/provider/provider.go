// Package provider recognises the provider of a model by the URL of its endpoint.
package provider

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// The hosts of the providers' own APIs.
const (
	AnthropicHost = "api.anthropic.com"
	OpenAIHost    = "api.openai.com"
)

// The providers, as OpenTelemetry's conventions name them.
const (
	Anthropic   = "anthropic"
	OpenAI      = "openai"
	Bedrock     = "aws.bedrock"
	Vertex      = "gcp.vertex_ai"
	Gemini      = "gcp.gemini"
	AzureOpenAI = "azure.ai.openai"
	Mistral     = "mistral_ai"
	Groq        = "groq"
)

// hosts gives the pattern of each provider's host names. The first match wins.
var hosts = []struct {
	provider string
	host     *regexp.Regexp
}{
	{Anthropic, domain(`anthropic\.com`)},
	{OpenAI, domain(`openai\.com`)},
	{Bedrock, domain(`bedrock[a-z-]*\.[a-z0-9.-]+\.(amazonaws\.com(\.cn)?|api\.aws)`)},
	{Vertex, domain(`([a-z0-9-]+-)?aiplatform\.([a-z]+\.rep\.)?googleapis\.com`)},
	{Gemini, domain(`generativelanguage\.googleapis\.com`)},
	{AzureOpenAI, domain(`(openai|cognitiveservices)\.azure\.(com|us|cn)`)},
	{"azure.ai.inference", domain(`ai\.azure\.com`)},
	{Mistral, domain(`mistral\.ai`)},
	{Groq, domain(`groq\.com`)},
	{"cohere", domain(`cohere\.(com|ai)`)},
	{"deepseek", domain(`deepseek\.com`)},
	{"ibm.watsonx.ai", domain(`ml\.cloud\.ibm\.com`)},
	{"perplexity", domain(`perplexity\.ai`)},
	{"x_ai", domain(`x\.ai`)},
	{"openrouter", domain(`openrouter\.ai`)}, // the conventions have no name for it
}

func domain(pattern string) *regexp.Regexp { return regexp.MustCompile(`(^|\.)` + pattern + `\.?$`) }

// At names the provider that an endpoint belongs to, or returns "" for any other server.
func At(endpoint *url.URL) string {
	for _, known := range hosts {
		if known.host.MatchString(strings.ToLower(endpoint.Hostname())) {
			return known.provider
		}
	}
	if endpoint.Query().Has("api-version") { // Azure requires this parameter, even behind a gateway
		return AzureOpenAI
	}
	return ""
}

// Describe says who serves an endpoint. A server that is not known gets the name of the provider whose API it speaks,
// as the conventions ask, and is told apart by its host.
func Describe(endpoint *url.URL, api string) eventlog.Provider {
	port, _ := strconv.Atoi(endpoint.Port()) // it is zero if the URL has none
	usual := map[string]int{"http": 80, "https": 443}[endpoint.Scheme]
	return eventlog.Provider{Name: cmp.Or(At(endpoint), api), Host: endpoint.Hostname(), Port: cmp.Or(port, usual), Streams: true}
}

// Within reports whether a URL is on host or one of its subdomains.
func Within(u *url.URL, host string) bool {
	return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+host)
}
