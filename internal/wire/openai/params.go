package openai

import (
	"crypto/sha256"
	"fmt"
	"net/url"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/provider"
)

// Server is the kind of server that a request goes to. Some fields depend on it.
type Server int

// The kinds of server.
const (
	Compatible Server = iota // any other server that copies the API
	OpenAI                   // OpenAI's own, in any region
	Azure
)

// ServerAt returns the kind of server at an endpoint. It recognises Azure behind a gateway by the query parameter that
// Azure requires.
func ServerAt(endpoint *url.URL) Server {
	switch {
	case provider.Within(endpoint, provider.OpenAIHost):
		return OpenAI
	case provider.Within(endpoint, "azure.com") || endpoint.Query().Has("api-version"):
		return Azure
	}
	return Compatible
}

// Params are everything that goes into a request besides its history.
type Params struct {
	Model    string
	Session  string
	Settings eventlog.Settings
	Server   Server
}

// CacheKey returns the prompt_cache_key that keeps a session on one cache. It is empty for servers other than OpenAI's,
// which may reject the field.
func (p Params) CacheKey() string {
	if p.Server != OpenAI || p.Session == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(p.Session))
	return fmt.Sprintf("%x", sum[:16])
}

// Sampling holds the fields of a request that control randomness.
type Sampling struct {
	Temperature eventlog.Decimal `json:"temperature,omitzero"`
	TopP        eventlog.Decimal `json:"top_p,omitzero"`
}

// SamplingOf returns the sampling fields for some settings.
func SamplingOf(s eventlog.Settings) Sampling { return Sampling{s.Temperature, s.TopP} }
