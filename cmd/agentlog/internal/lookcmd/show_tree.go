package lookcmd

import (
	"context"
	"slices"

	"github.com/agentlog/agentlog/internal/totals"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// treeOf returns a session with its relatives in the set, as far as they can be read.
func treeOf(ctx context.Context, set *source.Set, top *tally.Session) (*lineage.Tree, error) {
	tree, imported := &lineage.Tree{Top: top.Summary}, top.Summary.Observed()
	found, err := relatives(ctx, set, &tree.Top)
	byID := map[string]*tally.Session{tree.Top.Session: top}
	var all []projector.Summary
	for _, s := range found {
		if id := s.Summary.Session; byID[id] == nil { // Several sources may hold the same session.
			byID[id], tree.Below = s, append(tree.Below, s.Summary)
		}
		if s.Summary.Observed() || s.Summary.Session == tree.Top.Parent {
			all = append(all, s.Summary)
		}
	}
	if imported {
		tree = lineage.ImportedTree(tree.Top, all)
	}
	tally.SettleTree(tree, func(sum projector.Summary) *tally.Session { return byID[sum.Session] })
	return tree, err
}

// relatives returns the fullest copy of each of a session's descendants. For an imported session it returns all
// sessions, since any of them may name it as its parent.
func relatives(ctx context.Context, set *source.Set, top *projector.Summary) ([]*tally.Session, error) {
	set.Filter, set.Copies, set.Progress = source.Filter{}, source.AllCopies, nil
	if !top.Observed() && len(top.Children) == 0 {
		return nil, nil
	} else if !top.Observed() {
		set.Filter = source.Filter{Sessions: []string{top.Session}, Descendants: true}
	}
	found, notes, err := totals.Settled(ctx, set, 0)
	if i := slices.IndexFunc(notes.Broken, func(n source.Note) bool { return cli.IsUnreadable(n) }); err == nil && i >= 0 && !top.Observed() {
		err = notes.Broken[i]
	}
	counted := map[string]bool{}
	for _, s := range found {
		counted[s.Summary.Session] = counted[s.Summary.Session] || !s.Repeat
	}
	return slices.DeleteFunc(found, func(s *tally.Session) bool { return s.Repeat && counted[s.Summary.Session] }), err
}
