package upkeepcmd

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/upkeep"
)

type verifyDocument struct {
	Summary struct {
		// Sessions and Events leave out the log's own streams.
		Sessions int    `json:"sessions"`
		Events   uint64 `json:"events"`
		Pruned   int    `json:"pruned"`
		// Damaged counts sessions and files.
		Damaged int `json:"damaged"`
	} `json:"summary"`
	Sessions []verifiedSession `json:"sessions"`
	Heads    *headsReport      `json:"heads,omitzero"`
	view.Files
}

// verifiedSession has the head of a session, or of its part before the damage.
type verifiedSession struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	eventlog.Head
	Damage string `json:"damage,omitzero"`
}

// newVerifyDocument leaves Heads to the caller.
func newVerifyDocument(v upkeep.Verification, notes source.Notes) *verifyDocument {
	d := &verifyDocument{Files: view.FilesOf(notes)}
	d.Summary.Sessions, d.Summary.Events, d.Summary.Pruned, d.Summary.Damaged = v.Sessions, v.Events, v.Pruned, v.Damaged
	for _, stream := range v.Streams {
		entry := verifiedSession{ID: stream.Session, Source: stream.Source, Head: stream.Head}
		if stream.Damage != nil {
			entry.Damage = source.Note{File: stream.Source, Err: stream.Damage}.Error()
		}
		d.Sessions = append(d.Sessions, entry)
	}
	return d
}

// faulty reports whether anything is damaged or lost.
func (d *verifyDocument) faulty() bool {
	return d.Summary.Damaged > 0 || d.Heads != nil && d.Heads.Lost > 0
}

// headsReport compares the log with the heads that were saved elsewhere.
type headsReport struct {
	Held   int `json:"held"`
	Pruned int `json:"pruned"`
	Lost   int `json:"lost"`
	// Sessions lists those whose saved head the log no longer has.
	Sessions []headReport `json:"sessions"`
}

// headReport has the sequence number that was saved, and how many events the session has, or had when it was pruned.
type headReport struct {
	ID       string            `json:"id"`
	Standing upkeep.HeadStatus `json:"standing"`
	Seq      uint64            `json:"seq"`
	Events   uint64            `json:"events"`
}

func newHeadsReport(checks []upkeep.HeadCheck) *headsReport {
	h := new(headsReport)
	for _, c := range checks {
		switch {
		case c.Status == upkeep.Held:
			h.Held++
			continue
		case c.Status.Lost():
			h.Lost++
		default:
			h.Pruned++
		}
		h.Sessions = append(h.Sessions, headReport{c.Kept.Session, c.Status, c.Kept.Head.Seq, c.Events})
	}
	return h
}

func (h headReport) loss() string {
	if session, is := strings.CutPrefix(h.ID, eventlog.TombstonePrefix); is {
		return fmt.Sprintf("the tombstone of session %s is %s", session, h.Standing)
	}
	switch h.Standing {
	case upkeep.Missing:
		return fmt.Sprintf("session %s is missing, and was not pruned: it had %s", h.ID, screen.Count(h.Seq, "event"))
	case upkeep.Shortened:
		return fmt.Sprintf("session %s has lost its end: it had %s, and now ends at %s", h.ID, screen.Count(h.Seq, "event"),
			screen.Number(h.Events))
	case upkeep.Altered:
		return fmt.Sprintf("session %s is altered: its first %s are not those that it had", h.ID, screen.Count(h.Seq, "event"))
	default:
		return fmt.Sprintf("session %s cannot be read as far as event %s", h.ID, screen.Number(h.Seq))
	}
}

func (h *headsReport) addTo(p *screen.Page) {
	for _, s := range h.Sessions {
		if s.Standing.Lost() {
			p.Line(screen.Bad(s.loss()))
		}
	}
	tone := screen.Good
	if h.Lost > 0 {
		tone = screen.Bad
	}
	p.Line(tone(fmt.Sprintf("Of %s kept: %s held, %s pruned, %s lost.",
		screen.Count(h.Held+h.Pruned+h.Lost, "head"), screen.Number(h.Held), screen.Number(h.Pruned), screen.Number(h.Lost))))
}

// verifyPage says whether everything is whole. saved names the file that the heads were written to, if any.
func verifyPage(d *verifyDocument, notes source.Notes, saved string) *screen.Page {
	p := new(screen.Page)
	for _, s := range d.Sessions {
		if s.Damage != "" {
			p.Line(screen.Bad(s.Damage))
		}
	}
	read := sessionsAndEvents(d.Summary.Sessions, d.Summary.Events)
	if d.Summary.Pruned > 0 {
		read += ", and the tombstones of " + screen.Number(d.Summary.Pruned) + " pruned"
	}
	switch {
	case d.Summary.Damaged > 0:
		p.Line(screen.Bad("Found damage in "+screen.Count(d.Summary.Damaged, "place")+"."), screen.Plain(" Read "+read+"."))
		p.Line(screen.Quiet("agentlog rebuild mends an index, and agentlog salvage puts what is whole of a log's file into a new one."))
	case d.faulty():
		p.Line(screen.Plain("Read " + read + "."))
	case len(d.Sessions) == 0:
		p.Line(screen.Caution("There are no sessions to verify."))
	default:
		p.Line(screen.Good("Whole: " + read + "."))
	}
	if d.Heads != nil {
		d.Heads.addTo(p)
	}
	if saved != "" {
		p.Line(screen.Plainf("Saved %s in %s. Keep it somewhere else than the log.", screen.Count(len(d.Sessions), "head"), saved))
	}
	view.AddFileCounts(p, notes)
	return p
}
