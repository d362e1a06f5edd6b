package sessionview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// ContextDocument is the JSON of show --context.
type ContextDocument struct {
	ID     string `json:"id"`
	Turn   int    `json:"turn"`
	Tokens int    `json:"tokens"`
	// Window is null if the policy sets no context window.
	Window *int          `json:"window"`
	Items  []ContextItem `json:"items"`
}

// ContextItem is a message, or one result.
type ContextItem struct {
	// Event is null for a result that has been struck.
	Event   *uint64          `json:"event"`
	Turn    int              `json:"turn"`
	Kind    fold.EntryKind   `json:"kind"`
	Tokens  int              `json:"tokens"`
	Clipped bool             `json:"clipped"`
	Struck  bool             `json:"struck"` // The item leaves the context before the next request.
	Content eventlog.Content `json:"content"`
}

// WindowOf returns the context window that the session's policy sets, or zero. An imported session has no policy.
func WindowOf(s *fold.State) int {
	p, err := controls.Recorded(s.Policy())
	if err != nil {
		return 0
	}
	return p.Window(s)
}

// ContextOf returns the JSON form of what the model would be shown next.
func ContextOf(s *fold.State) ContextDocument {
	doc := ContextDocument{ID: s.Session(), Turn: s.Turn(), Tokens: s.ContextEstimate(), Window: view.OrNull(WindowOf(s))}
	density := s.Density()
	add := func(entry *fold.Entry, event uint64, tokens int, clipped bool, content eventlog.Content) {
		struck := slices.ContainsFunc(s.Strikes(), func(strike eventlog.Struck) bool { return strike.Event == event })
		doc.Items = append(doc.Items, ContextItem{
			view.OrNull(event), entry.Turn, entry.Kind, int(density * float64(tokens)), clipped, struck, content,
		})
	}
	messages, entries := s.Context()
	for i := range entries {
		entry, content := &entries[i], messages[i].Content
		if entry.Kind != fold.KindResults {
			add(entry, entry.Seq, entry.Tokens, len(entry.Parts) > 0 && entry.Parts[0].Clipped, content)
			continue
		}
		for n, part := range entry.Parts {
			add(entry, part.Source, part.Tokens, part.Clipped, content[n:n+1])
		}
	}
	return doc
}

// Context lists a context with one line for each item, or if full is set, with all of its text.
func Context(doc ContextDocument, full bool) *screen.Page {
	t, table := pageWriter{Page: new(screen.Page)}, screen.Table{Indent: screen.Indent, Align: "rrlrl"}
	t.Line(screen.Name(doc.ID), screen.Plainf("  the context of turn %d: about %s, with the prompt and the tools", doc.Turn,
		screen.Count(doc.Tokens, "token")))
	if doc.Window != nil {
		t.Line(screen.Quiet("It is kept within a window of " + screen.Count(*doc.Window, "token") + "."))
	}
	table.Header("event", "turn", "kind", "tokens", "")
	for _, item := range doc.Items {
		event, kind := "-", string(item.Kind)
		if item.Event != nil {
			event = fmt.Sprint(*item.Event)
		}
		if item.Kind == fold.KindResults {
			kind = "result"
		}
		if item.Struck {
			kind += ", struck"
		} else if item.Clipped && item.Event != nil {
			kind += ", clipped"
		}
		if full {
			t.Gap()
			t.Line(screen.Strong("event "+event),
				screen.Quiet(fmt.Sprintf("  turn %d, %s, %s", item.Turn, kind, screen.Count(item.Tokens, "token"))))
			t.entry(screen.Plain, "", PlainText(item.Content))
		} else {
			table.Row(screen.Plain(event), view.NumberSpan(item.Turn), screen.Quiet(kind), view.NumberSpan(item.Tokens),
				screen.Plain(screen.Clip(PlainText(item.Content), screen.LineWidth-30)))
		}
	}
	if !full {
		t.Table(&table)
	}
	return t.Page
}

// PlainText returns content as text, without its reasoning.
func PlainText(content eventlog.Content) string {
	var texts []string
	for _, b := range content {
		switch {
		case b.Call != nil:
			texts = append(texts, b.Call.Tool+" "+b.Call.Args)
		case b.Result != nil:
			texts = append(texts, PlainText(b.Result.Content))
		case b.Media != nil:
			texts = append(texts, "["+b.Media.Type+"]")
		case b.Text != "":
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}
