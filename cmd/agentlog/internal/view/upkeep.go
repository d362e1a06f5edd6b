package view

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/upkeep"
)

// BackupDocument is the JSON of backup.
type BackupDocument struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	upkeep.Totals
}

// Backup says what was copied.
func Backup(d BackupDocument) *screen.Page {
	p := unfolded(d.Totals)
	p.Line(screen.Good("Copied "+sessionsAndEvents(d.Sessions, d.Events)+" to "+d.File), screen.Plainf(" (%s), synced and read back.", fileSize(d.Bytes)))
	return p
}

// Rebuild says what was folded.
func Rebuild(t upkeep.Totals) *screen.Page {
	p := unfolded(t)
	p.Line(screen.Good("Dropped the index and the snapshots, and folded " + sessionsAndEvents(t.Sessions, t.Events) + " again."))
	return p
}

func unfolded(t upkeep.Totals) *screen.Page {
	p := new(screen.Page)
	for _, r := range t.Unfolded {
		p.Line(screen.Bad(r.Session+" is kept as it is, and cannot be indexed: "), screen.Plain(r.Reason))
	}
	return p
}

func fileSize(bytes int64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%.0f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

// SalvageDocument is the JSON of salvage.
type SalvageDocument struct {
	File string `json:"file"`
	upkeep.Salvaged
}

// Salvage says what was saved, and what was not.
func Salvage(d SalvageDocument, log string) *screen.Page {
	p := unfolded(d.Totals)
	for _, damage := range d.Damage {
		p.Line(screen.Caution(log + ": " + damage))
	}
	losses, paused := &screen.Table{Align: "lrrl"}, 0
	losses.Header("session", "kept", "lost", "")
	for _, l := range d.Losses {
		if l.Paused {
			paused++
		}
		lost := screen.Number(l.Had - l.Kept)
		if !l.Sure {
			lost = "at least " + lost
		}
		if l.Had > l.Kept {
			losses.Row(screen.Name(l.Session), screen.Plain(screen.Number(l.Kept)), screen.Bad(lost), screen.Quiet(l.Reason))
		}
	}
	if len(losses.Rows) > 1 {
		p.Gap()
		p.Table(losses)
	}
	p.Gap()
	p.Line(screen.Strong("Put "+sessionsAndEvents(d.Sessions, d.Events)+" in "+d.File+"."), screen.Plain(" "+log+" is as it was."))
	if d.Complete() {
		p.Line(screen.Good("No event was lost."))
	} else if !d.Sure {
		p.Line(screen.Caution("The newest events and sessions may be gone without a trace. agentlog verify --heads can tell, with heads that were saved before."))
	}
	if paused > 0 {
		p.Line(screen.Caution("Paused " + screen.Count(paused, "unfinished session") + ", since going on could repeat what lost events had recorded."))
	}
	return p
}

// PruneDocument is the JSON of prune.
type PruneDocument struct {
	DryRun  bool                `json:"dry_run"`
	Pruned  []Pruned            `json:"pruned"`
	Kept    []upkeep.Remark     `json:"kept"`
	Forks   []upkeep.Fork       `json:"forks"`
	Memos   []upkeep.ErasedMemo `json:"memos"`
	Undated int                 `json:"undated"`
	// The sizes are those of a file that was rewritten.
	BytesBefore *int64 `json:"bytes_before"`
	BytesAfter  *int64 `json:"bytes_after"`
}

// Pruned is a session's last head. With names the session that it goes with, unless it was selected itself.
type Pruned struct {
	ID string `json:"id"`
	eventlog.Head
	With string `json:"with,omitzero"`
}

// PruneOf is the document of a prune, but for the sizes.
func PruneOf(plan upkeep.Pruning, dryRun bool) PruneDocument {
	d := PruneDocument{DryRun: dryRun, Kept: plan.Kept, Forks: plan.Forks, Memos: plan.Memos, Undated: plan.Undated}
	for _, family := range plan.Families {
		d.Pruned = append(d.Pruned, Pruned{ID: family[0].Session, Head: family[0].Head})
		for _, s := range family[1:] {
			d.Pruned = append(d.Pruned, Pruned{s.Session, s.Head, family[0].Session})
		}
	}
	return d
}

// Empty reports whether nothing goes.
func (d PruneDocument) Empty() bool { return len(d.Pruned)+len(d.Memos) == 0 }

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
	for _, session := range slices.Sorted(maps.Keys(copies)) {
		p.Line(screen.Name(session), screen.Caution(" wrote or recalled "+screen.Count(copies[session], "erased memo")+
			", and keeps its own copy of the text until it is pruned too."))
	}
}

// Prune says what goes and what stays.
func Prune(d PruneDocument, inDatabase bool) *screen.Page {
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
	case d.Empty():
		p.Line(screen.Plain("There is nothing to prune."))
	case d.DryRun:
		p.Line(screen.Strong("Would prune "+what+"."), screen.Plain(" Nothing was changed."))
	case inDatabase:
		p.Line(screen.Strong("Pruned "+what+"."), screen.Plain(" The rows are deleted. Their bytes stay in the server's files until VACUUM FULL, and in its WAL, standbys and backups."))
	case d.BytesAfter != nil:
		p.Line(screen.Strong("Pruned "+what+"."), screen.Plainf(" The file was rewritten, from %s to %s.", fileSize(*d.BytesBefore), fileSize(*d.BytesAfter)))
	default:
		p.Line(screen.Strong("Pruned " + what + "."))
	}
	return p
}
