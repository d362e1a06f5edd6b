package control

import (
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

// Tree finds the sessions below one. It is for a service's own pages, and checks no access.
// With an [eventlog.ErrDamaged], the tree has the session alone.
func (h *Handler) Tree(ctx context.Context, top projector.Summary) (*projector.Tree, error) {
	tree, err := h.findTree(ctx, top)
	if tree != nil {
		tally.SettleTree(tree, func(sum projector.Summary) *tally.Session {
			if s, err := (tally.Query{}).Load(ctx, h.config.Log, "", sum); err == nil {
				return s
			}
			return nil // Whoever reads the session's events reports their damage.
		})
	}
	return tree, err
}

func (h *Handler) findTree(ctx context.Context, top projector.Summary) (*projector.Tree, error) {
	if !top.Observed() {
		below, err := projector.Descendants(ctx, h.config.Log, top.Session, top.Children)
		return &projector.Tree{Top: top, Below: below}, err
	}
	var all []projector.Summary
	for sum, err := range h.Sessions(ctx, nil) { // any of them may name it as its parent
		if err == nil && (sum.Observed() || sum.Session == top.Parent) {
			all = append(all, *sum)
		} else if err != nil && !errors.Is(err, eventlog.ErrDamaged) {
			return nil, err
		}
	}
	return projector.ImportedTree(top, all), nil
}
