package console

import (
	"io"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

// display serializes writes to the two outputs. It drops write errors, since they are no reason to stop the session.
type display struct {
	text, progress io.Writer

	mu      sync.Mutex
	midLine bool
	child   string // the child whose lines were printed last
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

func (d *display) print(page *screen.Page) { d.printChild("", 0, page) }

// printChild indents a child's lines by its depth. It names the child if the previous lines were another session's.
func (d *display) printChild(child string, depth int, lines *screen.Page) {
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
	_ = page.PrintWithMargin(d.progress, margin)
	d.child = child
}
