package projector

import (
	"cmp"
	"context"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Descendants returns the summaries of some children of a session and of theirs, each parent before its children.
// A child that has not begun is left out.
func Descendants(ctx context.Context, log eventlog.Log, parent string, children []string) (all []Summary, err error) {
	type link struct{ parent, child string }
	var stack []link
	push := func(parent string, children []string) {
		for _, child := range slices.Backward(children) {
			stack = append(stack, link{parent, child})
		}
	}
	seen := map[string]bool{parent: true}
	for push(parent, children); len(stack) > 0; {
		next := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		head, err := log.Head(ctx, next.child)
		if err != nil {
			return nil, err
		}
		if head.Seq == 0 || seen[next.child] {
			continue
		}
		sum, err := Summarize(ctx, log, eventlog.Stream{Session: next.child, Head: head})
		if err != nil {
			return nil, err
		}
		if sum.Parent == next.parent {
			all, seen[sum.Session] = append(all, sum), true
			push(sum.Session, sum.Children)
		}
	}
	return all, nil
}

// Tree is a session and the sessions below it. In the summaries of imported sessions, Parent and Children are those that
// their [Family] has worked out.
type Tree struct {
	Top Summary
	// Below are its descendants, each parent before its children.
	Below []Summary
	// Missing are the children that any of them names, and that were not found.
	Missing []string
	// Orphan is set if Top is imported, and names a parent that was not found.
	Orphan bool

	family Family
}

// ImportedTree finds the tree of an imported session among all that are known.
func ImportedTree(top Summary, all []Summary) *Tree {
	t, byID := new(Tree), map[string]*Summary{}
	for i := range all {
		if sum := &all[i]; sum.Observed() {
			t.family.Add(*sum)
			byID[sum.Session] = cmp.Or(byID[sum.Session], sum)
		}
	}
	place := func(sum Summary) Summary {
		sum.Parent, sum.Children = cmp.Or(t.family.Parent(sum.Session), sum.Parent), t.family.Children(sum.Session)
		t.Missing = append(t.Missing, t.family.Missing(sum.Session)...)
		return sum
	}
	t.Top = place(top)
	t.Orphan = top.Parent != "" && !slices.ContainsFunc(all, func(sum Summary) bool { return sum.Session == t.Top.Parent })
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
