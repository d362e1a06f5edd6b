package screen

import (
	"fmt"
)

// Tone is what a span means. The terminal and the web page each have a look for it.
type Tone string

// Span is text with a tone. Whoever shows it cleans it, so any text will do.
type Span struct {
	Text string
	Tone Tone
}

// The tones.
func Plain(text string) Span   { return Span{text, ""} }
func Strong(text string) Span  { return Span{text, "strong"} }
func Quiet(text string) Span   { return Span{text, "quiet"} }
func Bad(text string) Span     { return Span{text, "bad"} }
func Good(text string) Span    { return Span{text, "good"} }
func Caution(text string) Span { return Span{text, "caution"} }
func Name(text string) Span    { return Span{text, "name"} }

// Plainf is Plain with formatting.
func Plainf(format string, args ...any) Span { return Plain(fmt.Sprintf(format, args...)) }

// Page is what a command has to say. [Page.Print] lays it out for a terminal.
type Page struct{ Blocks []Block }

// Block is a table, an entry, or else a line, which may be empty.
type Block struct {
	Table *Table
	Entry *Entry
	Line  []Span
}

// Entry is a text under a label. A terminal shows it up to MaxLines, unless that is zero.
type Entry struct {
	Label    Span
	Text     string
	MaxLines int
}

// Line adds a line.
func (p *Page) Line(spans ...Span) { p.Blocks = append(p.Blocks, Block{Line: spans}) }

// Entry adds an entry.
func (p *Page) Entry(e Entry) { p.Blocks = append(p.Blocks, Block{Entry: &e}) }

// Table adds a table, if it has rows.
func (p *Page) Table(t *Table) {
	if len(t.Rows) > 0 {
		p.Blocks = append(p.Blocks, Block{Table: new(*t)})
	}
}

// Add adds all that another page has.
func (p *Page) Add(other *Page) { p.Blocks = append(p.Blocks, other.Blocks...) }

// Empty reports whether the page has no lines.
func (p *Page) Empty() bool { return len(p.Blocks) == 0 }

// Gap adds an empty line, unless the page starts or has one there.
func (p *Page) Gap() {
	if !p.Empty() && !p.Blocks[len(p.Blocks)-1].IsGap() {
		p.Line()
	}
}

// IsGap reports whether the block is an empty line.
func (b Block) IsGap() bool { return b.Table == nil && b.Entry == nil && len(b.Line) == 0 }

// Table is rows of cells in aligned columns. A short row's last cell runs on over the columns that it lacks.
type Table struct {
	Indent string
	// Align has l or r for each column.
	Align string
	Rows  [][]Span
	// Headed is set if the first row names the columns.
	Headed bool
}

// Header adds a row of column names.
func (t *Table) Header(names ...string) {
	row := make([]Span, len(names))
	for i, name := range names {
		row[i] = Quiet(name)
	}
	t.Headed = len(t.Rows) == 0
	t.Row(row...)
}

// Row adds a row.
func (t *Table) Row(cells ...Span) { t.Rows = append(t.Rows, cells) }
