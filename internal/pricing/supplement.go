package pricing

import "strings"

// This file has what catwalk lacks or has wrong. When catwalk is upgraded, run go generate, move [Date] and drop
// the rows that it has gained.

// gptOutput is the part of the window of GPT-5 and its successors that is kept for output, and that no prompt can use.
const gptOutput = 128_000

// supplement has input, output, cache read and cache write in dollars per million tokens, and then the window.
var supplement = map[string]entry{
	// Retired, or left out.
	"claude-haiku-3":        {0.25, 1.25, 0.03, 0.3, 200_000},
	"claude-haiku-3-5":      {0.8, 4, 0.08, 1, 200_000},
	"claude-sonnet-3-5":     {3, 15, 0.3, 3.75, 200_000},
	"claude-sonnet-3-7":     {3, 15, 0.3, 3.75, 200_000},
	"claude-opus-3":         {15, 75, 1.5, 18.75, 200_000},
	"codex-mini-latest":     {1.5, 6, 0.375, 0, 200_000},
	"gpt-4o-2024-05-13":     {5, 15, 0, 0, 128_000},
	"gpt-5-pro":             {15, 120, 0, 0, 128_000},
	"gpt-5.2-pro":           {21, 168, 0, 0, 400_000 - gptOutput},
	"o1":                    {15, 60, 7.5, 0, 200_000},
	"o3-pro":                {20, 80, 0, 0, 200_000},
	"gemini-2.0-flash":      {0.1, 0.4, 0.025, 0, 1_048_576},
	"gemini-2.5-flash-lite": {0.1, 0.4, 0.01, 0, 1_048_576},

	// Claude's fast mode.
	"claude-opus-4-6-fast": {30, 150, 3, 37.5, 1_000_000},
	"claude-opus-4-7-fast": {30, 150, 3, 37.5, 1_000_000},
	"claude-opus-4-8-fast": {10, 50, 1, 12.5, 1_000_000},
	"claude-opus-5-fast":   {10, 50, 1, 12.5, 1_000_000},

	// Out of date or mistaken in catwalk.
	"claude-opus-4-6":   {5, 25, 0.5, 6.25, 1_000_000},
	"claude-sonnet-4-6": {3, 15, 0.3, 3.75, 1_000_000},
	"gpt-5.6-terra":     {2, 12, 0.2, 2.5, 1_050_000 - gptOutput},
	"gpt-5.6-luna":      {0.2, 1.2, 0.02, 0.25, 1_050_000 - gptOutput},
	"gemini-3.5-flash":  {1.5, 9, 0.15, 0, 1_048_576},

	// Released after [Date]. The versions of catwalk that have them need a newer Go.
	"claude-fable-5-1":  {10, 50, 0.25, 12.5, 1_000_000},
	"claude-mythos-5-1": {10, 50, 0.25, 12.5, 1_000_000},
	"claude-opus-5-5":   {4, 20, 0.2, 5, 1_000_000},
	"claude-sonnet-5-5": {2, 10, 0.1, 2.5, 1_000_000},
	"gpt-6-astra":       {10, 50, 1, 12.5, 1_050_000 - gptOutput},
	"gpt-6-sol":         {2, 10, 0.2, 2.5, 1_050_000 - gptOutput},
	"gpt-6-luna":        {0.1, 0.5, 0.01, 0.125, 1_050_000 - gptOutput},
	"gpt-6.1-sol":       {2, 10, 0.1, 2.5, 1_050_000 - gptOutput},
	"gpt-6.1-terra":     {1, 5, 0.05, 1.25, 1_050_000 - gptOutput},
	"gemini-3.8-flash":  {0.75, 3.75, 0.075, 0, 1_048_576},
}

// aliases are other names of listed models.
var aliases = map[string]string{
	"gpt-5.6":                       "gpt-5.6-sol",
	"gemini-2.0-flash-001":          "gemini-2.0-flash",
	"gemini-3.1-pro-preview":        "gemini-3.1-pro-preview-customtools",
	"gemini-3.1-flash-lite-preview": "gemini-3.1-flash-lite",
}

// tier multiplies the rates of a whole request whose prompt has more than so many tokens.
type tier struct {
	above         int64
	input, output float64
}

// A budget can tell apart only the sizes that the projector's longPrompts has.
var (
	above200k = tier{200_000, 2, 1.5}
	above272k = tier{272_000, 2, 1.5}
)

var tiers = map[string]tier{
	"claude-sonnet-4": above200k, "claude-sonnet-4-5": above200k,
	"gemini-2.5-pro": above200k, "gemini-3-pro-preview": above200k, "gemini-3.1-pro-preview-customtools": above200k,
	"gpt-5.4": above272k, "gpt-5.4-pro": above272k, "gpt-5.5": above272k, "gpt-5.5-pro": above272k,
	"gpt-5.6-sol": above272k, "gpt-5.6-terra": above272k, "gpt-5.6-luna": above272k,
	"gpt-6-astra": above272k, "gpt-6-sol": above272k, "gpt-6-luna": above272k, "gpt-6.1-sol": above272k, "gpt-6.1-terra": above272k,
}

// regionalFactor is what Bedrock charges in a region, as a multiple of its global price.
const regionalFactor = 1.1

// sameInEveryRegion is true of the Claude models before 4.5.
func sameInEveryRegion(name string) bool {
	_, version, _ := strings.Cut(strings.TrimPrefix(name, "claude-"), "-")
	return version < "4-5"
}
