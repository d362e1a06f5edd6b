package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/replay/source"
)

type filterFlags struct {
	sessions, labels []string
	since, until     string
}

// chooses gives a command the flags that narrow its choice of sessions.
func (a *app) chooses(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringArrayVar(&a.filter.sessions, "session", nil, "only the session with this `ID`, or part of one, and its children; may be repeated")
	flags.StringArrayVar(&a.filter.labels, "label", nil, "only sessions with this `KEY=VALUE`; may be repeated")
	flags.StringVar(&a.filter.since, "since", "", "only sessions started from this `TIME` on: 2026-03-01, RFC 3339, or an age such as 7d")
	flags.StringVar(&a.filter.until, "until", "", "only sessions started before this `TIME`; a date includes its day")
	return cmd
}

func (f *filterFlags) given() bool { return len(f.sessions)+len(f.labels) > 0 || f.since+f.until != "" }

func (f *filterFlags) parse() (filter source.Filter, err error) {
	filter.Sessions, filter.Descendants = f.sessions, len(f.sessions) > 0
	if filter.Labels, err = plan.Labels(f.labels); err != nil {
		return filter, fmt.Errorf("--label: %w", err)
	}
	if filter.Since, err = parseTime(f.since, 0); err != nil {
		return filter, fmt.Errorf("--since: %w", err)
	}
	if filter.Until, err = parseTime(f.until, 1); err != nil {
		return filter, fmt.Errorf("--until: %w", err)
	}
	return filter, nil
}

// parseTime moves a bare date on by daysOn. A time with no zone is local.
func parseTime(text string, daysOn int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		return day.AddDate(0, 0, daysOn), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	return time.Time{}, fmt.Errorf("want a date such as 2026-03-01, an RFC 3339 time, or an age such as 7d or 12h, not %q", text)
}
