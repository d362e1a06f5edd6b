package view

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/upkeep"
)

// VerifyDocument is the JSON of verify.
type VerifyDocument struct {
	Summary struct {
		// Sessions and Events leave out the log's own streams.
		Sessions int    `json:"sessions"`
		Events   uint64 `json:"events"`
		Pruned   int    `json:"pruned"`
		// Damaged counts sessions and files.
		Damaged int `json:"damaged"`
	} `json:"summary"`
	Sessions []Verified    `json:"sessions"`
	Heads    *HeadsChecked `json:"heads,omitzero"`
	Files
}

// Verified is a session's head, as far as it is whole.
type Verified struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	eventlog.Head
	Damage string `json:"damage,omitzero"`
}

// VerifyOf is the document of a verification, but for the heads.
func VerifyOf(v upkeep.Verification, notes source.Notes) *VerifyDocument {
	d := &VerifyDocument{Files: FilesOf(notes)}
	d.Summary.Sessions, d.Summary.Events, d.Summary.Pruned, d.Summary.Damaged = v.Sessions, v.Events, v.Pruned, v.Damaged
	for _, stream := range v.Streams {
		entry := Verified{ID: stream.Session, Source: stream.Source, Head: stream.Head}
		if stream.Damage != nil {
			entry.Damage = source.Note{File: stream.Source, Err: stream.Damage}.Error()
		}
		d.Sessions = append(d.Sessions, entry)
	}
	return d
}

// Faulty reports whether anything is damaged or lost.
func (d *VerifyDocument) Faulty() bool {
	return d.Summary.Damaged > 0 || d.Heads != nil && d.Heads.Lost > 0
}

// HeadsChecked is how the log stands to the heads that were kept elsewhere.
type HeadsChecked struct {
	Held   int `json:"held"`
	Pruned int `json:"pruned"`
	Lost   int `json:"lost"`
	// Sessions are those whose heads are not held.
	Sessions []HeadChecked `json:"sessions"`
}

// HeadChecked has the sequence number that was kept, and how many events the session has, or had when it was pruned.
type HeadChecked struct {
	ID       string          `json:"id"`
	Standing upkeep.Standing `json:"standing"`
	Seq      uint64          `json:"seq"`
	Events   uint64          `json:"events"`
}

// HeadsOf counts the checks.
func HeadsOf(checks []upkeep.HeadCheck) *HeadsChecked {
	h := new(HeadsChecked)
	for _, c := range checks {
		switch {
		case c.Standing == upkeep.Held:
			h.Held++
			continue
		case c.Standing.Lost():
			h.Lost++
		default:
			h.Pruned++
		}
		h.Sessions = append(h.Sessions, HeadChecked{c.Kept.Session, c.Standing, c.Kept.Head.Seq, c.Events})
	}
	return h
}

func (h HeadChecked) loss() string {
	if session, is := strings.CutPrefix(h.ID, eventlog.TombstonePrefix); is {
		return fmt.Sprintf("the tombstone of session %s is %s", session, h.Standing)
	}
	switch h.Standing {
	case upkeep.Missing:
		return fmt.Sprintf("session %s is missing, and was not pruned: it had %s", h.ID, screen.Count(h.Seq, "event"))
	case upkeep.Shortened:
		return fmt.Sprintf("session %s has lost its end: it had %s, and now ends at %s", h.ID, screen.Count(h.Seq, "event"), screen.Number(h.Events))
	case upkeep.Altered:
		return fmt.Sprintf("session %s is altered: its first %s are not those that it had", h.ID, screen.Count(h.Seq, "event"))
	default:
		return fmt.Sprintf("session %s cannot be read as far as event %s", h.ID, screen.Number(h.Seq))
	}
}

func (h *HeadsChecked) addTo(p *screen.Page) {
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

// Verify says whether everything is whole. saved names the file that the heads were written to, if any.
func Verify(d *VerifyDocument, notes source.Notes, saved string) *screen.Page {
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
	case d.Faulty():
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
	addFileCounts(p, notes)
	return p
}

func sessionsAndEvents(sessions int, events uint64) string {
	return screen.Count(sessions, "session") + " and " + screen.Count(events, "event")
}
