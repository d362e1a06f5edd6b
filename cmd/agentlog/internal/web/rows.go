package web

import (
	"net/url"

	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

const (
	labelsInRow = 4
	// maxFolded is how many subagents the list has under a session. The session's own page has more.
	maxFolded = 20
)

type sessionRow struct {
	projector.Summary
	Tags []link
	// Folded is set for a row that is under its parent's. Below are the first such rows, out of Subagents.
	Folded    bool
	Below     []sessionRow
	Subagents int
	// Open unfolds the subagents, as when a filter has chosen them.
	Open bool
}

// sessionTree is a session of the list, with its descendants in the list.
type sessionTree struct {
	top   *tally.Session
	below []*tally.Session
}

// treesOf puts each session under its eldest ancestor among them, and keeps their order.
func treesOf(sessions []*tally.Session) (trees []*sessionTree) {
	var family lineage.Family
	byID := make(map[string]*tally.Session, len(sessions))
	for _, s := range sessions {
		family.Add(s.Summary)
		byID[s.Summary.Session] = s
	}
	parentOf := func(s *tally.Session) *tally.Session {
		if id := family.Parent(s.Summary.Session); id != "" {
			return byID[id]
		}
		return byID[s.Summary.Parent]
	}
	// A session whose ancestors never end, as in a cycle, stands by itself.
	const maxGenerations = 64
	topOf := func(s *tally.Session) *tally.Session {
		top := s
		for range maxGenerations {
			parent := parentOf(top)
			if parent == nil {
				return top
			}
			top = parent
		}
		return s
	}
	byTop := map[*tally.Session]*sessionTree{}
	for _, s := range sessions {
		top := topOf(s)
		if byTop[top] == nil {
			byTop[top] = &sessionTree{top: top}
		}
		if top == s {
			trees = append(trees, byTop[top])
		} else {
			byTop[top].below = append(byTop[top].below, s)
		}
	}
	return trees
}

// row returns a tree's rows, with the earliest subagent first. The list itself has the newest first.
func (t *sessionTree) row(query url.Values, open bool) sessionRow {
	rowOf := func(s *tally.Session) sessionRow {
		tags := tagsOf(&s.Summary, query)
		return sessionRow{Summary: s.Own(), Tags: tags[:min(len(tags), labelsInRow)], Folded: s != t.top}
	}
	row := rowOf(t.top)
	row.Subagents, row.Open = len(t.below), open
	for i := len(t.below) - 1; i >= 0 && len(row.Below) < maxFolded; i-- {
		row.Below = append(row.Below, rowOf(t.below[i]))
	}
	return row
}
