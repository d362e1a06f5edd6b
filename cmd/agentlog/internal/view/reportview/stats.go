package reportview

import (
	"cmp"
	"maps"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// StatsDocument is the JSON of stats.
type StatsDocument struct {
	document.Stats
	CopiedTurns   int            `json:"copied_turns"`
	UnknownModels []string       `json:"unknown_models"`
	PricesOf      *string        `json:"prices_of"`
	Undated       document.Total `json:"undated"`
	// By and Groups are there only if the totals are broken down.
	By     tally.Grouping `json:"by,omitzero"`
	Groups []Group        `json:"groups,omitzero"`
	view.Files
}

// Group is one part of the totals as JSON. Its key is null if the day, model or project is not known.
type Group struct {
	Key       *string `json:"key"`
	Sessions  int     `json:"sessions"`
	ToolCalls int     `json:"tool_calls"`
	// Turns and Spend are left out for a tool.
	Turns *int `json:"turns,omitzero"`
	*document.Spend
}

// StatsOf returns the JSON form of a report.
func StatsOf(r *tally.Report, by tally.Grouping, notes source.Notes) StatsDocument {
	doc := StatsDocument{
		Stats: document.StatsOf(&r.Totals), CopiedTurns: r.CopiedTurns, UnknownModels: r.UnknownModels,
		Undated: document.StatsOf(&r.Undated).Total, By: by, Files: view.FilesOf(notes),
	}
	if r.PricesOf != "" {
		doc.PricesOf = &r.PricesOf
	}
	if by != "" {
		doc.Groups = []Group{}
	}
	for _, g := range r.Groups {
		group := Group{Sessions: g.Sessions, ToolCalls: g.ToolCalls}
		if g.Key != "" {
			group.Key = &g.Key
		}
		if by != tally.ByTool {
			group.Turns, group.Spend = &g.Turns, new(document.StatsOf(&g.Totals).Spend)
		}
		doc.Groups = append(doc.Groups, group)
	}
	return doc
}

// Stats prints the totals of a set of sessions. It then prints their groups, or without any, the tools that were called
// most.
func Stats(r *tally.Report, by tally.Grouping, notes source.Notes) *screen.Page {
	p, t := new(screen.Page), screen.Table{Align: "ll"}
	t.Row(screen.Quiet("sessions"), view.NumberSpan(r.Sessions))
	if r.Sessions > 0 {
		statuses := map[projector.Status]int{"imported": r.Imported}
		maps.Copy(statuses, r.Statuses)
		t.Row(screen.Quiet("status"), screen.Plain(countsText(statuses)))
		t.Row(screen.Quiet("outcome"), screen.Plain(countsText(r.Outcomes)))
	}
	t.Row(screen.Quiet("turns"), view.NumberSpan(r.Turns))
	t.Row(screen.Quiet("tool calls"), view.NumberSpan(r.ToolCalls))
	t.Row(screen.Quiet("tokens"), screen.Plain(view.TokensText(r.Spend)))
	t.Row(screen.Quiet("cost"), screen.Plain(view.CostText(r.Spend)))
	if r.PricesOf != "" {
		t.Row(screen.Quiet("prices"), screen.Plain("list prices of "+r.PricesOf+", where no cost is recorded"))
	}
	if len(r.UnknownModels) > 0 {
		t.Row(screen.Quiet("no price for"), screen.Plain(screen.Clip(strings.Join(r.UnknownModels, ", "), 4*screen.LineWidth)))
	}
	if r.CopiedTurns > 0 {
		t.Row(screen.Quiet("copies"), screen.Plain(screen.Count(r.CopiedTurns, "turn")+", not counted again"))
	}
	if r.Undated.Sessions > 0 {
		t.Row(screen.Quiet("left out"), screen.Caution(screen.Count(r.Undated.Turns, "turn")+" with no recorded time, in "+
			screen.Count(r.Undated.Sessions, "session")))
	}
	p.Table(&t)
	switch {
	case by == "":
		addTopTools(p, r.Calls)
	case len(r.Groups) == 0:
	case by == tally.ByTool:
		addToolGroups(p, r.Groups)
	default:
		addGroups(p, by, r.Groups)
	}
	view.AddFileCounts(p, notes)
	return p
}

func addTopTools(p *screen.Page, calls map[string]int) {
	const maxTools = 10
	tools := byCount(calls)
	if len(tools) == 0 {
		return
	}
	t := screen.Table{Align: "lr"}
	t.Header("tool", "calls")
	for _, tool := range tools[:min(len(tools), maxTools)] {
		t.Row(groupName(tool), view.NumberSpan(calls[tool]))
	}
	if more := len(tools) - maxTools; more > 0 {
		t.Row(screen.Quiet(screen.Count(more, "more tool")))
	}
	p.Gap()
	p.Table(&t)
}

func addToolGroups(p *screen.Page, groups []*tally.Group) {
	t := screen.Table{Align: "lrr"}
	t.Header("tool", "sessions", "calls")
	for _, g := range groups {
		t.Row(groupName(g.Key), view.NumberSpan(g.Sessions), view.NumberSpan(g.ToolCalls))
	}
	p.Gap()
	p.Table(&t)
}

func addGroups(p *screen.Page, by tally.Grouping, groups []*tally.Group) {
	t := screen.Table{Align: "lrrrrrrr"}
	t.Header(string(by), "sessions", "turns", "calls", "tokens in", "cached", "tokens out", "cost")
	for _, g := range groups {
		in, cached, out, cost := view.Unknown, view.Unknown, view.Unknown, view.Unknown
		if u := g.Spend.Usage; u != nil {
			sign := lowerBound(g.Spend.Unmetered + g.Spend.Interrupted)
			in, cached, out = sign+screen.Number(u.Input), sign+screen.Number(u.CacheRead), sign+screen.Number(u.Output)
		}
		if g.Spend.Cost != nil {
			cost = lowerBound(g.Spend.Unpriced+g.Spend.Interrupted) + view.CostText(projector.Spend{Cost: g.Spend.Cost})
		}
		t.Row(groupName(g.Key), view.NumberSpan(g.Sessions), view.NumberSpan(g.Turns), view.NumberSpan(g.ToolCalls),
			screen.Plain(in), screen.Plain(cached), screen.Plain(out), screen.Plain(cost))
	}
	p.Gap()
	p.Table(&t)
}

// lowerBound returns the sign to put before a sum that lacks some of its terms.
func lowerBound(missing int) string {
	if missing > 0 {
		return "≥ "
	}
	return ""
}

func groupName(key string) screen.Span {
	if key == "" {
		return screen.Quiet(view.Unknown)
	}
	return screen.Name(screen.Clip(key, 60))
}

func byCount[K ~string](counts map[K]int) []K {
	return sorting.Collect(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}

func countsText[K ~string](counts map[K]int) string {
	var parts []string
	for _, key := range byCount(counts) {
		if counts[key] > 0 {
			parts = append(parts, screen.Number(counts[key])+" "+string(key))
		}
	}
	return strings.Join(parts, ", ")
}
