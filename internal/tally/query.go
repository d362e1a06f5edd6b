package tally

import (
	"cmp"
	"maps"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
)

// Grouping is a way to break totals down.
type Grouping string

// The groupings.
const (
	ByDay     Grouping = "day"
	ByModel   Grouping = "model"
	ByProject Grouping = "project" // the label of that name
	ByTool    Grouping = "tool"
	// ByDayAndModel is ByDay, with each day divided among its models.
	ByDayAndModel Grouping = "day and model"
)

func (g Grouping) dividesDays() bool   { return g == ByDay || g == ByDayAndModel }
func (g Grouping) dividesModels() bool { return g == ByModel || g == ByDayAndModel }

// Query says what to add up. The zero value adds up everything, with no groups.
type Query struct {
	// Since and Until bound when a reply came: at or after Since, and before Until.
	Since, Until time.Time
	By           Grouping
}

// Report is the answer to a query.
type Report struct {
	// Totals count a session if it has a reply in the query's time, or started in it.
	projector.Totals
	// Groups by day are in order of time. Otherwise the largest is first.
	Groups []*Group
	// CopiedTurns counts the turns that were left out because another session has them too.
	CopiedTurns int
	// Undated is what a bound on time left out because it has no time.
	Undated projector.Totals
	// UnknownModels are the models that used tokens for which there is neither a recorded cost nor a price.
	UnknownModels []string
	// PricesOf is the date of the built-in prices, if some of the cost comes from them.
	PricesOf string
}

// Group is a share of the totals. A session counts in each group that it has a share in. A group by tool has only
// sessions and calls, since no recording says how a reply's tokens divide among its calls.
type Group struct {
	// Key is the day in the local time zone, the model, the project or the tool. It is empty where that is not known.
	Key string
	// Model is set only in a group by day and model, whose Key is the day.
	Model string
	projector.Totals

	last *Session
}

type groupKey struct{ key, model string }

func day(at eventlog.Time) string {
	if at == 0 {
		return ""
	}
	return at.Time().Local().Format(time.DateOnly)
}

func (q Query) timed() bool { return !q.Since.IsZero() || !q.Until.IsZero() }

func (q Query) covers(at eventlog.Time) bool {
	return !q.timed() || at != 0 && !at.Time().Before(q.Since) && (q.Until.IsZero() || at.Time().Before(q.Until))
}

// Run adds up sessions that have been through [Settle].
func (q Query) Run(sessions []*Session) *Report {
	a := q.Adder()
	for _, s := range sessions {
		a.Add(s)
	}
	return a.Report()
}

// Adder returns an empty adder for the query.
func (q Query) Adder() *Adder {
	return &Adder{query: q, groups: map[groupKey]*Group{}, unknown: map[string]bool{}}
}

// Report is the answer for the sessions that have been added.
func (a *Adder) Report() *Report {
	a.report.UnknownModels = sorting.Keys(a.unknown)
	a.report.Groups = sorting.Collect(maps.Values(a.groups), a.query.compareGroups)
	return &a.report
}

func (q Query) compareGroups(a, b *Group) int {
	byKey := cmp.Or(compareBool(a.Key == "", b.Key == ""), cmp.Compare(a.Key, b.Key))
	if q.By.dividesDays() {
		return cmp.Or(byKey, cmp.Compare(a.Model, b.Model))
	}
	return cmp.Or(compareUsage(b.Spend.Usage, a.Spend.Usage), b.Turns-a.Turns, b.ToolCalls-a.ToolCalls, byKey)
}

// Adder is [Query.Run] for one session at a time, and does not keep them.
type Adder struct {
	query   Query
	report  Report
	groups  map[groupKey]*Group
	unknown map[string]bool
}

// Add adds a session that has been through [Settle], or one with only a summary that no other session has copied from.
func (a *Adder) Add(s *Session) {
	active, undated := !a.query.timed(), false
	for p := range s.parts() {
		if s.Summary.Program {
			p.turns = 0
		}
		if a.query.covers(p.at) {
			active = true
			a.addPart(s, p)
		} else if p.at == 0 {
			undated = true
			a.report.Undated.AddUse(p.turns, p.calls, p.spend)
		}
	}
	for i := range s.Rows {
		if row := &s.Rows[i]; row.Copy && row.Turn > 0 && !s.Summary.Program && a.query.covers(row.At) {
			a.report.CopiedTurns++
		}
	}
	if undated {
		a.report.Undated.Sessions++
	}
	if !s.Repeat && (active || a.query.covers(s.Summary.Started)) {
		a.report.AddSession(&s.Summary)
	}
}

func (a *Adder) addPart(s *Session, p part) {
	a.report.AddUse(p.turns, p.calls, p.spend)
	if p.unknown && p.model != "" {
		a.unknown[p.model] = true
	}
	if p.listed {
		a.report.PricesOf = pricing.Date
	}
	switch a.query.By {
	case ByDay:
		a.group(s, groupKey{key: day(p.at)}).AddUse(p.turns, p.calls, p.spend)
	case ByDayAndModel:
		a.group(s, groupKey{day(p.at), p.model}).AddUse(p.turns, p.calls, p.spend)
	case ByModel:
		a.group(s, groupKey{key: p.model}).AddUse(p.turns, p.calls, p.spend)
	case ByProject:
		a.group(s, groupKey{key: s.Summary.Labels["project"]}).AddUse(p.turns, p.calls, p.spend)
	case ByTool:
		for tool, calls := range p.calls {
			a.group(s, groupKey{key: tool}).ToolCalls += calls
		}
	}
}

// group returns the group with a key, in which the session then counts.
func (a *Adder) group(s *Session, key groupKey) *Group {
	g := a.groups[key]
	if g == nil {
		g = &Group{Key: key.key, Model: key.model}
		a.groups[key] = g
	}
	if g.last != s {
		g.last = s
		g.Sessions++
	}
	return g
}
