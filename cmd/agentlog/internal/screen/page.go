package screen

import (
	"fmt"
)

// Tone is the meaning of a span, such as good or bad. The terminal and the web page each have a style for it.
type Tone string

// Span is text with a tone. The renderer escapes the text, so it may come from anywhere.
type Span struct {
	Text string
	Tone Tone
}

// These functions make a span in each tone.
func Plain(text string) Span   { return Span{text, ""} }
func Strong(text string) Span  { return Span{text, "strong"} }
func Quiet(text string) Span   { return Span{text, "quiet"} }
func Bad(text string) Span     { return Span{text, "bad"} }
func Good(text string) Span    { return Span{text, "good"} }
func Caution(text string) Span { return Span{text, "caution"} }
func Name(text string) Span    { return Span{text, "name"} }

// Plainf is Plain with formatting.
func Plainf(format string, args ...any) Span { return Plain(fmt.Sprintf(format, args...)) }

// Page is a command's output for people. [Page.Print] lays it out for a terminal.
type Page struct{ Blocks []Block }

// Block is a table, an entry, or else a line, which may be empty.
type Block struct {
	Table *Table
	Entry *Entry
	Line  []Span
	// InBrowser, if set, takes the place of a line that names a flag or a command, on the pages of agentlog serve.
	InBrowser string
}

// Entry is a text with a label. A terminal shows up to MaxLines lines of it, or all of them if MaxLines is zero.
type Entry struct {
	Label    Span
	Text     string
	MaxLines int
}

// Line adds a line.
func (p *Page) Line(spans ...Span) { p.Blocks = append(p.Blocks, Block{Line: spans}) }

// Advice adds a line that says what to type, and what to do instead on the pages of agentlog serve.
func (p *Page) Advice(line Span, inBrowser string) {
	p.Blocks = append(p.Blocks, Block{Line: []Span{line}, InBrowser: inBrowser})
}

// Entry adds an entry.
func (p *Page) Entry(e Entry) { p.Blocks = append(p.Blocks, Block{Entry: &e}) }

// Table adds a table, if it has rows.
func (p *Page) Table(t *Table) {
	if len(t.Rows) > 0 {
		p.Blocks = append(p.Blocks, Block{Table: new(*t)})
	}
}

// Add appends another page.
func (p *Page) Add(other *Page) { p.Blocks = append(p.Blocks, other.Blocks...) }

// Empty reports whether the page has no lines.
func (p *Page) Empty() bool { return len(p.Blocks) == 0 }

// Gap adds an empty line, unless the page is empty or already ends with one.
func (p *Page) Gap() {
	if !p.Empty() && !p.Blocks[len(p.Blocks)-1].IsGap() {
		p.Line()
	}
}

// IsGap reports whether the block is an empty line.
func (b Block) IsGap() bool { return b.Table == nil && b.Entry == nil && len(b.Line) == 0 }

// Table is rows of cells in aligned columns. The last cell of a short row spans the remaining columns.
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
