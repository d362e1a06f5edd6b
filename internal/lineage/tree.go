package lineage

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/projector"
)

// Tree is a session and the sessions below it. In the summaries of imported sessions, Parent and Children are those that
// their [Family] has worked out.
type Tree struct {
	Top projector.Summary
	// Below are its descendants, each parent before its children.
	Below []projector.Summary
	// Missing are the children that any of them names, and that were not found.
	Missing []string
	// Orphan is set if Top is imported, and names a parent that was not found.
	Orphan bool

	family Family
}

// ImportedTree finds the tree of an imported session among all that are known.
func ImportedTree(top projector.Summary, all []projector.Summary) *Tree {
	t, byID := new(Tree), map[string]*projector.Summary{}
	for i := range all {
		if sum := &all[i]; sum.Observed() {
			t.family.Add(*sum)
			byID[sum.Session] = cmp.Or(byID[sum.Session], sum)
		}
	}
	place := func(sum projector.Summary) projector.Summary {
		sum.Parent, sum.Children = cmp.Or(t.family.Parent(sum.Session), sum.Parent), t.family.Children(sum.Session)
		t.Missing = append(t.Missing, t.family.Missing(sum.Session)...)
		return sum
	}
	t.Top = place(top)
	t.Orphan = top.Parent != "" && !slices.ContainsFunc(all, func(sum projector.Summary) bool { return sum.Session == t.Top.Parent })
	for _, id := range t.family.Descendants(top.Session) {
		t.Below = append(t.Below, place(*byID[id]))
	}
	return t
}

// Find is the id under which a child that Top names is stored, or empty if it was not found.
func (t *Tree) Find(child string) string {
	if found := t.family.find(child, t.Top.Session); found != nil {
		return found.id
	}
	return ""
}
