package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/replay/source"
)

// Filter holds the flags that choose among sessions. The zero value chooses all of them.
type Filter struct {
	sessions, labels []string
	since, until     string
}

// AddTo adds --session, --label, --since and --until to a command.
func (f *Filter) AddTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.sessions, "session", nil, "only the session with this `ID`, or part of one, and its children; may be repeated")
	flags.StringArrayVar(&f.labels, "label", nil, "only sessions with this `KEY=VALUE`; may be repeated")
	flags.StringVar(&f.since, "since", "", "only sessions started from this `TIME` on: 2026-03-01, RFC 3339, or an age such as 7d")
	flags.StringVar(&f.until, "until", "", "only sessions started before this `TIME`; a date includes its day")
}

// Given reports whether any of the flags was given.
func (f *Filter) Given() bool { return len(f.sessions)+len(f.labels) > 0 || f.since+f.until != "" }

// Labels returns the values of --label, as they were given.
func (f *Filter) Labels() []string { return f.labels }

// Parse checks the flags, and returns what they choose.
func (f *Filter) Parse() (filter source.Filter, err error) {
	filter.Sessions, filter.Descendants = f.sessions, len(f.sessions) > 0
	if filter.Labels, err = plan.Labels(f.labels); err != nil {
		return filter, fmt.Errorf("--label: %w", err)
	}
	if filter.Since, err = ParseTime(f.since, 0); err != nil {
		return filter, fmt.Errorf("--since: %w", err)
	}
	if filter.Until, err = ParseTime(f.until, 1); err != nil {
		return filter, fmt.Errorf("--until: %w", err)
	}
	return filter, nil
}

// ParseTime reads a date, a time or an age. It adds addDays to a bare date, so that an upper bound can include that
// day. A time without a zone is local, and the empty text is the zero time.
func ParseTime(text string, addDays int) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		return day.AddDate(0, 0, addDays), nil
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
