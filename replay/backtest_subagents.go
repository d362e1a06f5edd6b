package replay

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tally"
)

// chargeSubagents checks each imported session's budgets against what it and its subagents used together. A live child
// reports its use to its parent, but a transcript's subagent does not. So the replies are added up here, once all
// sessions have been read.
func chargeSubagents(results []*Result) {
	var family lineage.Family
	imported := map[string]*Result{}
	for _, r := range results {
		if r.tallied != nil && r.policy != nil && r.tallied.Summary.Observed() && !r.tallied.Repeat {
			family.Add(r.tallied.Summary)
			imported[r.ID] = r
		}
	}
	for id, r := range imported {
		var below []treeRow
		for _, child := range family.Descendants(id) {
			below = append(below, rowsOf(imported[child], false)...)
		}
		if len(below) > 0 {
			r.chargeWith(below)
		}
	}
}

// treeRow is a reply of the session that is being charged, or of one of its subagents.
type treeRow struct {
	*tally.Row
	own bool
}

func rowsOf(r *Result, own bool) (rows []treeRow) {
	for i := range r.tallied.Rows {
		// A session's budgets count its copied turns, as they do in its own backtest. A subagent's copies are its parent's.
		if row := &r.tallied.Rows[i]; own || !row.Copy {
			rows = append(rows, treeRow{row, own})
		}
	}
	return rows
}

// chargeWith finds, for each budget, the first reply in the tree that the budget would not have allowed.
func (r *Result) chargeWith(below []treeRow) {
	rows := append(rowsOf(r, true), below...)
	sorting.Stable(rows, func(a, b treeRow) int { return cmp.Compare(a.At, b.At) })
	var (
		used     controls.Used
		turn     = 1
		helped   bool // a subagent has used something
		reported []string
	)
	for _, row := range rows {
		if row.own {
			turn = max(turn, row.Turn)
		}
		for _, stop := range r.policy.Exhausted(used, len(row.Tools)) {
			if helped && !row.Copy && !slices.Contains(reported, stop.Control) {
				reported = append(reported, stop.Control)
				r.stopAt(turn, stop)
			}
		}
		helped = helped || !row.own
		r.charge(&used, row.Row)
	}
}

func (r *Result) charge(used *controls.Used, row *tally.Row) {
	used.ToolCalls += len(row.Tools)
	if row.Turn > 0 {
		used.Turns++
	}
	if row.Usage != nil { // If the usage or a price is missing, the reply's own session reports a gap.
		used.Tokens += row.Usage.Total()
		reply := eventlog.ModelReplied{Model: row.Model, Usage: row.Usage, Passes: row.Passes}
		for part := range reply.Uses {
			cost, _ := r.policy.Cost(part.Model, part.Usage)
			used.Cost += cost
		}
	}
}

// stopAt reports a budget's stop. It replaces a later stop that the session reached without its subagents.
func (r *Result) stopAt(turn int, stop *eventlog.Ruled) {
	alone := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Control == stop.Control && f.Now == string(eventlog.VerdictStop) })
	switch {
	case alone < 0:
		r.matched[stop.Control]++
	case r.Findings[alone].Turn <= turn:
		return
	default:
		r.Findings = slices.Delete(r.Findings, alone, alone+1)
	}
	r.insert(Finding{
		Turn: turn, Control: stop.Control, Was: string(eventlog.VerdictAllow), Now: string(eventlog.VerdictStop),
		Evidence: EvidenceShadow, Message: stop.Message + " That is with its subagents.",
	}, true)
	r.judge()
}
