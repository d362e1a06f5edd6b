package history

import (
	"strings"

	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

// load is an amount of media.
type load struct {
	items int // images and PDFs, or images and pages of PDFs
	bytes int // in base64
}

func (l load) plus(m load) load { return load{l.items + m.items, l.bytes + m.bytes} }

func (l load) minus(m load) load { return load{l.items - m.items, l.bytes - m.bytes} }

func (l load) within(limit load) bool { return l.items <= limit.items && l.bytes <= limit.bytes }

// limits are how much media one request may hold.
type limits struct {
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

// requestLimits are the items and the bytes of a whole request, by provider. The rest are taken to have Anthropic's.
var requestLimits = map[string]load{
	wire.Anthropic:   {100, 32 * megabyte},
	wire.Bedrock:     {100, 20 * megabyte},
	wire.Vertex:      {100, 30 * megabyte},
	wire.OpenAI:      {500, 50 * megabyte},
	wire.AzureOpenAI: {50, 50 * megabyte},
	wire.Gemini:      {500, 20 * megabyte},
	wire.Mistral:     {8, 32 * megabyte},
	wire.Groq:        {5, 32 * megabyte},
}

func limitsOf(provider, model string, dialect Dialect) limits {
	most, known := requestLimits[provider]
	if !known {
		most = requestLimits[wire.Anthropic]
	}
	most.bytes -= textBytes
	claude := strings.Contains(strings.ToLower(model), "claude")
	if listing := pricing.LookUp(model); claude && listing != nil && listing.Window > smallWindow {
		most.items = largeWindowItems
	}
	return limits{load: most, countsPages: claude || dialect.Provider == wire.Anthropic}
}
