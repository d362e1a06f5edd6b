package screen

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
)

// The layout of a terminal's page.
const (
	Indent     = "  "
	LabelWidth = 10
	// LineWidth is where quoted text is clipped or wrapped.
	LineWidth = 100
)

var styles = map[Tone]ansi.Style{
	"strong":  ansi.Style{}.Bold(),
	"quiet":   ansi.Style{}.Faint(),
	"bad":     ansi.Style{}.ForegroundColor(ansi.Red),
	"good":    ansi.Style{}.ForegroundColor(ansi.Green),
	"caution": ansi.Style{}.ForegroundColor(ansi.Yellow),
	"name":    ansi.Style{}.ForegroundColor(ansi.Cyan),
}

// Print writes the page: in colour on a terminal, unless NO_COLOR is set, and plain anywhere else.
func (p *Page) Print(w io.Writer) error { return p.PrintWithMargin(w, Span{}) }

// PrintWithMargin is like [Page.Print], but starts each line with a margin.
func (p *Page) PrintWithMargin(w io.Writer, margin Span) error {
	var text strings.Builder
	for _, b := range p.Blocks {
		for _, line := range b.lines() {
			text.WriteString(margin.render() + line + "\n")
		}
	}
	_, err := io.WriteString(colorprofile.NewWriter(w, os.Environ()), text.String())
	return err
}

func (s Span) render() string {
	if s.Tone == "" || s.Text == "" {
		return Clean(s.Text)
	}
	return styles[s.Tone].Styled(Clean(s.Text))
}

func (b Block) lines() []string {
	switch {
	case b.Table != nil:
		return b.Table.lines()
	case b.Entry != nil:
		return b.Entry.lines()
	}
	var line strings.Builder
	for _, span := range b.Line {
		line.WriteString(span.render())
	}
	return []string{line.String()}
}

func (t *Table) lines() (lines []string) {
	widths := make([]int, len(t.Align))
	runsOn := func(row []Span, i int) bool { return len(row) < len(widths) && i == len(row)-1 }
	for _, row := range t.Rows {
		for i, cell := range row {
			if !runsOn(row, i) {
				widths[i] = max(widths[i], ansi.StringWidth(Clean(cell.Text)))
			}
		}
	}
	for _, row := range t.Rows {
		var cells []string
		for i, cell := range row {
			parts := []string{cell.render(), strings.Repeat(" ", max(widths[i]-ansi.StringWidth(Clean(cell.Text)), 0))}
			if t.Align[i] == 'r' && !runsOn(row, i) {
				slices.Reverse(parts)
			}
			cells = append(cells, parts[0]+parts[1])
		}
		lines = append(lines, strings.TrimRight(t.Indent+strings.Join(cells, "  "), " "))
	}
	return lines
}

// lines indents every line past the labels, so that no text can pose as another entry.
func (e *Entry) lines() []string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(strings.TrimSpace(e.Text)), "\n")
	if e.MaxLines > 0 {
		lines = shorten(lines, e.MaxLines)
	}
	label := e.Label
	for i, line := range lines {
		lines[i] = Indent + label.render() + Clean(strings.TrimRight(strings.Repeat(" ", max(LabelWidth-len(label.Text), 1))+line, " "))
		label = Span{}
	}
	return lines
}

// shorten wraps long lines, drops empty ones, and keeps the first few.
func shorten(lines []string, maxLines int) (kept []string) {
	for _, line := range lines {
		if strings.TrimSpace(line) != "" {
			kept = append(kept, Wrap(fmt.Sprintf("%.*s", (maxLines+1)*LineWidth, line), LineWidth)...)
		}
		if len(kept) > maxLines {
			kept[maxLines-1] += " …"
			return kept[:maxLines]
		}
	}
	return kept
}
