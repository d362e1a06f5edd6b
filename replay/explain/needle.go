package explain

import (
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/spelling"
)

// needle is a text to find in any encoding, since arguments and many results are JSON.
type needle struct{ text *spelling.Set }

func needleOf(text string) needle { return needle{spelling.New(text)} }

// in returns the words around the first match in any of the texts, or the empty string.
func (n needle) in(texts ...string) (excerpt string) {
	const around = 30
	for _, text := range texts {
		start, end, found := n.text.Find(text)
		if !found {
			continue
		}
		from, to := max(start-around, 0), min(end+around, len(text))
		excerpt = strings.Clone(strings.ToValidUTF8(text[from:to], ""))
		if from > 0 {
			excerpt = "…" + excerpt
		}
		if to < len(text) {
			excerpt += "…"
		}
		return excerpt
	}
	return ""
}

func (n needle) inContent(content eventlog.Content) (excerpt string) {
	texts := []string{content.Text()}
	for _, b := range content {
		switch {
		case b.Reasoning != nil:
			texts = append(texts, b.Reasoning.Text)
		case b.Call != nil:
			texts = append(texts, b.Call.Tool+" "+b.Call.Args)
		case b.Media != nil:
			texts = append(texts, b.Media.Name, b.Media.URL)
		}
	}
	return n.in(texts...)
}

func (n needle) inTools(tools []eventlog.ToolDef) (excerpt string) {
	var texts []string
	for _, t := range tools {
		texts = append(texts, t.Name, t.Description, t.Schema)
	}
	return n.in(texts...)
}
