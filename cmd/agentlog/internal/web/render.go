package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/sessionview"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/colours"
)

var (
	//go:embed templates
	files embed.FS
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// These are the content security policies. The style and the script are inline, so that nothing at all is served
// without a token. No other style or script may run.
var (
	reportPolicy = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src " + hashOf(style)
	pagePolicy   = reportPolicy + "; script-src " + hashOf(script) +
		"; connect-src 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types page"
)

func hashOf(source string) string {
	digest := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

// frame is a whole document.
type frame struct {
	Title string
	// Section is the entry of Nav that the page belongs to.
	Section string
	Nav     *nav
	Main    template.HTML
	// Locked is set for a visitor with no token. Live makes the script refresh the page periodically.
	Locked, Live bool
	// Events is the address of an event stream that triggers a refresh at once.
	Events string
	// Stream, if set, sends the parts that go where Main has moreMark, each as soon as it is ready.
	Stream func(send func(template.HTML))
}

// moreMark is where a page's streamed parts go. It also follows each part, which tells the script to show what has come.
// No session's text can pass for it, since that is escaped.
const moreMark = "<!--more-->"

// templates are parsed only for the commands that use them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":        func() template.CSS { return template.CSS(style) },
		"script":       func() template.JS { return template.JS(script) },
		"reportPolicy": func() string { return reportPolicy },

		"more": func() template.HTML { return moreMark },

		"line":     screen.Clean,
		"plain":    colours.Strip,
		"inline":   screen.CleanLines,
		"would":    would,
		"spaced":   spaced,
		"grant":    sessionview.GrantText,
		"lines":    lines,
		"exact":    screen.Literal,
		"brief":    func(text string) string { return screen.Clip(text, 140) },
		"indented": indented,
		"editable": editable,
		"clock":    func(t eventlog.Time) string { return t.Time().Local().Format(time.TimeOnly) },
		"number":   screen.Number[int],
		"count":    screen.Count[int],
		"time":     view.TimeText,
		"status":   view.StatusSpan,
		"outcome":  view.OutcomeSpan,
		"verdict":  view.VerdictSpan,
		"tokens":   view.TokensText,

		"sessionPath": sessionPath,
		"escape":      url.PathEscape,
		"sections":    sections,
		"unindented":  unindented,
		"cells":       cells,
	}).ParseFS(files, "templates/*.html"))
})

// render executes a template. It panics if the template does not fit its data, which is a bug that no session can
// cause.
func render[Data any](name string, data Data) template.HTML {
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, name, data); err != nil {
		panic(err)
	}
	return template.HTML(out.String())
}

// lines escapes the characters that would hide or reorder text, as on a terminal.
func lines(text string) string {
	return screen.CleanLines(strings.Trim(strings.ReplaceAll(text, "\r\n", "\n"), "\n"))
}

// spaced is for the part of a text that differs from another. It spells out a difference that is only in white space.
func spaced(text string) string {
	if strings.TrimSpace(text) == "" {
		return strings.ReplaceAll(screen.Clean(text), " ", `\x20`)
	}
	return screen.CleanLines(text)
}

// editable returns a call's arguments for a text box, with invisible characters written as JSON escapes.
func editable(args string) string {
	var text strings.Builder
	for _, r := range indented(args) {
		if !screen.IsDeceptive(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

// sections splits a page at its empty lines.
func sections(p *screen.Page) (parts [][]screen.Block) {
	for rest := p.Blocks; len(rest) > 0; {
		n := slices.IndexFunc(rest, screen.Block.IsGap)
		if n < 0 {
			return append(parts, rest)
		}
		if n > 0 {
			parts = append(parts, rest[:n])
		}
		rest = rest[n+1:]
	}
	return parts
}

// unindented removes the indentation that only aligns a line with a terminal's tables.
func unindented(line []screen.Span) []screen.Span {
	line = slices.Clone(line)
	line[0].Text = strings.TrimPrefix(line[0].Text, screen.Indent)
	return line
}

type cell struct {
	screen.Span
	Columns       int
	Head, Numeric bool
	// Label is the name of the cell's column. A narrow screen shows it at the cell, and has no row of headings.
	Label string
}

// cells lays out a table as a terminal does.
func cells(t *screen.Table) [][]cell {
	rows := make([][]cell, len(t.Rows))
	for r, row := range t.Rows {
		for i, span := range row {
			c := cell{Span: span, Columns: 1, Head: t.Headed && r == 0}
			if i == len(row)-1 {
				c.Columns = len(t.Align) - i
			}
			c.Numeric = t.Align[i] == 'r' && c.Columns == 1
			if t.Headed && c.Columns == 1 && i < len(t.Rows[0]) {
				c.Label = t.Rows[0][i].Text
			}
			rows[r] = append(rows[r], c)
		}
	}
	return rows
}

// tile is one headline figure.
type tile struct {
	Name, Value, Note string
	Tone              screen.Tone
}
