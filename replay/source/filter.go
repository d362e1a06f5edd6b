package source

import (
	"context"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Filter narrows a set. A session must meet every part that is set.
type Filter struct {
	// Sessions are whole ids, or parts that each belong to just one. Any other is an error, as for [Resolve].
	Sessions []string
	// Descendants adds the children of those, and theirs: what the runtime started, or a transcript's subagents.
	Descendants bool
	// HasID, if it is set, selects sessions by their whole ids, before a log's sessions are read.
	HasID func(id string) bool
	// NoPrograms leaves out the sessions whose turns are a program's steps, and no model's.
	NoPrograms bool
	// Since and Until bound when the session started: at or after Since, and before Until.
	Since, Until time.Time
	// Labels must all have these values. An empty value is met by a session that lacks the label.
	Labels map[string]string
}

// verdict is what a filter decides about one session.
type verdict int

const (
	admitted verdict = iota
	excluded
	undated
)

// judge applies the filter. It admits a session whose summary cannot be made, so that the damage is reported and not
// filtered away.
func (s *Set) judge(ctx context.Context, r *Recording) verdict {
	f, hides := &s.Filter, r.log != nil && !s.CheckFiles
	if hides && strings.HasPrefix(r.ID, eventlog.SystemPrefix) {
		return excluded
	}
	if len(f.Labels) == 0 && !f.timed() && !hides && !f.NoPrograms {
		return admitted
	}
	sum, err := r.Summary(ctx)
	if err != nil {
		return admitted
	}
	if hides && sum.Labels[projector.LabelSuperseded] != "" {
		return excluded
	}
	return f.judge(&sum)
}

func (f Filter) timed() bool { return !f.Since.IsZero() || !f.Until.IsZero() }

func (f Filter) judge(sum *projector.Summary) verdict {
	if f.NoPrograms && sum.Program || !sum.HasLabels(f.Labels) {
		return excluded
	}
	switch started := sum.Started.Time(); {
	case f.timed() && started.IsZero():
		return undated
	case started.Before(f.Since) || !f.Until.IsZero() && !started.Before(f.Until):
		return excluded
	}
	return admitted
}

// Admits reports whether a session meets the filter. It ignores the fields that select by id, which only a set applies.
func (f Filter) Admits(sum projector.Summary) bool { return f.judge(&sum) == admitted }
