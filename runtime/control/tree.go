package control

import (
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

func init() {
	runtimeext.Tree = func(ctx context.Context, handler any, top projector.Summary) (*lineage.Tree, error) {
		return handler.(*Handler).tree(ctx, top)
	}
}

// tree finds the sessions below one. With an [eventlog.ErrDamaged], the tree has the session alone.
func (h *Handler) tree(ctx context.Context, top projector.Summary) (*lineage.Tree, error) {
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

func (h *Handler) findTree(ctx context.Context, top projector.Summary) (*lineage.Tree, error) {
	if !top.Observed() {
		below, err := projector.Descendants(ctx, h.config.Log, top.Session, top.Children)
		return &lineage.Tree{Top: top, Below: below}, err
	}
	var all []projector.Summary
	for sum, err := range h.Sessions(ctx, nil) { // any of them may name it as its parent
		if err == nil && (sum.Observed() || sum.Session == top.Parent) {
			all = append(all, *sum)
		} else if err != nil && !errors.Is(err, eventlog.ErrDamaged) {
			return nil, err
		}
	}
	return lineage.ImportedTree(top, all), nil
}
