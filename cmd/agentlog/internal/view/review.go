package view

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
)

// ReviewStatus is what has become of a change that a command made to a policy or an agent file.
type ReviewStatus string

// The statuses.
const (
	ReviewUnchanged ReviewStatus = "unchanged"
	ReviewWaiting   ReviewStatus = "waiting"
	ReviewAccepted  ReviewStatus = "accepted"
	ReviewUndone    ReviewStatus = "undone"
)

// ReviewDocument is the JSON of review.
type ReviewDocument struct {
	File   string       `json:"file"`
	Status ReviewStatus `json:"status"`
	Diff   string       `json:"diff"`
}

// FileDiff is a change in the unified format.
func FileDiff(before, after []byte) string {
	return udiff.Unified("before the command", "now", strings.ToValidUTF8(string(before), "\ufffd"), strings.ToValidUTF8(string(after), "\ufffd"))
}

// Review shows the change, and what has been or can be done about it.
func Review(doc ReviewDocument) *screen.Page {
	page := new(screen.Page)
	for line := range strings.Lines(doc.Diff) {
		style := screen.Quiet
		switch line[0] {
		case '+':
			style = screen.Good
		case '-':
			style = screen.Bad
		}
		page.Line(style(strings.TrimRight(line, "\r\n")))
	}
	page.Gap()
	page.Line(screen.Name(doc.File), screen.Plain(map[ReviewStatus]string{
		ReviewUnchanged: " has no change that waits for a review.",
		ReviewWaiting:   " changed while an agent's command was running, and is not used until you choose:",
		ReviewAccepted:  " is accepted as it is now.",
		ReviewUndone:    " is back as it was before the command.",
	}[doc.Status]))
	if doc.Status == ReviewWaiting {
		page.Line(screen.Plain(indent + commandLine("review", []string{doc.File}, "--accept")))
		page.Line(screen.Plain(indent + commandLine("review", []string{doc.File}, "--undo")))
	}
	return page
}
