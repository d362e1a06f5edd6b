// Package view turns results into pages for people and documents for scripts.
package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

const (
	indent    = screen.Indent
	lineWidth = screen.LineWidth
	unknown   = "unknown"
)

func number[N int | int64 | uint64](n N) screen.Span { return screen.Plain(screen.Number(n)) }

func verdictStyle(verdict eventlog.Verdict) func(string) screen.Span {
	switch verdict {
	case eventlog.VerdictAllow:
		return screen.Good
	case eventlog.VerdictDeny, eventlog.VerdictBlock, eventlog.VerdictStop:
		return screen.Bad
	default:
		return screen.Caution
	}
}

// VerdictSpan is a verdict in the tone of its weight.
func VerdictSpan(verdict string) screen.Span { return verdictStyle(eventlog.Verdict(verdict))(verdict) }

// OutcomeSpan is an outcome, or a dash.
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

// atLeast words a sum from which some turns, or some model calls that broke off, are missing.
func atLeast(amount string, missing, interrupted int) string {
	switch {
	case missing > 0:
		return fmt.Sprintf("at least %s (not recorded for %s)", amount, screen.Count(missing, "turn"))
	case interrupted > 0:
		return fmt.Sprintf("at least %s (%s broke off)", amount, screen.Count(interrupted, "model call"))
	}
	return amount
}

// TokensText says so if the sum is unknown or a lower bound.
func TokensText(spend projector.Spend) string {
	if spend.Usage == nil {
		return unknown
	}
	text := screen.Number(spend.Usage.Input) + " in"
	if spend.Usage.CacheRead > 0 {
		text += " (" + screen.Number(spend.Usage.CacheRead) + " of them cached)"
	}
	return atLeast(text+", "+screen.Number(spend.Usage.Output)+" out", spend.Unmetered, spend.Interrupted)
}

// CostText is as [TokensText], for money.
func CostText(spend projector.Spend) string {
	if spend.Cost == nil {
		return unknown
	}
	format := "$%.2f"
	if spend.Cost.USD() < 1 {
		format = "$%.4f"
	}
	return atLeast(fmt.Sprintf(format, spend.Cost.USD()), spend.Unpriced, spend.Interrupted)
}

// TimeText is a time in the local zone, or a dash.
func TimeText(t eventlog.Time) string {
	if t == 0 {
		return "-"
	}
	return t.Time().Local().Format("2006-01-02 15:04")
}

func labelsText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+screen.Clip(labels[key], lineWidth))
	}
	return strings.Join(pairs, "  ")
}

// ShowCommand is how to see a turn in a terminal.
func ShowCommand(id, source string, turn int) string {
	return commandLine("show", []string{id, source}, "--turn", strconv.Itoa(turn))
}

// orNull is for the JSON fields in which unknown is null.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
