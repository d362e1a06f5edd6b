package view

import (
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

// ImportDocument is the JSON of import.
type ImportDocument struct {
	Added    int `json:"added"`
	Extended int `json:"extended"`
	Present  int `json:"present"`
	Pruned   int `json:"pruned"`
	// Paused counts the unfinished sessions among those added or extended, which wait for a person to resume them.
	Paused   int        `json:"paused"`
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
	if result.Paused {
		d.Paused++
	}
	switch result.Change {
	case transcript.Added:
		d.Added++
	case transcript.Extended:
		d.Extended++
	case transcript.Present:
		d.Present++
	case transcript.Pruned:
		d.Pruned++
	}
}

// Import says what an import did.
func Import(d *ImportDocument, log string, notes source.Notes) *screen.Page {
	p := new(screen.Page)
	p.Line(screen.Plainf("Added %s to %s.", screen.Count(d.Added, "session"), log))
	if d.Extended > 0 {
		p.Line(screen.Plainf("Brought %s up to date.", screen.Count(d.Extended, "session")))
	}
	if d.Paused > 0 {
		p.Line(screen.Caution("It holds " + screen.Count(d.Paused, "unfinished session") + " paused, with no approvals, since the original may have gone on."))
	}
	if d.Present > 0 {
		p.Line(screen.Plainf("It already had %s.", screen.Count(d.Present, "session")))
	}
	if d.Pruned > 0 {
		p.Line(screen.Caution("Left out " + screen.Count(d.Pruned, "session") + " that it has pruned."))
	}
	for _, s := range d.Sessions {
		if s.VariantOf != "" && s.Change == transcript.Added {
			p.Line(screen.Caution("It had a different transcript as "+s.VariantOf+", and now also has "), screen.Name(s.ID), screen.Caution("."))
		}
	}
	addFileCounts(p, notes)
	return p
}
