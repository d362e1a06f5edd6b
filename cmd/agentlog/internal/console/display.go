package console

import (
	"io"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

// display is the two outputs. What cannot be written is no reason to stop the session, so write errors are dropped.
type display struct {
	text, progress io.Writer

	mu      sync.Mutex
	midLine bool
	child   string // whose lines were the last
}

func (d *display) write(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if text != "" {
		_, _ = io.WriteString(d.text, screen.CleanLines(text))
		d.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (d *display) endLine() { d.print(new(screen.Page)) }

func (d *display) notice(text ...screen.Span) {
	page := new(screen.Page)
	page.Line(text...)
	d.print(page)
}

func (d *display) print(page *screen.Page) { d.printOf("", 0, page) }

// printOf sets a child's lines off by its depth, and names it where they follow another's.
func (d *display) printOf(child string, depth int, lines *screen.Page) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.midLine {
		_, _ = io.WriteString(d.text, "\n")
	}
	if d.midLine = false; lines.Empty() {
		return
	}
	page, margin := new(screen.Page), screen.Quiet(strings.Repeat("  │", depth))
	if child != "" && child != d.child {
		page.Line(screen.Name(" " + child))
	}
	page.Add(lines)
	_ = page.PrintBehind(d.progress, margin)
	d.child = child
}
