package pricing_test

import (
	"strings"
	"testing"

	"charm.land/catwalk/pkg/embedded"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
)

func TestEverySpellingOfAModelHasItsPrice(t *testing.T) {
	for dollars, models := range map[float64][]string{
		3: {
			"claude-sonnet-4-5", "claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4.5", "Claude-Sonnet-4-5[1m]",
			"openrouter/anthropic/claude-4.5-sonnet-20250929", "global.anthropic.claude-sonnet-4-5-20250929-v1:0",
			"publishers/anthropic/models/claude-sonnet-4-5@20250929", "claude-sonnet-4-0", "claude-3-5-sonnet-v2@20241022",
			"claude-3-7-sonnet-latest", "bedrock/us.anthropic.claude-sonnet-4-20250514-v1:0", "anthropic:claude-sonnet-4-6",
		},
		5.5: {"eu.anthropic.claude-opus-4-6-v1", "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-opus-5"},
		15:  {"claude-opus-4-20250514", "claude-opus-4-1-20250805", "us.anthropic.claude-opus-4-1-20250805-v1:0"},
		30:  {"claude-opus-4-6-fast", "anthropic/claude-opus-4.7-fast"},
		5:   {"claude-opus-4-5-20251101", "gpt-4o-2024-05-13", "gpt-5.5-2026-04-23", "gpt-5.6"},
		2.5: {"gpt-4o", "azure/gpt-4o-2024-08-06"},
		2:   {"models/gemini-3.1-pro-preview", "o3-2025-04-16"},
	} {
		for _, model := range models {
			if listing := pricing.LookUp(model); listing == nil || listing.Rates.Input != eventlog.USD(dollars) {
				t.Errorf("%s is listed as %+v, want input at $%v", model, listing, dollars)
			}
		}
	}
}

func TestASimilarNameHasNoPrice(t *testing.T) {
	for _, model := range []string{
		"", "sonnet", "claude-sonnet", "claude-opus-4-9", "claude-opus-4-10", "claude-haiku-4-5-fast", "claude-opus-4-6-distilled",
		"gpt-5.7", "gpt-4o-audio-preview", "gpt-4o:free", "ft:gpt-4o-2024-08-06:org::id", "ollama/gpt-4o", "openai/gpt-oss-20b",
		"gemini-2.5-flash-image", "qwen3", "<synthetic>", strings.Repeat("openai/", 100) + "gpt-4o",
	} {
		if cost, listed := pricing.Cost(model, eventlog.Usage{Input: 1}); listed {
			t.Errorf("%q costs %d", model, cost)
		}
	}
}

func TestEachKindOfTokenHasItsRate(t *testing.T) {
	const k = 100_000
	for _, c := range []struct {
		model   string
		usage   eventlog.Usage
		dollars float64
	}{
		{"claude-sonnet-4-6", eventlog.Usage{Input: k, CacheWrite: k}, 0.375},
		{"claude-sonnet-4-6", eventlog.Usage{Input: k, CacheWrite: k, CacheWrite1h: k}, 0.6},
		{"claude-sonnet-4-6", eventlog.Usage{Input: 4 * k, Output: k, CacheRead: k, CacheWrite: 2 * k, CacheWrite1h: k}, 2.805},
		{"claude-sonnet-4-5", eventlog.Usage{Input: 2 * k, Output: k}, 2.1},
		{"claude-sonnet-4-5", eventlog.Usage{Input: 3 * k, Output: k, CacheRead: 2 * k}, 2.97},
		{"gpt-5.5", eventlog.Usage{Input: 2 * k, CacheRead: k, CacheWrite: k}, 0.55},
		{"gpt-5.5", eventlog.Usage{Input: 3 * k, Output: k}, 7.5},
		{"gpt-5.6-sol", eventlog.Usage{Input: 2 * k, CacheRead: k, CacheWrite: k}, 0.675},
		{"gpt-5-codex", eventlog.Usage{Input: 2 * k, CacheRead: k, CacheWrite: k}, 0.1375},
		{"gpt-4o", eventlog.Usage{Input: k, CacheRead: k}, 0.125},
		{"gpt-5.5-pro", eventlog.Usage{Input: k, CacheRead: k}, 3},
		{"gemini-3.7-flash", eventlog.Usage{Input: 2 * k, CacheRead: k, CacheWrite: k}, 0.0825},
		{"gemini-3.5-flash", eventlog.Usage{Input: k, CacheRead: k}, 0.015},
	} {
		if cost, _ := pricing.Cost(c.model, c.usage); cost != eventlog.USD(c.dollars) {
			t.Errorf("%s: %+v costs $%v, want $%v", c.model, c.usage, cost.USD(), c.dollars)
		}
	}
}

// This catches a release of catwalk with a new family of names, a free model, or cache fields in yet another sense.
func TestEveryModelOfTheThreeMakersIsListedSensibly(t *testing.T) {
	checked := 0
	for _, provider := range embedded.GetAll() {
		if provider.ID != "anthropic" && provider.ID != "openai" && provider.ID != "gemini" {
			continue
		}
		for _, model := range provider.Models {
			checked++
			listing := pricing.LookUp(model.ID)
			if listing == nil {
				t.Fatalf("%s is not listed", model.ID)
			}
			r := listing.Rates
			discounted := r.CacheRead*2 <= r.Input || strings.HasSuffix(model.ID, "-pro")
			if r.CacheRead <= 0 || !discounted || r.CacheWrite < r.Input || r.CacheWrite*4 > r.Input*5 || listing.Window < 128_000 {
				t.Errorf("%s is listed as %+v", model.ID, listing)
			}
		}
	}
	if checked < 50 {
		t.Errorf("catwalk has only %d models of the three makers", checked)
	}
}

func BenchmarkLoadingCatwalk(b *testing.B) {
	for b.Loop() {
		embedded.GetAll()
	}
}

func BenchmarkCost(b *testing.B) {
	for b.Loop() {
		pricing.Cost("claude-sonnet-4-5-20250929", eventlog.Usage{Input: 1000, Output: 100})
	}
}
