package view

import (
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/replay/source"
)

// Files is the part of a JSON document that says which files were passed over.
type Files struct {
	Skipped    []FileNote `json:"skipped"`
	Unreadable []FileNote `json:"unreadable"`
	Warnings   []FileNote `json:"warnings"`
}

// FileNote names a file, and says what is the matter with it.
type FileNote struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// FilesOf returns the JSON form of notes.
func FilesOf(notes source.Notes) Files {
	convert := func(notes []source.Note) (files []FileNote) {
		for _, note := range notes {
			files = append(files, FileNote{note.File, note.Reason()})
		}
		return files
	}
	return Files{convert(notes.Skipped), convert(notes.Broken), convert(notes.Warnings)}
}

// Notes lists the files that were passed over, for standard error. If brief is set, it names only the first few of the
// skipped ones.
func Notes(notes source.Notes, brief bool) *screen.Page {
	const briefly = 3
	p := new(screen.Page)
	skipped := notes.Skipped
	if brief {
		skipped = skipped[:min(len(skipped), briefly)]
	}
	for _, note := range skipped {
		p.Line(screen.Quiet("skipped " + note.Error()))
	}
	if more := len(notes.Skipped) - len(skipped); more > 0 {
		p.Line(screen.Quiet("skipped " + screen.Number(more) + " more; --json names them all"))
	}
	for _, note := range notes.Warnings {
		p.Line(screen.Caution("warning: "), screen.Plain(note.Error()))
	}
	if notes.Undated > 0 {
		p.Line(screen.Caution("warning: "), screen.Plainf("--since and --until left out %s with no recorded time",
			screen.Count(notes.Undated, "session")))
	}
	for _, note := range notes.Broken {
		p.Line(screen.Bad("agentlog: "), screen.Plain(note.Error()))
	}
	return p
}

// AddFileCounts says how many files were passed over, so that a page does not seem to cover them all.
func AddFileCounts(p *screen.Page, notes source.Notes) {
	if len(notes.Skipped)+len(notes.Broken) > 0 {
		p.Gap()
	}
	if n := len(notes.Skipped); n > 0 {
		p.Line(screen.Quiet("Skipped " + screen.Count(n, "file") + " in no format that agentlog reads."))
	}
	if n := len(notes.Broken); n > 0 {
		p.Line(screen.Bad("Left out " + screen.Count(n, "file") + " that could not be read in full."))
	}
}
