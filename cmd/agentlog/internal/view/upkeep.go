package view

import (
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

// ImportDocument is the JSON of import.
type ImportDocument struct {
	Added    int        `json:"added"`
	Extended int        `json:"extended"`
	Present  int        `json:"present"`
	Sessions []Imported `json:"sessions"`
	Files
}

// Imported is what became of one session.
type Imported struct {
	ID     string            `json:"id"`
	Source string            `json:"source"`
	Change transcript.Change `json:"change"`
	// VariantOf is the transcript's own id, where that was taken.
	VariantOf string `json:"variant_of,omitzero"`
}

// Add counts a session.
func (d *ImportDocument) Add(r *source.Recording, result transcript.Imported) {
	session := Imported{ID: result.ID, Source: r.Source, Change: result.Change}
	if result.ID != r.ID {
		session.VariantOf = r.ID
	}
	d.Sessions = append(d.Sessions, session)
	switch result.Change {
	case transcript.Added:
		d.Added++
	case transcript.Extended:
		d.Extended++
	case transcript.Present:
		d.Present++
	}
}

// Import says what an import did.
func Import(d *ImportDocument, log string, notes source.Notes) *screen.Page {
	p := new(screen.Page)
	p.Line(screen.Plainf("Added %s to %s.", screen.Count(d.Added, "session"), log))
	if d.Extended > 0 {
		p.Line(screen.Plainf("Brought %s up to date.", screen.Count(d.Extended, "session")))
	}
	if d.Present > 0 {
		p.Line(screen.Plainf("It already had %s.", screen.Count(d.Present, "session")))
	}
	for _, s := range d.Sessions {
		if s.VariantOf != "" && s.Change == transcript.Added {
			p.Line(screen.Caution("It had a different transcript as "+s.VariantOf+", and now also has "), screen.Name(s.ID), screen.Caution("."))
		}
	}
	addFileCounts(p, notes)
	return p
}

// VerifyDocument is the JSON of verify.
type VerifyDocument struct {
	Summary struct {
		Sessions int    `json:"sessions"`
		Events   uint64 `json:"events"`
		// Damaged counts sessions and files.
		Damaged int `json:"damaged"`
	} `json:"summary"`
	Sessions []Verified `json:"sessions"`
	Files
}

// Verified is a session's head, as far as it is whole.
type Verified struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	eventlog.Head
	Damage string `json:"damage,omitzero"`
}

// Add counts a session.
func (d *VerifyDocument) Add(v Verified) {
	d.Sessions = append(d.Sessions, v)
	d.Summary.Sessions++
	d.Summary.Events += v.Seq
	if v.Damage != "" {
		d.Summary.Damaged++
	}
}

// Verify says whether everything is whole.
func Verify(d *VerifyDocument, notes source.Notes) *screen.Page {
	p := new(screen.Page)
	for _, s := range d.Sessions {
		if s.Damage != "" {
			p.Line(screen.Bad(s.Damage))
		}
	}
	read := screen.Count(d.Summary.Sessions, "session") + " and " + screen.Count(d.Summary.Events, "event")
	switch {
	case d.Summary.Damaged > 0:
		p.Line(screen.Bad("Found damage in "+screen.Count(d.Summary.Damaged, "place")+"."), screen.Plain(" Read "+read+"."))
	case d.Summary.Sessions == 0:
		p.Line(screen.Caution("There are no sessions to verify."))
	default:
		p.Line(screen.Good("Whole: " + read + "."))
	}
	addFileCounts(p, notes)
	return p
}
