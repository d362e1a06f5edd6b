package upkeepcmd

import (
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type pruneDocument struct {
	DryRun  bool                `json:"dry_run"`
	Pruned  []prunedSession     `json:"pruned"`
	Kept    []upkeep.Remark     `json:"kept"`
	Forks   []upkeep.Fork       `json:"forks"`
	Memos   []upkeep.ErasedMemo `json:"memos"`
	Undated int                 `json:"undated"`
	// The sizes are set only if a file was rewritten.
	BytesBefore *int64 `json:"bytes_before"`
	BytesAfter  *int64 `json:"bytes_after"`
}

// prunedSession has a session's last head. With names the selected ancestor that it went with, if any.
type prunedSession struct {
	ID string `json:"id"`
	eventlog.Head
	With string `json:"with,omitzero"`
}

// newPruneDocument leaves the sizes to the caller.
func newPruneDocument(plan upkeep.Pruning, dryRun bool) pruneDocument {
	d := pruneDocument{DryRun: dryRun, Kept: plan.Kept, Forks: plan.Forks, Memos: plan.Memos, Undated: plan.Undated}
	for _, family := range plan.Families {
		d.Pruned = append(d.Pruned, prunedSession{ID: family[0].Session, Head: family[0].Head})
		for _, s := range family[1:] {
			d.Pruned = append(d.Pruned, prunedSession{s.Session, s.Head, family[0].Session})
		}
	}
	return d
}

// empty reports whether there is nothing to remove.
func (d pruneDocument) empty() bool { return len(d.Pruned)+len(d.Memos) == 0 }

// prunePage says what goes and what stays.
func prunePage(d pruneDocument, inDatabase bool) *screen.Page {
	p, table, events := new(screen.Page), &screen.Table{Align: "lrl"}, uint64(0)
	for _, s := range d.Pruned {
		row := []screen.Span{screen.Name(s.ID), screen.Plain(screen.Count(s.Seq, "event")), screen.Plain("")}
		if events += s.Seq; s.With != "" {
			row[2] = screen.Quiet("with " + s.With)
		}
		table.Row(row...)
	}
	p.Table(table)
	p.Gap()
	addErasedMemos(p, d.Memos)
	for _, r := range d.Kept {
		p.Line(screen.Name(r.Session), screen.Caution(" stays: "+r.Reason+"."))
	}
	for _, f := range d.Forks {
		p.Line(screen.Name(f.Session), screen.Caution(" is a fork of "+f.Of+", and keeps its own copy of the turns that they share."))
	}
	if d.Undated > 0 {
		p.Line(screen.Caution("Passed over " + screen.Count(d.Undated, "session") + " with no recorded time."))
	}
	p.Gap()
	what := sessionsAndEvents(len(d.Pruned), events)
	if memos := screen.Count(len(d.Memos), "memo"); len(d.Pruned) == 0 {
		what = memos
	} else if len(d.Memos) > 0 {
		what += " and " + memos
	}
	switch {
	case d.empty():
		p.Line(screen.Plain("There is nothing to prune."))
	case d.DryRun:
		p.Line(screen.Strong("Would prune "+what+"."), screen.Plain(" Nothing was changed."))
	case inDatabase:
		p.Line(screen.Strong("Pruned "+what+"."), screen.Plain(" The rows are deleted. Their bytes stay in the server's files until VACUUM FULL, and in its WAL, standbys and backups."))
	case d.BytesAfter != nil:
		p.Line(screen.Strong("Pruned "+what+"."),
			screen.Plainf(" The file was rewritten, from %s to %s.", fileSize(*d.BytesBefore), fileSize(*d.BytesAfter)))
	default:
		p.Line(screen.Strong("Pruned " + what + "."))
	}
	return p
}

func addErasedMemos(p *screen.Page, memos []upkeep.ErasedMemo) {
	table, copies := &screen.Table{Align: "lll"}, map[string]int{}
	for _, m := range memos {
		why := "written by " + m.Session
		if m.Forgotten {
			why = "forgotten"
		} else if m.Session == "" {
			why = "has the label"
		}
		table.Row(screen.Plain("memo "+m.ID), screen.Plain("in "+m.Memory), screen.Quiet(why))
		for _, session := range m.CopiedIn {
			copies[session]++
		}
	}
	p.Table(table)
	p.Gap()
	for _, session := range sorting.Keys(copies) {
		p.Line(screen.Name(session), screen.Caution(" wrote or recalled "+screen.Count(copies[session], "erased memo")+
			", and keeps its own copy of the text until it is pruned too."))
	}
}
