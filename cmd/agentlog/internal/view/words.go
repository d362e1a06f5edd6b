package view

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
)

// Unknown is shown in place of an amount that was not recorded.
const Unknown = "unknown"

// NumberSpan is a number with its digits grouped.
func NumberSpan[N int | int64 | uint64](n N) screen.Span { return screen.Plain(screen.Number(n)) }

// VerdictStyle returns the tone in which a verdict is shown.
func VerdictStyle(verdict eventlog.Verdict) func(string) screen.Span {
	switch verdict {
	case eventlog.VerdictAllow:
		return screen.Good
	case eventlog.VerdictDeny, eventlog.VerdictBlock, eventlog.VerdictStop:
		return screen.Bad
	default:
		return screen.Caution
	}
}

// VerdictSpan is a verdict in its tone.
func VerdictSpan(verdict string) screen.Span { return VerdictStyle(eventlog.Verdict(verdict))(verdict) }

// OutcomeSpan is an outcome in its tone, or a dash if it is unknown.
func OutcomeSpan(outcome projector.Outcome) screen.Span {
	switch outcome {
	case projector.Passed:
		return screen.Good(string(outcome))
	case projector.Failed:
		return screen.Bad(string(outcome))
	default:
		return screen.Quiet("-")
	}
}

// AtLeast marks an amount as a lower bound if some turns lack their usage, or some model calls broke off.
func AtLeast(amount string, missing, interrupted int) string {
	switch {
	case missing > 0:
		return fmt.Sprintf("at least %s (not recorded for %s)", amount, screen.Count(missing, "turn"))
	case interrupted > 0:
		return fmt.Sprintf("at least %s (%s broke off)", amount, screen.Count(interrupted, "model call"))
	}
	return amount
}

// TokensText formats the tokens used. It says so if the sum is unknown or a lower bound.
func TokensText(spend projector.Spend) string {
	if spend.Usage == nil {
		return Unknown
	}
	text := screen.Number(spend.Usage.Input) + " in"
	if spend.Usage.CacheRead > 0 {
		text += " (" + screen.Number(spend.Usage.CacheRead) + " of them cached)"
	}
	return AtLeast(text+", "+screen.Number(spend.Usage.Output)+" out", spend.Unmetered, spend.Interrupted)
}

// CostText formats the cost. It says so if the sum is unknown or a lower bound.
func CostText(spend projector.Spend) string {
	if spend.Cost == nil {
		return Unknown
	}
	format := "$%.2f"
	if spend.Cost.USD() < 1 {
		format = "$%.4f"
	}
	return AtLeast(fmt.Sprintf(format, spend.Cost.USD()), spend.Unpriced, spend.Interrupted)
}

// TimeText formats a time in the local zone, or returns a dash if there is none.
func TimeText(t eventlog.Time) string {
	if t == 0 {
		return "-"
	}
	return t.Time().Local().Format("2006-01-02 15:04")
}

// LabelsText formats labels on one line, sorted by key.
func LabelsText(labels map[string]string) string {
	var pairs []string
	for _, key := range sorting.Keys(labels) {
		pairs = append(pairs, key+"="+screen.Clip(labels[key], screen.LineWidth))
	}
	return strings.Join(pairs, "  ")
}

// OrNull returns nil for the zero value, for the JSON fields in which null means unknown.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// IsCostLimit reports whether a control limits cost, and so depends on prices.
func IsCostLimit(control string) bool {
	return control == "budget.cost_usd" || control == controls.ControlCost
}

// ClipMiddle shortens a text in the middle, for names that often differ only at their ends.
func ClipMiddle(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	return string(runes[:width/2]) + "…" + string(runes[len(runes)-(width-1)/2:])
}

// FirstFew lists names. Unless full is set, it lists only the first few, shortened.
func FirstFew(names []string, full bool) string {
	const few, width = 4, 40
	if full {
		return strings.Join(names, ", ")
	}
	var shown []string
	for _, name := range names[:min(len(names), few)] {
		shown = append(shown, ClipMiddle(name, width))
	}
	if len(names) > few {
		shown = append(shown, "and "+screen.Number(len(names)-few)+" more")
	}
	return strings.Join(shown, ", ")
}

// WithDetail returns "what: detail", or only what if there is no detail.
func WithDetail(what, detail string) string { return strings.TrimSuffix(what+": "+detail, ": ") }
