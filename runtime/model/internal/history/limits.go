package history

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/runtime"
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
	return limits{most, claude || dialect.Provider == wire.Anthropic}
}

var (
	tooManyItems = regexp.MustCompile(`(?i)(too many|number of|(at most|up to|maximum of|passed) \d+) (input )?(image|PDF page)|image.count|too much media`)
	number       = regexp.MustCompile(`\b\d{1,4}\b`)
)

// itemsAllowed reads a refusal of a request that held so many items. It is zero unless they were too many.
// Servers word that in many ways, so the limit is taken to be the largest number named that is below what was sent,
// or else half of that.
func itemsAllowed(err error, sent int) (allowed int) {
	refusal, ok := errors.AsType[*runtime.ModelError](err)
	if !ok || refusal.Begun || refusal.Fault == eventlog.FaultAuth || refusal.Fault == eventlog.FaultQuota {
		return 0
	}
	_, words, _ := strings.Cut(refusal.Error(), ": ") // after the status
	words, _, _ = strings.Cut(words, " (request ")
	if !tooManyItems.MatchString(words) {
		return 0
	}
	for _, digits := range number.FindAllString(words, -1) {
		if n, _ := strconv.Atoi(digits); n < sent {
			allowed = max(allowed, n)
		}
	}
	if allowed == 0 {
		return sent / 2
	}
	return allowed
}
