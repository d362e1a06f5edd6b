package history

import (
	"strings"

	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/provider"
)

// load is an amount of media.
type load struct {
	items int // images and PDFs, or images and pages of PDFs
	bytes int // in base64
}

func (l load) plus(m load) load { return load{l.items + m.items, l.bytes + m.bytes} }

func (l load) minus(m load) load { return load{l.items - m.items, l.bytes - m.bytes} }

func (l load) within(limit load) bool { return l.items <= limit.items && l.bytes <= limit.bytes }

// Limits say how much media one request may hold.
type Limits struct {
	load
	// countsPages is set if each page of a PDF is an item.
	countsPages bool
	// noImages is set for a model that cannot see.
	noImages bool
}

const (
	megabyte = 1_000_000
	// textBytes is the part of a request's size that is left for all but media: about a million tokens.
	textBytes = 4 * megabyte
	// Claude takes more items if its window is larger than this.
	smallWindow, largeWindowItems = 200_000, 600
)

// requestLimits gives each provider's limits on a whole request. Other providers are assumed to have Anthropic's.
var requestLimits = map[string]load{
	provider.Anthropic:   {100, 32 * megabyte},
	provider.Bedrock:     {100, 20 * megabyte},
	provider.Vertex:      {100, 30 * megabyte},
	provider.OpenAI:      {500, 50 * megabyte},
	provider.AzureOpenAI: {50, 50 * megabyte},
	provider.Gemini:      {500, 20 * megabyte},
	provider.Mistral:     {8, 32 * megabyte},
	provider.Groq:        {5, 32 * megabyte},
}

// LimitsOf returns the limits of a model at a provider, which is named as by [provider.At].
func LimitsOf(providerName, model string, dialect Dialect) Limits {
	most, known := requestLimits[providerName]
	if !known {
		most = requestLimits[provider.Anthropic]
	}
	most.bytes -= textBytes
	claude := strings.Contains(strings.ToLower(model), "claude")
	if listing := pricing.LookUp(model); claude && listing != nil && listing.Window > smallWindow {
		most.items = largeWindowItems
	}
	return Limits{load: most, countsPages: claude || dialect.Provider == provider.Anthropic}
}
