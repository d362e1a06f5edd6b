package tally

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Session is a session with its rows.
type Session struct {
	// Summary identifies the session. Its turns, calls and spend are used only if SummaryOnly is set.
	Summary projector.Summary
	Rows    []Row
	// SummaryOnly is set if the rows were not read, because [Query.Load] found that the summary is enough.
	SummaryOnly bool
	// Source is the file or log that the session is in, and InLog is set for a log.
	Source string
	InLog  bool

	// Repeat is set by [Settle] if another source has this same session, and counts it.
	Repeat bool

	model string // the model of all the usage, if SummaryOnly is set and the query needs it

	started eventlog.Time // see noteGuardedStarts
}

// Incomplete returns the sessions with only a summary whose rows [Settle] needs after all, because a fork or another
// source may have copies of their replies.
func Incomplete(sessions []*Session) []*Session {
	holders := make(map[string]int, len(sessions))
	for _, s := range sessions {
		holders[s.Summary.Session]++
		for i := range s.Rows {
			if from := s.Rows[i].From; from != "" {
				holders[from]++
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(sessions), func(s *Session) bool { return !s.SummaryOnly || holders[s.Summary.Session] == 1 })
}

// Own returns the session's summary with only the turns, calls and spend that count towards it, after [Settle].
func (s *Session) Own() projector.Summary {
	var own projector.Totals
	sum := s.Summary
	for part := range s.parts() {
		own.AddUse(part.turns, part.calls, part.spend)
	}
	sum.Turns, sum.Calls, sum.Spend, sum.CopiedTurns = own.Turns, own.Calls, own.Spend, len(s.CopiedTurns())
	return sum
}

// CopiedTurns returns the numbers of the turns that another session counts, in order, after [Settle].
func (s *Session) CopiedTurns() (turns []int) {
	for i := range s.Rows {
		if row := &s.Rows[i]; row.Copy && row.Turn > 0 {
			turns = append(turns, row.Turn)
		}
	}
	return turns
}

// Redundant reports whether another source has this same session with all its replies, after [Settle].
func (s *Session) Redundant() bool {
	return s.Repeat && !slices.ContainsFunc(s.Rows, func(r Row) bool { return !r.Copy })
}
